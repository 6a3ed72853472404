//! Reads a dump: Kubernetes objects and AWS CLI output, recognised by their content.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::json::{Loose, yaml_options};

/// Every document under `path`, lists of objects flattened. Names in `skipped` are not entered.
pub fn read(path: &Path, skipped: &[String]) -> Result<Vec<Value>> {
    let context = || format!("cannot read {}", path.display());
    if !path.is_dir() {
        return parse(&fs::read(path).with_context(context)?).with_context(context);
    }
    let entries = fs::read_dir(path).and_then(Iterator::collect::<Result<Vec<_>, _>>);
    let mut entries = entries.with_context(context)?;
    entries.sort_by_key(fs::DirEntry::file_name);
    let mut documents = Vec::new();
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        let is_data = [".json", ".yaml", ".yml"].iter().any(|it| name.to_lowercase().ends_with(it));
        if (is_data || entry.file_type()?.is_dir()) && !skipped.contains(&name) {
            documents.extend(read(&entry.path(), skipped)?);
        }
    }
    Ok(documents)
}

fn parse(bytes: &[u8]) -> Result<Vec<Value>> {
    let text = decode(bytes)?;
    let text = text.trim_start_matches('\u{feff}');
    let documents: Vec<Value> = match serde_json::Deserializer::from_str(text).into_iter().collect()
    {
        Ok(documents) => documents,
        Err(_) => serde_saphyr::from_str_multiple_with_options(text, yaml_options())?,
    };
    Ok(documents.into_iter().flat_map(flatten).collect())
}

fn decode(bytes: &[u8]) -> Result<String> {
    let unit: fn([u8; 2]) -> u16 = match bytes {
        [0xff, 0xfe, ..] | [_, 0, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] | [0, _, ..] => u16::from_be_bytes,
        _ => return Ok(std::str::from_utf8(bytes)?.to_owned()),
    };
    let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
    Ok(String::from_utf16(&units)?)
}

pub fn flatten(document: Value) -> Vec<Value> {
    if document.text("/kind").ends_with("List") && document.has("/items") {
        return document.list("/items").to_vec();
    }
    vec![document]
}

pub fn is_kubernetes(document: &Value) -> bool {
    ["/apiVersion", "/kind", "/metadata/name"].iter().all(|it| !document.text(it).is_empty())
}

/// The Kubernetes objects among the documents. Of two with one name, the later counts.
pub fn objects(documents: &[Value]) -> Vec<Value> {
    let objects = documents.iter().filter(|document| is_kubernetes(document));
    let named = objects.map(|object| (crate::kubernetes::label(object), object.clone()));
    named.collect::<std::collections::BTreeMap<_, _>>().into_values().collect()
}

/// What the documents hold under any of these keys, whether one object or a list of them.
pub fn records<'a>(documents: &'a [Value], keys: &'a [&str]) -> impl Iterator<Item = &'a Value> {
    let found = documents.iter().flat_map(|it| keys.iter().filter_map(|key| it.get(key)));
    let all = found.flat_map(|it| it.as_array().map_or(std::slice::from_ref(it), Vec::as_slice));
    all.filter(|record| record.is_object())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn encodings_and_lists_read_alike() {
        let text = "\u{feff}kind: List\r\nitems:\r\n- a: 1\r\n---\r\nb: 2\r\n";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().skip(1).flat_map(u16::to_be_bytes).collect();
        for bytes in [text.as_bytes(), &little, &big, br#"{"a": 1} {"b": 2}"#] {
            assert_eq!(parse(bytes).unwrap(), [json!({"a": 1}), json!({"b": 2})]);
        }
    }

    #[test]
    fn a_broken_file_is_named_and_other_files_are_skipped() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("notes.txt"), "{").unwrap();
        fs::write(folder.path().join("roles.json"), r#"{"Roles": [{"#).unwrap();
        let error = read(folder.path(), &[]).unwrap_err();
        assert!(error.to_string().ends_with("roles.json"), "{error}");
        assert!(read(folder.path(), &["roles.json".into()]).unwrap().is_empty());
    }
}
