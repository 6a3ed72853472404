//! What one login may do: the union of RBAC, access policies and the node authorizer.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::LazyLock;

use super::grant_index::GrantIndex;
use super::identity::Identity;
use super::permission::{Permission, Right};
use super::policy::{self, AssociatedPolicy, ScopeKind};
use super::rbac::{Binding, PolicyRule, Rbac, Subject};
use super::template::Session;
use super::{AUTHENTICATED, MASTERS};
use crate::text;

/// What the node authorizer allows any kubelet. The rest depends on the pods of each node.
static NODE_RULES: LazyLock<Vec<PolicyRule>> = LazyLock::new(|| {
    let words = |text: &str| text.split(' ').map(str::to_owned).collect();
    let rule = |(verbs, api_group, resources)| PolicyRule {
        verbs: words(verbs),
        api_groups: words(api_group),
        resources: words(resources),
        ..PolicyRule::default()
    };
    let table = [
        ("create", "authentication.k8s.io", "tokenreviews"),
        ("create", "authorization.k8s.io", "subjectaccessreviews localsubjectaccessreviews"),
        ("get list watch", "", "services"),
        ("create", "", "nodes"),
        ("create update patch", "", "events"),
        ("get", "", "endpoints"),
        ("create get list watch", "certificates.k8s.io", "certificatesigningrequests"),
        ("get list watch", "storage.k8s.io", "csidrivers"),
        ("get list watch", "node.k8s.io", "runtimeclasses"),
    ];
    table.into_iter().map(rule).collect()
});

/// Rules that apply in a namespace, in those that match a pattern, or everywhere.
#[derive(Debug, Clone)]
pub struct Grant<'a> {
    pub namespace: Option<&'a str>,
    pub rules: &'a [PolicyRule],
    pub reason: Reason<'a>,
}

#[derive(Debug, Clone)]
pub enum Reason<'a> {
    Masters,
    Node,
    Policy(&'a AssociatedPolicy),
    Binding(&'a Binding, Subject),
}

impl fmt::Display for Reason<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Masters => write!(f, "group {MASTERS}"),
            Self::Node => f.write_str("the node authorizer"),
            Self::Policy(policy) => write!(f, "access policy {policy}"),
            Self::Binding(binding, subject) => {
                write!(f, "{} {} ({} to {subject})", binding.kind(), binding.key, binding.role)
            }
        }
    }
}

impl Grant<'_> {
    pub fn allows(&self, permission: &Permission) -> bool {
        self.reaches(permission) && self.rules.iter().any(|rule| rule.allows(&permission.right))
    }

    /// Whether it applies in the permission's namespace.
    pub(super) fn reaches(&self, permission: &Permission) -> bool {
        match (self.namespace, &permission.namespace, &self.reason) {
            (None, ..) => true,
            (Some(pattern), Some(wanted), Reason::Policy(_)) => text::glob_matches(pattern, wanted),
            (Some(namespace), wanted, _) => wanted.as_deref() == Some(namespace),
        }
    }

    pub fn permissions(&self) -> impl Iterator<Item = Permission> {
        let namespace = self.namespace.map(str::to_owned);
        let rights = self.rules.iter().flat_map(PolicyRule::rights);
        rights
            .filter(|right| self.namespace.is_none() || matches!(right, Right::Resource { .. }))
            .map(move |right| Permission { namespace: namespace.clone(), right })
    }
}

/// The default is what someone who cannot log in has.
#[derive(Debug, Clone, Default)]
pub struct Rights<'a> {
    /// `None` if the login is refused.
    pub identity: Option<&'a Identity>,
    pub grants: Vec<Grant<'a>>,
}

impl<'a> Rights<'a> {
    pub fn of(identity: Option<&'a Identity>, session: &Session, rbac: &'a Rbac) -> Self {
        Self::through(identity, session, rbac, |_| true)
    }

