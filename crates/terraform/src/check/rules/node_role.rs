//! Nodes get another role, or lose the one that they have.

use std::collections::{BTreeMap, BTreeSet};

use ekshift_core::access::identity::{Identity, Via};
use ekshift_core::{Arn, Inventory, PrincipalId, Rule, Severity, text};

use crate::check::access::{Access, id_of};
use crate::check::nodes::{self, is_same};
use crate::check::report::{Findings, GIVE_SOURCE};
use crate::plan::{Fate, Kind, Resource};

pub const RULE: Rule = Rule {
    code: "plan-changes-node-role",
    severity: Severity::Blocker,
    acceptable: true,
    title: "The plan renames or replaces the role of a cluster's nodes",
    manual: "aws-auth and access entries name a role by its ARN. If they keep the old one, nodes \
             with the new role cannot join and the running ones go NotReady: that is a blocker. \
             If they change with the role, running nodes still hold the old role's credentials, \
             which stop working: that is a warning.\n\n\
             Rotate in three applies: add the new role and let it in, move the nodes to it, and \
             then remove the old role. `replace_node_roles` in a target file has `ekshift plan` \
             do the cluster's part.",
};

const ROTATE: &str = "add the new role and let it in beside the old, move the nodes, and remove the old role in a later apply";

/// What takes nodes from one role to another.
struct Move<'p> {
    cause: &'p Resource<'p>,
    /// `None` if nothing takes the old one's place.
    new: Option<Arn>,
    is_new_name_known: bool,
}

pub fn check(access: &Access, findings: &mut Findings) {
    for (old, moved) in moves(access) {
        if findings.is_explained(&old) {
            continue;
        }
        match &moved.new {
            Some(new) => judge_move(access, &old, new, &moved, findings),
            None => judge_deletion(access, &old, moved.cause, findings),
        }
    }
    report_auto_mode(access, findings);
}

fn is_node(inventory: &Inventory, role: &Arn) -> bool {
    let is_auto_mode =
        || inventory.live_entry(&PrincipalId::of(role)).is_some_and(|e| e.kind.as_str() == "EC2");
    inventory.identity_of(role).found().is_some_and(|identity| identity.is_node() || is_auto_mode())
}

fn moves<'p>(access: &Access<'p>) -> BTreeMap<Arn, Move<'p>> {
    let (cluster, mut moves) = (access.cluster, BTreeMap::new());
    let managed = access.managed.iter().filter_map(|nodes| nodes.before.clone());
    let mapped =
        access.before.principals().into_values().filter(|arn| is_node(&access.before, arn));
    let roles: BTreeMap<_, _> =
        managed.chain(mapped).map(|arn| (PrincipalId::of(&arn), arn)).collect();
    for old in roles.into_values() {
        let profiles = nodes::profiles_of(cluster, &old);
        let machines = nodes::machines_leaving(cluster, &profiles);
        let profiles = profiles.into_iter().filter(|profile| profile.writes());
        let profiles =
            profiles.map(|profile| (profile, cluster.plan.planned_profile_role(profile)));
        let groups = access.managed.iter().filter(|nodes| is_same(nodes.before.as_ref(), &old));
        let mut users = profiles
            .chain(machines)
            .chain(groups.filter_map(|nodes| Some((nodes.resource?, nodes.after.clone()))));
        let switched = users.find(|(_, new)| new.is_some() && !is_same(new.as_ref(), &old));
        let (cause, new, is_new_name_known) = match (cluster.plan.fate(&old), switched) {
            (Some((role, Fate::Renamed(new))), _) => (role, Some(new), true),
            (Some((role, Fate::MadeAgain)), _) => (role, Some(old.clone()), true),
            (Some((role, Fate::Unnamed(new))), _) => (role, Some(new), false),
            (Some((role, Fate::Deleted)), switched) => {
                (role, switched.and_then(|(_, new)| new), true)
            }
            (None, Some((user, new))) => (user, new, true),
            (None, None) => continue,
        };
        moves.insert(old, Move { cause, new, is_new_name_known });
    }
    moves
}

/// The resource that goes on naming `old`, if Terraform manages the mapping that is in force.
fn stale_mapping<'p>(access: &Access<'p>, old: &Arn) -> Option<&'p Resource<'p>> {
    let id = PrincipalId::of(old);
    match access.before.identity_of(old).found()? {
        Identity { via: Via::Entry, .. } => {
            let keeps =
                access.entries.iter().find(|e| e.after.as_ref().is_some_and(|e| id_of(e) == id));
            keeps.map(|planned| planned.resource)
        }
        _ => access.aws_auth.after.row_for(&id).and(access.aws_auth.resource()),
    }
}

