//! v21 has no defaults for groups, and other defaults of its own. Each group gets what it had.

use serde_json::json;

use crate::hcl::{Code, Node, quote};
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::modules::node_groups::{MANAGED, SELF_MANAGED};
use crate::rewrite::modules::solo::groups::{self, Group};
use crate::rewrite::modules::solo::refuse;
use crate::rewrite::modules::user_data::Form;
use crate::root::Evaluated;

/// v21 lacks these, reads them in another shape, or is the first to read them.
const NOT_CARRIED: [&str; 20] = [
    "create_placement_group",
    "default_cooldown",
    "delete_timeout",
    "elastic_gpu_specifications",
    "elastic_inference_accelerator",
    "enable_efa_support",
    "force_delete_warm_pool",
    "hibernation_options",
    "iam_role_policy_statements",
    "kubernetes_version",
    "license_specifications",
    "min_elb_capacity",
    "mixed_instances_policy",
    "placement_group_az",
    "schedules",
    "service_linked_role_arn",
    "target_group_arns",
    "wait_for_capacity_timeout",
    "wait_for_elb_capacity",
    "warm_pool",
];

/// `{}` leaves these blocks out in v20, and makes an empty one in v21.
const BLOCKS: [&str; 10] = [
    "capacity_reservation_specification",
    "cpu_options",
    "credit_specification",
    "enclave_options",
    "instance_market_options",
    "instance_requirements",
    "maintenance_options",
    "placement",
    "private_dns_name_options",
    "remote_access",
];

const USER_DATA: [&str; 5] = [
    "bootstrap_extra_args",
    "cloudinit_post_nodeadm",
    "cloudinit_pre_nodeadm",
    "enable_bootstrap_user_data",
    "pre_bootstrap_user_data",
];

pub(super) fn keep(draft: &mut Draft, home: &Home) {
    for call in [MANAGED, SELF_MANAGED, "fargate_profile"] {
        for group in groups::read(draft, home, &format!("{call}s"), &format!("{call}_defaults")) {
            take_defaults(draft, &group);
            if call == MANAGED || call == SELF_MANAGED {
                group.refuse_any(draft, &NOT_CARRIED, "v21 does not take this setting as it is");
                reshape(draft, &group);
                keep_launch_template(draft, home, &group, call);
            }
            if call == MANAGED {
                keep_managed(draft, home, &group);
            } else if call == SELF_MANAGED {
                keep_self_managed(draft, &group);
            }
        }
    }
}

fn take_defaults(draft: &mut Draft, group: &Group) {
    for name in groups::keys(draft, &group.defaults) {
        // v20 takes these two from the group alone.
        let is_read = name != "name" && name != "create";
        if let Some(code) = draft.root.code(&group.defaults.key(&name))
            && is_read
            && !draft.root.has(&group.path.key(&name))
        {
            group.set(draft, &name, code);
        }
    }
}

fn reshape(draft: &mut Draft, group: &Group) {
    draft.rename(&group.path.key("cluster_version"), "kubernetes_version");
    for name in BLOCKS {
        let path = group.path.key(name);
        match draft.value(&path) {
            Evaluated::Unknown => draft.wrap(&path, |it| format!("length({it}) > 0 ? {it} : null")),
            value if value.is_empty() => draft.remove(&path),
            _ => {}
        }
    }
    // v20 takes a list or a map for each of these, and v21 only one of the two.
    for name in ["taints", "block_device_mappings"] {
        let path = group.path.key(name);
        if !matches!(draft.value(&path), Evaluated::Object(_)) {
            draft.wrap(&path, |items| format!("{{ for key, item in {items} : key => item }}"));
        }
    }
    let path = group.path.key("network_interfaces");
    if draft.value(&path).as_list().is_none() {
        draft.wrap(&path, |items| format!("[for item in {items} : item]"));
    }
}

/// A new version of the launch template replaces the nodes.
fn keep_launch_template(draft: &mut Draft, home: &Home, group: &Group, call: &str) {
    let Some(template) = group.held(home, call, "aws_launch_template") else { return };
    group.keep(draft, "enable_monitoring", &json!(true));
    let options = group.path.key("metadata_options");
    let is_computed =
        draft.root.get(&options).and_then(Node::expression).is_some_and(|it| !it.is_object());
    for name in ["http_endpoint", "http_tokens", "http_put_response_hop_limit"] {
        if draft.value(&options.key(name)) != Evaluated::Missing {
            continue;
        }
        let held = &template.values["metadata_options"][0][name];
        if is_computed || Evaluated::from(held).is_empty() || *held == 0 {
            let why = format!("v21 would give {name} a value, and so replace the nodes");
            refuse(draft, &options, &why);
        } else {
            draft.set(&options.key(name), held.into());
        }
    }
}

fn keep_managed(draft: &mut Draft, home: &Home, group: &Group) {
    group.keep(draft, "use_latest_ami_release_version", &json!(false));
    let Some(held) = group.held(home, MANAGED, "aws_eks_node_group") else { return };
    let update_config = group.path.key("update_config");
    if draft.root.has(&update_config) && draft.value(&update_config).is_empty() {
        let mut settings = held.values["update_config"][0].as_object().cloned().unwrap_or_default();
        settings.retain(|name, value| name.starts_with("max_") && !value.is_null() && *value != 0);
        draft.set(&update_config, Code::from(&settings.into()));
    }
    keep_ami_type(draft, group, held.text("/ami_type").unwrap_or("CUSTOM"));
    draft.remove(&group.path.key("platform"));
}

/// Without a type, v21 asks for AL2023, and another type replaces the group.
fn keep_ami_type(draft: &mut Draft, group: &Group, held: &str) {
    let path = group.path.key("ami_type");
    let given = draft.value(&path);
    if given.as_str().is_some_and(|given| given != "CUSTOM") {
        return;
    }
    // Where there is no type, v20 picks the form of the user data by `platform`.
    let form = Form::of_platform(&group.value(draft, "platform"));
    let has_user_data = USER_DATA.iter().any(|name| !group.value(draft, name).is_empty());
    let kept = match form {
        Some(form) if !group.value(draft, "ami_id").is_empty() && held == "CUSTOM" => {
            form.ami_type()
        }
        _ if held != "CUSTOM" && (!has_user_data || Form::of_ami_type(held) == form) => held,
        _ => {
            let why = "no ami_type keeps both this group's image and its user data in v21";
            return refuse(draft, &path, why);
        }
    };
    if given == Evaluated::Unknown {
        draft.wrap(&path, |given| format!("coalesce({given}, {})", quote(kept)));
    } else {
        draft.set(&path, Code::text(kept));
    }
}

fn keep_self_managed(draft: &mut Draft, group: &Group) {
    group.keep(draft, "ami_type", &json!(Form::Linux.ami_type()));
    group.keep(draft, "min_size", &json!(0));
    let refresh = group.path.key("instance_refresh");
    if draft.root.has(&refresh) && draft.value(&refresh).is_empty() {
        refuse(draft, &refresh, "v21 cannot turn the instance refresh off");
    }
}
