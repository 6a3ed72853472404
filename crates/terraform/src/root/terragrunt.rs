//! A folder that Terragrunt runs. It copies `source`, lays the folder's own files over that, and
//! gives `inputs` to the result as variables.

use std::path::{Path, PathBuf};

use ekshift_core::syntax::InputError as Error;

use super::disk::read_file;
use super::{CodePath, Evaluated, Evaluator, ModuleId, Root, State};
use crate::hcl::{File, Node, Step};

pub(super) const FILE: &str = "terragrunt.hcl";

#[derive(Debug, Clone)]
pub(crate) struct Terragrunt {
    /// The object that takes inputs. It need not exist yet, and an `include` may add to it.
    pub inputs: CodePath,
    pub source: CodePath,
    /// An input that is not in `inputs` may come from an `include`, or from earlier in a `merge`.
    pub may_inherit: bool,
}

impl Terragrunt {
    pub(super) fn new(module: ModuleId, file: &File) -> Self {
        let mut inputs = CodePath::new(module, Step::key("inputs"));
        // The last argument of `merge` has the last word.
        inputs.steps.extend(file.get(&inputs.steps).and_then(Node::last_merged));
        let mut blocks = file.top().body().into_iter().flat_map(|body| body.blocks());
        let may_inherit = inputs.steps.len() > 1 || blocks.any(|block| block.has_ident("include"));
        Self {
            inputs,
            source: CodePath::new(module, Step::block("terraform", &[])).key("source"),
            may_inherit,
        }
    }

    /// The folder's own `source`, or else that of the last included file that has one. It is empty
    /// if it cannot be worked out.
    pub fn read_source(&self, root: &Root, state: &State) -> Result<String, Error> {
        let code = Evaluator::new(root, state);
        if root.has(&self.source) {
            return Ok(code.text(&self.source).unwrap_or_default());
        }
        let module = self.source.module;
        let mut source = String::new();
        for include in root.module(module).blocks("include") {
            let path =
                include.body.get_attribute("path").map(|it| code.expression(module, &it.value));
            let Some(path) = path.and_then(|path| path.to_text()) else { continue };
            // An included file is evaluated as if it were in the folder.
            let mut included = root.clone();
            included.module_mut(module).files = read_file(&root.folder().join(path))?.into();
            if included.has(&self.source) {
                source = Evaluator::new(&included, state).text(&self.source).unwrap_or_default();
            }
        }
        Ok(source)
    }
}

/// Terragrunt's copy of a remote `source`, which every command of its own brings up to date. It lies
/// under two hashes, the second of the source. Among the copies of several, none is picked.
pub(super) fn cached(unit: &Path, source: &str) -> Option<PathBuf> {
    let address = source.split('?').next()?;
    let address = address.split_once("://").map_or(address, |(_, rest)| rest);
    let inside = address.split_once("//").map_or("", |(_, inside)| inside);
    let mut copies = Vec::new();
    for outer in folders_in(&unit.join(".terragrunt-cache")) {
        copies.extend(folders_in(&outer));
    }
    let [only] = copies.as_slice() else { return None };
    Some(only.join(inside.trim_start_matches('/')))
}

fn folders_in(folder: &Path) -> Vec<PathBuf> {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
}

/// Those of Terragrunt's functions that a `source` is usually made with.
pub(super) fn call(function: &str, arguments: &[Evaluated], unit: &Path) -> Option<String> {
    let unit = unit.canonicalize().ok()?;
    let folder = match (function, arguments) {
        // The printed commands are run in the same shell.
        ("get_env", [name, default @ ..]) => {
            return std::env::var(name.as_str()?).ok().or_else(|| default.first()?.to_text());
        }
        ("get_terragrunt_dir", []) => unit,
        ("get_repo_root" | "get_path_to_repo_root", []) => {
            unit.ancestors().find(|folder| folder.join(".git").exists())?.to_owned()
        }
        ("dirname", [path]) => Path::new(path.as_str()?).parent()?.to_owned(),
        ("find_in_parent_folders", [] | [_]) => {
            let name = arguments.first().map_or(Some(FILE), Evaluated::as_str)?;
            unit.ancestors().skip(1).map(|folder| folder.join(name)).find(|path| path.exists())?
        }
        _ => return None,
    };
    folder.to_str().map(str::to_owned)
}
