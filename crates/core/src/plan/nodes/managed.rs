//! A managed node group is updated by EKS, or replaced by a second one where EKS cannot change it.

use serde_json::json;

use super::{Roll, Task, images, templates};
use crate::action::{GroupUpdate, NodeAction};
use crate::arn::Arn;
use crate::cluster::KubernetesVersion;
use crate::finding::{Finding, Rule, Severity};
use crate::prove::roll::{Evictor, Move};
use crate::running::{ManagedGroup, NewGroup, Pool};
use crate::target::GroupTarget;
use crate::text;

pub(super) const RULES: &[&Rule] = &[&NOT_HEALTHY, &RENAMED, &TERMINATES_FIRST];

const NOT_HEALTHY: Rule = Rule {
    code: "group-not-healthy",
    severity: Severity::Blocker,
    acceptable: true,
    title: "EKS reports an issue with a node group that is to launch nodes",
    manual: "Its new nodes would most likely not come up. An issue of a group that is being replaced \
             does not count.\n\n\
             Mend the issue. If the group is a second one that failed, `ekshift rollback` deletes it.",
};

const RENAMED: Rule = Rule {
    code: "group-replaced",
    severity: Severity::Warning,
    acceptable: true,
    title: "A node group is replaced by one of another name",
    manual: "EKS cannot change a group's role or image type. The second group gets the first \
             one's settings, and a new Auto Scaling group. What was attached to the old one by \
             hand, such as target groups, tags or schedules, is not copied, and code that \
             declares the old group would recreate it.\n\n\
             If Terraform has the group, use `ekshift terraform`.",
};

const TERMINATES_FIRST: Rule = Rule {
    code: "group-terminates-first",
    severity: Severity::Warning,
    acceptable: true,
    title: "EKS ends a group's old nodes before it launches new ones",
    manual: "The group's `updateStrategy` is `MINIMAL`, so evicted pods are Pending until a new node has \
             joined.\n\n\
             Set the strategy to `DEFAULT` for the roll, if there is capacity for more nodes.",
};

/// How a group is to end.
pub(super) struct Wanted {
    role: Arn,
    pub ami_type: String,
    pub version: KubernetesVersion,
    pub release: Option<String>,
    /// Only if it is another than the group has.
    template_version: Option<String>,
}

pub(super) fn plan<'a>(task: Task<'_, 'a>, group: &ManagedGroup) -> Roll<'a> {
    let Some((role, wanted)) = wanted(task, group) else { return Roll::default() };
    let mut roll = if wanted.role != *role || wanted.ami_type != group.ami_type() {
        replace(task, group, &wanted)
    } else if group.status() == "DELETING" || is_a_successor_in_waiting(task, group) {
        Roll::default()
    } else {
        update(task, group, &wanted)
    };
    if !roll.actions.is_empty() {
        images::review(group, &wanted, &mut roll);
    }
    roll
}

/// With the role that the group has.
fn wanted<'t>(task: Task<'t, '_>, group: &ManagedGroup) -> Option<(&'t Arn, Wanted)> {
    let role = &task.state.compute.node_groups.items.get(group.name())?.role;
    let declared = [group.name(), group.origin()].map(|name| task.target.node_groups.get(name));
    let GroupTarget { ami_type, release_version, launch_template_version } =
        declared.into_iter().flatten().next().cloned().unwrap_or_default();
    let version = task.state.version()?;
    // On the way to a later version, the release of that one has to wait.
    let is_on_the_way = task.target.kubernetes_version > Some(version);
    let wanted = Wanted {
        role: task.successor_of(role).unwrap_or_else(|| role.clone()),
        ami_type: ami_type.unwrap_or_else(|| group.ami_type().to_owned()),
        version,
        release: release_version.filter(|_| !is_on_the_way),
        template_version: newer_template(task, group, launch_template_version),
    };
    Some((role, wanted))
}

fn newer_template(task: Task, group: &ManagedGroup, declared: Option<u64>) -> Option<String> {
    let template = group.template()?;
    let own: u64 = template.version.as_ref()?.parse().ok()?;
    let default = task.seen.template(&template.at(None)).map(|it| it.number);
    let wanted = declared.or(default.filter(|default| *default > own))?;
    (wanted != own).then(|| wanted.to_string())
}

fn is_a_successor_in_waiting(task: Task, group: &ManagedGroup) -> bool {
    task.state.running.groups.values().any(|other| {
        other.name() != group.name()
            && other.origin() == group.origin()
            && wanted(task, other).is_some_and(|(_, wanted)| {
                other.successor_name(&wanted.role, &wanted.ami_type) == group.name()
            })
    })
}

