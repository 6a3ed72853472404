//! Who a principal is to Kubernetes: the authenticator's answer in each mode.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::aws_auth::{Row, Section};
use super::entry::{AccessEntry, AssociatedPolicy};
use super::rbac::{Rbac, Subject, SubjectKind};
use super::template::{self, EC2_PRIVATE_DNS_NAME, Session};
use super::{MASTERS, NODE_USER_PREFIX, NODES};
use crate::inventory::{AuthenticationMode, Fact, Lookup};
use crate::{Arn, Inventory, PrincipalId, text};

const CREATOR_USERNAME: &str = "kubernetes-admin";

/// The username and groups may hold templates that differ from one login to the next.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Identity {
    pub username: String,
    pub groups: BTreeSet<String>,
    pub policies: Vec<AssociatedPolicy>,
    pub via: Via,
}

/// What supplies an identity.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Via {
    Entry,
    Row(Section),
    Account,
    Creator,
}

impl fmt::Display for Via {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Entry => f.write_str("its access entry"),
            Self::Row(section) => write!(f, "its row in {section}"),
            Self::Account => f.write_str("its account in mapAccounts"),
            Self::Creator => f.write_str("being the cluster's creator"),
        }
    }
}

impl Identity {
    pub fn of_entry(entry: &AccessEntry) -> Self {
        let (arn, groups) = (&entry.principal_arn, &entry.kubernetes_groups);
        let policies = entry.access_policies.clone();
        Self { policies, ..Self::settled(arn, &entry.username, groups, Via::Entry) }
    }

    pub fn of_row(row: &Row, principal: &Arn) -> Self {
        Self::settled(principal, &row.username, &row.groups, Via::Row(row.section))
    }

    fn settled(principal: &Arn, username: &str, groups: &BTreeSet<String>, via: Via) -> Self {
        Self {
            username: template::settle(username, principal),
            groups: groups.iter().map(|group| template::settle(group, principal)).collect(),
            policies: Vec::new(),
            via,
        }
    }

    /// The username and each group, templates unexpanded.
    pub fn names(&self) -> impl Iterator<Item = (SubjectKind, &str)> {
        let groups = self.groups.iter().map(|group| (SubjectKind::Group, group.as_str()));
        [(SubjectKind::User, self.username.as_str())].into_iter().chain(groups)
    }

    pub fn is_node(&self) -> bool {
        self.groups.contains(NODES) && self.username.starts_with(NODE_USER_PREFIX)
    }

    /// Whether it is an administrator whatever RBAC says.
    pub fn is_admin_outright(&self) -> bool {
        self.groups.contains(MASTERS)
            || self.policies.iter().any(AssociatedPolicy::is_cluster_admin)
    }

    pub fn is_for_instances_only(&self) -> bool {
        self.names().any(|(_, name)| name.contains(EC2_PRIVATE_DNS_NAME))
    }

    /// A login that works and that no binding singles out.
    pub fn ordinary_session(&self) -> Session {
        if self.is_for_instances_only() { Session::instance() } else { Session::default() }
    }

    /// The logins that some binding singles out, each with the subject that does.
    pub fn named_sessions<'a>(&'a self, rbac: &'a Rbac) -> Vec<(&'a Subject, Session)> {
        let mut sessions = Vec::new();
        for (kind, name) in self.names() {
            let Some(prefix) = template::fixed_prefix(name) else { continue };
            for subject in rbac.subjects_starting_with(kind, prefix) {
                let matching = Session::matching(name, &subject.name);
                sessions.extend(matching.into_iter().map(|session| (subject, session)));
            }
        }
        sessions
    }

    /// Equal but for what supplies it.
    pub fn is_same_as(&self, other: &Self) -> bool {
        (&self.username, &self.groups, &self.policies)
            == (&other.username, &other.groups, &other.policies)
    }
}

impl fmt::Display for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.username.as_str() {
            "" => f.write_str("no username")?,
            username => write!(f, "username {username}")?,
        }
        match self.groups.len() {
            0 => f.write_str(", no groups")?,
            _ => write!(f, ", groups [{}]", text::list(&self.groups))?,
        }
        self.policies.iter().try_for_each(|policy| write!(f, ", policy {policy}"))
    }
}

/// Stands for every principal of an account in `mapAccounts` that nothing else maps.
pub fn others_of_account(partition: &str, account: &str) -> Arn {
    Arn::global(partition, "iam", account, "*")
}

/// Why an entry does nothing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stale {
    PrincipalDeleted,
    /// EKS ties an entry to its principal's unique id, which a new one of the same name lacks.
    PrincipalMadeAgain,
}

