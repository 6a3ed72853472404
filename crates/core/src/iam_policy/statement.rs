//! The statements of a resource policy, and how Allow and Deny combine.

use serde_json::Value;

use super::Judgement;
use super::condition::{Context, wildcard_matches};
use crate::text;

/// IAM takes one value wherever it takes a list.
fn values(value: &Value) -> &[Value] {
    match value {
        Value::Array(items) => items,
        Value::Null => &[],
        one => std::slice::from_ref(one),
    }
}

pub(super) fn strings(value: &Value) -> Vec<String> {
    let text = |item: &Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
    values(value).iter().map(text).collect()
}

/// One entry of `Principal`. A bare `"*"` has the kind `AWS`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Named {
    pub kind: String,
    pub name: String,
}

impl Named {
    pub fn is_anyone(&self) -> bool {
        self.kind == "AWS" && self.name == "*"
    }
}

#[derive(Debug)]
pub(super) struct Statement<'a> {
    number: usize,
    fields: &'a Value,
}

/// Says whether an entry of `Principal` stands for whoever asks.
pub(super) type Matcher<'a> = &'a dyn Fn(&Named) -> Judgement;

impl Statement<'_> {
    pub fn allows(&self) -> bool {
        self.fields.get("Effect").and_then(Value::as_str) == Some("Allow")
    }

    pub fn principals(&self) -> Vec<Named> {
        self.named_under("Principal")
    }

    fn named_under(&self, field: &str) -> Vec<Named> {
        let of_kind = |kind: &str, names| -> Vec<Named> {
            strings(names).into_iter().map(|name| Named { kind: kind.into(), name }).collect()
        };
        match self.fields.get(field) {
            Some(Value::Object(kinds)) => kinds.iter().flat_map(|(k, v)| of_kind(k, v)).collect(),
            Some(other) => of_kind("AWS", other),
            None => Vec::new(),
        }
    }

    pub fn actions(&self) -> Vec<String> {
        self.fields.get("Action").map(strings).unwrap_or_default()
    }

    pub fn covers_action(&self, action: &str) -> bool {
        let action = action.to_lowercase();
        let matches = |pattern: &str| wildcard_matches(&pattern.to_lowercase(), &action);
        self.covers("Action", "NotAction", matches).unwrap_or(false)
    }

    /// `None` if the statement has neither field.
    fn covers(&self, field: &str, opposite: &str, matches: impl Fn(&str) -> bool) -> Option<bool> {
        let any = |field| Some(strings(self.fields.get(field)?).iter().any(|item| matches(item)));
        any(field).or_else(|| any(opposite).map(|listed| !listed))
    }

    /// Whether the statement is about this principal. `None` if it is about others.
    fn concerns(&self, matcher: Matcher) -> Option<Judgement> {
        if self.fields.get("NotPrincipal").is_some() {
            // Being listed spares a principal only along with its account and session.
            let listed = self.named_under("NotPrincipal");
            let may_be_spared = listed.iter().any(|n| !matches!(matcher(n), Judgement::No(_)));
            let unsure = Judgement::CannotTell("uses NotPrincipal".into());
            return Some(if may_be_spared { unsure } else { Judgement::Yes });
        }
        let matches = self.principals().iter().map(matcher).collect::<Vec<_>>();
        let possible = matches.into_iter().filter(|m| !matches!(m, Judgement::No(_)));
        possible.min_by_key(|judgement| *judgement != Judgement::Yes)
    }

    fn label(&self) -> String {
        match self.fields.get("Sid").and_then(Value::as_str).filter(|sid| !sid.is_empty()) {
            Some(sid) => format!("statement \"{sid}\""),
            None => format!("statement {}", self.number),
        }
    }
}

#[derive(Debug)]
pub(super) struct Question<'a> {
    pub action: &'a str,
    /// A trust policy names none.
    pub resource: Option<&'a str>,
    pub context: &'a Context,
}

#[derive(Debug)]
pub(super) struct Policy<'a> {
    pub statements: Vec<Statement<'a>>,
}

impl<'a> Policy<'a> {
    /// `None` for anything but a policy document.
    pub fn read(document: &'a Value) -> Option<Self> {
        let statements = values(document.get("Statement")?);
        let has_effect = |s: &Value| s.get("Effect").is_some_and(|e| e == "Allow" || e == "Deny");
        let numbered = (1..).zip(statements).map(|(number, fields)| Statement { number, fields });
        statements.iter().all(has_effect).then(|| Self { statements: numbered.collect() })
    }

    /// For each statement of one effect about this principal and action, whether it applies.
    fn candidates(
        &self,
        allow: bool,
        who: Matcher,
        question: &Question,
    ) -> Vec<(String, Judgement)> {
        let judge = |statement: &Statement| {
            let resource = question.resource.and_then(|resource| {
                statement.covers("Resource", "NotResource", |p| wildcard_matches(p, resource))
            });
            if !statement.covers_action(question.action) || resource == Some(false) {
                return None;
            }
            let conditions = statement.fields.get("Condition").filter(|block| !block.is_null());
            let conditions = conditions.map_or(Judgement::Yes, |c| question.context.satisfies(c));
            Some((statement.label(), statement.concerns(who)?.and(conditions)))
        };
        self.statements.iter().filter(|s| s.allows() == allow).filter_map(judge).collect()
    }

    /// Whether some statement allows it, whatever others deny.
    pub fn allows(&self, who: Matcher, question: &Question) -> Judgement {
        let mut best = None;
        for (label, judgement) in self.candidates(true, who, question) {
            match judgement {
                Judgement::Yes => return Judgement::Yes,
                Judgement::CannotTell(why) => {
                    best = Some(Judgement::CannotTell(format!("{label} {why}")));
                }
                Judgement::No(why) => best = best.or(Some(Judgement::No(format!("{label} {why}")))),
            }
        }
        best.unwrap_or_else(|| Judgement::No(self.who_else_may(question.action)))
    }

    fn who_else_may(&self, action: &str) -> String {
        let allowing = self.statements.iter().filter(|s| s.allows() && s.covers_action(action));
        let names = allowing.flat_map(Statement::principals).map(|named| named.name);
        match text::list_at_most(3, std::collections::BTreeSet::from_iter(names)).as_str() {
            "" => format!("no statement allows {action}"),
            others => format!("{action} is allowed only to {others}"),
        }
    }

    /// Whether no statement denies it.
    pub fn spares(&self, who: Matcher, question: &Question) -> Judgement {
        let action = question.action;
        let invert = |(label, judgement)| match judgement {
            Judgement::Yes => Judgement::No(format!("{label} denies {action}")),
            Judgement::No(_) => Judgement::Yes,
            Judgement::CannotTell(why) => {
                Judgement::CannotTell(format!("{label}, which may deny {action}, {why}"))
            }
        };
        let denials = self.candidates(false, who, question);
        denials.into_iter().map(invert).fold(Judgement::Yes, Judgement::and)
    }
}
