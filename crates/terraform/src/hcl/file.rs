//! One file, and the smallest edits to it. Each edit is parsed again before it counts.

use std::ops::Range;

use ekshift_core::Place;
use hcl_edit::Span;
use hcl_edit::expr::Expression;
use hcl_edit::structure::Body;

use super::align::align;
use super::parse::parse;
use super::{Block, Code, Node, Step, key};
use ekshift_core::syntax::InputError as Error;

const BOM: &str = "\u{feff}";
const BLANKS: [char; 2] = [' ', '\t'];

/// The place is computed, or written in a form that an edit could break.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct NotEditable;

type Edited = Result<(), NotEditable>;

#[derive(Debug, Clone)]
pub struct File {
    pub name: String,
    /// `None` for one that does not exist yet.
    pub original: Option<String>,
    text: String,
    body: Body,
    /// The lines that a block was last given.
    last_added: Option<String>,
}

impl File {
    pub fn parse(name: &str, original: Option<String>) -> Result<Self, Error> {
        let text = original.as_deref().unwrap_or_default().trim_start_matches(BOM).to_owned();
        let body = parse(&text).map_err(|error| {
            let (line, column) = (error.location().line(), error.location().column());
            let place = Place { line: Some(line), column: Some(column), ..Place::file(name) };
            Error { place, cause: error.message().to_owned() }
        })?;
        Ok(Self { name: name.to_owned(), original, text, body, last_added: None })
    }

    /// The new content, unless nothing changed. A file that was not lined up is not made to be.
    pub fn changed_text(&self) -> Option<String> {
        let original = self.original.as_deref().unwrap_or_default();
        let before = original.trim_start_matches(BOM);
        let bom = if original.starts_with(BOM) { BOM } else { "" };
        (before != self.text).then(|| match align(before) == before {
            true => format!("{bom}{}", align(&self.text)),
            false => format!("{bom}{}", self.text),
        })
    }

