//! The files of one module, and what refers to what in them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ekshift_core::Place;
use ekshift_core::syntax::InputError as Error;
use hcl_edit::structure::Block;
use serde_json::Value;

use super::disk::{names_in, read_file, read_json};
use super::files::Files;
use super::{CodePath, SCAFFOLDING};
use crate::hcl::{File, Node, Reference, Step, references_in};

#[derive(Debug, Clone, Default)]
pub(crate) struct Module {
    pub folder: PathBuf,
    pub files: Files,
    /// The name and content of each `.tf.json` file. These are never edited.
    pub(super) json_files: Vec<(String, Value)>,
    /// Its instance in the state, such as `module.platform[0]`.
    pub address: String,
    /// What gives its variables their values: a `module` block, or Terragrunt's inputs.
    pub caller: Option<CodePath>,
    /// `init` made this copy, so an edit would not last.
    pub is_downloaded: bool,
}

fn is_override(file: &File) -> bool {
    let stem = Path::new(&file.name).file_stem().unwrap_or_default().to_string_lossy();
    stem == "override" || stem.ends_with("_override")
}

/// In Terraform's JSON, each level may be an object or a list of objects.
fn children<'v>(value: &'v Value, key: &str) -> Vec<&'v Value> {
    let objects = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    objects.iter().filter_map(|object| object.get(key)).collect()
}

impl Module {
    pub(super) fn read(folder: &Path) -> Result<Self, Error> {
        let mut module = Self { folder: folder.to_owned(), ..Self::default() };
        let names = names_in(folder)?;
        for name in &names {
            let path = folder.join(name);
            let is_code = match name.strip_suffix(".tf") {
                // OpenTofu ignores NAME.tf where there is a NAME.tofu.
                Some(stem) => !names.contains(&format!("{stem}.tofu")),
                None => name.ends_with(".tofu"),
            };
            if is_code && !name.ends_with(SCAFFOLDING) {
                module.files.edit().push(read_file(&path)?);
            } else if name.ends_with(".tf.json") || name.ends_with(".tofu.json") {
                module.json_files.push((path.display().to_string(), read_json(&path)?));
            }
        }
        Ok(module)
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty() && self.json_files.is_empty()
    }

    /// The file that holds most of `path`. Override files only amend blocks.
    pub(super) fn position(&self, path: &[Step]) -> Option<usize> {
        let mut best = None;
        let mut most = 0;
        for &at in self.files.declaring(path.first()?) {
            let file = &self.files[at];
            let held = (1..=path.len()).take_while(|&end| file.get(&path[..end]).is_some()).count();
            if held > most && !is_override(file) {
                best = Some(at);
                most = held;
            }
        }
        best
    }

    pub fn file(&self, path: &[Step]) -> Option<&File> {
        self.files.get(self.position(path)?)
    }

