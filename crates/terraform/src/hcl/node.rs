//! Paths into blocks, objects and lists.

use std::ops::Range;

use hcl_edit::Span;
use hcl_edit::expr::{Expression, ObjectKey, TraversalOperator};
use hcl_edit::structure::{Block, Body};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Step {
    /// The first block of this kind with these labels.
    Block(String, Vec<String>),
    /// An attribute, or the item of an object with this literal key.
    Key(String),
    /// An item of a list or an object, or an argument of a function, by position.
    Nth(usize),
    /// A local value, in whichever `locals` block of a file.
    Local(String),
}

impl Step {
    pub fn block(kind: &str, labels: &[&str]) -> Self {
        Self::Block(kind.to_owned(), labels.iter().map(|&label| label.to_owned()).collect())
    }

    pub fn key(name: &str) -> Self {
        Self::Key(name.to_owned())
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Node<'a> {
    File(&'a Body),
    Block(&'a Block),
    /// With the offset of its key, if it has one.
    Value(&'a Expression, Option<usize>),
}

fn key_name(key: &ObjectKey) -> Option<&str> {
    match key {
        ObjectKey::Ident(name) => Some(name.as_str()),
        ObjectKey::Expression(expression) => expression.as_str(),
    }
}

impl<'a> Node<'a> {
    pub fn body(self) -> Option<&'a Body> {
        match self {
            Self::File(body) => Some(body),
            Self::Block(block) => Some(&block.body),
            Self::Value(..) => None,
        }
    }

    pub fn expression(self) -> Option<&'a Expression> {
        match self {
            Self::Value(expression, _) => Some(expression),
            _ => None,
        }
    }

    /// The text of a string literal.
    pub fn text(self) -> Option<&'a str> {
        self.expression()?.as_str()
    }

    /// NAME, if this is nothing but `scope.NAME`, such as `var.NAME`.
    pub fn alias_in(self, scope: &str) -> Option<&'a str> {
        let traversal = self.expression()?.as_traversal()?;
        let [only] = traversal.operators.as_slice() else { return None };
        match (traversal.expr.as_variable()?, only.value()) {
            (start, TraversalOperator::GetAttr(name)) if start.as_str() == scope => Some(name),
            _ => None,
        }
    }

    /// The step to the last argument of a `merge`, if that is an object that is written out.
    pub fn last_merged(self) -> Option<Step> {
        let call = self.expression()?.as_func_call()?;
        let is_plain = call.name.name.as_str() == "merge" && !call.args.expand_final();
        (is_plain && call.args.iter().last()?.is_object()).then(|| Step::Nth(call.args.len() - 1))
    }

    pub fn child(self, step: &Step) -> Option<Self> {
        let start = |span: Option<Range<usize>>| span.map(|span| span.start);
        match (self, step) {
            (Self::Value(Expression::Array(items), _), Step::Nth(at)) => {
                Some(Self::Value(items.get(*at)?, None))
            }
            (Self::Value(Expression::FuncCall(call), _), Step::Nth(at)) => {
                Some(Self::Value(call.args.get(*at)?, None))
            }
            (Self::Value(Expression::Object(items), _), _) => {
                let (key, value) = match step {
                    Step::Nth(at) => items.iter().nth(*at)?,
                    Step::Key(name) => items.iter().find(|(key, _)| key_name(key) == Some(name))?,
                    Step::Block(..) | Step::Local(_) => return None,
                };
                Some(Self::Value(value.expr(), start(key.span())))
            }
            (_, Step::Key(name)) => {
                let attribute = self.body()?.get_attribute(name)?;
                Some(Self::Value(&attribute.value, start(attribute.key.span())))
            }
            (_, Step::Block(kind, labels)) => {
                let is_it = |block: &&Block| {
                    block.has_ident(kind)
                        && block.labels.iter().map(|label| label.as_str()).eq(labels)
                };
                self.body()?.blocks().find(is_it).map(Self::Block)
            }
            (_, Step::Local(name)) => {
                let mut blocks = self.body()?.blocks().filter(|block| block.has_ident("locals"));
                blocks.find_map(|block| Self::Block(block).child(&Step::key(name)))
            }
            (_, Step::Nth(_)) => None,
        }
    }

    pub fn at(self, path: &[Step]) -> Option<Self> {
        path.iter().try_fold(self, Self::child)
    }

    /// Of the block, or of the value without its key.
    pub fn span(self) -> Option<Range<usize>> {
        match self {
            Self::File(body) => body.span(),
            Self::Block(block) => block.span(),
            Self::Value(expression, _) => expression.span(),
        }
    }

    pub fn span_with_key(self) -> Option<Range<usize>> {
        match self {
            Self::Value(_, Some(key)) => Some(key..self.span()?.end),
            _ => self.span(),
        }
    }
}