    pub fn top(&self) -> Node<'_> {
        Node::File(&self.body)
    }

    pub fn get(&self, path: &[Step]) -> Option<Node<'_>> {
        self.top().at(path)
    }

    /// Every step that a path into this file can begin with.
    pub fn declarations(&self) -> Vec<Step> {
        let mut steps: Vec<Step> = self.body.attributes().map(|it| Step::key(&it.key)).collect();
        for block in self.body.blocks() {
            let labels: Vec<&str> = block.labels.iter().map(|label| label.as_str()).collect();
            steps.push(Step::block(&block.ident, &labels));
            if block.has_ident("locals") {
                steps.extend(
                    block.body.attributes().map(|it| Step::Local(it.key.as_str().to_owned())),
                );
            }
        }
        steps
    }

    pub fn source(&self, node: Node) -> &str {
        node.span().and_then(|span| self.text.get(span)).unwrap_or_default()
    }

    /// The source of a value, for use in another place.
    pub fn code(&self, node: Node) -> Code {
        let text = self.source(node).replace("\r\n", "\n");
        if text.contains("<<") {
            return Code::Lines(text);
        }
        let indent = self.indent_at(node.span().unwrap_or_default().start);
        Code::Lines(text.replace(&format!("\n{indent}"), "\n"))
    }

    pub fn place_of(&self, offset: usize) -> Place {
        let line = self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1;
        Place { line: Some(line), ..Place::file(&self.name) }
    }

    /// Where `path` is, or as much of it as exists.
    pub fn place(&self, path: &[Step]) -> Place {
        let found = (1..=path.len()).rev().find_map(|end| self.get(&path[..end])?.span_with_key());
        found.map_or_else(|| Place::file(&self.name), |span| self.place_of(span.start))
    }

    /// Replaces the value, or adds it with the blocks and objects that lead to it.
    pub fn set(&mut self, path: &[Step], value: Code) -> Edited {
        if let Some(node) = self.get(path) {
            let span = node.expression().and_then(Span::span).ok_or(NotEditable)?;
            let text = match self.is_alone_on_its_lines(node) {
                true => value.render(self.indent_at(span.start)),
                false => value.inline(),
            };
            return self.splice(span, &text);
        }
        match path {
            [outer @ .., Step::Key(name)] if self.get(outer).is_some() => {
                self.extend(outer, Code::object([(name, value)]))
            }
            [outer @ .., Step::Block(kind, labels), Step::Key(name)] if labels.is_empty() => {
                self.add_blocks(outer, &[Block::new(kind, &[]).set(name, value)])
            }
            [outer @ .., Step::Key(name)] => self.set(outer, Code::object([(name, value)])),
            _ => Err(NotEditable),
        }
    }

    /// Adds the items of an object to a body or an object, or those of a list to a list.
    pub fn extend(&mut self, path: &[Step], more: Code) -> Edited {
        let Some(node) = self.get(path) else { return self.set(path, more) };
        let is_empty = |node| matches!(self.source(node), "{}" | "[]" | "null");
        match (node, &more) {
            (Node::Value(..), _) if is_empty(node) => self.set(path, more),
            (Node::Value(Expression::Array(items), _), Code::List(new)) => {
                let last = items.iter().last().and_then(Span::span);
                let new = new.iter().map(|item| (String::new(), item)).collect();
                self.add_items(node.span(), last, new, ",")
            }
            (Node::Value(Expression::Object(items), _), Code::Object(new)) => {
                let last = items.iter().last().and_then(|(_, value)| value.expr().span());
                let new = new.iter().map(|(name, v)| (format!("{} = ", key(name)), v)).collect();
                self.add_items(node.span(), last, new, "")
            }
            (Node::File(_) | Node::Block(_), Code::Object(new)) => {
                self.add_lines(path, false, |indent| {
                    new.iter()
                        .map(|(name, v)| format!("{indent}{name} = {}\n", v.render(indent)))
                        .collect()
                })
            }
            _ => Err(NotEditable),
        }
    }

    pub fn add_blocks(&mut self, path: &[Step], blocks: &[Block]) -> Edited {
        self.add_lines(path, true, |indent| {
            blocks.iter().map(|block| block.render(indent)).collect::<Vec<_>>().join("\n")
        })
    }

    /// Adds a block at the end of the file, as it is written.
    pub fn add_source(&mut self, block: &str) -> Edited {
        self.add_lines(&[], true, |_| format!("{}\n", block.replace("\r\n", "\n")))
    }

    pub fn replace_block(&mut self, path: &[Step], block: &Block) -> Edited {
        let span = self.get(path).and_then(Node::span).ok_or(NotEditable)?;
        self.splice(span, block.to_string().trim_end())
    }

    pub fn rename(&mut self, path: &[Step], name: &str) -> Edited {
        let (Some(Step::Key(old)), Some(Node::Value(_, Some(start)))) =
            (path.last(), self.get(path))
        else {
            return Err(NotEditable);
        };
        let start = start + usize::from(self.text[start..].starts_with('"'));
        self.splice(start..start + old.len(), name)
    }

    /// Gives each item of an object that is written on one line a line of its own.
    pub fn spread(&mut self, path: &[Step]) -> Edited {
        let node = self.get(path).ok_or(NotEditable)?;
        let source = self.source(node);
        let is_object = node.expression().is_some_and(Expression::is_object);
        if !is_object || source.contains('\n') || source.contains("/*") {
            return Ok(());
        }
        let items = (0..).map_while(|at| node.child(&Step::Nth(at))?.span_with_key());
        let lines: String = items.map(|span| format!("  {}\n", &self.text[span])).collect();
        if lines.is_empty() || !self.is_alone_on_its_lines(node) {
            return Ok(());
        }
        self.set(path, Code::Lines(format!("{{\n{lines}}}")))
    }

    /// Replaces the last `old` within `span`.
    pub fn replace_in(&mut self, span: Range<usize>, old: &str, new: &str) -> Edited {
        let found = self.text.get(span.clone()).and_then(|text| text.rfind(old));
        let start = span.start + found.ok_or(NotEditable)?;
        self.splice(start..start + old.len(), new)
    }

    /// Takes out a block, an attribute or an item. Comments on lines of their own stay.
    pub fn remove(&mut self, path: &[Step]) -> Edited {
        let Some(node) = self.get(path) else { return Ok(()) };
        let span = node.span_with_key().ok_or(NotEditable)?;
        if !self.is_alone_on_its_lines(node) {
            return self.splice(self.with_its_comma(span), "");
        }
        let (mut start, mut end) = (self.line_start(span.start), self.line_end(span.end));
        let (above, below) =
            (self.line_above(start).trim(), self.text[end..self.line_end(end)].trim());
        if below.is_empty() && end < self.text.len() && (above.is_empty() || above.ends_with('{')) {
            end = self.line_end(end);
        } else if above.is_empty() && (below.is_empty() || below.starts_with('}')) {
            start -= self.line_above(start).len();
        }
        self.splice(start..end, "")
    }

    fn with_its_comma(&self, span: Range<usize>) -> Range<usize> {
        if let Some(rest) = self.text[span.end..].trim_start_matches(BLANKS).strip_prefix(',') {
            return span.start..self.text.len() - rest.trim_start_matches(BLANKS).len();
        }
        let before = self.text[..span.start].trim_end_matches(BLANKS);
        before.strip_suffix(',').unwrap_or(before).len()..span.end
    }

    /// Adds to brackets that hold something already, in the way in which they are laid out.
    fn add_items(
        &mut self,
        brackets: Option<Range<usize>>,
        last: Option<Range<usize>>,
        new: Vec<(String, &Code)>,
        comma: &str,
    ) -> Edited {
        let closing = brackets.ok_or(NotEditable)?.end - 1;
        let line = self.line_start(closing);
        if !self.text[line..closing].trim().is_empty() {
            let end = last.ok_or(NotEditable)?.end;
            let items = new.iter().map(|(key, value)| format!(", {key}{}", value.inline()));
            return self.splice(end..end, &items.collect::<String>());
        }
        let indent = format!("{}  ", self.indent_at(closing));
        let item =
            |(key, v): &(String, &Code)| format!("{indent}{key}{}{comma}\n", v.render(&indent));
        let lines: String = new.iter().map(item).collect();
        match last.filter(|last| !self.text[last.end..].trim_start().starts_with(comma)) {
            Some(last) => {
                let between = self.text[last.end..line].to_owned();
                self.splice(last.end..line, &format!("{comma}{between}{lines}"))
            }
            None => self.splice(line..line, &lines),
        }
    }

    /// Adds to the end of a body, after an empty line if `is_block` or if the body has any.
    fn add_lines(
        &mut self,
        path: &[Step],
        is_block: bool,
        lines: impl Fn(&str) -> String,
    ) -> Edited {
        let span = match self.get(path).ok_or(NotEditable)? {
            Node::File(_) => {
                let gap = match self.text.trim_end_matches(BLANKS).replace('\r', "") {
                    text if text.is_empty() || text.ends_with("\n\n") => "",
                    text if text.ends_with('\n') => "\n",
                    _ => "\n\n",
                };
                return self
                    .splice(self.text.len()..self.text.len(), &format!("{gap}{}", lines("")));
            }
            Node::Block(block) => block.span().ok_or(NotEditable)?,
            Node::Value(..) => return Err(NotEditable),
        };
        let outer = self.indent_at(span.start).to_owned();
        let (inner, closing) = (format!("{outer}  "), span.end - 1);
        let (source, lines) = (&self.text[span.start..closing], lines(&inner));
        if !self.text[self.line_start(closing)..closing].trim().is_empty() {
            let (header, only) = split_at_opening_brace(source).ok_or(NotEditable)?;
            let only = Some(only.trim()).filter(|only| !only.is_empty());
            let only = only.map(|only| format!("{inner}{only}\n")).unwrap_or_default();
            return self.splice(span, &format!("{header}{{\n{only}{lines}{outer}}}"));
        }
        let at = self.line_start(closing);
        let has_gaps = source.trim_end().lines().any(|line| line.trim().is_empty());
        let above = self.line_above(at).trim();
        // New arguments stand together.
        let follows_a_new_one = self.last_added.as_deref().is_some_and(|last| last.trim() == above);
        let needs_gap = (is_block || (has_gaps && !follows_a_new_one))
            && !above.is_empty()
            && !above.ends_with('{');
        self.splice(at..at, &format!("{}{lines}", if needs_gap { "\n" } else { "" }))?;
        self.last_added = Some(lines);
        Ok(())
    }

    fn is_alone_on_its_lines(&self, node: Node) -> bool {
        node.span_with_key().is_some_and(|span| {
            let after = self.text[span.end..self.line_end(span.end)].trim();
            let after = after.strip_prefix(',').unwrap_or(after).trim_start();
            self.text[self.line_start(span.start)..span.start].trim().is_empty()
                && (after.is_empty() || after.starts_with('#') || after.starts_with("//"))
        })
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    /// After the line end.
    fn line_end(&self, offset: usize) -> usize {
        self.text[offset..].find('\n').map_or(self.text.len(), |at| offset + at + 1)
    }

    fn line_above(&self, line_start: usize) -> &str {
        &self.text[self.line_start(line_start.saturating_sub(1))..line_start]
    }

    fn indent_at(&self, offset: usize) -> &str {
        let line = &self.text[self.line_start(offset)..];
        &line[..line.len() - line.trim_start_matches(BLANKS).len()]
    }

    fn splice(&mut self, span: Range<usize>, new: &str) -> Edited {
        let is_crlf = self.text.matches("\r\n").count() * 2 > self.text.matches('\n').count();
        let new =
            if is_crlf { new.replace("\r\n", "\n").replace('\n', "\r\n") } else { new.to_owned() };
        let (before, after) = (self.text.get(..span.start), self.text.get(span.end..));
        let text = [before.ok_or(NotEditable)?, &new, after.ok_or(NotEditable)?].concat();
        self.body = parse(&text).map_err(|_| NotEditable)?;
        self.text = text;
        Ok(())
    }
}

