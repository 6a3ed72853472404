//! Encodings, JSON and YAML: the one place where bytes become values.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use serde_json::value::RawValue;
use serde_saphyr::Error;
use serde_saphyr::budget::BudgetBreach;

use super::InputError;
use crate::finding::Place;

pub const MAX_FILE_BYTES: u64 = 1 << 30;
pub const MAX_DEPTH: usize = 100;
/// A parsed object takes about a kilobyte, however short its text. These keep a file that is
/// parsed whole within 4 GB.
const MAX_JSON_OBJECTS: usize = 2_500_000;
const MAX_VALUES: usize = 12_000_000;
/// How many values YAML aliases may stand for in all.
pub const MAX_ALIAS_EXPANSION: usize = 200_000;

/// Reads UTF-8 or UTF-16 of either byte order, with or without a byte order mark.
pub fn decode<'a>(file: &str, bytes: &'a [u8]) -> Result<Cow<'a, str>, InputError> {
    let (text, encoding, is_damaged) = unmarked_encoding(bytes).decode(bytes);
    if is_damaged && encoding == UTF_8 {
        let line = text.lines().position(|line| line.contains(char::REPLACEMENT_CHARACTER));
        let place = Place { line: line.map(|index| index + 1), ..Place::file(file) };
        let cause = "this is neither UTF-8 nor UTF-16 text; save the file as UTF-8".to_owned();
        return Err(InputError { place, cause });
    }
    if is_damaged {
        return Err(InputError::new(
            file,
            "the file begins as UTF-16 but is cut off or damaged; save it again",
        ));
    }
    // A file that was converted twice has a second mark.
    if text.starts_with('\u{feff}') {
        return Ok(text.trim_start_matches('\u{feff}').to_owned().into());
    }
    Ok(text)
}

/// The encoding of a text that begins so, if it has no byte order mark.
pub(super) fn unmarked_encoding(head: &[u8]) -> &'static Encoding {
    match head {
        [1..=0x7F, 0, ..] => UTF_16LE,
        [0, 1..=0x7F, ..] => UTF_16BE,
        _ => UTF_8,
    }
}

/// Every document in a JSON or YAML text, but for empty ones.
pub fn parse_documents(file: &str, text: &str) -> Result<Vec<Value>, InputError> {
    // Files that were joined keep their byte order marks.
    if text.contains("\n\u{feff}") {
        return parse_documents(file, &text.replace('\u{feff}', ""));
    }
    let documents = if text.trim_start().starts_with(['{', '[']) {
        refuse_too_many_values(file, text)?;
        // Flow-style YAML opens the same way, but JSON's error is the one that helps.
        parse_json(file, text).or_else(|error| parse_yaml(file, text).map_err(|_| error))?
    } else {
        parse_yaml(file, text).map_err(|error| text_before_json(file, text).unwrap_or(error))?
    };
    Ok(documents.into_iter().filter(|document| !document.is_null()).collect())
}

/// Counts without parsing, and so also counts the braces and commas inside strings.
fn refuse_too_many_values(file: &str, json: &str) -> Result<(), InputError> {
    if json.len() <= MAX_JSON_OBJECTS {
        return Ok(());
    }
    for (mark, most, what) in [(b'{', MAX_JSON_OBJECTS, "objects"), (b',', MAX_VALUES, "values")] {
        if json.bytes().filter(|byte| *byte == mark).count() > most {
            let cause = format!(
                "it has too many {what}: the limit is {most}. If it is no part of the dump, move it away"
            );
            return Err(InputError::new(file, cause));
        }
    }
    Ok(())
}

/// YAML's complaint about a warning followed by JSON points at a line that is sound.
fn text_before_json(file: &str, text: &str) -> Option<InputError> {
    let json = &text[text.find("\n{")?..];
    serde_json::Deserializer::from_str(json).into_iter::<IgnoredAny>().next()?.ok()?;
    let line = text.lines().position(|line| !line.trim().is_empty())? + 1;
    Some(InputError {
        place: Place { line: Some(line), ..Place::file(file) },
        cause:
            "this text stands in front of the JSON; remove it, or save the file again without 2>&1"
                .to_owned(),
    })
}

/// A Kubernetes list in JSON whose items are yet to be parsed. A large cluster's RBAC as one tree
/// of values would take several times the memory of all the rest.
#[derive(Deserialize)]
pub(crate) struct JsonList<'a> {
    pub kind: String,
    #[serde(default, rename = "apiVersion")]
    pub api_version: Value,
    #[serde(default)]
    pub metadata: Value,
    #[serde(borrow)]
    pub items: Vec<&'a RawValue>,
}

impl<'a> JsonList<'a> {
    /// `None` if the text is anything else.
    pub fn of(text: &'a str) -> Option<Self> {
        let text = Some(text).filter(|text| text.starts_with('{'))?;
        serde_json::from_str(text).ok().filter(|list: &Self| list.kind.ends_with("List"))
    }
}

fn parse_json(file: &str, text: &str) -> Result<Vec<Value>, InputError> {
    let stream = serde_json::Deserializer::from_str(text).into_iter();
    stream.collect::<Result<_, _>>().map_err(|error| json_error(file, &error))
}

fn parse_yaml(file: &str, text: &str) -> Result<Vec<Value>, InputError> {
    serde_saphyr::from_str_multiple_with_options(text, yaml_options())
        .map_err(|error| yaml_error(file, &error))
}

