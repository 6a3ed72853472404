//! Follows a series of states and compares again only the principals that a step touches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::compare::{AccessChange, compare};
use crate::access::identity::Identity;
use crate::access::rbac::Subject;
use crate::access::{AUTHENTICATED, template};
use crate::arn::{Arn, PrincipalId};
use crate::fact::{Fact, Lookup};
use crate::hash::{HashMap, HashSet};
use crate::inventory::Inventory;

/// How the current state differs from the start. It finds what a step touched by comparing
/// inventories, and takes nobody's word for it.
#[derive(Debug)]
pub struct Tracker {
    start: Inventory,
    current: Inventory,
    principals: BTreeMap<PrincipalId, Arn>,
    names: Names,
    changes: BTreeMap<PrincipalId, AccessChange>,
}

#[derive(Debug, Default)]
struct Names {
    /// Who has had each name in any state so far.
    holders: HashMap<Subject, HashSet<PrincipalId>>,
    /// The same for names with a template, by the text in front of it.
    prefix_holders: HashMap<Subject, HashSet<PrincipalId>>,
    /// The subjects whose bindings have changed in any step so far.
    rebound: BTreeSet<Subject>,
}

impl Tracker {
    pub fn new(start: &Inventory) -> Self {
        let mut tracker = Self {
            start: start.clone(),
            current: start.clone(),
            principals: start.principals(),
            names: Names::default(),
            changes: BTreeMap::new(),
        };
        for (id, arn) in &tracker.principals {
            tracker.names.note(id, &start.identity_of(arn));
        }
        tracker
    }

    pub fn current(&self) -> &Inventory {
        &self.current
    }

    /// The same as [`super::compare_access`] of the start and the current state.
    pub fn changes(&self) -> &BTreeMap<PrincipalId, AccessChange> {
        &self.changes
    }

    /// Moves on to `next`, and returns the principals that were compared again.
    pub fn advance(&mut self, next: Inventory) -> BTreeSet<PrincipalId> {
        let previous = std::mem::replace(&mut self.current, next);
        let touched = self.touched_since(&previous);
        for id in &touched {
            let Some(arn) = self.principals.get(id) else { continue };
            let identity = self.current.identity_of(arn);
            let same_rbac = self.names.note(id, &identity);
            match compare(&self.start, &self.current, arn, identity, same_rbac) {
                Some(change) => self.changes.insert(id.clone(), change),
                None => self.changes.remove(id),
            };
        }
        touched
    }

    fn touched_since(&mut self, previous: &Inventory) -> BTreeSet<PrincipalId> {
        let current = &self.current;
        let rebound = current.rbac.changed_since(&previous.rbac);
        let has_accounts =
            |state: &Inventory| state.aws_auth().is_some_and(|a| !a.accounts.is_empty());
        let touches_everyone = !shares_mappings(previous, current)
            || rebound.contains(&Subject::group(AUTHENTICATED))
            || (has_accounts(current) && rebound.iter().any(|s| s.name.starts_with("arn:")));
        let mut touched = BTreeSet::new();
        if touches_everyone {
            self.principals.extend(current.principals());
            touched = self.principals.keys().cloned().collect();
        }
        for arn in current.entries.changed_since(&previous.entries) {
            let id = PrincipalId::of(arn);
            self.principals.entry(id.clone()).or_insert_with(|| arn.clone());
            touched.insert(id);
        }
        for subject in &rebound {
            touched.extend(self.names.holders.get(subject).into_iter().flatten().cloned());
            let prefixes = (0..=subject.name.len()).filter_map(|end| subject.name.get(..end));
            for prefix in prefixes.map(|name| Subject { kind: subject.kind, name: name.into() }) {
                touched
                    .extend(self.names.prefix_holders.get(&prefix).into_iter().flatten().cloned());
            }
        }
        self.names.rebound.extend(rebound);
        touched
    }
}

impl Names {
    /// Records the principal's present names, and says whether their bindings are as at the start.
    fn note(&mut self, id: &PrincipalId, identity: &Lookup<Identity>) -> bool {
        let Lookup::Found(identity) = identity else { return true };
        let mut same_rbac = !self.rebound.contains(&Subject::group(AUTHENTICATED));
        for (kind, name) in identity.names() {
            let prefix = template::fixed_prefix(name);
            let subject = Subject { kind, name: prefix.unwrap_or(name).into() };
            let next = self.rebound.range(&subject..).next().filter(|next| next.kind == kind);
            same_rbac &= !next.is_some_and(|next| match prefix {
                Some(prefix) => next.name.starts_with(prefix),
                None => *next == subject,
            });
            let index = if prefix.is_some() { &mut self.prefix_holders } else { &mut self.holders };
            index.entry(subject).or_default().insert(id.clone());
        }
        same_rbac
    }
}

/// Whether everything that decides an identity, entries apart, is untouched.
fn shares_mappings(a: &Inventory, b: &Inventory) -> bool {
    let same_aws_auth = match (&a.aws_auth, &b.aws_auth) {
        (Fact::Known(Some(a)), Fact::Known(Some(b))) => Arc::ptr_eq(a, b),
        (Fact::Known(None), Fact::Known(None)) | (Fact::NotCollected(_), Fact::NotCollected(_)) => {
            true
        }
        _ => false,
    };
    same_aws_auth
        && a.iam.is_shared_with(&b.iam)
        && (a.mode, &a.creator, &a.entries.gap, &a.rbac.gap)
            == (b.mode, &b.creator, &b.entries.gap, &b.rbac.gap)
}
