//! In a root that serves many clusters, the code gets variables and one cluster's file gets values.

use ekshift_core::Severity;
use serde_json::{Value, json};

use super::draft::{ACCESS_FILE, Draft};
use super::home::Home;
use super::kubernetes_provider::LOOKED_UP;
use super::rules;
use crate::hcl::{Block, Code, Step};
use crate::root::{Root, TOP, is_loaded_by_itself};

pub(super) struct Variable {
    pub name: &'static str,
    pub description: &'static str,
    pub kind: &'static str,
}

const CLUSTER_NAME: Variable =
    Variable { name: "cluster_name", description: "The name of the EKS cluster.", kind: "string" };

impl Variable {
    /// Its name in the root.
    pub fn name(&self, home: &Home) -> String {
        home.prefixed("ekshift", self.name)
    }

    pub fn reference(&self, home: &Home) -> Code {
        Code::source(format!("var.{}", self.name(home)))
    }

    pub fn block(&self, name: &str, default: Option<&str>) -> Block {
        Block::new("variable", &[name])
            .set("description", Code::text(self.description))
            .source("type", self.kind)
            .set("default", default.map(Code::source))
    }

    pub fn is_declared(&self, root: &Root, home: &Home) -> bool {
        root.module(TOP).declares(&self.name(home))
    }

    /// Adds it to a file of the root, unless it is there.
    pub fn declare(
        &self,
        draft: &mut Draft,
        home: &Home,
        file: &str,
        default: Option<&str>,
    ) -> Code {
        if !self.is_declared(&draft.root, home) {
            draft.append(TOP, file, &[self.block(&self.name(home), default)]);
        }
        self.reference(home)
    }

    /// Gives a map this cluster's items. Returns whether the code must declare it, with its resources.
    pub fn assign_map(&self, draft: &mut Draft, home: &Home, items: Vec<(String, Value)>) -> bool {
        if items.is_empty() {
            unassign(draft, &self.name(home));
            return false;
        }
        assign(draft, &[&self.name(home)], items.into_iter().collect());
        !self.is_declared(&draft.root, home)
    }
}

pub(super) fn cluster_name(draft: &mut Draft, home: &Home) -> Code {
    CLUSTER_NAME.declare(draft, home, ACCESS_FILE, Some("null"))
}

/// `keys` is a variable's name, and the way into its value.
pub(super) fn assign(draft: &mut Draft, keys: &[&str], value: Value) {
    draft.needs_apply |= store(draft, keys, value);
}

/// For a value whose change leaves Terraform nothing to apply. Returns whether the file changed.
pub(super) fn store(draft: &mut Draft, keys: &[&str], value: Value) -> bool {
    let path: Vec<Step> = keys.iter().map(|name| Step::key(name)).collect();
    let given = draft.root.var_file.as_ref().and_then(|file| file.get(&path)?.expression());
    let given = given.and_then(|given| draft.evaluator().expression(TOP, given).known());
    if given.as_ref() == Some(&value) {
        return false;
    }
    if draft.root.var_file.as_mut().is_some_and(|file| file.set(&path, (&value).into()).is_ok()) {
        return true;
    }
    if let [name, inner @ ..] = keys {
        let nested = inner.iter().rev().fold(value, |value, key| json!({ *key: value }));
        draft.values.push(((*name).to_owned(), nested));
    }
    false
}

/// Without a variable file there is nothing to say: what is printed replaces what was there.
pub(super) fn unassign(draft: &mut Draft, name: &str) {
    if let Some(file) = &mut draft.root.var_file {
        _ = file.remove(&[Step::key(name)]);
    }
}

pub(super) fn finish(draft: &mut Draft, home: &Home) {
    if draft.scaffolding.needs_cluster_name {
        assign(draft, &[&LOOKED_UP.name(home)], home.name.into());
    } else {
        unassign(draft, &LOOKED_UP.name(home));
    }
    if CLUSTER_NAME.is_declared(&draft.root, home) {
        assign(draft, &[&CLUSTER_NAME.name(home)], home.name.into());
    }
    draft.findings.push(match &draft.root.var_file {
        Some(file) if is_loaded_by_itself(&file.name) && draft.root.has_workspaces() => rules::SHARED_ROOT
            .finding(&file.name, "every workspace loads this file, so each would get this cluster's principals")
            .help("give --var-file a file of this workspace alone"),
        _ => rules::SHARED_ROOT
            .finding(home.names.join("."), "this code may serve other clusters, so this one's values go into variables")
            .help("run this for each cluster, and with --last-cluster for the last, which removes the scaffolding")
            .severity(Severity::Note),
    });
}
