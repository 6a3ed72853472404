//! Keeps v18's node groups and Fargate profiles, and the launch templates that they run on.

use serde_json::json;

use super::policies;
use crate::hcl::{Code, references_in};
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::modules::node_groups::{MANAGED, SELF_MANAGED};
use crate::rewrite::modules::solo::groups::{self, Group, template_attribute};
use crate::rewrite::modules::solo::refuse;
use crate::rewrite::modules::solo::retained::Retained;
use crate::rewrite::rules;
use crate::root::CodePath;

/// They described a group's own security group, which leaves the module.
const OF_THE_SECURITY_GROUP: [&str; 7] = [
    "create_security_group",
    "security_group_name",
    "security_group_use_name_prefix",
    "security_group_description",
    "security_group_rules",
    "security_group_tags",
    "vpc_id",
];

/// v18 ignores these, or reads them in another shape.
const READ_DIFFERENTLY: [&str; 11] = [
    "context",
    "default_instance_warmup",
    "elastic_gpu_specifications",
    "force_delete_warm_pool",
    "instance_requirements",
    "launch_template_id",
    "license_specifications",
    "maintenance_options",
    "private_dns_name_options",
    "tag_specifications",
    "use_default_tags",
];
const WHY: &str = "v19 reads this setting differently from v18";

pub(super) fn keep(draft: &mut Draft, home: &Home, retained: &Retained) {
    refuse_uses_of_security_groups(draft, home);
    for call in [MANAGED, SELF_MANAGED, "fargate_profile"] {
        let groups = groups::read(draft, home, &format!("{call}s"), &format!("{call}_defaults"));
        for group in &groups {
            policies::keep_for_a_group(draft, home, group, call);
            if call == MANAGED || call == SELF_MANAGED {
                keep_node_group(draft, home, group, call, retained);
            }
        }
        if let Some(group) = groups.first() {
            policies::list_to_map(draft, &group.defaults);
            forget_security_group(draft, &group.defaults);
        }
    }
}

fn forget_security_group(draft: &mut Draft, settings: &CodePath) {
    for name in OF_THE_SECURITY_GROUP {
        draft.remove(&settings.key(name));
    }
}

fn keep_node_group(draft: &mut Draft, home: &Home, group: &Group, call: &str, retained: &Retained) {
    group.refuse_any(draft, &READ_DIFFERENTLY, WHY);
    forget_security_group(draft, &group.path);
    let own_group = format!("{}.aws_security_group.this", group.module(home, call));
    if let Some(id) = retained.attribute(&own_group, "id") {
        let own = Code::List(vec![id]);
        let others =
            group.given(draft, "vpc_security_group_ids").and_then(|it| draft.root.code(&it));
        let all = match others {
            Some(others) => Code::Lines(format!("concat({}, {})", others.inline(), own.inline())),
            None => own,
        };
        group.set(draft, "vpc_security_group_ids", all);
    }
    // v19 would let a third of the nodes go at once, and refresh self-managed ones at each change.
    if call == MANAGED {
        group.refuse_any(draft, &["schedules"], WHY);
        group.keep(draft, "update_config", &json!({}));
    } else {
        group.keep(draft, "instance_refresh", &json!({}));
        if group.given(draft, "schedules").is_some() {
            group.keep(draft, "create_schedule", &json!(false));
        }
    }
    keep_launch_template(draft, home, group, call);
}

/// v19 finds a launch template that it did not make by its id, and has a switch for having none.
fn keep_launch_template(draft: &mut Draft, home: &Home, group: &Group, call: &str) {
    if let Some(template) = group.held(home, call, "aws_launch_template") {
        if group.given(draft, "use_custom_launch_template").is_some() {
            group.set(draft, "use_custom_launch_template", Code::source("true"));
        }
        if template.values.pointer("/monitoring/0/enabled") == Some(&json!(false)) {
            let message = format!(
                "the node group {} gets a new launch template version, since v19 leaves monitoring \
                 out where it is off. That can replace all its nodes in this apply",
                group.key
            );
            let finding = rules::UPGRADE_CHANGES_NODES.finding(&template.module, message);
            let help =
                "apply this stage when the group can be rolled, or pass `--upgrade-module never`";
            draft.findings.push(finding.at(draft.root.place(&group.path)).help(help));
        }
        return;
    }
    let kind = if call == MANAGED { "aws_eks_node_group" } else { "aws_autoscaling_group" };
    let Some(held) = group.held(home, call, kind) else { return };
    let mixed = "/mixed_instances_policy/0/launch_template/0/launch_template_specification/0/launch_template_id";
    match held.text("/launch_template/0/id").or(held.text(mixed)) {
        Some(id) => {
            let name = group.given(draft, "launch_template_name");
            let id = template_attribute(draft, name, [".name", ".id"], id);
            group.set(draft, "launch_template_id", id);
            group.set(draft, "use_custom_launch_template", Code::source("true"));
        }
        None => group.set(draft, "use_custom_launch_template", Code::source("false")),
    }
}

/// A group's outputs lose these two. In a `for` expression, only the attribute's name shows it.
fn refuse_uses_of_security_groups(draft: &mut Draft, home: &Home) {
    let module = draft.root.module(home.block.module);
    let Some(&call) = home.cluster.calls().last() else { return };
    let outputs = [MANAGED, SELF_MANAGED].map(|kind| format!("{kind}s"));
    if outputs.iter().all(|output| module.uses_of(&["module", call, output]).is_empty()) {
        return;
    }
    let mut references = module.files.iter().flat_map(|file| references_in(file.top()));
    let is_used = references.any(|reference| {
        let (first, last) = (&reference.names[0], &reference.names[reference.names.len() - 1]);
        let is_of_something_else = match first.as_str() {
            "module" => reference.names.len() == 3,
            other => other == "var" || other == "data" || other.starts_with("aws_"),
        };
        (last == "security_group_id" || last == "security_group_arn") && !is_of_something_else
    });
    if is_used {
        refuse(
            draft,
            &home.block,
            "the code may read a node group's security_group_id, which v19 lacks",
        );
    }
}
