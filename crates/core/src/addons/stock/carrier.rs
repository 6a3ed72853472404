//! How a setting is written in the configuration values, and read back from them.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Part;
use crate::addons::command_line::CommandLine;
use crate::addons::secrets::has_hidden;
use crate::addons::settings::{item_value, split_part, variable_value};
use crate::addons::values::{self, Values, as_text, items};

/// `setting` and `value` may end in `.*`, which stands for the same name in both.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Carrier {
    /// The parts that it is for. In `value`, `PART` stands for the key of each one's values.
    #[serde(default)]
    of: Vec<String>,
    setting: String,
    value: String,
    #[serde(default)]
    form: Form,
    /// A value that is true by default, and has to be false for this one to count.
    unless: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Form {
    #[default]
    Same,
    Text,
    /// Text in the object, a number in the values.
    Integer,
    Boolean,
    /// `:8162` in the object, `8162` in the values.
    Port,
    /// `fargate` in the object, `Fargate` in the values.
    ComputeType,
    /// A container that is there or not.
    Presence,
    Resources,
    Affinity,
    /// An item of a list of environment variables.
    Variable,
    Volume,
    Mount,
    /// An item of a list of flags that come last, and so win.
    Flag,
}

fn keys(dotted: &str) -> Vec<String> {
    dotted.split('.').map(str::to_owned).collect()
}

impl Carrier {
    pub(super) fn for_each_of(&self, parts: &[Part]) -> Vec<Self> {
        if self.of.is_empty() {
            return vec![self.clone()];
        }
        let mut carriers = Vec::new();
        for part in parts.iter().filter(|part| self.of.contains(&part.name)) {
            carriers.push(Self {
                setting: format!("{}.{}", part.name, self.setting),
                value: self.value.replace("PART", part.values.as_ref().unwrap_or(&part.name)),
                ..self.clone()
            });
        }
        carriers
    }

