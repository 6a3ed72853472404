//! IAM roles and users.

use std::sync::Arc;

use imbl::{HashMap, HashSet};
use jiff::Timestamp;
use serde_json::Value;

use crate::arn::{Arn, PrincipalKind};
use crate::fact::{Lookup, NOT_IN_INPUT};

#[derive(Debug, Clone, PartialEq)]
pub struct IamPrincipal {
    /// With its path, in its real letter case.
    pub arn: Arn,
    pub created_at: Option<Timestamp>,
    /// A role's trust policy, decoded.
    pub trust_policy: Option<Value>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Iam {
    /// `None` marks one that is known not to exist.
    principals: HashMap<String, Option<Arc<IamPrincipal>>>,
    fully_listed: HashSet<(String, PrincipalKind)>,
    role_gap: Option<Arc<str>>,
    user_gap: Option<Arc<str>>,
}

impl Iam {
    pub fn insert(&mut self, principal: IamPrincipal) {
        self.principals.insert(principal.arn.iam_key().to_owned(), Some(Arc::new(principal)));
    }

    pub fn mark_absent(&mut self, arn: &Arn) {
        self.principals.insert(arn.iam_key().to_owned(), None);
    }

    /// Says that an account has no roles, or no users, but those inserted.
    pub fn mark_fully_listed(&mut self, account: &str, kind: PrincipalKind) {
        self.fully_listed.insert((account.to_owned(), kind));
    }

    pub fn explain_gap(&mut self, kind: PrincipalKind, reason: &str) {
        let gap = if kind == PrincipalKind::User { &mut self.user_gap } else { &mut self.role_gap };
        *gap = Some(reason.into());
    }

    /// The role or user of that name in that account, whatever path and letter case `arn` has.
    pub fn find(&self, arn: &Arn) -> Lookup<'_, &IamPrincipal> {
        let (kind, gap) = match arn.principal_kind() {
            Some(PrincipalKind::Role | PrincipalKind::Session) => {
                (PrincipalKind::Role, &self.role_gap)
            }
            Some(kind @ PrincipalKind::User) => (kind, &self.user_gap),
            _ => return Lookup::Unknown("IAM lists only roles and users"),
        };
        match self.principals.get(arn.iam_key()) {
            Some(Some(principal)) => Lookup::Found(principal),
            Some(None) => Lookup::Absent,
            None if self.fully_listed.contains(&(arn.account().to_owned(), kind)) => Lookup::Absent,
            None => Lookup::Unknown(gap.as_deref().unwrap_or(NOT_IN_INPUT)),
        }
    }

    /// Whether all of the account's roles, or all its users, are known.
    pub fn has_listed_all_like(&self, arn: &Arn) -> bool {
        let kind = if arn.is_role() { PrincipalKind::Role } else { PrincipalKind::User };
        self.fully_listed.contains(&(arn.account().to_owned(), kind))
    }

    /// The ARN as IAM has it, or failing that as given, without a session.
    pub fn real_arn(&self, arn: &Arn) -> Arn {
        match self.find(arn) {
            Lookup::Found(real) if real.arn.partition() == arn.partition() => real.arn.clone(),
            _ if arn.session_name().is_some() => arn.canonical(),
            _ => arn.clone(),
        }
    }

    /// The role that Identity Center has made in place of this one, under another suffix.
    pub fn successor_of(&self, role: &Arn) -> Option<&Arn> {
        if !role.is_identity_center_role() {
            return None;
        }
        let (permission_set, _suffix) = role.iam_key().rsplit_once('_')?;
        let mut roles = self.principals().map(|principal| &principal.arn);
        roles.find(|it| it.iam_key().rsplit_once('_').is_some_and(|(set, _)| set == permission_set))
    }

    /// In no particular order.
    pub fn principals(&self) -> impl Iterator<Item = &IamPrincipal> {
        self.principals.values().flatten().map(Arc::as_ref)
    }

    /// Whether both are clones of one value, which is cheaper to know than whether they are equal.
    pub(crate) fn is_shared_with(&self, other: &Self) -> bool {
        self.principals.ptr_eq(&other.principals) && self.fully_listed == other.fully_listed
    }
}
