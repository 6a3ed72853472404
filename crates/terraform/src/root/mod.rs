//! A root module as it is on disk: its code, the modules on the way to the cluster, its variable
//! files and its state. No other part of this crate touches a file.

mod disk;
mod evaluate;
mod files;
mod locate;
mod module;
mod path;
pub(crate) mod state;
mod terragrunt;
mod value;
pub(crate) mod versions;

use std::path::{Path, PathBuf};

use ekshift_core::Place;
use ekshift_core::syntax::InputError as Error;
use ekshift_core::text::shell_word;
use hcl_edit::structure::Block;

use self::disk::{names_in, read_file, read_json, read_text};
pub(crate) use self::evaluate::Evaluator;
pub use self::locate::Locator;
pub(crate) use self::module::Module;
pub(crate) use self::path::{CodePath, ModuleId, TOP};
pub use self::state::State;
use self::terragrunt::Terragrunt;
pub(crate) use self::value::Evaluated;
use crate::hcl::{Code, File, Node, Step};

/// How the names of scaffolding files end. Those are written whole and never read as code.
pub(crate) const SCAFFOLDING: &str = "-scaffolding.tf";

/// Local values can refer to each other in a circle.
const MOST_ALIASES: usize = 32;

#[derive(Debug, Clone)]
pub struct Root {
    /// [`TOP`] comes first. The others are read when they are asked for.
    modules: Vec<Module>,
    pub(crate) lock: Option<File>,
    pub(crate) terragrunt: Option<Terragrunt>,
    /// The variable files that Terraform loads by itself.
    loaded_values: Vec<File>,
    /// The one that the user named, to be written to.
    pub(crate) var_file: Option<File>,
}

pub(crate) fn is_loaded_by_itself(name: &str) -> bool {
    Path::new(name).ends_with("terraform.tfvars") || name.ends_with(".auto.tfvars")
}

fn read_var_file(path: &Path) -> Result<File, Error> {
    if path.extension().is_some_and(|ending| ["json", "yaml", "yml"].iter().any(|e| ending == *e)) {
        let cause = "ekshift edits only .tfvars files; without --var-file it prints the values";
        return Err(Error::new(&path.to_string_lossy(), cause));
    }
    read_file(path)
}

impl Root {
    pub fn read(folder: &Path, var_file: Option<&Path>) -> Result<Self, Error> {
        let names = names_in(folder)?;
        let mut top = Module::read(folder)?;
        let mut others = Vec::new();
        let mut terragrunt = None;
        if names.contains(terragrunt::FILE) {
            let file = read_file(&folder.join(terragrunt::FILE))?;
            let unit = terragrunt.insert(Terragrunt::new(ModuleId(1), &file));
            top.caller = Some(unit.inputs.clone());
            others.push(Module { folder: folder.into(), files: file.into(), ..Module::default() });
        } else if top.is_empty() {
            let cause = "there is no Terraform code in this folder; name the one where you run `terraform apply`";
            return Err(Error::new(&folder.to_string_lossy(), cause));
        }
        let mut loaded: Vec<&String> = names.iter().filter(|it| is_loaded_by_itself(it)).collect();
        loaded.sort_by_key(|name| *name != "terraform.tfvars");
        let loaded_values = loaded.iter().map(|name| read_file(&folder.join(name)));
        let lock = read_file(&folder.join(".terraform.lock.hcl"))?;
        Ok(Self {
            modules: [top].into_iter().chain(others).collect(),
            lock: lock.original.is_some().then_some(lock),
            terragrunt,
            loaded_values: loaded_values.collect::<Result<_, _>>()?,
            var_file: var_file.map(read_var_file).transpose()?,
        })
    }

    pub fn is_terragrunt(&self) -> bool {
        self.terragrunt.is_some()
    }

    /// ` -var-file=FILE` for a command that runs in the root's folder, or nothing.
    pub fn var_file_argument(&self) -> String {
        let Some(file) = &self.var_file else { return String::new() };
        let path = std::path::absolute(&file.name).unwrap_or_else(|_| PathBuf::from(&file.name));
        let folder = std::path::absolute(self.folder()).unwrap_or_default();
        // Terragrunt runs Terraform in a cache folder.
        let path =
            if self.is_terragrunt() { &path } else { path.strip_prefix(folder).unwrap_or(&path) };
        format!(" -var-file={}", shell_word(&path.to_string_lossy()))
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.module(TOP).folder
    }

    pub(crate) fn module(&self, id: ModuleId) -> &Module {
        &self.modules[id.0]
    }