    /// What `*` stands for in `setting`, which is empty for a carrier of one setting.
    fn rest<'a>(&self, setting: &'a str) -> Option<&'a str> {
        match self.setting.strip_suffix('*') {
            Some(prefix) => setting.strip_prefix(prefix),
            None => (self.setting == setting).then_some(""),
        }
    }

    pub fn covers(&self, setting: &str) -> bool {
        self.rest(setting).is_some()
    }

    /// Whether one edit sends all that the carrier covers. That is right whether EKS merges the
    /// map over its defaults or replaces them.
    pub fn is_sent_whole(&self) -> bool {
        matches!(self.form, Form::Resources | Form::Affinity)
    }

    /// Whether it adds to what EKS renders, and so cannot change any of that.
    pub fn only_adds(&self) -> bool {
        self.item_key().is_some()
    }

    /// Whether its settings are the items of one list in the values.
    pub fn is_list(&self) -> bool {
        self.only_adds() || self.form == Form::Flag
    }

    fn item_key(&self) -> Option<&'static str> {
        match self.form {
            Form::Variable | Form::Volume => Some("name"),
            Form::Mount => Some("mountPath"),
            _ => None,
        }
    }

    pub fn root(&self) -> Vec<String> {
        keys(self.value.trim_end_matches(".*"))
    }

    /// Where in the values `setting` goes.
    pub fn path(&self, setting: &str) -> Option<Vec<String>> {
        let (rest, mut path) = (self.rest(setting)?, self.root());
        let depth = match self.form {
            _ if !self.value.ends_with('*') => 0,
            Form::Affinity => 3,
            Form::Resources => 2,
            _ => 1,
        };
        path.extend(rest.splitn(depth, '.').map(str::to_owned));
        Some(path)
    }

    /// `values` with the setting in them, if this carrier can express it. `None` for `live` is a
    /// setting that was taken away.
    pub fn write(&self, values: &Values, setting: &str, live: Option<&Value>) -> Option<Values> {
        if live.is_some_and(has_hidden) {
            return None;
        }
        let path = self.path(setting)?;
        let value = match (self.form, live) {
            (Form::Presence, live) => live.is_some().into(),
            (Form::Same, None) if split_part(setting).1 == "tolerations" => json!([]),
            (_, None) => return None,
            (Form::Same | Form::Affinity, Some(live)) => live.clone(),
            (Form::Text, Some(live)) => live.as_str()?.into(),
            (Form::Resources, Some(live)) => as_text(live).into(),
            (Form::Integer, Some(live)) => as_text(live).parse::<i64>().ok()?.into(),
            (Form::Boolean, Some(live)) => as_text(live).parse::<bool>().ok()?.into(),
            (Form::Flag, Some(live)) => {
                let given = items(values::get(values, &path));
                with_flag(given, self.rest(setting)?, &as_text(live))
            }
            (Form::Port, Some(live)) => live.as_str()?.strip_prefix(':')?.into(),
            (Form::ComputeType, Some(live)) => (live == "fargate").then_some("Fargate")?.into(),
            (Form::Variable | Form::Volume | Form::Mount, Some(live)) => {
                return self.add_items(values, &[(setting, live)]);
            }
        };
        Some(self.with_value(values, &path, value))
    }

    fn with_value(&self, values: &Values, path: &[String], value: Value) -> Values {
        let mut values = values.clone();
        values::set(&mut values, path, value);
        if let Some(switch) = &self.unless {
            values::set(&mut values, &keys(switch), false.into());
        }
        values
    }

    /// `values` with the settings at the end of this carrier's list, in place of their namesakes.
    pub fn add_items(&self, values: &Values, settings: &[(&str, &Value)]) -> Option<Values> {
        let key = self.item_key()?;
        let mut names = BTreeSet::new();
        let mut added = Vec::new();
        for (setting, live) in settings {
            let name = self.rest(setting)?;
            let as_variable = || Values::from_iter([("value".to_owned(), (*live).clone())]);
            let mut item = live.as_object().cloned().unwrap_or_else(as_variable);
            item.insert(key.to_owned(), name.into());
            names.insert(name);
            added.push(Value::from(item));
        }
        let path = self.root();
        let mut list = items(values::get(values, &path)).to_vec();
        list.retain(|item| !item[key].as_str().is_some_and(|name| names.contains(name)));
        list.extend(added);
        Some(self.with_value(values, &path, list.into()))
    }

    /// The settings that `values` declare through this carrier.
    pub fn read(&self, values: &Values) -> Vec<(String, Value)> {
        let Some(value) = values::get(values, &self.root()) else { return Vec::new() };
        let name = |rest: &str| self.setting.replace('*', rest);
        let is_off = |switch: &String| values::get(values, &keys(switch)) == Some(&json!(false));
        if !self.unless.as_ref().is_none_or(is_off) {
            return Vec::new();
        }
        if self.form == Form::Flag {
            let flags = CommandLine::of_a_chart(items(Some(value))).flags.into_iter();
            return flags.map(|(flag, value)| (name(&flag), value.into())).collect();
        }
        if let Some(key) = self.item_key() {
            let read = |item: &Value| match self.form {
                Form::Variable => variable_value(item),
                _ => item_value(item, &[key]),
            };
            let list = items(Some(value)).iter();
            return list.map(|item| (name(&as_text(&item[key])), read(item))).collect();
        }
        let read = |value: &Value| match self.form {
            Form::Presence if value == false => Value::Null,
            Form::Text | Form::Integer | Form::Boolean => as_text(value).into(),
            Form::Port => format!(":{}", as_text(value)).into(),
            Form::ComputeType => as_text(value).to_lowercase().into(),
            _ => value.clone(),
        };
        let leaves = values::leaves(value).into_iter().filter(|(_, leaf)| !leaf.is_null());
        leaves.map(|(path, leaf)| (name(&path.join(".")), read(leaf))).collect()
    }
}

fn with_flag(given: &[Value], flag: &str, value: &str) -> Value {
    let mut words = given.to_vec();
    if CommandLine::of_a_chart(given).flags.get(flag).is_none_or(|it| it != value) {
        words.retain(|word| !as_text(word).starts_with(&format!("{flag}=")));
        words.push(format!("{flag}={value}").into());
    }
    words.into()
}
