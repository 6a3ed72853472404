//! How a setting is written in the configuration values, and read back from them.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::addons::settings::{item_value, variable_value};
use crate::addons::values::{self, Values, as_text, items};

/// `setting` and `value` may end in `.*`, which stands for the same name in both.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Carrier {
    setting: String,
    value: String,
    #[serde(default)]
    form: Form,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Form {
    #[default]
    Same,
    Text,
    /// Text in the object, a number in the values.
    Integer,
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
}

impl Carrier {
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

    fn item_key(&self) -> Option<&'static str> {
        match self.form {
            Form::Variable | Form::Volume => Some("name"),
            Form::Mount => Some("mountPath"),
            _ => None,
        }
    }

    fn root(&self) -> Vec<String> {
        self.value.trim_end_matches(".*").split('.').map(str::to_owned).collect()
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
        let path = self.path(setting)?;
        let value = match (self.form, live) {
            (Form::Presence, live) => live.is_some().into(),
            (Form::Same, None) if setting == "tolerations" => json!([]),
            (_, None) => return None,
            (Form::Same | Form::Affinity, Some(live)) => live.clone(),
            (Form::Text, Some(live)) => live.as_str()?.into(),
            (Form::Resources, Some(live)) => as_text(live).into(),
            (Form::Integer, Some(live)) => as_text(live).parse::<i64>().ok()?.into(),
            (Form::Port, Some(live)) => live.as_str()?.strip_prefix(':')?.into(),
            (Form::ComputeType, Some(live)) => (live == "fargate").then_some("Fargate")?.into(),
            (Form::Variable | Form::Volume | Form::Mount, Some(live)) => {
                self.list_with(items(values::get(values, &path)), self.rest(setting)?, live)?
            }
        };
        let mut values = values.clone();
        values::set(&mut values, &path, value);
        Some(values)
    }

    fn list_with(&self, list: &[Value], name: &str, live: &Value) -> Option<Value> {
        let key = self.item_key()?;
        let as_variable = || Values::from_iter([("value".to_owned(), live.clone())]);
        let mut item = live.as_object().cloned().unwrap_or_else(as_variable);
        item.insert(key.to_owned(), name.into());
        let others = list.iter().filter(|other| other[key] != name).cloned();
        Some(others.chain([item.into()]).collect())
    }

    /// The settings that `values` declare through this carrier.
    pub fn read(&self, values: &Values) -> Vec<(String, Value)> {
        let Some(value) = values::get(values, &self.root()) else { return Vec::new() };
        let name = |rest: &str| self.setting.replace('*', rest);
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
            Form::Text | Form::Integer => as_text(value).into(),
            Form::Port => format!(":{}", as_text(value)).into(),
            Form::ComputeType => as_text(value).to_lowercase().into(),
            _ => value.clone(),
        };
        let leaves = values::leaves(value).into_iter().filter(|(_, leaf)| !leaf.is_null());
        leaves.map(|(path, leaf)| (name(&path.join(".")), read(leaf))).collect()
    }
}