fn judge_move(access: &Access, old: &Arn, new: &Arn, moved: &Move, findings: &mut Findings) {
    let (cluster, cause) = (access.cluster, moved.cause);
    let is_destroyed = cause.kind == Kind::Role;
    let what = match is_same(Some(new), old) {
        true => format!("the node role {old} is made again by {cause}"),
        false => format!("the node role changes from {old} to {new} in {cause}"),
    };
    let about = |message| cluster.about_arn(&RULE, old, cause, message);
    let stale = stale_mapping(access, old);
    let is_declared =
        access.entries.iter().any(|e| is_same(e.after.as_ref().map(|e| &e.principal_arn), new))
            || access.aws_auth.after.row_for(&PrincipalId::of(new)).is_some();
    let is_left_to_eks =
        access.managed.iter().any(|nodes| nodes.is_new() && is_same(nodes.after.as_ref(), new));
    let is_let_in = match is_left_to_eks && !is_declared {
        true => stale.is_none() || (!is_destroyed && access.after.mode.reads_entries()),
        false => is_node(&access.after, new),
    };
    if is_let_in {
        if is_destroyed {
            let message = format!(
                "{what}; the new one is let in, but running nodes hold the old one's credentials and go NotReady until they are replaced"
            );
            findings.report(about(message).severity(Severity::Warning).help(ROTATE));
        }
    } else if access.may_admit_nodes() || !moved.is_new_name_known {
        let path = if new.has_path() { ", without its path in aws-auth" } else { "" };
        let message = format!(
            "whether nodes stay Ready: {what}, and its mapping is known only after the apply; running nodes hold the old role's credentials"
        );
        findings.cannot_tell(
            about(message).help(format!(
                "make sure that the mapping names the new role{path}; safer: {ROTATE}"
            )),
        );
    } else if !access.aws_auth.is_known
        && !access.entries_are_listed
        && stale.is_none()
        && !is_destroyed
    {
        findings.cannot_tell(
            about(format!("whether the new role is let in: {what}")).help(GIVE_SOURCE),
        );
    } else {
        let keeper = stale.map_or_else(
            || "nothing lets the new one in".to_owned(),
            |stale| format!("{stale} keeps the old one"),
        );
        findings
            .report(about(format!("{what}, and {keeper}, so the nodes go NotReady")).help(ROTATE));
    }
    if is_destroyed {
        findings.explain(old);
    }
}

fn judge_deletion(access: &Access, old: &Arn, role: &Resource, findings: &mut Findings) {
    let of_role = || access.managed.iter().filter(|nodes| is_same(nodes.before.as_ref(), old));
    let mut users: Vec<String> =
        of_role().filter(|nodes| nodes.stays()).map(|nodes| nodes.label.clone()).collect();
    users.extend(nodes::self_managed_users(access.cluster, old));
    let is_retired = of_role().next().is_some() || nodes::is_census_complete(access.cluster);
    // As in the last step of a rotation.
    let has_a_successor = || {
        let mut others = access.before.principals().into_values();
        others.any(|arn| is_node(&access.before, &arn) && is_node(&access.after, &arn))
    };
    let why = match stale_mapping(access, old) {
        _ if !users.is_empty() => format!("{} still uses it", text::list_at_most(3, users)),
        Some(stale) if !is_retired && !access.may_admit_nodes() && !has_a_successor() => {
            format!("{stale} keeps it")
        }
        Some(_) if !is_retired => {
            let message = format!("whether nodes still run as {old}, and {role} is destroyed");
            let finding = access.cluster.about_arn(&RULE, old, role, message);
            findings.cannot_tell(finding.help(GIVE_SOURCE));
            return findings.explain(old);
        }
        _ => return,
    };
    let message = format!("{role} is destroyed while {why}; nodes that run as {old} go NotReady");
    let help =
        "move the nodes to another role first, and remove the role together with its row or entry";
    findings.report(access.cluster.about_arn(&RULE, old, role, message).help(help));
    findings.explain(old);
}

/// EKS does not let Auto Mode's role change, so it has to stay.
fn report_auto_mode(access: &Access, findings: &mut Findings) -> Option<()> {
    let cluster = access.cluster;
    let arn = auto_mode_role(access).filter(|arn| !findings.is_blocked(arn))?;
    let (role, _) = cluster.plan.fate(&arn)?;
    let is_on = cluster.resource?.after().flag("compute_config.0.enabled") != Some(false);
    let message = format!(
        "{role} is {} while the Auto Mode nodes of cluster {} run as {arn}, so they go NotReady",
        role.how_it_goes(),
        cluster.name()
    );
    let finding = cluster.about_arn(&RULE, &arn, role, message);
    is_on.then(|| findings.report(finding.help("keep the role for as long as Auto Mode is on")))
}

