//! What terraform-aws-modules/eks v20 does to the nodes' user data.
//!
//! v19 picks its form by `platform`, and v20 by `ami_type`. Each group keeps its form and its script,
//! and one whose text changes all the same is named.

use super::node_groups::{self, MANAGED, NodeGroup, SELF_MANAGED};
use crate::hcl::Code;
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::rules;
use crate::root::{CodePath, Evaluated};

const PLATFORM: &str = "platform";
const AMI_TYPE: &str = "ami_type";
const SCRIPT: &str = "pre_bootstrap_user_data";
const NEW_SCRIPT: &str = "cloudinit_pre_nodeadm";
const BOOTSTRAP: &str = "enable_bootstrap_user_data";
const TEMPLATE: &str = "user_data_template_path";
/// `#!/bin/ba`
const BASH_IN_BASE64: &str = "IyEvYmluL2Jh";
const NEW_BOOTSTRAP: &str = "v20 adds the cluster's service range to its bootstrap settings";
const NEW_VARIABLES: &str = "v20 gives its template other variables, so the text may change";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Linux,
    Al2023,
    Bottlerocket,
    Windows,
}

impl Form {
    pub fn of_platform(platform: &Evaluated) -> Option<Self> {
        match platform.as_str() {
            _ if platform.is_unset() => Some(Self::Linux),
            Some("linux") => Some(Self::Linux),
            Some("bottlerocket") => Some(Self::Bottlerocket),
            Some("windows") => Some(Self::Windows),
            _ => None,
        }
    }

    pub fn of_ami_type(ami_type: &str) -> Option<Self> {
        match ami_type.split('_').next()? {
            "AL2" => Some(Self::Linux),
            "AL2023" => Some(Self::Al2023),
            "BOTTLEROCKET" => Some(Self::Bottlerocket),
            "WINDOWS" => Some(Self::Windows),
            _ => None,
        }
    }

    /// Beside an `ami_id`, a type picks only the form, so its architecture does not matter.
    pub fn ami_type(self) -> &'static str {
        match self {
            Self::Linux => "AL2_x86_64",
            Self::Al2023 => "AL2023_x86_64_STANDARD",
            Self::Bottlerocket => "BOTTLEROCKET_x86_64",
            Self::Windows => "WINDOWS_CORE_2019_x86_64",
        }
    }
}

pub(super) fn keep(draft: &mut Draft, home: &Home) {
    // These are read before the defaults are edited.
    let groups = node_groups::of_kind(draft, home, SELF_MANAGED);
    replace_platform(draft, &node_groups::defaults_path(draft, home, SELF_MANAGED));
    for group in groups {
        keep_self_managed(draft, home, &group);
    }
    for group in node_groups::of_kind(draft, home, MANAGED) {
        if let Some(why) = keep_managed(draft, &group) {
            report(
                draft,
                &group,
                &format!("{why}. With new user data, EKS replaces all its nodes in this apply"),
            );
        }
    }
}

/// Whether a setting has a value, or may have one.
fn is_given(group: &NodeGroup, name: &str) -> bool {
    !group.setting(name).is_empty()
}

/// v20 refuses any `platform` on a self-managed group.
fn replace_platform(draft: &mut Draft, settings: &CodePath) {
    let path = settings.key(PLATFORM);
    let platform = draft.value(&path);
    if platform == Evaluated::Missing || (platform == Evaluated::Unknown && !draft.root.has(&path))
    {
        return;
    }
    match Form::of_platform(&platform) {
        Some(form) if draft.root.has(&path) => {
            draft.ensure(&settings.key(AMI_TYPE), Code::text(form.ami_type()));
            draft.remove(&path);
        }
        form => {
            let why =
                "v20 refuses platform on a self-managed node group, and this value is computed";
            let ami_type = form.map_or(
                "AL2_x86_64, BOTTLEROCKET_x86_64 or WINDOWS_CORE_2019_x86_64",
                Form::ami_type,
            );
            draft.ask(&path, why, &format!("# in place of platform\n{AMI_TYPE} = \"{ami_type}\""));
        }
    }
}

fn keep_self_managed(draft: &mut Draft, home: &Home, group: &NodeGroup) {
    replace_platform(draft, &group.path);
    // v19 ignores an `ami_type` here. But it may also have taken the place of `platform` already.
    let user_data = group.resource("aws_launch_template").and_then(|it| it.text("/user_data"));
    let is_bash = user_data.is_some_and(|data| data.starts_with(BASH_IN_BASE64));
    if home.upgrade.is_some()
        && (is_bash || is_given(group, PLATFORM))
        && let Some(form) = Form::of_platform(group.setting(PLATFORM))
        && group.setting(AMI_TYPE).as_str().is_some_and(|given| given != form.ami_type())
    {
        draft.overlay(&group.path.key(AMI_TYPE), Code::text(form.ami_type()));
    }
    let mut why = match group.setting(PLATFORM) {
        Evaluated::Unknown => format!(
            "ekshift cannot read its settings. The plan fails if they have a platform, whose place \
             ami_type takes. {NEW_BOOTSTRAP}"
        ),
        _ if is_given(group, TEMPLATE) => NEW_VARIABLES.to_owned(),
        _ => NEW_BOOTSTRAP.to_owned(),
    };
    why += ", and it looks up the default image in SSM, which takes ssm:GetParameter";
    let scaling = group.resource("aws_autoscaling_group");
    let refreshes = scaling
        .is_none_or(|it| it.values["instance_refresh"].as_array().is_none_or(|it| !it.is_empty()));
    let outcome = if refreshes {
        "Its instance refresh then replaces all its nodes in this apply, without draining them"
    } else {
        "It has no instance refresh, so only new nodes get the new launch template"
    };
    report(draft, group, &format!("{why}. {outcome}"));
}

