//! The cluster's Kubernetes version.

use ekshift_core::action::Area;
use ekshift_core::{Action, Severity};

use super::cut::Cut;
use super::draft::Draft;
use super::held::{declaration_of, held};
use super::home::Home;
use super::passing::{self, Passed};
use super::rules;
use super::variables::Variable;

const VERSION: Variable = Variable {
    name: "kubernetes_version",
    description: "Moves one minor at a time. `ekshift terraform` gives each cluster's value.",
    kind: "string",
};

/// Also after `ekshift apply` has upgraded the cluster, which older code would try to undo.
pub(super) fn write(draft: &mut Draft, home: &Home, cut: &Cut) {
    let is_asked = cut.planned.plan.request.target.kubernetes_version.is_some();
    let Some(version) = cut.wanted.version().filter(|_| is_asked) else { return };
    let version = version.to_string();
    let is_hop = cut.takes(|action| matches!(action, Action::UpgradeControlPlane { .. }));
    let path = home.block.key(home.dialect().map_or("version", |dialect| dialect.version));
    let written = draft.value(&path);
    let is_right = match written.as_str() {
        Some(written) => written == version,
        None if draft.root.has(&path) => !is_hop && home.cluster.text("/version") == Some(&version),
        None => !is_hop,
    };
    if is_hop {
        report_followers(draft, home, cut);
    }
    if is_right {
        return;
    }
    let is_ignored = super::mode::ignores(draft, home, "version");
    if home.obstacle.is_some() || is_ignored || draft.root.override_of(&path).is_some() {
        let why = format!(
            "the version of {} is out of reach, ignored or overridden",
            home.cluster.address()
        );
        return draft.ask(&path, &why, &format!("# set the Kubernetes version to \"{version}\""));
    }
    let passed = Passed { variable: &VERSION, value: &version, is_required: false };
    passing::set(draft, home, &path, passed, Some("null"));
}

/// A group whose version is not written out may take it from the cluster, and roll in this stage.
fn report_followers(draft: &mut Draft, home: &Home, cut: &Cut) {
    let plan = &cut.planned.plan;
    let is_roll_proven = plan.request.target.rolls_nodes()
        && plan.held_back.iter().all(|step| step.action.area() != Area::Nodes);
    for group in held(&draft.root, home, "aws_eks_node_group") {
        let own = declaration_of(&group.address()).key("version");
        let is_pinned = !draft.root.has(&own) || draft.root.text(&own).is_some();
        if group.module.is_empty() && is_pinned {
            continue;
        }
        let why =
            "it may take its version from the cluster's. EKS then replaces its nodes in this stage";
        let finding = rules::STAGE_ROLLS_NODES.finding(group.address(), why);
        let mut finding = match is_roll_proven {
            true => finding.severity(Severity::Warning).help("to roll only once, pin its version"),
            false => {
                finding.help("pin its version, or set roll_nodes and lift what blocks the roll")
            }
        };
        ekshift_core::target::accept(&plan.request.target.accept, &mut finding, Severity::Warning);
        draft.findings.push(finding);
    }
}