fn auto_mode_role(access: &Access) -> Option<Arn> {
    access.cluster.resource?.before.arn("compute_config.0.node_role_arn")
}

/// Where no cluster of the plan is seen to map a role, only its policy shows that it is for nodes.
pub fn report_unmapped(all: &[Access], findings: &mut Findings) {
    let has_unseen_mappings = |access: &&Access| {
        let mode = access.before.mode;
        access.cluster.stays()
            && ((mode.reads_aws_auth() && !access.aws_auth.is_known)
                || (mode.reads_entries() && !access.entries_are_listed))
    };
    let Some(access) = all.iter().find(has_unseen_mappings) else { return };
    let of_cluster = |access: &Access| {
        let mapped = access.fates.iter().map(|(arn, ..)| arn.clone());
        let managed = access.managed.iter().filter_map(|nodes| nodes.before.clone());
        Vec::from_iter(mapped.chain(managed).chain(auto_mode_role(access)))
    };
    let known: BTreeSet<_> =
        all.iter().flat_map(of_cluster).map(|it| PrincipalId::of(&it)).collect();
    let is_for_nodes =
        |role: &&Resource| role.destroys() && role.before.mentions("AmazonEKSWorkerNodePolicy");
    for role in access.cluster.plan.of(Kind::Role).filter(is_for_nodes) {
        if let Some(arn) = role.before.arn("arn").filter(|it| !known.contains(&PrincipalId::of(it)))
        {
            let message = format!(
                "whether a row or an entry outside the plan names the node role {arn}, and {role} is {}",
                role.how_it_goes()
            );
            let finding = RULE.finding(&arn, message).address(&*role.address);
            findings.cannot_tell(finding.help(GIVE_SOURCE));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn a_mapping_that_keeps_the_old_role_blocks() {
        case("node_role_renamed_stale_row")
            .blocks(&RULE, &["-node to", "-workers", "aws_auth keeps the old one"]);
        case("node_role_renamed_stale_entry")
            .blocks(&RULE, &["-workers", "aws_eks_access_entry.node keeps"]);
        case("node_role_generated_name").blocks(&RULE, &["role/workers-<new-"]);
        case("node_role_swapped").blocks(&RULE, &["-workers", "aws_iam_instance_profile.node"]);
        case("node_role_deleted")
            .blocks(&RULE, &["is destroyed", "aws_eks_node_group.main still uses it"]);
    }

    #[test]
    fn a_mapping_that_follows_warns() {
        case("node_role_renamed_with_entry")
            .warns(&RULE, &["-workers", "is let in"])
            .has_only(&RULE);
        case("node_role_renamed_with_row").warns(&RULE, &["-workers", "is let in"]).has_only(&RULE);
        case("node_role_renamed_with_group").warns(&RULE, &["is let in"]);
        case("node_role_recreated_under_row").warns(&RULE, &["made again"]);
        case("node_role_renamed_unknown_row")
            .cannot_tell(&RULE, &["-workers", "only after the apply"]);
    }

    #[test]
    fn an_unknown_that_admits_no_node_is_no_doubt() {
        case("node_role_renamed_beside_unknown_viewer").blocks(&RULE, &["keeps the old one"]);
    }

    #[test]
    fn a_launch_template_can_take_nodes_to_a_role_that_is_not_let_in() {
        case("node_template_swapped").blocks(&RULE, &["-workers", "aws_launch_template.node"]);
    }

    #[test]
    fn auto_modes_role_must_stay() {
        let role = "arn:aws:iam::111122223333:role/node_role_deleted-node";
        let with = |enabled| {
            let config = json!([{"enabled": enabled, "node_role_arn": role}]);
            let plan = case("node_role_deleted").without("aws_eks_node_group");
            plan.set("aws_eks_cluster", "/change/before/compute_config", config)
        };
        with(true).blocks(&RULE, &["Auto Mode", role]);
        with(false).is_quiet();
    }

    #[test]
    fn a_node_role_that_is_mapped_outside_the_plan_cannot_be_told() {
        let policies = json!(["arn:aws:iam::aws:policy/AmazonEKSWorkerNodePolicy"]);
        case("node_role_renamed_stale_entry")
            .without("aws_eks_access_entry")
            .set("aws_iam_role", "/change/before/managed_policy_arns", policies)
            .cannot_tell(&RULE, &["outside the plan"]);
    }

    #[test]
    fn a_row_that_is_left_behind_by_a_rotation_is_no_blocker() {
        case("node_role_rotated_out").cannot_tell(&RULE, &["still run as"]);
    }

    #[test]
    fn a_new_role_beside_the_old_is_harmless() {
        case("node_role_added").is_quiet();
    }
}
