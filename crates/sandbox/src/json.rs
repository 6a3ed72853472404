//! Reading and writing loosely typed documents.

use anyhow::Result;
use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

/// Lookups by JSON pointer in which anything absent or of another type is empty.
pub trait Loose {
    fn at(&self, pointer: &str) -> &Value;

    fn text(&self, pointer: &str) -> &str {
        self.at(pointer).as_str().unwrap_or_default()
    }

    fn list(&self, pointer: &str) -> &[Value] {
        self.at(pointer).as_array().map_or(&[], Vec::as_slice)
    }

    fn texts(&self, pointer: &str) -> Vec<String> {
        self.list(pointer).iter().filter_map(Value::as_str).map(str::to_owned).collect()
    }

    fn fields(&self, pointer: &str) -> Map<String, Value> {
        self.at(pointer).as_object().cloned().unwrap_or_default()
    }

    fn has(&self, pointer: &str) -> bool {
        !self.at(pointer).is_null()
    }
}

impl Loose for Value {
    fn at(&self, pointer: &str) -> &Value {
        self.pointer(pointer).unwrap_or(&Value::Null)
    }
}

/// A JSON merge patch: maps merge key by key, `null` deletes, and all else is replaced.
pub fn merge(target: &mut Value, patch: &Value) {
    let Value::Object(changes) = patch else {
        *target = patch.clone();
        return;
    };
    if !target.is_object() {
        *target = Value::Object(Map::new());
    }
    let Value::Object(fields) = target else { return };
    for (key, change) in changes {
        if change.is_null() {
            fields.remove(key);
        } else {
            merge(fields.entry(key).or_insert(Value::Null), change);
        }
    }
}

pub fn merged(mut target: Value, patch: &Value) -> Value {
    merge(&mut target, patch);
    target
}

/// The named fields of a document, where it has them.
pub fn pick(document: &Value, keys: &[&str]) -> Value {
    keys.iter().filter_map(|key| Some((*key, document.get(key)?.clone()))).collect()
}

pub fn yaml_options() -> serde_saphyr::Options {
    serde_saphyr::options! {
        budget: None,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        legacy_octal_numbers: true,
        with_snippet: false,
    }
}

pub fn from_yaml(text: &str) -> Result<Value> {
    Ok(serde_saphyr::from_str_with_options(text, yaml_options())?)
}

/// Seconds since the epoch, to the millisecond, as the EKS API sends times.
pub fn now() -> f64 {
    jiff::Timestamp::now().as_millisecond() as f64 / 1000.0
}

/// A time as either version of the AWS CLI prints it.
pub fn seconds(time: &Value) -> Option<f64> {
    let parsed = || time.as_str()?.parse::<jiff::Timestamp>().ok();
    time.as_f64().or_else(|| Some(parsed()?.as_millisecond() as f64 / 1000.0))
}

/// Whether `text` fits a pattern in which `*` stands for any run of characters.
pub fn glob(pattern: &str, text: &str) -> bool {
    let Some((head, rest)) = pattern.split_once('*') else { return pattern == text };
    text.strip_prefix(head).is_some_and(|tail| {
        (0..=tail.len()).filter_map(|start| tail.get(start..)).any(|end| glob(rest, end))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn maps_merge_and_lists_are_replaced() {
        let before = json!({"a": {"b": 1, "c": [1, 2]}, "d": 1});
        let after = merged(before, &json!({"a": {"c": [3]}, "d": null}));
        assert_eq!(after, json!({"a": {"b": 1, "c": [3]}}));
    }

    #[test]
    fn a_star_matches_any_run() {
        assert!(glob("dev-*", "dev-") && glob("*-a-*", "x-a-é") && glob("*", ""));
        assert!(!glob("dev-*", "dev") && !glob("dev", "dev-1") && !glob("*a", "ab"));
    }

    #[test]
    fn both_spellings_of_a_time_agree() {
        assert_eq!(seconds(&json!("1970-01-01T01:00:01.5+01:00")), seconds(&json!(1.5)));
    }
}
