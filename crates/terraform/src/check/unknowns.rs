//! What the values that are known only after the apply could change about access. One that cannot
//! bear on a loss is no reason to doubt that loss.

use ekshift_core::Arn;
use ekshift_core::access::entry::EntryType;
use ekshift_core::access::policy::CLUSTER_ADMIN;

use super::access::Access;
use super::nodes::is_same;
use crate::plan::Resource;

impl<'p> Access<'p> {
    /// Whether someone may get an identity that the plan does not show.
    pub fn may_admit_anyone(&self) -> bool {
        self.has_unknown_rows() || self.unresolved_entries().next().is_some()
    }

    pub fn may_admit_nodes(&self) -> bool {
        let is_for_nodes = |entry: &Resource| {
            let kind = entry.after().text("type").map(EntryType::from).unwrap_or_default();
            kind != EntryType::Standard || entry.is_unknown("type")
        };
        self.has_unknown_rows() || self.unresolved_entries().any(is_for_nodes)
    }

    pub fn may_add_an_administrator(&self) -> bool {
        let has_unresolved_entry = self.unresolved_entries().next().is_some();
        let could_be_admin = |association: &Resource| {
            let after = association.after();
            after.text("policy_arn").is_none_or(|arn| arn.ends_with(CLUSTER_ADMIN))
                && after.text("access_scope.0.type").is_none_or(|kind| kind == "cluster")
        };
        let has_groups = |entry: &Resource| !entry.after().list("kubernetes_groups").is_empty();
        self.has_unknown_rows()
            || self.unresolved_entries().any(has_groups)
            || self.entries.iter().any(|entry| self.has_unknown_identity(entry.resource))
            || (self.associations.iter())
                .filter(|it| it.is_unresolved() || (has_unresolved_entry && it.resource.creates()))
                .any(|it| could_be_admin(it.resource))
    }

    /// Whether this principal may get rights that the plan does not show.
    pub fn may_grant_more_to(&self, principal: &Arn) -> bool {
        let could_be_its = |association: &Resource| {
            let named = association.after().arn("principal_arn");
            named.is_none() || is_same(named.as_ref(), principal)
        };
        self.may_admit_anyone()
            || self.associations.iter().any(|it| it.is_unresolved() && could_be_its(it.resource))
    }

    /// Whether the username or a group of this entry is not known yet.
    pub fn has_unknown_identity(&self, entry: &'p Resource<'p>) -> bool {
        let is_computed = |path| self.cluster.plan.is_computed_from_resources(entry, path);
        is_computed("user_name") || is_computed("kubernetes_groups")
    }

    fn has_unknown_rows(&self) -> bool {
        self.aws_auth.pending.is_some() && self.after.mode.reads_aws_auth()
    }

    fn unresolved_entries(&self) -> impl Iterator<Item = &'p Resource<'p>> {
        self.entries.iter().filter(|it| it.is_unresolved()).map(|it| it.resource)
    }
}
