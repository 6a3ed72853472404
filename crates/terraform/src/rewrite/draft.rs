//! One stage in the making: the edited code, and all that is to be said about it.

use std::path::Path;

use ekshift_core::Finding;
use serde_json::Value;

use super::scaffolding::Scaffolding;
use super::{Change, rules};
use crate::hcl::{Block, Code, File, Node, NotEditable, Step};
use crate::root::{CodePath, Evaluated, Evaluator, ModuleId, Root, State};

pub(super) const ACCESS_FILE: &str = "eks-access.tf";

pub(super) struct Draft<'a> {
    pub root: Root,
    state: &'a State,
    pub scaffolding: Scaffolding,
    /// Assignments that no variable file takes.
    pub values: Vec<(String, Value)>,
    /// Files that are written whole.
    pub whole_files: Vec<Change>,
    /// Whether Terraform has anything to apply for the edits, apart from steps and imports.
    pub needs_apply: bool,
    /// The new code does not run on the root's AWS provider.
    pub needs_newer_provider: bool,
    pub upgrades_provider: bool,
    /// What the stage does besides the plan's steps, such as "upgrade the module to 4.8.0".
    pub deeds: Vec<String>,
    pub before_plan: Vec<String>,
    pub after_apply: Vec<String>,
    pub findings: Vec<Finding>,
}

impl<'a> Draft<'a> {
    pub fn new(root: &Root, state: &'a State) -> Self {
        Self {
            root: root.clone(),
            state,
            scaffolding: Scaffolding::default(),
            values: Vec::new(),
            whole_files: Vec::new(),
            needs_apply: false,
            needs_newer_provider: false,
            upgrades_provider: false,
            deeds: Vec::new(),
            before_plan: Vec::new(),
            after_apply: Vec::new(),
            findings: Vec::new(),
        }
    }

    /// Over the code as it is edited so far.
    pub fn evaluator(&self) -> Evaluator<'_> {
        Evaluator::new(&self.root, self.state)
    }

    pub fn value(&self, path: &CodePath) -> Evaluated {
        self.evaluator().value(path)
    }

    /// Asks for `paste` instead if the edit cannot be made.
    pub fn edit(
        &mut self,
        path: &CodePath,
        paste: &str,
        edit: impl FnOnce(&mut File) -> Result<(), NotEditable>,
    ) {
        if self.root.file_to_edit(path).is_none_or(|file| edit(file).is_err()) {
            self.ask(path, "this is computed or overridden, so ekshift does not edit it", paste);
        }
        self.needs_apply = true;
    }

    pub fn set(&mut self, path: &CodePath, value: Code) {
        self.edit(path, &assignment(path, &value), |file| file.set(&path.steps, value));
    }

    /// Like [`Self::set`], unless the code says so already.
    pub fn ensure(&mut self, path: &CodePath, value: Code) {
        if self.root.source(path).map(squeezed) != Some(squeezed(&value.render(""))) {
            self.set(path, value);
        }
    }

    /// Like [`Self::ensure`], but an object that is computed gets the value through `merge`.
    pub fn overlay(&mut self, path: &CodePath, value: Code) {
        let object = path.parent();
        let node = self.root.get(&object);
        let is_computed =
            node.and_then(Node::expression).is_some_and(|it| !it.is_object() && !it.is_null());
        match (node.and_then(Node::last_merged), path.steps.last()) {
            (Some(last), Some(key)) => self.ensure(&object.join([last, key.clone()]), value),
            (None, Some(Step::Key(name))) if is_computed => {
                let item = Code::object([(name, value)]).inline();
                self.wrap(&object, |old| format!("merge({old}, {item})"));
            }
            _ => self.ensure(path, value),
        }
    }

    /// Writes `code` unless the argument is given.
    pub fn set_default(&mut self, path: &CodePath, code: &str) {
        if !self.root.has(path) {
            self.set(path, Code::source(code));
        }
    }

    /// Replaces the value, if there is one, with code that is built around it.
    pub fn wrap(&mut self, path: &CodePath, around: impl FnOnce(&str) -> String) {
        if let Some(old) = self.root.code(path) {
            self.set(path, Code::Lines(around(&old.inline())));
        }
    }

    /// Keeps the value and a comment beside it.
    pub fn rename(&mut self, path: &CodePath, name: &str) {
        if self.root.has(path) {
            self.edit(path, &format!("# rename it to {name}"), |file| {
                file.rename(&path.steps, name)
            });
        }
    }

    /// Makes room for more items in an object. One that stays on its line takes them too.
    pub fn spread(&mut self, path: &CodePath) {
        if let Some(file) = self.root.file_to_edit(path) {
            _ = file.spread(&path.steps);
        }
    }

    pub fn extend(&mut self, path: &CodePath, more: Code) {
        self.edit(path, &assignment(path, &more), |file| file.extend(&path.steps, more));
    }

    pub fn add_block(&mut self, path: &CodePath, block: &Block) {
        self.edit(path, &block.to_string(), |file| {
            file.add_blocks(&path.steps, std::slice::from_ref(block))
        });
    }

    pub fn remove(&mut self, path: &CodePath) {
        if self.root.has(path) {
            self.edit(path, "# take it out", |file| file.remove(&path.steps));
        }
    }

    /// Stops the stage until the user has made an edit.
    pub fn ask(&mut self, path: &CodePath, why: &str, paste: &str) {
        self.findings.push(by_hand(&self.root, path, why, paste));
    }

    /// Adds blocks to a file of a module, which is made if need be.
    pub fn append(&mut self, id: ModuleId, file_name: &str, blocks: &[Block]) {
        if blocks.is_empty() {
            return;
        }
        let module = self.root.module_mut(id);
        let path = module.folder.join(file_name);
        let files = module.files.edit();
        let at = files.iter().position(|file| Path::new(&file.name).with_extension("tf") == path);
        let at = at.unwrap_or_else(|| {
            files.extend(File::parse(&path.to_string_lossy(), None));
            files.len() - 1
        });
        if files.get_mut(at).is_none_or(|file| file.add_blocks(&[], blocks).is_err()) {
            let paste: String = blocks.iter().map(Block::to_string).collect();
            let why = format!("{file_name} cannot be added to");
            self.ask(&CodePath { module: id, steps: Vec::new() }, &why, &paste);
        }
    }
}

pub(super) fn by_hand(root: &Root, path: &CodePath, why: &str, paste: &str) -> Finding {
    let help = format!("make this edit, then run this again:{}", indented(paste));
    rules::EDIT_BY_HAND.finding(path, why).at(root.place(path)).help(help)
}

/// Code for the end of a finding's help.
pub(super) fn indented(paste: &str) -> String {
    paste.lines().map(|line| format!("\n  {line}")).collect()
}

fn squeezed(source: &str) -> String {
    source.split_whitespace().collect()
}

/// The trailing keys of `path` with the value, as text to paste.
fn assignment(path: &CodePath, value: &Code) -> String {
    let keys = path.steps.iter().rev().map_while(|step| match step {
        Step::Key(name) => Some(name),
        _ => None,
    });
    match keys.fold(value.clone(), |value, name| Code::object([(name, value)])) {
        Code::Object(items) => {
            items.iter().map(|(name, value)| format!("{name} = {}", value.render(""))).collect()
        }
        other => other.render(""),
    }
}
