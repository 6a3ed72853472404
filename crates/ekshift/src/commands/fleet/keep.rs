//! The names of the files under `--out`.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

/// With an ending, this fits into the 255 bytes that file systems allow.
const LONGEST_STEM: usize = 200;

#[derive(Debug)]
pub struct Files {
    pub snapshot: PathBuf,
    pub plan: PathBuf,
}

/// Gives each cluster names of its own, also where the file system ignores case.
#[derive(Debug, Default)]
pub struct Namer {
    taken: HashSet<String>,
}

impl Namer {
    /// The files are directly in `folder`, whatever `label` holds.
    pub fn files(&mut self, folder: &Path, label: &str) -> Files {
        let harmless = |c: char| if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        let base: String = label.chars().map(harmless).take(LONGEST_STEM).collect();
        // A leading dash would make the name an option.
        let base = if base.starts_with(char::is_alphanumeric) { base } else { format!("_{base}") };
        let (mut stem, mut number) = (base.clone(), 1);
        while !self.taken.insert(stem.to_lowercase()) {
            number += 1;
            stem = format!("{base}.{number}");
        }
        Files {
            snapshot: folder.join(format!("{stem}.snapshot.json")),
            plan: folder.join(format!("{stem}.plan.json")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_name_leaves_the_folder_or_takes_another_clusters_file() {
        let mut namer = Namer::default();
        let labels = ["shop", "Shop", "../../etc/x", "-rf", "", "a\n$(id)", "a___id_"];
        let plans = labels.map(|label| namer.files(Path::new("out"), label).plan);
        let stems = ["shop", "Shop.2", "_______etc_x", "_-rf", "_", "a___id_", "a___id_.2"];
        assert_eq!(plans, stems.map(|stem| PathBuf::from(format!("out/{stem}.plan.json"))));
        assert!(namer.files(Path::new(""), &"x".repeat(999)).snapshot.as_os_str().len() < 255);
    }
}
