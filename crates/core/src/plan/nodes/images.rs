//! Which images EKS takes for a managed node group.

use serde_json::json;

use super::Roll;
use super::managed::{Wanted, subject};
use crate::cluster::KubernetesVersion;
use crate::finding::{Finding, Rule, Severity};
use crate::running::ManagedGroup;
use crate::text;

pub(super) const RULES: &[&Rule] = &[&IMAGE_REFUSED];

/// As in the EKS API's model.
const TYPES: [&str; 23] = [
    "AL2023_ARM_64_NVIDIA",
    "AL2023_ARM_64_STANDARD",
    "AL2023_x86_64_NEURON",
    "AL2023_x86_64_NVIDIA",
    "AL2023_x86_64_STANDARD",
    "AL2_ARM_64",
    "AL2_x86_64",
    "AL2_x86_64_GPU",
    "BOTTLEROCKET_ARM_64",
    "BOTTLEROCKET_ARM_64_FIPS",
    "BOTTLEROCKET_ARM_64_NVIDIA",
    "BOTTLEROCKET_ARM_64_NVIDIA_FIPS",
    "BOTTLEROCKET_x86_64",
    "BOTTLEROCKET_x86_64_FIPS",
    "BOTTLEROCKET_x86_64_NVIDIA",
    "BOTTLEROCKET_x86_64_NVIDIA_FIPS",
    "CUSTOM",
    "WINDOWS_CORE_2019_x86_64",
    "WINDOWS_CORE_2022_x86_64",
    "WINDOWS_CORE_2025_x86_64",
    "WINDOWS_FULL_2019_x86_64",
    "WINDOWS_FULL_2022_x86_64",
    "WINDOWS_FULL_2025_x86_64",
];

/// Each type of Amazon Linux 2 with its successor.
const AMAZON_LINUX_2: [(&str, &str); 3] = [
    ("AL2_x86_64", "AL2023_x86_64_STANDARD"),
    ("AL2_x86_64_GPU", "AL2023_x86_64_NVIDIA"),
    ("AL2_ARM_64", "AL2023_ARM_64_STANDARD"),
];
const FIRST_WITHOUT_AMAZON_LINUX_2: KubernetesVersion = KubernetesVersion::of_minor(33);

const IMAGE_REFUSED: Rule = Rule {
    code: "group-image-refused",
    severity: Severity::Blocker,
    acceptable: false,
    title: "EKS would refuse a node group's image",
    manual: "The type must be one that EKS has, and Amazon Linux 2 ends at 1.32. \
             An image has to be for the architecture of the group's instance \
             types, and a release for the control plane's version. A group whose launch template \
             names an image has no type to change.\n\n\
             Set `ami_type` or `release_version` under `node_groups` as the finding says.",
};

pub(super) fn review(group: &ManagedGroup, wanted: &Wanted, roll: &mut Roll) {
    let new = wanted.ami_type.as_str();
    if new != group.ami_type() && !TYPES.contains(&new) {
        if let Some(finding) = misspelt_type(group, new) {
            return roll.findings.push(finding);
        }
        roll.gaps
            .push(format!("whether EKS has the image type {new}, which ekshift does not know"));
    }
    roll.findings.extend(refused_image(group, wanted));
    if wanted.version >= FIRST_WITHOUT_AMAZON_LINUX_2
        && let Some((_, successor)) = AMAZON_LINUX_2.iter().find(|(old, _)| *old == new)
    {
        roll.findings.push(needs_another_system(group, wanted, successor));
        roll.stuck_from = Some(FIRST_WITHOUT_AMAZON_LINUX_2);
    }
}

/// `None` if it may be a type that is newer than ekshift.
fn misspelt_type(group: &ManagedGroup, written: &str) -> Option<Finding> {
    let upper = written.to_uppercase();
    let meant: Vec<&str> =
        TYPES.into_iter().filter(|it| it.to_uppercase().starts_with(&upper)).collect();
    let has_architecture = written.contains("x86_64") || written.contains("ARM_64");
    if has_architecture && meant.is_empty() {
        return None;
    }
    let choices = if meant.is_empty() { &TYPES[..] } else { &meant };
    let finding = IMAGE_REFUSED.finding(subject(group), format!("EKS has no image type {written}"));
    Some(finding.help(format!("set ami_type to one of {}", text::list(choices))))
}

fn needs_another_system(group: &ManagedGroup, wanted: &Wanted, successor: &str) -> Finding {
    let message = format!(
        "there is no {} image from {FIRST_WITHOUT_AMAZON_LINUX_2}, so its nodes cannot follow to {}",
        wanted.ami_type, wanted.version
    );
    let finding = IMAGE_REFUSED.finding(subject(group), message).help("give it another image type");
    finding.settled_by(json!({"node_groups": {group.origin(): {"ami_type": successor}}}))
}

fn refused_image(group: &ManagedGroup, wanted: &Wanted) -> Option<Finding> {
    let (old, new) = (group.ami_type(), wanted.ami_type.as_str());
    let release = wanted.release.as_deref();
    // Bottlerocket numbers its releases by itself.
    let is_for_another_version = !new.starts_with("BOTTLEROCKET")
        && release.is_some_and(|it| KubernetesVersion::of_build(it) != Some(wanted.version));
    let (message, help) = if group.has_custom_image() && (old != new || release.is_some()) {
        ("its launch template names its image".to_owned(), "change the image there")
    } else if old.contains("ARM_64") != new.contains("ARM_64") {
        (format!("its instance types are for {old}, not for {new}"), "keep its architecture")
    } else if is_for_another_version {
        let release = release.unwrap_or_default();
        (
            format!("the release {release} is not one of {}", wanted.version),
            "change release_version",
        )
    } else {
        return None;
    };
    Some(IMAGE_REFUSED.finding(subject(group), message).help(help))
}
