//! terraform-aws-modules/eks, from v19 to v20.

use ekshift_core::Severity;

use super::node_groups::{self, OWN_ENTRY, SELF_MANAGED};
use super::{conflict_modes, user_data};
use crate::dialect::{Origin, Recognised, Upgrade};
use crate::hcl::{Code, quote};
use crate::rewrite::cut::Cut;
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::rules;
use crate::root::state::Resource;
use crate::root::versions::Version;

/// From this one of the releases that ekshift picks, the cluster's role gets a policy for Auto Mode.
const FIRST_WITH_CUSTOM_POLICY: Version = Version(20, 35, 0);

/// The module's own `moved` blocks cover these, but only in the `aws` partition.
const MOVED_BY_THE_MODULE: [&str; 4] = [
    "AmazonEKSWorkerNodePolicy",
    "AmazonEC2ContainerRegistryReadOnly",
    "AmazonEKS_CNI_Policy",
    "AmazonEKSFargatePodExecutionRolePolicy",
];

pub(super) fn write(
    draft: &mut Draft,
    home: &Home,
    cut: &Cut,
    module: &Recognised,
    upgrade: &Upgrade,
) {
    let attachments = attachments_by_arn(home);
    if home.upgrade.is_some() {
        conflict_modes::split(draft, home);
        keep_defaults(draft, home, upgrade);
    } else {
        // The first releases of v20 have such a state too, and are left as they are.
        let is_ours = module.origin == Origin::Elsewhere
            || upgrade.releases.iter().any(|release| Some(release.version) == module.version);
        let holds_aws_auth = home.siblings().any(|it| it.kind.starts_with("kubernetes_config_map"));
        if !is_ours || (attachments.is_empty() && !holds_aws_auth) {
            return;
        }
    }
    attachments.into_iter().for_each(|attachment| move_attachment(draft, home, attachment));
    user_data::keep(draft, home);
    prevent_unplanned_entries(draft, home, cut);
    report_side_effects(draft, home);
}

fn keep_defaults(draft: &mut Draft, home: &Home, upgrade: &Upgrade) {
    // v20 turns this on, which would open the key to every IAM policy in the account.
    let key_policy = home.block.key("kms_key_enable_default_policy");
    let key_module = home.beside("module.kms");
    let may_have_key = !home.owns(&draft.root, &home.block)
        || home.state.managed().any(|resource| resource.module == key_module);
    if may_have_key && !draft.root.has(&key_policy) {
        if draft.root.may_be_inherited(&key_policy) {
            let message =
                "this is set to v19's default. If the folder inherits `true`, take the line out";
            draft.findings.push(
                rules::UPGRADE_SIDE_EFFECTS
                    .finding(&key_policy, message)
                    .severity(Severity::Warning),
            );
        }
        draft.set(&key_policy, Code::source("false"));
    }
    // That policy would let the cluster make instances, volumes and load balancers.
    if upgrade.release_for(home.tool).is_some_and(|it| it.version >= FIRST_WITH_CUSTOM_POLICY) {
        draft.ensure(&home.block.key("enable_auto_mode_custom_tags"), Code::source("false"));
    }
}

/// v19 keys the policies of node and Fargate roles by ARN, and v20 by name.
fn attachments_by_arn<'a>(home: &Home<'a>) -> Vec<&'a Resource> {
    let inside = home.beside("module.");
    let attachments = home.state.of_kind("aws_iam_role_policy_attachment").filter(|attachment| {
        let call = attachment.module.strip_prefix(&inside).and_then(|rest| rest.split('[').next());
        matches!(call, Some(SELF_MANAGED | node_groups::MANAGED | "fargate_profile"))
            && attachment.name == "this"
            && attachment.index.as_str().is_some_and(|key| key.starts_with("arn:"))
    });
    attachments.collect()
}

/// Otherwise Terraform attaches and detaches the policy in no fixed order, and the role may end without it.
fn move_attachment(draft: &mut Draft, home: &Home, attachment: &Resource) {
    let arn = attachment.index.as_str().unwrap_or_default();
    let name = arn.rsplit('/').next().unwrap_or_default();
    let covered = format!("arn:aws:iam::aws:policy/{name}");
    if arn == covered {
        return;
    }
    // Terraform refuses a second block with the destination of the module's own, but follows a chain.
    let key = if MOVED_BY_THE_MODULE.contains(&name) && !home.is_shared { &covered } else { name };
    draft.scaffolding.move_to(attachment, format!("{}[{}]", attachment.declaration(), quote(key)));
}

/// Others may share a role that is given from outside, and a role can have only one entry.
fn prevent_unplanned_entries(draft: &mut Draft, home: &Home, cut: &Cut) {
    let entries = &cut.planned.plan.result.access_entries;
    let managed_groups = &cut.live.compute.node_groups.items;
    for group in node_groups::of_kind(draft, home, SELF_MANAGED) {
        let role = group.role();
        let is_planned = entries
            .iter()
            .any(|entry| Some(entry.principal_arn.as_str()) == role && entry.kind.is_node());
        let is_managed_too = managed_groups.values().any(|it| Some(it.role.as_str()) == role);
        if (!is_planned || is_managed_too) && group.makes_its_entry() {
            if draft.root.has(&group.path) {
                draft.overlay(&group.path.key(OWN_ENTRY), Code::source("false"));
            } else if draft.root.may_be_inherited(&group.defaults_path) {
                let why = "setting this here would hide the defaults that the groups may inherit";
                let paste = format!(
                    "# with the inherited ones, if any\n{SELF_MANAGED}_defaults = {{ {OWN_ENTRY} = false }}"
                );
                draft.ask(&group.defaults_path, why, &paste);
            } else {
                draft.overlay(&group.defaults_path.key(OWN_ENTRY), Code::source("false"));
            }
        }
    }
}

fn report_side_effects(draft: &mut Draft, home: &Home) {
    let mut message = "v20 tags the cluster, and its key if the module made one, with \
                       terraform-aws-modules. If the module made the cluster's role, its trust \
                       policy gains sts:TagSession, and the inline policy that denies \
                       logs:CreateLogGroup is no longer managed. Its add-ons get preserve = true"
        .to_owned();
    let mut severity = Severity::Note;
    if home.cluster.text("/arn").is_some_and(|arn| arn.starts_with("arn:aws-cn:")) {
        message += ". In China, the roles' service principals and the OIDC provider's audience also \
                    change from amazonaws.com.cn to amazonaws.com";
        severity = Severity::Warning;
    }
    super::report_side_effects(draft, home, message, severity);
}