    pub(crate) fn module_mut(&mut self, id: ModuleId) -> &mut Module {
        &mut self.modules[id.0]
    }

    pub(crate) fn module_ids(&self) -> impl Iterator<Item = ModuleId> + use<> {
        (0..self.modules.len()).map(ModuleId)
    }

    pub(crate) fn is_terragrunt_file(&self, id: ModuleId) -> bool {
        self.terragrunt.as_ref().is_some_and(|unit| unit.inputs.module == id)
    }

    /// Whether `path` is an input that Terragrunt may get from elsewhere.
    pub(crate) fn may_be_inherited(&self, path: &CodePath) -> bool {
        let unit = self.terragrunt.as_ref();
        unit.is_some_and(|unit| unit.may_inherit && unit.inputs == path.parent()) && !self.has(path)
    }

    /// Whether it is code outside the root's folder, which other roots may use too.
    pub(crate) fn is_wrapper(&self, id: ModuleId) -> bool {
        id != TOP && !self.is_terragrunt_file(id)
    }

    /// The blocks of this kind in every module that has been read.
    pub(crate) fn all_blocks<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Block> {
        self.modules.iter().flat_map(move |module| module.blocks(kind))
    }

    pub(crate) fn get(&self, path: &CodePath) -> Option<Node<'_>> {
        self.module(path.module).get(&path.steps)
    }

    pub(crate) fn has(&self, path: &CodePath) -> bool {
        self.get(path).is_some()
    }

    /// The text of a string literal.
    pub(crate) fn text(&self, path: &CodePath) -> Option<&str> {
        self.get(path)?.text()
    }

    /// The code at `path`, as it is written.
    pub(crate) fn source(&self, path: &CodePath) -> Option<&str> {
        let file = self.module(path.module).file(&path.steps)?;
        Some(file.source(file.get(&path.steps)?))
    }

    /// The value at `path`, for use in another place of its module.
    pub(crate) fn code(&self, path: &CodePath) -> Option<Code> {
        let file = self.module(path.module).file(&path.steps)?;
        Some(file.code(file.get(&path.steps)?))
    }

    pub(crate) fn override_of(&self, path: &CodePath) -> Option<Place> {
        self.module(path.module).override_of(&path.steps)
    }

    /// Where `path` is decided, or as much of it as exists.
    pub(crate) fn place(&self, path: &CodePath) -> Option<Place> {
        let file = self.module(path.module).files.get(self.position(path)?)?;
        self.override_of(path).or_else(|| Some(file.place(&path.steps)))
    }

    fn position(&self, path: &CodePath) -> Option<usize> {
        if self.is_terragrunt_file(path.module) {
            return Some(0);
        }
        self.module(path.module).position(&path.steps)
    }

    /// The file in which an edit of `path` takes effect and lasts, if there is one.
    pub(crate) fn file_to_edit(&mut self, path: &CodePath) -> Option<&mut File> {
        if self.module(path.module).is_downloaded || self.override_of(path).is_some() {
            return None;
        }
        let at = self.position(path)?;
        self.module_mut(path.module).files.edit().get_mut(at)
    }

    /// Where the value at `path` is written, if the code there only hands it on: from a variable
    /// to the caller's argument, and from a local value that has no other use to its definition.
    pub(crate) fn follow(&self, path: &CodePath) -> CodePath {
        let mut path = path.clone();
        for _ in 0..MOST_ALIASES {
            let next = (1..=path.steps.len()).find_map(|end| {
                let origin = self.origin_of(&path.prefix(end))?;
                Some(origin.join(path.steps[end..].iter().cloned()))
            });
            let Some(next) = next else { break };
            path = next;
        }
        path
    }

    fn origin_of(&self, path: &CodePath) -> Option<CodePath> {
        let module = self.module(path.module);
        let node = self.get(path)?;
        let origin = match node.alias_in("local") {
            Some(name) if module.uses_of(&["local", name]).len() == 1 => {
                CodePath::new(path.module, Step::Local(name.to_owned()))
            }
            _ => module.caller.as_ref()?.key(node.alias_in("var")?),
        };
        self.has(&origin).then_some(origin)
    }

    /// The code that a `module` block calls, if it is in a local folder or `init` has made a copy
    /// of the source that the block names now. `calls` are the names of the blocks that lead there.
    pub(crate) fn read_called(
        &self,
        call: &CodePath,
        calls: &[&str],
    ) -> Result<Option<Module>, Error> {
        let Some(source) = self.text(&call.key("source")) else { return Ok(None) };
        let outer = self.module(call.module);
        if source.starts_with('.') {
            return read_source(&outer.folder.join(source), call, outer.is_downloaded);
        }
        let copy = self.downloaded(&calls.join("."), source);
        // The user cannot mend what is wrong with a copy.
        Ok(copy.and_then(|folder| read_source(&folder, call, true).ok().flatten()))
    }

    /// The code that Terragrunt copies, if `source` is a local folder or is in Terragrunt's cache.
    pub(crate) fn read_terragrunt_source(&self, source: &str) -> Result<Option<Module>, Error> {
        let Some(unit) = &self.terragrunt else { return Ok(None) };
        if source.is_empty() {
            return Ok(None);
        }
        let local = self.folder().join(source);
        if local.is_dir() {
            return read_source(&local, &unit.inputs, false);
        }
        let Some(copy) = terragrunt::cached(self.folder(), source) else { return Ok(None) };
        let Ok(Some(mut module)) = read_source(&copy, &unit.inputs, true) else { return Ok(None) };
        // The folder's own files are in the cache too, as they were at Terragrunt's last run.
        module.files.edit().retain(|file| {
            let name = Path::new(&file.name).file_name().unwrap_or_default();
            !self.folder().join(name).exists()
        });
        Ok(Some(module))
    }

    /// Reads each module that the code calls, at any depth, except through the call `skipped`.
    /// One that cannot be read is left for Terraform to complain about.
    pub(crate) fn read_all_called(&mut self, skipped: &CodePath) {
        let mut next = 0;
        // The list grows on the way, by each folder once.
        while next < self.modules.len() {
            let id = ModuleId(next);
            next += 1;
            for name in self.module(id).calls() {
                let call = CodePath::new(id, Step::block("module", &[&name]));
                let address = state::within(&self.module(id).address, &format!("module.{name}"));
                if call != *skipped
                    && let Ok(Some(module)) = self.read_called(&call, &state::calls_in(&address))
                    && !self.has_read(&module)
                {
                    self.add(module, address);
                }
            }
        }
    }

    pub(crate) fn has_read(&self, module: &Module) -> bool {
        let folder = module.folder.canonicalize().ok();
        self.modules.iter().any(|other| other.folder.canonicalize().ok() == folder)
    }

    /// Makes a module's code part of the root, as the instance with this address in the state.
    pub(crate) fn add(&mut self, module: Module, address: String) -> ModuleId {
        self.modules.push(Module { address, ..module });
        ModuleId(self.modules.len() - 1)
    }

    fn downloaded(&self, key: &str, source: &str) -> Option<PathBuf> {
        let list = read_json(&self.folder().join(".terraform/modules/modules.json")).ok()?;
        let module = list["Modules"].as_array()?.iter().find(|module| {
            module["Key"] == key
                && module["Source"].as_str().is_some_and(|full| full.ends_with(source))
        })?;
        Some(self.folder().join(module["Dir"].as_str()?))
    }

    /// The path and text of a file in the root's folder that is not read as code.
    pub(crate) fn read_beside(&self, name: &str) -> Result<(PathBuf, Option<String>), Error> {
        let path = self.folder().join(name);
        let text = read_text(&path)?;
        Ok((path, text))
    }

    pub(crate) fn has_workspaces(&self) -> bool {
        self.folder().join("terraform.tfstate.d").is_dir()
            || self.folder().join(".terraform/environment").is_file()
            || !self.module(TOP).uses_of(&["terraform", "workspace"]).is_empty()
    }

    /// Whether it is a component in a project of atmos, which takes values as YAML.
    pub(crate) fn is_atmos_component(&self) -> bool {
        let folder = self.folder().canonicalize().unwrap_or_default();
        folder.ancestors().any(|folder| {
            folder.ends_with("components/terraform") || folder.join("atmos.yaml").is_file()
        })
    }

    /// Every file that may have been edited.
    pub(crate) fn files(&self) -> impl Iterator<Item = &File> {
        self.modules.iter().flat_map(|module| module.files.iter()).chain(&self.var_file)
    }
}

fn read_source(
    folder: &Path,
    caller: &CodePath,
    is_downloaded: bool,
) -> Result<Option<Module>, Error> {
    if !folder.is_dir() {
        return Ok(None);
    }
    let module = Module::read(&folder.components().collect::<PathBuf>())?;
    let module = Module { caller: Some(caller.clone()), is_downloaded, ..module };
    Ok((!module.is_empty()).then_some(module))
}