fn replace<'a>(task: Task<'_, 'a>, old: &ManagedGroup, wanted: &Wanted) -> Roll<'a> {
    let name = old.successor_name(&wanted.role, &wanted.ami_type);
    let keeps_its_image =
        wanted.ami_type == old.ami_type() && old.version() == Some(wanted.version);
    let kept_release = old.release().filter(|_| keeps_its_image && !old.has_custom_image());
    let new = NewGroup {
        name: name.clone(),
        replaces: old.name().to_owned(),
        role: wanted.role.clone(),
        ami_type: wanted.ami_type.clone(),
        version: wanted.version,
        release: wanted.release.clone().or(kept_release.map(str::to_owned)),
        template_version: wanted.template_version.clone(),
    };
    let existing = task.state.running.groups.get(&name);
    let successor = existing.map_or_else(|| old.successor(&new), |group| (**group).clone());
    let pool = Pool::Managed(old.name().to_owned());
    let nodes = task.seen.nodes_of(&pool);
    let size =
        if existing.is_some() { successor.desired() } else { old.desired().max(nodes.len()) };

    let mut roll = Roll::default();
    if existing.is_none_or(|group| group.status() == "CREATING") {
        roll.actions.push(NodeAction::CreateGroup(new));
    }
    if old.status() != "DELETING" && !is_drained(task, &pool) {
        roll.actions
            .push(NodeAction::DrainGroup { group: old.name().to_owned(), onto: name.clone() });
        roll.eviction = Some(Move::into_group(task.seen, old, &successor, size, Evictor::Ekshift));
    }
    roll.actions.push(NodeAction::DeleteGroup { group: old.name().to_owned() });

    let message = format!(
        "EKS cannot change a node group's role or image type, so the new group {name} takes this \
         one's place"
    );
    let help = "if Terraform or eksctl declares the group, change that code too";
    roll.findings.push(RENAMED.finding(&pool, message).help(help));
    roll.findings.extend(task.why_nodes_cannot_join(&wanted.role));
    roll.findings.extend(unhealthy(&successor));
    templates::review_group(task, &successor, wanted.version, &mut roll);
    roll
}

/// A group that has no nodes now may have some by the time of its turn.
fn is_drained(task: Task, pool: &Pool) -> bool {
    let nodes = task.seen.nodes_of(pool);
    let is_cordoned = |name: &str| nodes.iter().any(|node| node.name == name);
    nodes.iter().all(|node| node.is_drained())
        && !task.seen.pods.iter().any(|pod| {
            pod.has_to_move() && !pod.needs.node_rules.tolerates_cordon() && is_cordoned(&pod.node)
        })
}

fn update<'a>(task: Task<'_, 'a>, group: &ManagedGroup, wanted: &Wanted) -> Roll<'a> {
    let pool = Pool::Managed(group.name().to_owned());
    let kubelets = task.state.running.kubelets.get(&pool);
    let is_older = kubelets.is_some_and(|kubelets| kubelets.oldest < wanted.version);
    let has_other_release =
        wanted.release.is_some() && wanted.release.as_deref() != group.release();
    let mut roll = Roll::default();
    if !is_older && !has_other_release && wanted.template_version.is_none() {
        templates::note_if_unknown(task, group, &mut roll);
        return roll;
    }
    let mut updated = group.clone();
    if let Some(version) = &wanted.template_version {
        updated.0["launchTemplate"]["version"] = json!(version);
    }
    let mut version = Some(wanted.version);
    if group.has_custom_image() {
        let template = updated.template().and_then(|it| task.seen.template(&it));
        version = template.and_then(|template| task.seen.kubelet_of(template));
        if wanted.template_version.is_none() {
            return Roll::refused(templates::image_behind(&pool, group.template(), wanted.version));
        }
    }
    roll.actions.push(NodeAction::UpdateGroup(GroupUpdate {
        group: group.name().to_owned(),
        version,
        release: wanted.release.clone(),
        template_version: wanted.template_version.clone(),
    }));
    let size = group.desired().max(task.seen.nodes_of(&pool).len());
    // In the middle of EKS's update the group has old and new nodes, and nothing can hold it back.
    if group.status() != "UPDATING" {
        roll.eviction = Some(Move::into_group(task.seen, group, &updated, size, Evictor::Eks));
    }
    if group.terminates_first() {
        let message =
            "its updateStrategy is MINIMAL, so pods are Pending while each node is replaced";
        roll.findings.push(TERMINATES_FIRST.finding(&pool, message).help("set it to DEFAULT"));
    }
    roll.findings.extend(unhealthy(group));
    templates::review_group(task, &updated, wanted.version, &mut roll);
    roll
}

pub(super) fn subject(group: &ManagedGroup) -> Pool {
    Pool::Managed(group.name().to_owned())
}

fn unhealthy(group: &ManagedGroup) -> Option<Finding> {
    let mut issues = group.health_issues();
    if issues.is_empty() && group.status().ends_with("_FAILED") {
        issues.push(group.status().to_owned());
    }
    if issues.is_empty() {
        return None;
    }
    let message = format!("EKS reports {}", text::list(issues));
    Some(NOT_HEALTHY.finding(subject(group), message).help("fix that first"))
}
