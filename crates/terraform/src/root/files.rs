//! The files of one module, with an index of what each declares.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Deref;

use crate::hcl::{File, Step};

#[derive(Debug, Clone, Default)]
pub(crate) struct Files {
    files: Vec<File>,
    /// Without it, following each of a large root's references would search every file.
    index: OnceCell<HashMap<Step, Vec<usize>>>,
}

impl Files {
    pub fn edit(&mut self) -> &mut Vec<File> {
        self.index.take();
        &mut self.files
    }

    /// The positions of the files that have `step` at their top level, in order.
    pub fn declaring(&self, step: &Step) -> &[usize] {
        let index = self.index.get_or_init(|| index_of(&self.files));
        index.get(step).map_or(&[], Vec::as_slice)
    }
}

impl From<File> for Files {
    fn from(file: File) -> Self {
        Self { files: vec![file], index: OnceCell::new() }
    }
}

impl Deref for Files {
    type Target = [File];

    fn deref(&self) -> &[File] {
        &self.files
    }
}

fn index_of(files: &[File]) -> HashMap<Step, Vec<usize>> {
    let mut index = HashMap::<Step, Vec<usize>>::new();
    for (position, file) in files.iter().enumerate() {
        for step in file.declarations() {
            index.entry(step).or_default().push(position);
        }
    }
    index
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::hcl::Block;

    #[test]
    fn what_an_edit_adds_is_found() {
        let mut files =
            Files::from(File::parse("a.tf", Some("locals { a = 1 }\n".into())).unwrap());
        let added = Step::block("variable", &["b"]);
        assert_eq!(files.declaring(&Step::Local("a".into())), [0]);
        assert!(files.declaring(&added).is_empty());
        files.edit()[0].add_blocks(&[], &[Block::new("variable", &["b"])]).unwrap();
        assert_eq!(files.declaring(&added), [0]);
    }
}
