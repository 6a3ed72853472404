//! A managed node group is replaced or destroyed.

use ekshift_core::{Rule, Severity};

use crate::check::cluster::Cluster;
use crate::check::report::Findings;
use crate::check::wording::why_replaced;
use crate::plan::{Action, Kind};

pub const RULE: Rule = Rule {
    code: "plan-replaces-node-group",
    severity: Severity::Warning,
    acceptable: true,
    title: "The plan replaces or destroys a node group",
    manual: "A change of role, subnets, instance types, AMI type, capacity type, disk size or \
             launch template id makes a new node group, and every pod of the old one is evicted. \
             Without `create_before_destroy` the old nodes go first, and their pods have nowhere \
             to run until the new ones are ready.\n\n\
             Add the new group beside the old, drain the old one and remove it afterwards.",
};

pub fn check(cluster: &Cluster, findings: &mut Findings) {
    for group in cluster.of(Kind::NodeGroup).filter(|group| group.destroys()) {
        let name = group.before.text("node_group_name").unwrap_or_default();
        let why = || why_replaced(cluster.plan, group);
        let (what, help) = match group.action {
            Action::DeleteThenCreate => (
                format!("is replaced, because {}; its nodes go before the new ones come", why()),
                "use node_group_name_prefix with create_before_destroy, or add the new group beside the old",
            ),
            Action::CreateThenDelete => (
                format!("is replaced, because {}; all its pods are evicted", why()),
                "make sure that disruption budgets cover them; a fixed node_group_name must change too",
            ),
            _ => (
                "is destroyed; all its pods are evicted".to_owned(),
                "make sure that other nodes have room for them",
            ),
        };
        let message = format!("node group {name} of cluster {} {what}", cluster.name());
        findings.report(cluster.about(&RULE, group, message).help(help));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn a_replacement_names_its_cause() {
        case("node_group_replaced")
            .warns(&RULE, &["instance_types changes from [m5.large] to [m6i.large]"])
            .has_only(&RULE);
    }

    #[test]
    fn scaling_is_in_place() {
        case("node_group_scaled").is_quiet();
    }
}
