//! terraform-aws-modules/eks, from v20 to v21. Its inputs have types, which drop an attribute that
//! they do not know without a word.

mod compute;

use super::refuse;
use super::retained::Retained;
use crate::rewrite::aws_provider;
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::root::Evaluated;
use crate::root::state::Resource;

/// `{}` turns these off in v20, and on in v21.
const OFF_WHEN_EMPTY: [&str; 6] = [
    "cluster_compute_config",
    "cluster_encryption_config",
    "cluster_remote_network_config",
    "cluster_upgrade_policy",
    "cluster_zonal_shift_config",
    "outpost_config",
];

const ADDON_DEFAULTS: [(&str, &str); 2] =
    [("most_recent", "false"), ("resolve_conflicts_on_create", "\"OVERWRITE\"")];

/// Returns what changes all the same.
pub(super) fn write(draft: &mut Draft, home: &Home) -> String {
    aws_provider::move_to_6(draft, home);
    for name in ["cluster_compute_config", "enable_efa_support"] {
        let path = home.block.key(name);
        if !draft.value(&path).is_empty() {
            refuse(draft, &path, "v21 sets up Auto Mode and EFA in another way");
        }
    }
    for name in OFF_WHEN_EMPTY {
        let path = home.block.key(name);
        match draft.value(&path) {
            Evaluated::Unknown => draft.wrap(&path, |it| format!("length({it}) > 0 ? {it} : null")),
            value if value.is_empty() => draft.wrap(&path, |_| "null".to_owned()),
            _ => {}
        }
    }
    Retained::write(draft, home, left_over(home));
    keep_addons(draft, home);
    compute::keep(draft, home);
    "v21 takes the tag terraform-aws-modules off the cluster and its key. With the recommended \
     rules on, it lets the control plane reach port 10251 of the nodes"
        .to_owned()
}

/// v21 gives the cluster's role neither of these policies.
fn left_over<'a>(home: &Home<'a>) -> Vec<&'a Resource> {
    let left_over = home.siblings().filter(|it| {
        it.name == "custom" || (it.name == "this" && it.index == "AmazonEKSVPCResourceController")
    });
    left_over.collect()
}

/// v21 would move an add-on without a version to the newest.
fn keep_addons(draft: &mut Draft, home: &Home) {
    let path = home.block.key("cluster_addons");
    let code = draft.evaluator();
    match code.items(&path) {
        Some(items) if items.iter().all(|(_, item)| code.items(item).is_some()) => {
            draft.spread(&path);
            for (_, item) in items {
                draft.spread(&item);
                for (name, default) in ADDON_DEFAULTS {
                    draft.set_default(&item.key(name), default);
                }
            }
        }
        _ => {
            let defaults = ADDON_DEFAULTS.map(|(name, it)| format!("{name} = {it}")).join(", ");
            draft.wrap(&path, |addons| {
                format!(
                    "{{ for name, addon in {addons} : name => merge({{ {defaults} }}, addon) }}"
                )
            });
        }
    }
}