/// A label or a comment in front of it may hold a brace too.
fn split_at_opening_brace(block: &str) -> Option<(&str, &str)> {
    let mut splits = block.match_indices('{').map(|(at, _)| (&block[..at], &block[at + 1..]));
    splits.find(|(header, _)| parse(&format!("{header}{{}}\n")).is_ok())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brace_in_a_label_or_a_comment_does_not_open_the_block() {
        let path = [Step::block("a", &["{"]), Step::key("b")];
        let edited = edit("a \"{\" /* { */ {}\n", |file| file.set(&path, Code::text("c")));
        assert_eq!(edited, "a \"{\" /* { */ {\n  b = \"c\"\n}\n");
    }

    fn edit(text: &str, change: impl FnOnce(&mut File) -> Edited) -> String {
        let mut file = File::parse("main.tf", Some(text.to_owned())).unwrap();
        change(&mut file).unwrap();
        file.changed_text().unwrap()
    }

    fn path(keys: &[&str]) -> Vec<Step> {
        [Step::block("m", &[])].into_iter().chain(keys.iter().map(|name| Step::key(name))).collect()
    }

    #[test]
    fn line_ends_comments_and_the_byte_order_mark_stay() {
        let text = "\u{feff}m {\r\n  # why\r\n  a = 1 # one\r\n}\r\n";
        let edited = edit(text, |file| file.set(&path(&["long"]), Code::text("x")));
        assert_eq!(edited, "\u{feff}m {\r\n  # why\r\n  a    = 1 # one\r\n  long = \"x\"\r\n}\r\n");
    }

    #[test]
    fn a_file_that_was_not_formatted_is_left_so() {
        let edited =
            edit("m {\n  a=1\n  long =  2\n}", |f| f.set(&path(&["a"]), Code::source("3")));
        assert_eq!(edited, "m {\n  a=3\n  long =  2\n}");
    }

    #[test]
    fn items_follow_the_layout_of_their_brackets() {
        let add = |text| edit(text, |file| file.extend(&path(&["a"]), Code::texts(["x"])));
        assert_eq!(add("m {\n  a = [1]\n}\n"), "m {\n  a = [1, \"x\"]\n}\n");
        assert_eq!(
            add("m {\n  a = [\n    1 # one\n  ]\n}\n"),
            "m {\n  a = [\n    1, # one\n    \"x\",\n  ]\n}\n"
        );
        let set = |text| edit(text, |file| file.set(&path(&["a", "k"]), Code::source("2")));
        assert_eq!(set("m { a = { j = 1 } }\n"), "m { a = { j = 1, k = 2 } }\n");
        assert_eq!(set("m { b = 1 }\n"), "m {\n  b = 1\n  a = {\n    k = 2\n  }\n}\n");
    }

    #[test]
    fn removing_leaves_no_double_gap_and_closes_up_the_column() {
        let remove = |text| edit(text, |file| file.remove(&path(&["long"])));
        assert_eq!(remove("m {\n  a = 1\n\n  long = x ? [\n  ] : 2\n}\n"), "m {\n  a = 1\n}\n");
        assert_eq!(
            remove("m {\n  a    = 1\n  long = <<E\nx\nE\n  b    = 2\n}\n"),
            "m {\n  a = 1\n  b = 2\n}\n"
        );
        let inline = edit("m {\n  a = { j = 1, k = 2 }\n}\n", |f| f.remove(&path(&["a", "k"])));
        assert_eq!(inline, "m {\n  a = { j = 1 }\n}\n");
    }

    #[test]
    fn a_computed_value_is_not_edited_into() {
        let mut file = File::parse("main.tf", Some("m {\n  a = merge(x, y)\n}\n".into())).unwrap();
        assert_eq!(file.set(&path(&["a", "k"]), Code::text("v")), Err(NotEditable));
        assert_eq!(file.changed_text(), None);
    }
}
