//! Who a principal is to Kubernetes: the authenticator's answer in each mode.

use std::collections::BTreeMap;

use super::Inventory;
use crate::access::MASTERS;
use crate::access::entry::{AccessEntry, EntryType};
use crate::access::identity::{Identity, Stale, Via, others_of_account};
use crate::access::rbac::SubjectKind;
use crate::access::rights::Rights;
use crate::access::template::Session;
use crate::arn::{Arn, PrincipalId};
use crate::cluster::AuthenticationMode;
use crate::fact::{Fact, Lookup};
use crate::logins::CREATOR_USERNAME;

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

    pub fn is_foreign(&self, principal: &Arn) -> bool {
        self.account().is_some_and(|account| account != principal.account())
    }

    /// Whether it is of another account, whose IAM was not collected.
    pub fn is_unverified(&self, principal: &Arn) -> bool {
        self.is_foreign(principal) && matches!(self.iam.find(principal), Lookup::Unknown(_))
    }

    pub fn admits_as_node(&self, role: &Arn) -> bool {
        self.identity_of(role).found().is_some_and(|identity| identity.is_node())
    }

    /// The type of the role's entry, or of the entry that would stand for its row. `None` if that
    /// is no type for nodes.
    pub fn node_type(&self, role: &Arn) -> Option<EntryType> {
        let identity = self.identity_of(role).found()?;
        if identity.via != Via::Entry {
            return identity.node_type();
        }
        let entry = self.live_entry(&PrincipalId::of(role))?;
        (entry.kind != EntryType::Standard).then(|| entry.kind.clone())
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
            Lookup::Unknown(_) => return self.staleness_in_logs(entry),
        };
        let moved = !real.arn.as_str().eq_ignore_ascii_case(entry.principal_arn.as_str());
        let younger =
            real.created_at.zip(entry.created_at).is_some_and(|(made, entered)| made > entered);
        if moved || younger {
            Some(Stale::PrincipalMadeAgain)
        } else {
            self.staleness_in_logs(entry)
        }
    }

    /// An entry that was created since the login is another one.
    fn staleness_in_logs(&self, entry: &AccessEntry) -> Option<Stale> {
        let unanswered = self.evidence.as_ref()?.unanswered.get(&entry.principal_arn)?;
        (entry.created_at? < *unanswered).then_some(Stale::Unanswered)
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

    /// Those that the logs show, and those whose ARN a binding has as a username.
    fn principals_of_mapped_accounts(&self) -> Vec<Arn> {
        let mut principals = Vec::new();
        for account in self.aws_auth().iter().flat_map(|aws_auth| &aws_auth.accounts) {
            let prefix = format!("arn:{}:iam::{account}:", self.partition());
            let named = self.rbac.subjects_starting_with(SubjectKind::User, &prefix);
            principals.extend(named.filter_map(|subject| subject.name.parse::<Arn>().ok()));
            let active = self.evidence.iter().flat_map(|evidence| evidence.active.keys());
            principals.extend(active.filter(|arn| arn.account() == account).cloned());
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

    /// Whether every ordinary login of this principal is known to be allowed everything.
    pub fn is_administrator(&self, principal: &Arn) -> bool {
        let Lookup::Found(identity) = self.identity_of(principal) else { return false };
        Rights::would_be_admin(&identity, &Session::default(), &self.rbac)
    }

    /// Those that a person or a pipeline can act as: nobody can assume a service-linked role.
    pub fn administrators(&self) -> impl Iterator<Item = Arn> {
        let principals = self.principals().into_values();
        principals.filter(|arn| !arn.is_service_linked_role() && self.is_administrator(arn))
    }
}