    pub fn get(&self, path: &[Step]) -> Option<Node<'_>> {
        self.file(path)?.get(path)
    }

    pub fn declares(&self, variable: &str) -> bool {
        self.get(&[Step::block("variable", &[variable])]).is_some()
    }

    /// Where an override file sets the attribute or nested block that `path` leads into.
    pub(super) fn override_of(&self, path: &[Step]) -> Option<Place> {
        let path = path.get(..2)?;
        let file = self.files.iter().find(|file| is_override(file) && file.get(path).is_some())?;
        Some(file.place(path))
    }

    fn all_blocks(&self) -> impl Iterator<Item = &Block> {
        self.files.iter().filter_map(|file| file.top().body()).flat_map(|body| body.blocks())
    }

    pub fn blocks<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.all_blocks().filter(move |block| block.has_ident(kind))
    }

    /// The names of its `module` blocks.
    pub fn calls(&self) -> Vec<String> {
        let names = self.blocks("module").filter_map(|call| call.labels.first());
        names.map(|name| name.as_str().to_owned()).collect()
    }

    pub fn local(&self, name: &str) -> Option<Node<'_>> {
        self.get(&[Step::Local(name.to_owned())])
    }

    /// What `nodes` refer to, directly or through local values.
    pub fn reach<'a>(&self, nodes: impl IntoIterator<Item = Node<'a>>) -> Vec<Reference> {
        let mut open: Vec<Reference> = nodes.into_iter().flat_map(references_in).collect();
        let mut found = Vec::new();
        let mut followed = BTreeSet::new();
        while let Some(reference) = open.pop() {
            if let Some(name) = reference.name_in("local")
                && followed.insert(name.to_owned())
            {
                open.extend(self.local(name).into_iter().flat_map(references_in));
            }
            found.push(reference);
        }
        found
    }

    /// Like [`Self::reach`], and also through the modules, resources and data sources on the way
    /// that `is_followed`.
    pub fn reach_through<'a>(
        &'a self,
        mut nodes: Vec<Node<'a>>,
        is_followed: impl Fn(&Step, Node) -> bool,
    ) -> Vec<Reference> {
        let mut found = Vec::new();
        let mut followed = BTreeSet::new();
        while !nodes.is_empty() {
            for reference in self.reach(std::mem::take(&mut nodes)) {
                let names: Vec<&str> = reference.names.iter().map(String::as_str).collect();
                let (kind, labels) = match names[..] {
                    ["module", name, ..] => ("module", vec![name]),
                    ["data", kind, name, ..] => ("data", vec![kind, name]),
                    [kind, name, ..] => ("resource", vec![kind, name]),
                    _ => continue,
                };
                let block = Step::block(kind, &labels);
                if followed.insert(format!("{kind} {}", labels.join(".")))
                    && let Some(node) = self.get(std::slice::from_ref(&block))
                    && is_followed(&block, node)
                {
                    nodes.push(node);
                }
                found.push(reference);
            }
        }
        found
    }

    /// The `.tf.json` file that declares a resource.
    pub fn json_declaration(&self, kind: &str, name: &str) -> Option<Place> {
        let (file, _) = self.json_files.iter().find(|(_, top)| {
            let kinds = children(top, "resource").into_iter().flat_map(|it| children(it, kind));
            kinds.flat_map(|it| children(it, name)).next().is_some()
        })?;
        Some(Place::file(file))
    }

    /// The `.tf.json` files that hold this text.
    pub fn json_mentions(&self, text: &str) -> Vec<Place> {
        let files = self.json_files.iter().filter(|(_, top)| top.to_string().contains(text));
        files.map(|(file, _)| Place::file(file)).collect()
    }

    /// Every place that refers to something whose name begins with `names`.
    pub fn uses_of(&self, names: &[&str]) -> Vec<Place> {
        let mut places = Vec::new();
        for file in self.files.iter() {
            let uses = references_in(file.top()).into_iter().filter(|it| it.starts_with(names));
            places.extend(uses.map(|reference| file.place_of(reference.span.start)));
        }
        let in_json = [".", "[", "}"].map(|end| self.json_mentions(&(names.join(".") + end)));
        places.extend(in_json.into_iter().find(|files| !files.is_empty()).unwrap_or_default());
        places
    }

    /// Whether any code takes a value from `names`, which `depends_on` does not. With `is_whole`,
    /// the use of one attribute does not count.
    pub fn reads(&self, names: &[&str], is_whole: bool) -> bool {
        let attributes = self.all_blocks().flat_map(|block| block.body.attributes());
        let values = attributes
            .filter(|it| !it.has_key("depends_on"))
            .map(|it| Node::Value(&it.value, None));
        let nested = self.all_blocks().flat_map(|block| block.body.blocks()).map(Node::Block);
        let mut references = values.chain(nested).flat_map(references_in);
        references.any(|it| it.starts_with(names) && (!is_whole || it.names.len() == names.len()))
    }

    /// The local values that are nothing but another name for a module.
    pub fn aliases_of(&self, module: &str) -> Vec<String> {
        let locals = self.blocks("locals").flat_map(|block| block.body.attributes());
        let aliases = locals
            .filter(|local| Node::Value(&local.value, None).alias_in("module") == Some(module));
        aliases.map(|local| local.key.as_str().to_owned()).collect()
    }

    /// The local values and variables that something uses, each as `local` or `var` and its name.
    pub fn definitions_in_use(&self) -> BTreeSet<(&'static str, String)> {
        let users =
            self.all_blocks().filter(|it| !it.has_ident("locals") && !it.has_ident("variable"));
        let mut names = BTreeSet::new();
        for reference in self.reach(users.map(Node::Block)) {
            for scope in ["local", "var"] {
                names.extend(reference.name_in(scope).map(|name| (scope, name.to_owned())));
            }
        }
        names
    }

    /// Where a file really is, if it is a link out of this module's folder.
    pub fn link_out(&self, file: &File) -> Option<PathBuf> {
        let real = Path::new(&file.name).canonicalize().ok()?;
        (!real.starts_with(self.folder.canonicalize().ok()?)).then_some(real)
    }
}
