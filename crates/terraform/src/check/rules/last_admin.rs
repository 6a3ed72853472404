//! No administrator is left.

use ekshift_core::access::MASTERS;
use ekshift_core::{Arn, Inventory, PrincipalId, Rule, Severity, text};

use crate::check::access::{Access, Moment};
use crate::check::report::{Findings, GIVE_SOURCE};

pub const RULE: Rule = Rule {
    code: "plan-removes-last-admin",
    severity: Severity::Blocker,
    acceptable: false,
    title: "The plan removes a cluster's last administrator",
    manual: "Afterwards nobody has `system:masters`, a cluster-wide AmazonEKSClusterAdminPolicy \
             or a binding to `cluster-admin`. In CONFIG_MAP mode only the cluster's creator could \
             mend that; in the other modes it takes IAM rights on access entries.\n\n\
             Add the next administrator first. If there is one that this plan does not show, give \
             the cluster as a source, or name its creator with `--creator ARN`.",
};

pub fn check(access: &Access, findings: &mut Findings) {
    let is_presumed = |arn: &Arn| access.presumed.contains(&PrincipalId::of(arn));
    let has_row_alone = |arn: &Arn| {
        let row = access.after.aws_auth().and_then(|it| it.row_for(&PrincipalId::of(arn)));
        access.after.mode.reads_aws_auth() && row.is_some_and(|row| row.groups.contains(MASTERS))
    };
    if access.after.administrators().any(|arn| !is_presumed(&arn) || has_row_alone(&arn)) {
        return report_gap(access, findings);
    }
    if access.changes.is_empty() {
        return;
    }
    let admins: Vec<Arn> = access.before.administrators().collect();
    // Whatever took them all is reported already, unless that can be accepted or is only a warning.
    let Some((last, cause)) = admins.iter().find_map(|arn| Some((arn, access.cause(arn)?))) else {
        return;
    };
    if admins.iter().all(|arn| findings.is_blocked(arn))
        && access.cluster.given.target.accept.is_empty()
    {
        return;
    }
    let cluster = access.cluster;
    let loss =
        format!("{cause} takes the administrator's rights of {}", text::list_at_most(5, &admins));
    let about = |message| cluster.about_arn(&RULE, last, cause, message);
    match doubt(access, &admins) {
        Some(doubt) => {
            let message = format!(
                "whether cluster {} keeps an administrator: {loss}, and {doubt}",
                cluster.name()
            );
            findings.cannot_tell(about(message).help(GIVE_SOURCE));
        }
        None => {
            let message =
                format!("{loss}, and cluster {} is left without an administrator", cluster.name());
            let unseen = if cluster.source.is_some() {
                String::new()
            } else {
                format!("; if there is one outside this plan, {GIVE_SOURCE}")
            };
            findings.report(
                about(message).help(format!(
                    "give another principal AmazonEKSClusterAdminPolicy first{unseen}"
                )),
            );
            admins.iter().for_each(|arn| findings.explain(arn));
        }
    }
}

/// In CONFIG_MAP mode nothing mends it if the switch then fails, and Terraform's own rights to
/// Kubernetes may be among those lost.
fn report_gap(access: &Access, findings: &mut Findings) {
    let Some(writer) = access.aws_auth.writer().filter(|_| access.enables_entries()) else {
        return;
    };
    let admins: Vec<Arn> = access.before.administrators().collect();
    let Some(last) = admins.iter().find(|arn| !findings.is_blocked(arn)) else { return };
    if access.at(Moment::RemovalsDone).administrators().next().is_none() {
        let message = format!(
            "{writer} can take the rows of {} before the mode is switched and their access entries exist, and cluster {} is then without an administrator",
            text::list_at_most(5, &admins),
            access.cluster.name()
        );
        let finding = access.cluster.about_arn(&RULE, last, writer, message);
        findings
            .report(finding.help("add the entries in one apply, and remove the rows in the next"));
        admins.iter().for_each(|arn| findings.explain(arn));
    }
}

fn doubt(access: &Access, admins: &[Arn]) -> Option<&'static str> {
    let groups = |inventory: &Inventory, arn| {
        inventory.identity_of(arn).found().map(|i| i.groups).unwrap_or_default()
    };
    let gains_a_group = |arn| !groups(&access.after, arn).is_subset(&groups(&access.before, arn));
    let is_elsewhere = access.cluster.resource.is_none_or(|resource| resource.is_data);
    if access.may_add_an_administrator() {
        Some("a part of the new access is known only after the apply")
    } else if access.after.administrators().next().is_some() {
        Some("the access entry of its successor is not in the plan")
    } else if access.after.mode.reads_aws_auth() && !access.aws_auth.is_known {
        Some("aws-auth is not in the plan")
    } else if is_elsewhere && !access.entries_are_listed {
        Some("the cluster is managed elsewhere")
    } else if access.after.rbac.gap.is_some() && admins.iter().any(gains_a_group) {
        Some("only RBAC shows what its new groups grant")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn an_administrator_must_remain() {
        for name in [
            "last_admin_removed",
            "last_admin_policy_removed",
            "last_admin_scoped",
            "last_admin_row_removed",
        ] {
            case(name).blocks(&RULE, &["role/admin", "without an administrator"]);
        }
    }

    #[test]
    fn another_one_or_the_creator_will_do() {
        case("admin_handed_over").passes(&RULE);
        case("last_admin_row_removed").created_by("founder").passes(&RULE);
    }

    #[test]
    fn an_unknown_that_makes_no_administrator_is_no_doubt() {
        case("last_admin_beside_unknown_viewer").blocks(&RULE, &["without an administrator"]);
        let admin = json!("arn:aws:eks::aws:cluster-access-policy/AmazonEKSClusterAdminPolicy");
        case("last_admin_beside_unknown_viewer")
            .set("association.later", "/change/after/policy_arn", admin)
            .cannot_tell(&RULE, &["only after the apply"]);
    }

    #[test]
    fn a_successor_needs_an_entry() {
        case("admin_handed_to_no_entry").cannot_tell(&RULE, &["entry of its successor"]);
    }

    #[test]
    fn a_user_that_is_renamed_in_place_no_longer_matches_its_row() {
        case("last_admin_renamed").blocks(&RULE, &["user/last_admin_renamed-old"]);
    }

    #[test]
    fn the_last_row_must_outlast_the_switch() {
        case("last_admin_row_moved").blocks(&RULE, &["before the mode is switched"]);
        case("last_admin_row_moved").created_by("founder").passes(&RULE);
    }

    #[test]
    fn a_root_module_without_the_cluster_cannot_tell() {
        case("last_admin_removed").without("aws_eks_cluster").cannot_tell(&RULE, &["role/admin"]);
    }
}
