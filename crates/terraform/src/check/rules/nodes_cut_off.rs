//! A node role loses its row or its entry.

use ekshift_core::access::aws_auth::Section;
use ekshift_core::access::identity::Via;
use ekshift_core::prove::compare_access;
use ekshift_core::{Arn, Rule, Severity, text};

use crate::check::access::{Access, Moment};
use crate::check::nodes::{self, is_same};
use crate::check::report::{Findings, GIVE_SOURCE};
use crate::check::wording::loses_node_rights;

pub const RULE: Rule = Rule {
    code: "plan-cuts-off-nodes",
    severity: Severity::Blocker,
    acceptable: true,
    title: "The plan takes away the access of a role that nodes use",
    manual: "A node needs the group `system:nodes` and a username that begins with \
             `system:node:`. It loses them when its role's row or entry is removed, and when a \
             STANDARD entry overrides the row. The node then goes NotReady and its pods are \
             evicted. Writing `mapRoles` whole also drops the rows that EKS added for managed \
             node groups.\n\n\
             Keep the row, or give the role an entry of type EC2_LINUX, EC2_WINDOWS or \
             FARGATE_LINUX in an earlier apply.",
};

pub fn check(access: &Access, findings: &mut Findings) {
    for change in access.changes.iter().filter(|change| loses_node_rights(change)) {
        let effect = match &change.after {
            Some(identity) => format!("gets {identity} through {}", identity.via),
            None => "can no longer log in".to_owned(),
        };
        report(access, &change.principal, &effect, findings);
    }
    if access.aws_auth.writer().is_none() {
        return;
    }
    for change in compare_access(&access.before, &access.at(Moment::RemovalsDone)) {
        if loses_node_rights(&change)
            && change.before.is_some_and(|identity| identity.via != Via::Entry)
        {
            report(
                access,
                &change.principal,
                "can lose its row before its access entry exists",
                findings,
            );
        }
    }
    // EKS keeps a row for each managed group, whether or not the plan shows the old content.
    let aws_auth = &access.aws_auth;
    if !aws_auth.is_known
        && aws_auth.pending.is_none()
        && aws_auth.after.data.contains_key(Section::Roles.key())
    {
        let roles = access
            .managed
            .iter()
            .filter(|nodes| nodes.stays())
            .filter_map(|nodes| nodes.after.as_ref());
        for role in roles.filter(|role| access.after.identity_of(role).found().is_none()) {
            report(access, role, "is missing from the new mapRoles", findings);
        }
    }
}

fn report(access: &Access, role: &Arn, effect: &str, findings: &mut Findings) {
    let cluster = access.cluster;
    let Some(cause) = access.cause(role).filter(|_| !findings.is_explained(role)) else { return };
    let of_role = || {
        access.managed.iter().filter(|nodes| {
            is_same(nodes.before.as_ref(), role) || is_same(nodes.after.as_ref(), role)
        })
    };
    let mut users: Vec<String> =
        of_role().filter(|n| is_same(n.after.as_ref(), role)).map(|n| n.label.clone()).collect();
    users.extend(nodes::self_managed_users(cluster, role));
    let is_retired = of_role().next().is_some()
        || nodes::is_census_complete(cluster)
        || !nodes::profiles_of(cluster, role).is_empty()
        || cluster.plan.fate(role).is_some();
    let what = format!("through {cause}, the node role {role} {effect}");
    let about = |message| cluster.about_arn(&RULE, role, cause, message);
    let may_have_more = (access.after.mode.reads_aws_auth()
        && !access.aws_auth.is_known
        && access.aws_auth.writer().is_none())
        || cluster.mode_before().is_none()
        || access.may_admit_nodes();
    let is_node = |arn: &Arn| access.after.identity_of(arn).found().is_some_and(|it| it.is_node());
    let is_last_row =
        !access.after.mode.reads_entries() && !access.after.principals().values().any(is_node);
    let is_overridden = access.after.identity_of(role).found().is_some();
    if users.is_empty() && is_retired {
        return;
    } else if (may_have_more || (users.is_empty() && !is_last_row)) && !is_overridden {
        findings.cannot_tell(about(format!("whether nodes go NotReady: {what}")).help(GIVE_SOURCE));
    } else {
        let whose = if users.is_empty() {
            "its nodes".to_owned()
        } else {
            format!("the nodes of {}", text::list_at_most(3, users))
        };
        let help = "keep the role's row, or its entry of a node's type such as EC2_LINUX, until no node uses it";
        findings.report(about(format!("{what}, so {whose} go NotReady")).help(help));
    }
    findings.explain(role);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn a_role_in_use_must_keep_its_access() {
        case("node_row_removed")
            .blocks(&RULE, &["can no longer log in", "aws_iam_instance_profile.node"]);
        case("node_entry_removed")
            .blocks(&RULE, &["role/node_entry_removed-node", "aws_eks_access_entry.node"]);
        case("node_row_overridden").blocks(&RULE, &["its access entry", "EC2_LINUX"]);
        case("aws_auth_taken_over").blocks(&RULE, &["missing from the new mapRoles"]);
    }

    #[test]
    fn a_role_that_goes_with_its_nodes_need_not() {
        case("node_role_retired").passes(&RULE);
    }

    #[test]
    fn aws_auth_must_keep_a_row_for_some_nodes() {
        case("node_row_removed").without("aws_iam_instance_profile").blocks(&RULE, &["its nodes"]);
    }

    #[test]
    fn a_role_of_unseen_nodes_cannot_be_told() {
        case("node_entry_removed")
            .without("aws_iam_instance_profile")
            .cannot_tell(&RULE, &["--cluster"]);
    }
}
