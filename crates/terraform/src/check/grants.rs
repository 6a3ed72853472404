//! The access entries and policy associations of a plan, in the inventory's terms.

use ekshift_core::Arn;
use ekshift_core::access::entry::{AccessEntry, AccessScope, AssociatedPolicy, EntryType};
use ekshift_core::access::policy::ScopeKind;

use super::cluster::Cluster;
use crate::plan::{Kind, Resource, Values};

const GROUPS: &str = "kubernetes_groups";

/// What one resource is before and after. `after` is `None` too if it cannot be worked out.
#[derive(Debug)]
pub struct Planned<'p, T> {
    pub resource: &'p Resource<'p>,
    pub before: Option<T>,
    pub after: Option<T>,
}

impl<T> Planned<'_, T> {
    pub fn created(&self) -> Option<&T> {
        self.after.as_ref().filter(|_| self.resource.creates())
    }

    pub fn destroyed(&self) -> Option<&T> {
        self.before.as_ref().filter(|_| self.resource.destroys())
    }

    pub fn is_unresolved(&self) -> bool {
        self.resource.writes() && self.after.is_none()
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Association {
    pub principal: Arn,
    pub policy: AssociatedPolicy,
}

pub fn entries<'p>(cluster: &Cluster<'p>) -> Vec<Planned<'p, AccessEntry>> {
    planned(cluster, Kind::Entry, |principal, resource, values| {
        let kind = values.text("type").map(EntryType::from).unwrap_or_default();
        // On an update, what is not known is taken to stay; a rule says that it cannot tell.
        let stays = |name| resource.is_unknown(name) && resource.stays();
        let username = if stays("user_name") {
            resource.before.text("user_name")
        } else {
            values.text("user_name")
        };
        let groups =
            if stays(GROUPS) { resource.before.texts(GROUPS) } else { values.texts(GROUPS) };
        Some(AccessEntry::new(principal, kind).with_identity(username, groups))
    })
}

pub fn associations<'p>(cluster: &Cluster<'p>) -> Vec<Planned<'p, Association>> {
    planned(cluster, Kind::Association, |principal, _, values| {
        let kind = match values.text("access_scope.0.type")?.as_str() {
            "cluster" => ScopeKind::Cluster,
            _ => ScopeKind::Namespace,
        };
        let access_scope =
            AccessScope { kind, namespaces: values.texts("access_scope.0.namespaces") };
        let policy = AssociatedPolicy { policy_arn: values.arn("policy_arn")?, access_scope };
        Some(Association { principal, policy })
    })
}

fn planned<'p, T>(
    cluster: &Cluster<'p>,
    kind: Kind,
    read: impl Fn(Arn, &Resource, &Values) -> Option<T>,
) -> Vec<Planned<'p, T>> {
    let both_sides = |resource: &'p Resource<'p>| {
        let old = resource.before.arn("principal_arn");
        let new = cluster.plan.planned_principal(resource, "principal_arn");
        Planned {
            resource,
            before: old.and_then(|arn| read(arn, resource, &resource.before)),
            after: new.and_then(|arn| read(arn, resource, resource.after())),
        }
    };
    cluster.of(kind).map(both_sides).collect()
}