/// Returns why the group's user data changes, if it does.
fn keep_managed(draft: &mut Draft, group: &NodeGroup) -> Option<String> {
    // Without a launch template of the module's there is no user data.
    let switches = ["create_launch_template", "use_custom_launch_template"];
    if switches.iter().any(|name| group.setting(name).as_bool() == Some(false)) {
        return None;
    }
    let ami_type = match group.setting(AMI_TYPE) {
        Evaluated::Unknown => held_ami_type(group),
        given => given.as_str(),
    };
    let Some(old) = Form::of_platform(group.setting(PLATFORM)) else {
        group.resource("aws_launch_template")?.text("/user_data")?;
        return Some(unreadable(ami_type));
    };
    let mut new = ami_type.and_then(Form::of_ami_type).unwrap_or(old);
    // With an image of its own, the type is not sent to EKS. Changing one that is sent replaces the group.
    let has_own_image = match group.setting("ami_id") {
        Evaluated::Unknown => held_ami_type(group) == Some("CUSTOM"),
        _ => is_given(group, "ami_id"),
    };
    if has_own_image && (new != old || group.setting(AMI_TYPE) == &Evaluated::Unknown) {
        draft.overlay(&group.path.key(AMI_TYPE), Code::text(old.ami_type()));
        new = old;
    }
    let has_bootstrap = is_given(group, BOOTSTRAP);
    let has_script = is_given(group, SCRIPT);
    if is_given(group, TEMPLATE) {
        return Some(NEW_VARIABLES.to_owned());
    }
    match (old, new) {
        (Form::Linux, Form::Al2023) if !has_bootstrap => {
            if has_script && !is_given(group, NEW_SCRIPT) {
                move_script(draft, group);
            }
            (has_script || is_given(group, NEW_SCRIPT)).then(|| {
                format!("For AL2023, v20 ignores {SCRIPT}. The script goes into {NEW_SCRIPT}, which wraps it differently")
            })
        }
        _ if old != new => (has_bootstrap || has_script || is_given(group, "bootstrap_extra_args"))
            .then(|| format!("v20 writes user data for {new:?}, as its ami_type says, where v19 wrote it for {old:?}")),
        (Form::Windows, _) => (has_script && !has_bootstrap)
            .then(|| format!("v20 delivers its {SCRIPT}, which v19 left out")),
        _ => has_bootstrap.then(|| NEW_BOOTSTRAP.to_owned()),
    }
}

fn held_ami_type<'a>(group: &NodeGroup<'a>) -> Option<&'a str> {
    group.resource("aws_eks_node_group")?.text("/ami_type")
}

fn unreadable(ami_type: Option<&str>) -> String {
    let risk = match ami_type.and_then(Form::of_ami_type) {
        Some(Form::Al2023) => {
            format!("v20 drops an AL2023 group's {SCRIPT}, so move that to {NEW_SCRIPT} first")
        }
        _ => {
            "v20 picks the form by ami_type instead of platform, and adds to the bootstrap settings"
                .to_owned()
        }
    };
    format!(
        "It has user data, and ekshift cannot read its settings. {risk}. The plan shows whether user_data changes"
    )
}

fn move_script(draft: &mut Draft, group: &NodeGroup) {
    let from = group.path_of(SCRIPT);
    // An expression means something else in another module.
    let source = if from.module == group.path.module { draft.root.source(&from) } else { None };
    let part = Code::object([
        ("content_type", Code::text("text/x-shellscript")),
        ("content", Code::source(source.unwrap_or("THE_SCRIPT"))),
    ]);
    let parts = Code::List(vec![part]);
    let to = group.path.key(NEW_SCRIPT);
    if source.is_none() {
        let why = format!(
            "v20 ignores {SCRIPT} for the AL2023 node group {}, and its settings are computed",
            group.key
        );
        return draft.ask(&to, &why, &format!("{NEW_SCRIPT} = {}", parts.render("")));
    }
    draft.set(&to, parts);
    // A type that only the state shows may be EKS's default, and for that v20 still reads the old input.
    if group.setting(AMI_TYPE) != &Evaluated::Unknown {
        draft.remove(&group.path.key(SCRIPT));
    }
}

fn report(draft: &mut Draft, group: &NodeGroup, what: &str) {
    let message =
        format!("the node group {} may get a new launch template version. {what}", group.key);
    let finding = rules::UPGRADE_CHANGES_NODES.finding(group.module, message);
    let help = "apply this stage when the group can be rolled, and compare user_data in the plan";
    draft.findings.push(finding.at(draft.root.place(&group.path)).help(help));
}
