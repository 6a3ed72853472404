//! What a KMS key policy lets an IAM principal do.
//!
//! A key policy that names an account hands the decision to that account's IAM policies, which are
//! not read. A principal of another account needs an IAM policy in any case.

use std::collections::BTreeSet;

use serde_json::Value;

use super::Judgement;
use super::condition::Context;
use super::statement::{Matcher, Named, Policy, Question};
use crate::principal::PrincipalKind;
use crate::{Arn, PrincipalId};

/// Ordered from the best down. A reason names the statement or the action.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Permit {
    Allowed,
    LeftToIam,
    CannotTell(String),
    NotAllowed(String),
    Denied(String),
}

#[derive(Debug)]
pub struct KeyPolicy<'a> {
    key: &'a Arn,
    policy: Policy<'a>,
}

impl<'a> KeyPolicy<'a> {
    /// `None` for anything but a policy document.
    pub fn read(key: &'a Arn, document: &'a Value) -> Option<Self> {
        Some(Self { key, policy: Policy::read(document)? })
    }

    /// `principal` is a role with its path, a user, or an account's root.
    pub fn permit(&self, principal: &Arn, action: &str) -> Permit {
        let context = account_context(principal.account())
            .with("aws:PrincipalArn", principal)
            .with("aws:PrincipalIsAWSService", false);
        let question = self.question(action, &context);
        let by_name: Matcher = &|named| self.names(named, principal);
        let at_all: Matcher = &|named| match self.arn_of(named) {
            Some(arn) if is_root(&arn) && arn.account() == principal.account() => Judgement::Yes,
            _ => by_name(named),
        };
        match (self.policy.spares(at_all, &question), self.policy.allows(at_all, &question)) {
            (Judgement::No(why), _) => Permit::Denied(why),
            (_, Judgement::No(why)) => Permit::NotAllowed(why),
            (Judgement::CannotTell(why), _) | (_, Judgement::CannotTell(why)) => {
                Permit::CannotTell(why)
            }
            _ if principal.account() == self.key.account()
                && self.policy.allows(by_name, &question) == Judgement::Yes =>
            {
                Permit::Allowed
            }
            _ => Permit::LeftToIam,
        }
    }

    /// The best that any IAM principal could hope for: never better than [`Permit::CannotTell`].
    pub fn permit_for_anyone(&self, action: &str) -> Permit {
        let context = common_context();
        let question = self.question(action, &context);
        let everyone: Matcher = &|named| match named.name.as_str() {
            "*" => Judgement::Yes,
            _ => Judgement::CannotTell(String::new()),
        };
        let someone: Matcher = &|named| Judgement::either(named.kind == "AWS", String::new);
        match (self.policy.spares(everyone, &question), self.policy.allows(someone, &question)) {
            (Judgement::No(why), _) => Permit::Denied(why),
            (_, Judgement::No(why)) => Permit::NotAllowed(why),
            _ => Permit::CannotTell("it is not known who will apply the plan".into()),
        }
    }

    /// Those whom an Allow names for this action. `*` counts as the key's account.
    pub fn grantees(&self, action: &str) -> BTreeSet<Arn> {
        let allowing =
            self.policy.statements.iter().filter(|s| s.allows() && s.covers_action(action));
        let arn_of = |named: Named| match named.name.as_str() {
            "*" => Some(self.root_of(self.key.account())),
            _ => self.arn_of(&named),
        };
        allowing.flat_map(|statement| statement.principals()).filter_map(arn_of).collect()
    }

    fn question<'q>(&'q self, action: &'q str, context: &'q Context) -> Question<'q> {
        Question { action, resource: Some(self.key.as_str()), context }
    }

    fn names(&self, named: &Named, principal: &Arn) -> Judgement {
        match self.arn_of(named).filter(|arn| PrincipalId::of(arn) == PrincipalId::of(principal)) {
            Some(arn) if arn.session_name().is_some() => {
                Judgement::CannotTell(format!("names only the session {arn}"))
            }
            Some(_) => Judgement::Yes,
            None => Judgement::either(named.kind == "AWS" && named.name == "*", String::new),
        }
    }

    /// `None` for a service, and for the bare id that KMS shows in place of a deleted principal.
    fn arn_of(&self, named: &Named) -> Option<Arn> {
        let arn = named.name.parse().unwrap_or_else(|_| self.root_of(&named.name));
        (named.kind == "AWS" && arn.principal_kind().is_some()).then_some(arn)
    }

    fn root_of(&self, account: &str) -> Arn {
        Arn::global(self.key.partition(), "iam", account, "root")
    }
}

pub fn is_root(arn: &Arn) -> bool {
    arn.principal_kind() == Some(PrincipalKind::Root)
}

/// EKS does not support a policy that depends on `kms:GrantIsForAWSResource`.
fn common_context() -> Context {
    Context::default().with("aws:SecureTransport", true).without("kms:GrantIsForAWSResource")
}

fn account_context(account: &str) -> Context {
    common_context().with("kms:CallerAccount", account).with("aws:PrincipalAccount", account)
}