    /// The same answer as [`Self::is_admin`], without looking at the bindings in namespaces.
    pub fn would_be_admin(identity: &Identity, session: &Session, rbac: &Rbac) -> bool {
        let is_cluster_wide = |binding: &&Binding| binding.key.namespace.is_none();
        Rights::through(Some(identity), session, rbac, is_cluster_wide).is_admin()
    }

    fn through(
        identity: Option<&'a Identity>,
        session: &Session,
        rbac: &'a Rbac,
        counts: impl Fn(&&Binding) -> bool,
    ) -> Self {
        let subjects = identity.and_then(|identity| {
            let expand = |(kind, name)| Some(Subject { kind, name: session.expand(name)?.into() });
            identity.names().map(expand).collect::<Option<Vec<Subject>>>()
        });
        let (Some(identity), Some(subjects)) = (identity, subjects) else { return Self::default() };
        let mut grants = Vec::new();
        if subjects.contains(&Subject::group(MASTERS)) {
            let rules = policy::rules_of(policy::CLUSTER_ADMIN).unwrap_or_default();
            grants.push(Grant { namespace: None, rules, reason: Reason::Masters });
        }
        for associated in identity.policies.iter().filter(|it| it.is_access_policy()) {
            let rules = policy::rules_of(associated.policy_arn.name()).unwrap_or_default();
            let grant = |namespace| Grant { namespace, rules, reason: Reason::Policy(associated) };
            match associated.access_scope.kind {
                ScopeKind::Cluster => grants.push(grant(None)),
                ScopeKind::Namespace => {
                    grants
                        .extend(associated.access_scope.namespaces.iter().map(|n| grant(Some(n))));
                }
            }
        }
        for subject in subjects.into_iter().chain([Subject::group(AUTHENTICATED)]) {
            grants.extend(rbac.bindings_of(&subject).filter(&counts).map(|binding| Grant {
                namespace: binding.key.namespace.as_deref(),
                rules: rbac.rules_of(binding),
                reason: Reason::Binding(binding, subject.clone()),
            }));
        }
        if identity.is_node() {
            grants.push(Grant { namespace: None, rules: &NODE_RULES, reason: Reason::Node });
        }
        Self { identity: Some(identity), grants }
    }

    pub fn reasons(&self, permission: &Permission) -> Vec<&Reason<'a>> {
        self.grants.iter().filter(|g| g.allows(permission)).map(|grant| &grant.reason).collect()
    }

    pub fn allows(&self, permission: &Permission) -> bool {
        match &permission.right {
            Right::Login => self.identity.is_some(),
            Right::Node { username } => {
                self.identity.is_some_and(|own| own.is_node() && own.username == *username)
            }
            _ => self.grants.iter().any(|grant| grant.allows(permission)),
        }
    }

    pub fn is_admin(&self) -> bool {
        self.allows(&Permission::cluster_wide(Right::everything()))
    }

    /// What these rights allow and `other` does not.
    pub fn beyond(&self, other: &Rights) -> BTreeSet<Permission> {
        let Some(identity) = self.identity else { return BTreeSet::new() };
        let node = identity.is_node().then(|| Right::Node { username: identity.username.clone() });
        let standing = node.into_iter().chain([Right::Login]).map(Permission::cluster_wide);
        let mut beyond: BTreeSet<_> = standing.filter(|it| !other.allows(it)).collect();
        let mut theirs = GrantIndex::new(&other.grants);
        for grant in &self.grants {
            if !matches!(grant.reason, Reason::Node) && !theirs.has(grant) {
                beyond.extend(grant.permissions().filter(|it| !theirs.allows(it)));
            }
        }
        beyond
    }

    /// Policies whose permissions ekshift has no table of.
    pub fn unknown_policies(&self) -> impl Iterator<Item = &'a AssociatedPolicy> {
        let policies = self.identity.into_iter().flat_map(|identity| &identity.policies);
        policies.filter(|held| policy::rules_of(held.policy_arn.name()).is_none())
    }
}