impl Inventory {
    /// The first backend that knows the principal supplies all of its identity; nothing is merged.
    /// `Absent` means that it cannot log in.
    pub fn identity_of(&self, principal: &Arn) -> Lookup<'_, Identity> {
        let id = PrincipalId::of(principal);
        if !self.may_exist(principal) {
            return Lookup::Absent;
        }
        if self.mode.reads_entries() {
            match (self.live_entry(&id), &self.entries.gap) {
                (Some(entry), _) => return Lookup::Found(Identity::of_entry(entry)),
                (None, Some(gap)) => return Lookup::Unknown(gap),
                (None, None) => {}
            }
        }
        let aws_auth = match &self.aws_auth {
            _ if !self.mode.reads_aws_auth() => return Lookup::Absent,
            Fact::NotCollected(gap) => return Lookup::Unknown(gap),
            Fact::Known(aws_auth) => aws_auth.as_deref(),
        };
        let bare = |username: &str, group: Option<&str>, via| Identity {
            username: username.to_owned(),
            groups: group.into_iter().map(str::to_owned).collect(),
            policies: Vec::new(),
            via,
        };
        if let Some(row) = aws_auth.and_then(|aws_auth| aws_auth.row_for(&id)) {
            let identity = Identity::of_row(row, principal);
            // Only a role can be an instance's, and a refused login does not fall through.
            let is_refused = identity.is_for_instances_only() && !principal.canonical().is_role();
            if is_refused { Lookup::Absent } else { Lookup::Found(identity) }
        } else if self.mode == AuthenticationMode::ConfigMap && self.is_creator(&id) {
            Lookup::Found(bare(CREATOR_USERNAME, Some(MASTERS), Via::Creator))
        } else if aws_auth.is_some_and(|aws_auth| aws_auth.accounts.contains(principal.account())) {
            Lookup::Found(bare(principal.canonical().as_str(), None, Via::Account))
        } else {
            Lookup::Absent
        }
    }

    pub fn is_creator(&self, principal: &PrincipalId) -> bool {
        self.creator.as_ref().is_some_and(|creator| PrincipalId::of(creator) == *principal)
    }

    /// False if no caller can have this ARN: IAM says so, or it is of another partition.
    pub fn may_exist(&self, principal: &Arn) -> bool {
        self.cluster().is_none_or(|cluster| cluster.arn.partition() == principal.partition())
            && match self.iam.find(principal) {
                Lookup::Found(real) if principal.resource().starts_with("user/") => {
                    real.arn.resource().eq_ignore_ascii_case(principal.resource())
                }
                Lookup::Absent => false,
                Lookup::Found(_) | Lookup::Unknown(_) => true,
            }
    }

    /// The principal's entry, unless it is known to be stale.
    pub fn live_entry(&self, principal: &PrincipalId) -> Option<&AccessEntry> {
        let live = self.entries.of(principal).iter().filter(|e| self.staleness(e).is_none());
        live.max_by_key(|entry| (entry.created_at.is_none(), entry.created_at))
    }

    pub fn staleness(&self, entry: &AccessEntry) -> Option<Stale> {
        let real = match self.iam.find(&entry.principal_arn) {
            Lookup::Found(real) => real,
            Lookup::Absent => return Some(Stale::PrincipalDeleted),
            Lookup::Unknown(_) => return None,
        };
        let moved = !real.arn.as_str().eq_ignore_ascii_case(entry.principal_arn.as_str());
        let younger =
            real.created_at.zip(entry.created_at).is_some_and(|(made, entered)| made > entered);
        (moved || younger).then_some(Stale::PrincipalMadeAgain)
    }

    /// Everyone whom a row, an entry or the creator's rights could admit, by their real ARN.
    pub fn principals(&self) -> BTreeMap<PrincipalId, Arn> {
        let rows = self.aws_auth().into_iter().flat_map(|aws_auth| aws_auth.principals());
        let entries = self.entries.iter().map(|entry| &entry.principal_arn);
        let named = rows.chain(&self.creator).chain(entries).cloned();
        let all = named.chain(self.principals_of_mapped_accounts());
        all.map(|arn| {
            let (id, real) = (PrincipalId::of(&arn), self.iam.real_arn(&arn));
            if PrincipalId::of(&real) == id { (id, real) } else { (id, arn) }
        })
        .collect()
    }

    /// Such a principal's username is its ARN, so a binding can single it out.
    fn principals_of_mapped_accounts(&self) -> Vec<Arn> {
        let mut principals = Vec::new();
        for account in self.aws_auth().iter().flat_map(|aws_auth| &aws_auth.accounts) {
            let prefix = format!("arn:{}:iam::{account}:", self.partition());
            let named = self.rbac.subjects_starting_with(SubjectKind::User, &prefix);
            principals.extend(named.filter_map(|subject| subject.name.parse::<Arn>().ok()));
            principals.push(others_of_account(self.partition(), account));
        }
        principals
    }

    /// The cluster's partition, or without a description of it, that of its principals.
    pub fn partition(&self) -> &str {
        let from_row = || self.aws_auth()?.principals().next();
        let from_entry = || Some(&self.entries.iter().next()?.principal_arn);
        let from_cluster = self.cluster().map(|cluster| &cluster.arn);
        from_cluster.or_else(from_row).or_else(from_entry).map_or("aws", Arn::partition)
    }
}
