//! terraform-aws-modules/eks, from v18 to v19.

mod compute;
mod policies;
mod rules;

use ekshift_core::Severity;

use super::groups::{self, Group};
use super::retained::Retained;
use crate::dialect::Recognised;
use crate::hcl::{Code, Node, Step};
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::modules::{outputs, report_side_effects};
use crate::root::state::Resource;
use crate::root::versions::Version;

/// Returns what changes all the same.
pub(super) fn write(draft: &mut Draft, home: &Home, module: &Recognised) -> String {
    let retained = Retained::write(draft, home, left_over(home));
    outputs::refuse_whole_module(draft, home);
    keep_key(draft, home);
    keep_addons(draft, home);
    rules::keep(draft, home);
    policies::keep_for_the_cluster(draft, home);
    compute::keep(draft, home, &retained);

    // The early releases of v18 made neither.
    let has_tags = !draft.value(&home.block.key("tags")).is_empty()
        || !draft.value(&home.block.key("cluster_tags")).is_empty();
    if has_tags && home.sibling("aws_ec2_tag.cluster_primary_security_group").is_none() {
        draft.set_default(&home.block.key("create_cluster_primary_security_group_tags"), "false");
    }
    if home.cluster.values.pointer("/encryption_config/0").is_some()
        && home.sibling("aws_iam_policy.cluster_encryption").is_none()
    {
        draft.set_default(&home.block.key("attach_cluster_encryption_policy"), "false");
    }
    if module.version.is_some_and(|version| version < Version(18, 31, 0)) {
        let message = "ekshift knows the last release of v18. From an earlier one, a node group may \
                       get a new launch template version, which replaces its nodes. The plan shows it";
        report_side_effects(draft, home, message.to_owned(), Severity::Warning);
    }
    "v19 tags the log group with its name, and keeps only the root certificate's \
     thumbprint in the OIDC provider. If the module made the key and \
     kms_key_administrators is not set, the caller's role takes the place of its session there"
        .to_owned()
}

/// Each group's own security group with its rules, and the provider's default tags on the cluster's.
fn left_over<'a>(home: &Home<'a>) -> Vec<&'a Resource> {
    let calls = home.beside("module.");
    let left_over = home.state.managed().filter(|it| {
        if it.kind == "aws_ec2_tag" && it.module == home.cluster.module {
            return it
                .text("/key")
                .is_some_and(|key| home.cluster.values["tags"].get(key).is_none());
        }
        it.module.starts_with(&calls) && it.kind.starts_with("aws_security_group")
    });
    left_over.collect()
}

/// The list of one becomes that one.
fn keep_key(draft: &mut Draft, home: &Home) {
    let path = home.block.key("cluster_encryption_config");
    let list = draft.root.get(&path).and_then(Node::expression).and_then(|it| it.as_array());
    if list.is_some() {
        let only = draft.root.code(&path.join([Step::Nth(0)]));
        draft.set(&path, only.unwrap_or(Code::source("{}")));
    } else {
        draft.wrap(&path, |list| format!("try(tolist({list})[0], {{}})"));
    }
    let aliases = home.beside("module.kms.aws_kms_alias.this");
    for alias in home.state.instances(&aliases) {
        if alias.index == *format!("eks/{}", home.name) {
            draft.scaffolding.move_to(alias, format!("{aliases}[\"cluster\"]"));
        }
    }
}

/// v19 looks an unset version up, and overwrites conflicts unless it is told otherwise.
fn keep_addons(draft: &mut Draft, home: &Home) {
    let resources = home.beside("aws_eks_addon.this");
    // Add-ons have no input for defaults, so this one is never found.
    let addons: Vec<Group> = groups::read(draft, home, "cluster_addons", "cluster_addon_defaults");
    for addon in addons {
        let ignored = ["configuration_values", "before_compute"];
        addon.refuse_any(draft, &ignored, "v18 ignores this setting, and v19 would act on it");
        draft.set_default(&addon.path.key("resolve_conflicts"), "null");
        let held = home.state.instances(&resources).find(|it| it.index == *addon.key);
        let Some(version) = held.and_then(|held| held.text("/addon_version")) else { continue };
        let path = addon.path.key("addon_version");
        if draft.value(&path).is_unset() {
            draft.set(&path, Code::text(version));
        }
    }
}
