//! The layout of the JSON, as far as it is read. Values stay unparsed slices of the text.

use std::borrow::Cow;
use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;

pub type Raw<'a> = Option<&'a RawValue>;

/// A plan, or one of the documents that are mistaken for one.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Document<'a> {
    pub format_version: Raw<'a>,
    pub errored: Option<bool>,
    pub planned_values: Option<IgnoredAny>,
    pub resource_changes: Option<Vec<ResourceChange<'a>>>,
    pub resource_drift: Option<Vec<ResourceChange<'a>>>,
    pub prior_state: Option<State<'a>>,
    pub configuration: Option<Configuration<'a>>,
    /// Of a state file.
    pub lineage: Option<IgnoredAny>,
    /// Of a plan or state that OpenTofu encrypted.
    pub encrypted_data: Option<IgnoredAny>,
    /// Of a line of `plan -json`.
    #[serde(rename = "@level")]
    pub log_level: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
pub struct ResourceChange<'a> {
    #[serde(borrow)]
    pub address: Cow<'a, str>,
    #[serde(borrow, default)]
    pub mode: Cow<'a, str>,
    #[serde(borrow, rename = "type")]
    pub type_name: Cow<'a, str>,
    #[serde(borrow)]
    pub change: Change<'a>,
    #[serde(borrow)]
    pub action_reason: Raw<'a>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Change<'a> {
    pub actions: Raw<'a>,
    pub before: Raw<'a>,
    pub after: Raw<'a>,
    pub after_unknown: Raw<'a>,
    pub before_sensitive: Raw<'a>,
    pub after_sensitive: Raw<'a>,
    pub replace_paths: Raw<'a>,
    pub importing: Raw<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct State<'a> {
    pub values: Option<StateValues<'a>>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct StateValues<'a> {
    pub root_module: StateModule<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct StateModule<'a> {
    pub resources: Vec<StateResource<'a>>,
    pub child_modules: Vec<StateModule<'a>>,
}

#[derive(Debug, Deserialize)]
pub struct StateResource<'a> {
    #[serde(borrow)]
    pub address: Cow<'a, str>,
    #[serde(borrow, default)]
    pub mode: Cow<'a, str>,
    #[serde(borrow, rename = "type")]
    pub type_name: Cow<'a, str>,
    #[serde(borrow)]
    pub values: Raw<'a>,
    #[serde(borrow)]
    pub sensitive_values: Raw<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Configuration<'a> {
    pub provider_config: BTreeMap<Text<'a>, Provider<'a>>,
    pub root_module: Module<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Provider<'a> {
    pub name: Text<'a>,
    pub module_address: Text<'a>,
    pub expressions: Raw<'a>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Module<'a> {
    pub resources: Vec<Block<'a>>,
    pub module_calls: BTreeMap<Text<'a>, Block<'a>>,
    pub outputs: Raw<'a>,
}

/// A `resource`, `data` or `module` block.
#[derive(Debug, Default, Deserialize)]
#[serde(default, bound(deserialize = "'de: 'a"))]
pub struct Block<'a> {
    pub address: Text<'a>,
    pub provider_config_key: Text<'a>,
    pub expressions: Raw<'a>,
    pub for_each_expression: Raw<'a>,
    pub depends_on: Raw<'a>,
    pub module: Option<Box<Module<'a>>>,
}

/// A string that is borrowed unless it holds an escape, which a bare `Cow` in a map never is.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(transparent)]
pub struct Text<'a>(#[serde(borrow)] pub Cow<'a, str>);

impl std::borrow::Borrow<str> for Text<'_> {
    fn borrow(&self) -> &str {
        &self.0
    }
}
