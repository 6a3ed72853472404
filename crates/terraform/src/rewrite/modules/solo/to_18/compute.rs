//! v17's managed node groups and Fargate profiles, in the inputs of v18.

use super::{FARGATE_ROLE, WORKER_ROLE};
use crate::hcl::Code;
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::modules::solo::groups::{self, Group, template_attribute};
use crate::rewrite::modules::solo::refuse;
use crate::rewrite::modules::solo::retained::Retained;
use crate::root::CodePath;
use crate::root::state::Resource;

const RENAMED: [(&str, &str); 7] = [
    ("desired_capacity", "desired_size"),
    ("max_capacity", "max_size"),
    ("min_capacity", "min_size"),
    ("subnets", "subnet_ids"),
    ("k8s_labels", "labels"),
    ("additional_tags", "tags"),
    ("version", "cluster_version"),
];

/// v17 ignores any other setting of a group for which it makes no launch template, and v18 may not.
const SAME: [&str; 12] = [
    "ami_release_version",
    "ami_type",
    "capacity_type",
    "disk_size",
    "force_update_version",
    "iam_role_arn",
    "instance_types",
    "launch_template_version",
    "name",
    "taints",
    "timeouts",
    "update_config",
];

fn held<'a>(home: &Home<'a>, declaration: &str, group: &Group) -> Option<&'a Resource> {
    home.state.instances(&home.beside(declaration)).find(|it| it.index == *group.key)
}

pub(super) fn keep_node_groups(draft: &mut Draft, home: &Home, retained: &Retained) {
    let groups = groups::read(draft, home, "node_groups", "node_groups_defaults");
    // These read settings that the translation takes out.
    let mut extras = Vec::new();
    for group in &groups {
        merge_with_defaults(draft, group);
        let Some(held) = held(home, "module.node_groups.aws_eks_node_group.workers", group) else {
            return refuse(draft, &group.path, "the state does not hold this node group");
        };
        extras.push((held, template_name(draft, group, held)));
    }
    match groups.first() {
        Some(group) => translate(draft, &group.defaults),
        None => draft.remove(&home.block.key("node_groups_defaults")),
    }
    for (group, (held, template_name)) in groups.iter().zip(extras) {
        translate(draft, &group.path);
        keep_identity(draft, home, group, held, retained);
        keep_defaults(draft, home, group, held);
        group.set(draft, "create_launch_template", Code::source("false"));
        group.set(draft, "launch_template_name", template_name);
    }
}

/// v17 merges these with the defaults, and v18 takes one or the other.
fn merge_with_defaults(draft: &mut Draft, group: &Group) {
    for name in ["k8s_labels", "additional_tags"] {
        let own = group.path.key(name);
        if let Some(defaults) = draft.root.code(&group.defaults.key(name)) {
            draft.wrap(&own, |own| format!("merge({}, {own})", defaults.inline()));
        }
    }
}

/// An empty name is no launch template.
fn template_name(draft: &mut Draft, group: &Group, held: &Resource) -> Code {
    let Some(name) = held.text("/launch_template/0/name") else {
        if held.text("/launch_template/0/id").is_some() {
            refuse(draft, &group.path, "the state does not show its launch template's name");
        }
        return Code::text("");
    };
    template_attribute(draft, group.given(draft, "launch_template_id"), [".id", ".name"], name)
}

fn translate(draft: &mut Draft, settings: &CodePath) {
    for name in groups::keys(draft, settings) {
        if !SAME.contains(&name.as_str()) && !RENAMED.iter().any(|(old, _)| *old == name) {
            draft.remove(&settings.key(&name));
        }
    }
    for (old, new) in RENAMED {
        draft.rename(&settings.key(old), new);
    }
}

/// A change to any of these replaces the group.
fn keep_identity(
    draft: &mut Draft,
    home: &Home,
    group: &Group,
    held: &Resource,
    retained: &Retained,
) {
    if !draft.root.has(&group.path.key("name")) {
        group.set(draft, "name", Code::from(&held.values["node_group_name"]));
    }
    group.set(draft, "use_name_prefix", Code::source("false"));
    group.set(draft, "create_security_group", Code::source("false"));
    group.set(draft, "create_iam_role", Code::source("false"));
    if group.given(draft, "iam_role_arn").is_none() {
        let role = retained.attribute(&home.beside(WORKER_ROLE), "arn");
        group.set(draft, "iam_role_arn", role.unwrap_or((&held.values["node_role_arn"]).into()));
    }
    if let Some(access) = held.values.pointer("/remote_access/0") {
        group.set(draft, "remote_access", access.into());
    }
}

/// What v17 gave the group by default, or from `workers_group_defaults`.
fn keep_defaults(draft: &mut Draft, home: &Home, group: &Group, held: &Resource) {
    for size in ["min_size", "max_size", "desired_size"] {
        group.keep(draft, size, &held.values["scaling_config"][0][size]);
    }
    group.keep(draft, "instance_types", &held.values["instance_types"]);
    if held.text("/launch_template/0/name").is_some() {
        group.keep(draft, "launch_template_version", &held.values["launch_template"][0]["version"]);
    } else {
        group.keep(draft, "disk_size", &held.values["disk_size"]);
    }
    if !draft.value(&home.block.keys(&["workers_group_defaults", "subnets"])).is_unset() {
        group.keep(draft, "subnet_ids", &held.values["subnet_ids"]);
    }
    // v18 would bring the nodes to the cluster's version.
    if held.values["version"] != home.cluster.values["version"] {
        group.keep(draft, "cluster_version", &held.values["version"]);
    }
}

pub(super) fn keep_fargate_profiles(draft: &mut Draft, home: &Home, retained: &Retained) {
    for profile in groups::read(draft, home, "fargate_profiles", "fargate_profile_defaults") {
        let Some(held) = held(home, "module.fargate.aws_eks_fargate_profile.this", &profile) else {
            return refuse(draft, &profile.path, "the state does not hold this Fargate profile");
        };
        draft.remove(&profile.path.key("subnet_ids"));
        draft.rename(&profile.path.key("subnets"), "subnet_ids");
        if draft.root.has(&home.block.key("fargate_subnets")) {
            profile.keep(draft, "subnet_ids", &held.values["subnet_ids"]);
        }
        profile.keep(draft, "name", &held.values["fargate_profile_name"]);
        let role = retained.attribute(&home.beside(FARGATE_ROLE), "arn");
        let role = role.unwrap_or((&held.values["pod_execution_role_arn"]).into());
        profile.set(draft, "create_iam_role", Code::source("false"));
        profile.set(draft, "iam_role_arn", role);
    }
}
