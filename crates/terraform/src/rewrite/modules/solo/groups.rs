//! The node groups and Fargate profiles of a call, where their settings are written out.

use serde_json::Value;

use super::refuse;
use crate::hcl::{Code, Node, quote};
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::root::state::Resource;
use crate::root::{CodePath, Evaluated};

pub(super) struct Group {
    pub key: String,
    pub path: CodePath,
    /// The defaults for its kind, which need not exist.
    pub defaults: CodePath,
}

/// Where an input's object is written out, in the call's own module. Any other is refused.
pub(super) fn literal(draft: &mut Draft, home: &Home, path: &CodePath) -> Option<CodePath> {
    let followed = draft.root.follow(path);
    let Some(expression) = draft.root.get(&followed).and_then(Node::expression) else {
        return Some(followed);
    };
    let has_plain_keys =
        keys(draft, &followed).iter().all(|key| draft.root.has(&followed.key(key)));
    if followed.module != home.block.module || !expression.is_object() || !has_plain_keys {
        refuse(draft, path, "this is computed, and the upgrade has to edit what is in it");
        return None;
    }
    draft.spread(&followed);
    Some(followed)
}

/// The keys of a literal object. One that is not known is empty.
pub(super) fn keys(draft: &Draft, object: &CodePath) -> Vec<String> {
    let items = draft.evaluator().items(object).unwrap_or_default();
    items.into_iter().map(|(key, _)| key.as_str().unwrap_or_default().to_owned()).collect()
}

/// The items of `input`, and where the input `defaults` is written.
pub(super) fn read(draft: &mut Draft, home: &Home, input: &str, defaults: &str) -> Vec<Group> {
    let input = home.block.key(input);
    if draft.value(&input).is_empty() {
        return Vec::new();
    }
    let all = literal(draft, home, &input);
    let defaults = literal(draft, home, &home.block.key(defaults));
    let (Some(all), Some(defaults)) = (all, defaults) else { return Vec::new() };
    let mut groups = Vec::new();
    for key in keys(draft, &all) {
        if let Some(path) = literal(draft, home, &all.key(&key)) {
            groups.push(Group { key, path, defaults: defaults.clone() });
        }
    }
    groups
}

impl Group {
    /// Where the group gets a setting from, if the code gives it.
    pub fn given(&self, draft: &Draft, name: &str) -> Option<CodePath> {
        [self.path.key(name), self.defaults.key(name)].into_iter().find(|path| draft.root.has(path))
    }

    pub fn value(&self, draft: &Draft, name: &str) -> Evaluated {
        self.given(draft, name).map_or(Evaluated::Missing, |path| draft.value(&path))
    }

    pub fn set(&self, draft: &mut Draft, name: &str, value: Code) {
        draft.ensure(&self.path.key(name), value);
    }

    /// Writes out what the group has without the setting, unless the code gives it.
    pub fn keep(&self, draft: &mut Draft, name: &str, value: &Value) {
        if self.given(draft, name).is_none() && !value.is_null() {
            self.set(draft, name, value.into());
        }
    }

    /// The address of its instance of one of the module's own calls.
    pub fn module(&self, home: &Home, call: &str) -> String {
        home.beside(&format!("module.{call}[{}]", quote(&self.key)))
    }

    /// The resource `KIND.this` of that instance.
    pub fn held<'a>(&self, home: &Home<'a>, call: &str, kind: &str) -> Option<&'a Resource> {
        home.state.instances(&format!("{}.{kind}.this", self.module(home, call))).next()
    }

    /// Refuses each of these settings that the group is given.
    pub fn refuse_any(&self, draft: &mut Draft, names: &[&str], why: &str) {
        for name in names {
            if let Some(path) = self.given(draft, name)
                && !draft.value(&path).is_empty()
            {
                refuse(draft, &path, why);
            }
        }
    }
}

/// Code for a launch template's name or id. Where `given` refers to its other one, so does this.
pub(super) fn template_attribute(
    draft: &Draft,
    given: Option<CodePath>,
    [old, new]: [&str; 2],
    held: &str,
) -> Code {
    let source = given.and_then(|path| draft.root.source(&path)).unwrap_or_default();
    match source.strip_suffix(old) {
        Some(start) if start.starts_with("aws_launch_template.") && !start.contains(' ') => {
            Code::source(format!("{start}{new}"))
        }
        _ => Code::text(held),
    }
}
