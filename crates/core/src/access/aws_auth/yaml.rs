//! A section's YAML as the authenticator's Go parser sees it: YAML 1.1, first document only.
//!
//! This works on parser events because it matters whether a scalar was quoted, and because edits
//! need each row's place in the text.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use serde_saphyr::granit_parser::{Event, Options, Parser, ScalarStyle, StructureStyle};

use crate::syntax::{MAX_ALIAS_EXPANSION, MAX_DEPTH};

#[derive(Debug)]
pub(super) struct Node {
    pub value: Value,
    pub line: usize,
    /// In bytes. A block collection ends where its last item does.
    pub span: Range<usize>,
    size: usize,
}

#[derive(Debug)]
pub(super) enum Value {
    Null,
    Text(String),
    /// A number or a boolean, as it was written.
    NotText(String),
    List {
        items: Vec<Rc<Node>>,
        in_brackets: bool,
    },
    Map(BTreeMap<String, Rc<Node>>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SyntaxError {
    pub line: usize,
    pub cause: String,
}

struct Open {
    children: Vec<Rc<Node>>,
    anchor: usize,
    line: usize,
    start: usize,
    in_brackets: bool,
}

/// `None` if the text holds no document.
pub(super) fn parse(text: &str) -> Result<Option<Rc<Node>>, SyntaxError> {
    let mut options = Options::default();
    options.emit_comments = false;
    let mut open: Vec<Open> = Vec::new();
    let mut anchors: HashMap<usize, Rc<Node>> = HashMap::new();
    let mut aliased = 0;
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, span) = event
            .map_err(|error| SyntaxError { line: error.marker().line(), cause: error.info() })?;
        let line = span.start.line();
        let [start, end] = [span.start, span.end].map(|at| at.byte_offset().unwrap_or_default());
        let refuse = |cause: &str| SyntaxError { line, cause: cause.to_owned() };
        let (anchor, node) = match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let tagged_as_text = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let value = scalar(
                    value.into_owned(),
                    matches!(style, ScalarStyle::Plain { .. }) && !tagged_as_text,
                );
                (anchor_id, Rc::new(Node { value, line, span: start..end, size: 1 }))
            }
            Event::Alias { anchor_id, .. } => {
                let node =
                    anchors.get(&anchor_id).ok_or_else(|| refuse("an alias holds itself"))?;
                aliased += node.size;
                if aliased > MAX_ALIAS_EXPANSION {
                    return Err(refuse("its aliases stand for too much"));
                }
                (0, node.clone())
            }
            Event::SequenceStart { style, anchor_id, .. }
            | Event::MappingStart { style, anchor_id, .. } => {
                if open.len() >= MAX_DEPTH {
                    return Err(refuse("it is nested too deeply"));
                }
                let in_brackets = style == StructureStyle::Flow;
                open.push(Open {
                    children: Vec::new(),
                    anchor: anchor_id,
                    line,
                    start,
                    in_brackets,
                });
                continue;
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(collection) = open.pop() else { continue };
                let is_map = matches!(event, Event::MappingEnd { .. });
                (collection.anchor, Rc::new(collection.close(is_map, end).map_err(refuse)?))
            }
            _ => continue,
        };
        if anchor != 0 {
            anchors.insert(anchor, node.clone());
        }
        match open.last_mut() {
            Some(parent) => parent.children.push(node),
            None => return Ok(Some(node)),
        }
    }
    Ok(None)
}

impl Open {
    fn close(self, is_map: bool, bracket_end: usize) -> Result<Node, &'static str> {
        let last_end = self.children.iter().map(|child| child.span.end).max();
        let end = if self.in_brackets { bracket_end } else { last_end.unwrap_or(self.start) };
        let size = 1 + self.children.iter().map(|child| child.size).sum::<usize>();
        let value = if is_map {
            Value::Map(fields(&self.children)?)
        } else {
            Value::List { items: self.children, in_brackets: self.in_brackets }
        };
        Ok(Node { value, line: self.line, span: self.start..end, size })
    }
}

/// A repeated key is no error: the last one wins, whether it is written out or merged in.
fn fields(children: &[Rc<Node>]) -> Result<BTreeMap<String, Rc<Node>>, &'static str> {
    let mut fields = BTreeMap::new();
    for [key, value] in children.as_chunks().0 {
        match &key.value {
            Value::Text(merge) if merge == "<<" => {
                let sources = match &value.value {
                    Value::List { items, .. } => items.as_slice(),
                    _ => std::slice::from_ref(value),
                };
                for source in sources.iter().rev() {
                    let Value::Map(merged) = &source.value else { return Err("`<<` needs a map") };
                    fields.extend(merged.clone());
                }
            }
            Value::Text(name) | Value::NotText(name) => {
                fields.insert(name.clone(), value.clone());
            }
            _ => return Err("a value that begins with {{ must be in quotes"),
        }
    }
    Ok(fields)
}

fn scalar(text: String, is_plain: bool) -> Value {
    match text.as_str() {
        _ if !is_plain => Value::Text(text),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "n" | "N" | "no" | "No" | "NO" | "true" | "True"
        | "TRUE" | "false" | "False" | "FALSE" | "on" | "On" | "ON" | "off" | "Off" | "OFF" => {
            Value::NotText(text)
        }
        word if is_number(word) => Value::NotText(text),
        _ => Value::Text(text),
    }
}

fn is_number(word: &str) -> bool {
    if !word.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return false;
    }
    let digits = word.trim_start_matches(['+', '-']).replace('_', "");
    let in_radix = |prefix, radix| {
        digits.strip_prefix(prefix).is_some_and(|rest| u64::from_str_radix(rest, radix).is_ok())
    };
    digits.parse::<f64>().is_ok_and(f64::is_finite)
        || [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().any(|(p, radix)| in_radix(p, radix))
}
