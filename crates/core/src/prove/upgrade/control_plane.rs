//! What EKS itself needs in order to start new API servers.

use super::{Hazard, Hop};
use crate::addons::values::items;
use crate::cluster::{Cluster, KubernetesVersion, health_issues};
use crate::fact::Lookup;
use crate::finding::{Finding, Rule, Severity};
use crate::iam_policy::{Judgement, trusts_service};
use crate::inventory::Inventory;
use crate::text;
use crate::upgrade::KNOWLEDGE;

pub(super) const RULES: &[&Rule] = &[&NOT_READY, &NOT_OFFERED, &CHANGES];

/// EKS needs up to this many, and does not say in which subnets.
const ADDRESSES: u64 = 5;

const NOT_READY: Rule = Rule {
    code: "control-plane-not-ready",
    severity: Severity::Blocker,
    acceptable: true,
    title: "EKS cannot start the new control plane",
    manual: "It needs the cluster's role, its key, its subnets and up to five free addresses in them. \
             Without those it refuses the hop, or tries and goes back. If only some subnets are short \
             of addresses, this is a warning.\n\n\
             Mend what the finding names. `aws eks describe-cluster` shows EKS's own view under \
             `health`.",
};

const NOT_OFFERED: Rule = Rule {
    code: "version-not-offered",
    severity: Severity::Blocker,
    acceptable: false,
    title: "EKS does not offer this Kubernetes version yet",
    manual: "`aws eks describe-cluster-versions` does not list it. In case the number is a slip, \
             no hop towards it is taken.\n\n\
             Lower `kubernetes_version`. If the plan was made from files, save that list again.",
};

const CHANGES: Rule = Rule {
    code: "version-changes-behaviour",
    severity: Severity::Note,
    acceptable: false,
    title: "A Kubernetes version changes something that ekshift cannot check",
    manual: "Nothing that ekshift reads shows whether this matters to your cluster.\n\n\
             EKS's release notes for the version have the details.",
};

pub(super) fn judge(hop: &Hop) -> Vec<Hazard> {
    let Some(cluster) = hop.start.cluster() else { return Vec::new() };
    let first = hop.from.next();
    let mut findings = Vec::new();
    // An unsupported version is the one issue that a hop mends.
    let issues = health_issues(&cluster.described).into_iter();
    for issue in issues.filter(|issue| issue.split(':').next() != Some("UnsupportedVersion")) {
        let code = issue.split(':').next().unwrap_or_default();
        let message = format!("EKS reports {issue}, which would block the hop to {first}");
        findings.push(NOT_READY.finding(code, message).help("fix that first"));
    }
    findings.extend(role(hop.later, cluster, first));
    findings.extend(key(hop.later, first));
    findings.extend(subnets(hop.start, cluster, first));
    if let Some(newest) = hop.start.readiness.calendar.keys().next_back().filter(|it| **it < hop.to)
    {
        let message = format!("the newest version that EKS lists is {newest}");
        let finding = NOT_OFFERED.finding(format!("Kubernetes {}", newest.next()), message);
        findings.push(finding.help("lower kubernetes_version"));
    }
    for (version, notes) in KNOWLEDGE.notes.iter().filter(|(version, _)| hop.reaches(**version)) {
        findings.push(CHANGES.finding(format!("Kubernetes {version}"), notes.join("; ")));
    }
    findings.into_iter().map(Hazard::from).collect()
}

fn role(state: &Inventory, cluster: &Cluster, first: KubernetesVersion) -> Option<Finding> {
    let role = cluster.role_arn.as_ref()?;
    let fault = match state.iam.find(role) {
        Lookup::Absent => "is not in IAM".to_owned(),
        Lookup::Unknown(_) => return None,
        Lookup::Found(found) => {
            let policy = found.trust_policy.as_ref()?;
            let Judgement::No(why) =
                trusts_service(policy, "eks.amazonaws.com", Some(&cluster.arn))
            else {
                return None;
            };
            format!("does not trust EKS ({why})")
        }
    };
    let message = format!("the cluster's role {fault}, so EKS refuses the hop to {first}");
    Some(NOT_READY.finding(role, message).help("restore the role, and let it trust EKS"))
}

fn key(state: &Inventory, first: KubernetesVersion) -> Option<Finding> {
    let key = state.key_in_use().filter(|_| crate::prove::key::is_unhealthy(state))?;
    let message = format!("the API servers of {first} cannot start without the cluster's key");
    let finding = NOT_READY.finding(key, message).help("make the key usable first");
    Some(Finding { acceptable: false, ..finding })
}

fn subnets(state: &Inventory, cluster: &Cluster, first: KubernetesVersion) -> Option<Finding> {
    let ids = items(cluster.described["resourcesVpcConfig"].get("subnetIds"));
    let mut short = Vec::new();
    for id in ids.iter().filter_map(|id| id.as_str()) {
        let free = state.running.seen.subnets.get(id)?.free_addresses;
        if free < ADDRESSES {
            short.push(format!("{id} has {free}"));
        }
    }
    if short.is_empty() {
        return None;
    }
    let severity = if short.len() == ids.len() { Severity::Blocker } else { Severity::Warning };
    let message = format!(
        "the hop to {first} needs up to {ADDRESSES} free addresses, and {}",
        text::list(short)
    );
    let finding = NOT_READY.finding("the cluster's subnets", message).severity(severity);
    Some(finding.help("free addresses, or give the cluster other subnets in the same zones"))
}
