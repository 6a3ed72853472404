//! IAM's verdicts. Every action is allowed until it is denied here; policies are not evaluated.

use axum::response::Response;
use serde_json::Value;

use super::xml::{self, element};
use super::{Error, Outcome, members};
use crate::arn;
use crate::auth::directory::Caller;
use crate::host::State;
use crate::json::{Loose, glob};

/// Action patterns, each for one principal or for everybody.
#[derive(Clone, Debug, Default)]
pub struct Denials(Vec<(Option<String>, String)>);

impl Denials {
    pub fn add(&mut self, principal: Option<&str>, action: &str) {
        self.0.push((principal.map(arn::canonical), action.to_lowercase()));
    }

    pub fn denies(&self, principal: &str, action: &str) -> bool {
        self.0.iter().any(|(only, pattern)| {
            only.as_ref().is_none_or(|only| *only == arn::canonical(principal))
                && glob(pattern, &action.to_lowercase())
        })
    }

    pub fn check(&self, caller: &Caller, action: &str) -> Outcome<()> {
        if self.denies(&caller.principal, action) {
            return Err(Error::denied(&caller.arn(), action));
        }
        Ok(())
    }
}

/// iam:SimulatePrincipalPolicy, which moto lacks.
pub fn simulate(state: &State, form: &Value) -> Outcome<Response> {
    let source = form.text("/PolicySourceArn");
    if !["role", "user"].iter().any(|kind| source.contains(&format!(":{kind}/"))) {
        return Err(Error::new(400, "InvalidInput", format!("Invalid Entity Arn: {source}")));
    }
    if state.world.directory.named(source).is_none() {
        return Err(Error::new(404, "NoSuchEntity", format!("{source} cannot be found.")));
    }
    let mut resources: Vec<_> = members(form, "ResourceArns.member").collect();
    resources.extend(resources.is_empty().then_some("*"));
    let mut results = String::new();
    for action in members(form, "ActionNames.member") {
        let decision =
            if state.denials.denies(source, action) { "explicitDeny" } else { "allowed" };
        for resource in &resources {
            let fields = [
                ("EvalActionName", action),
                ("EvalResourceName", resource),
                ("EvalDecision", decision),
            ];
            results += &element("member", &xml::fields(&fields));
        }
    }
    let content = element("EvaluationResults", &results) + &element("IsTruncated", "false");
    Ok(xml::result("SimulatePrincipalPolicy", &content))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_denial_can_be_a_pattern_and_for_one_principal() {
        let (ci, other) =
            ("arn:aws:iam::111122223333:role/a/ci", "arn:aws:iam::111122223333:role/b");
        let mut denials = Denials::default();
        denials.add(Some(ci), "eks:*accessentry");
        assert!(denials.denies(ci, "eks:CreateAccessEntry"));
        assert!(!denials.denies(ci, "eks:DescribeCluster"));
        assert!(!denials.denies(other, "eks:CreateAccessEntry"));
    }
}