pub fn json_error(file: &str, error: &serde_json::Error) -> InputError {
    let cause = if error.is_eof() {
        "the JSON ends early; the file is cut off, so save it again".to_owned()
    } else {
        without_position(&error.to_string())
    };
    let place =
        Place { line: Some(error.line()), column: Some(error.column()), ..Place::file(file) };
    InputError { place, cause }
}

/// Leaves out the lines around the error, which may be those of a Secret.
pub fn yaml_error(file: &str, error: &Error) -> InputError {
    let location = error.location();
    let place = Place {
        line: location.and_then(|at| at.line().try_into().ok()),
        column: location.and_then(|at| at.column().try_into().ok()),
        ..Place::file(file)
    };
    if let Error::Budget { breach: BudgetBreach::Depth { .. }, .. } = error.without_snippet() {
        return InputError { place, cause: too_deep() };
    }
    let message =
        error.without_snippet().render_with_formatter(&serde_saphyr::UserMessageFormatter);
    InputError { place, cause: without_position(&message) }
}

pub(super) fn too_deep() -> String {
    format!("this is nested too deeply: the limit is {MAX_DEPTH} levels")
}

fn without_position(message: &str) -> String {
    crate::text::one_line(message.rsplit_once(" at line ").map_or(message, |it| it.0).to_owned())
}

/// The parser's own limits are for configuration files, and a large cluster's RBAC is past them.
pub fn yaml_options() -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    budget.max_depth = MAX_DEPTH;
    budget.max_events = usize::MAX;
    budget.max_nodes = MAX_VALUES;
    budget.max_documents = usize::MAX;
    budget.max_total_scalar_bytes = MAX_FILE_BYTES as usize;
    budget.enforce_alias_anchor_ratio = false;
    let mut options = serde_saphyr::Options::default();
    options.budget = Some(budget);
    options.alias_limits.max_total_replayed_events = MAX_ALIAS_EXPANSION;
    // The AWS CLI leaves `y` and `n` unquoted, and whatever means a boolean is spelt `true`.
    options.strict_booleans = true;
    options.leading_zero_numbers_as_strings = true;
    options.non_finite_float_policy = serde_saphyr::NonFiniteFloatPolicy::AsString;
    options.with_snippet = false;
    // Comments that are kept have a limit of their own, of a few dozen in a row.
    options.emit_comments = false;
    options
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_encoding_gives_the_same_text() {
        let text = "name: café\r\n";
        let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        let marked = [
            [&[0xEF, 0xBB, 0xBF], text.as_bytes()].concat(),
            [&[0xFF, 0xFE], &little[..]].concat(),
            [&[0xFF, 0xFE, 0xFF, 0xFE], &little[..]].concat(),
            [&[0xFE, 0xFF], &big[..]].concat(),
        ];
        for bytes in marked.iter().chain([&little, &big]) {
            assert_eq!(decode("f", bytes).unwrap(), text);
        }
    }

    #[test]
    fn other_encodings_are_refused_with_the_line() {
        let error = decode("f", b"a: 1\nb: caf\xe9\n").unwrap_err();
        assert_eq!(error.place.line, Some(2));
        assert!(decode("f", b"\xFF\xFEa\0b").unwrap_err().cause.contains("cut off"));
    }

    #[test]
    fn several_documents_are_read_in_either_syntax() {
        let expected = [json!({"a": 1}), json!({"b": 2})];
        for text in [
            "{\"a\":1}\n{\"b\":2}",
            "{\"a\":1}\r\n\u{feff}{\"b\":2}",
            "---\na: 1\n---\n---\nb: 2\n",
            "{a: 1}\n---\n{b: 2}",
        ] {
            assert_eq!(parse_documents("f", text).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn a_cut_off_file_says_so() {
        let error = parse_documents("roles.json", "{\"Roles\": [{\"Pa").unwrap_err();
        assert_eq!(
            error.to_string(),
            "roles.json, line 1, column 15: the JSON ends early; the file is cut off, so save it \
             again"
        );
    }

    #[test]
    fn a_warning_in_front_of_json_is_pointed_at() {
        let text = "Warning: v1 is deprecated\n{\n  \"kind\": \"List\",\n  \"items\": []\n}\n";
        let error = parse_documents("f", text).unwrap_err();
        assert!(error.to_string().starts_with("f, line 1: this text stands in front"), "{error}");
    }

    #[test]
    fn a_file_of_too_many_objects_is_refused_before_it_is_parsed() {
        let text = format!("[{}", "{},".repeat(MAX_JSON_OBJECTS + 1));
        assert!(parse_documents("f", &text).unwrap_err().cause.contains("too many objects"));
    }

    #[test]
    fn alias_bombs_and_deep_nesting_are_refused() {
        let mut bomb = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n".to_owned();
        for level in 1..12 {
            let aliases = vec![format!("*a{}", level - 1); 10].join(", ");
            bomb += &format!("a{level}: &a{level} [{aliases}]\n");
        }
        assert!(parse_documents("f", &bomb).is_err());
        assert!(parse_documents("f", &"[".repeat(100_000)).is_err());
        assert!(parse_documents("f", &"- ".repeat(100_000)).is_err());
    }

    #[test]
    fn any_number_of_comments_may_follow_a_key() {
        let text = format!("a:\n{}b: 1\n", "  # - c\n".repeat(2000));
        let documents = parse_documents("f", &text).unwrap();
        assert_eq!(documents, [serde_json::json!({"a": null, "b": 1})]);
    }

    #[test]
    fn deep_yaml_is_refused_with_the_limit() {
        let error = parse_documents("f", &format!("{}a", "- ".repeat(101))).unwrap_err();
        assert!(error.cause.contains("the limit is 100 levels"), "{error}");
    }
}
