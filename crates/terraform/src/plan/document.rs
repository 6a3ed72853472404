//! What is kept of a plan's JSON. Values stay unparsed text.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::rc::Rc;

/// The text of one value.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Json(Rc<str>);

impl Json {
    pub fn get(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Json {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

pub type Raw<'a> = Option<&'a Json>;

/// A plan, or one of the documents that are mistaken for one. It holds only the resources of the
/// types that are read.
#[derive(Debug, Default, PartialEq)]
pub struct Document {
    /// Those of its keys that tell what kind of document it is.
    pub keys: BTreeSet<&'static str>,
    pub format_version: Option<Json>,
    pub errored: Option<bool>,
    pub changes: Vec<ResourceChange>,
    /// The addresses of what the refresh found deleted.
    pub vanished: BTreeSet<Rc<str>>,
    /// What is in the prior state and has no change: data sources, and what `-target` left out.
    pub unchanged: Vec<ResourceChange>,
    pub configuration: Configuration,
}

#[derive(Debug, PartialEq)]
pub struct ResourceChange {
    pub address: Rc<str>,
    pub before: Option<Json>,
    pub after: Option<Json>,
    pub outline: Rc<Outline>,
}

/// All of a change but its address and its values, which most resources of a type have in common.
#[derive(Debug, Default, PartialEq, Eq, Hash)]
pub struct Outline {
    pub type_name: Box<str>,
    pub is_data: bool,
    pub actions: Option<Json>,
    pub action_reason: Option<Json>,
    pub after_unknown: Option<Json>,
    pub before_sensitive: Option<Json>,
    pub after_sensitive: Option<Json>,
    pub replace_paths: Option<Json>,
    pub importing: Option<Json>,
}

impl ResourceChange {
    /// Most of a large plan does not change, and so says everything twice.
    pub fn share_repetitions(&mut self, outlines: &mut HashSet<Rc<Outline>>) {
        if self.after == self.before {
            self.after.clone_from(&self.before);
        }
        match outlines.get(&self.outline) {
            Some(first) => self.outline = first.clone(),
            None => _ = outlines.insert(self.outline.clone()),
        }
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Configuration {
    pub provider_config: BTreeMap<String, Provider>,
    pub root_module: Module,
}

#[derive(Debug, Default, PartialEq)]
pub struct Provider {
    pub name: String,
    pub module_address: String,
    pub expressions: Option<Json>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Module {
    /// In the order of their addresses.
    pub resources: Vec<Block>,
    pub module_calls: BTreeMap<String, (Block, Module)>,
    pub outputs: Option<Json>,
}

/// A `resource`, `data` or `module` block.
#[derive(Debug, Default, PartialEq)]
pub struct Block {
    pub address: Box<str>,
    pub provider_config_key: Box<str>,
    pub expressions: Option<Json>,
    pub for_each_expression: Option<Json>,
    pub depends_on: Option<Json>,
}
