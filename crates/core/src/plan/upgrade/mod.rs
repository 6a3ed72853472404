//! The hops of the control plane, with the add-ons and the rolls of nodes between them.
//!
//! Before a hop, each add-on is at a build that is valid on both sides. The nodes wait for as long
//! as the skew allows, so that three hops share one roll.

#[cfg(test)]
mod tests;

use super::addons::Later;
use super::course::Course;
use super::nodes::Roller;
use super::{Draft, Request};
use crate::action::{Action, Area};
use crate::cluster::KubernetesVersion;
use crate::finding::{Rule, Severity};
use crate::inventory::Inventory;
use crate::prove;
use crate::text::shell_word;

pub(crate) const RULES: &[&Rule] = &[&UNREACHABLE, &WAY_BACK];

/// More is a slip of the finger.
const MOST_HOPS: u32 = 20;

const UNREACHABLE: Rule = Rule {
    code: "version-unreachable",
    severity: Severity::Blocker,
    acceptable: false,
    title: "The cluster cannot be upgraded to the target's version",
    manual: "Either the cluster is past it, or the cluster's version is not in the input. To EKS, asking \
             for an older version is a rollback, which a target that is out of date must never set \
             off.\n\n\
             Raise `kubernetes_version`, or take it out.",
};

const WAY_BACK: Rule = Rule {
    code: "hop-can-be-taken-back",
    severity: Severity::Note,
    acceptable: false,
    title: "EKS takes the last hop back for 7 days",
    manual: "Only the last: each hop gives up the way back from the one before. The older version must \
             still be supported, and nodes and add-ons that have moved on have to go back first. \
             `ekshift rollback` never does this.\n\n\
             To soak a hop while that is cheap, plan it without `roll_nodes`.",
};

/// The versions that the control plane goes to, in order. `None` if the request names none that
/// it can have.
pub(super) fn hops(now: &Inventory, request: &Request) -> Option<Vec<KubernetesVersion>> {
    let goal = request.target.kubernetes_version?;
    let from = now.version()?;
    let is_reachable =
        goal.major == from.major && goal >= from && goal.minors_ahead_of(from) <= MOST_HOPS;
    if !is_reachable || !request.covers(Area::Upgrade) {
        return None;
    }
    Some((from.minor..goal.minor).map(|minor| KubernetesVersion { minor, ..from }.next()).collect())
}

pub(super) fn plan(
    course: &mut Course,
    request: &Request,
    addons: &mut [Later],
    roller: &mut Roller,
) {
    let Some(goal) = request.target.kubernetes_version else { return };
    let Some(hops) = hops(course.start, request) else {
        return report_unreachable(course.start, goal, course.draft);
    };
    for &to in &hops {
        let skew = if request.target.roll_before_each_hop { 1 } else { to.allowed_skew() };
        let rolled = roller.roll_those(course, |oldest| to.minors_ahead_of(oldest) > skew);
        course.take(Action::UpgradeControlPlane { to }, rolled);
        for addon in addons.iter_mut() {
            addon.take_steps_on(to, course);
        }
    }
    // A version that EKS lacks may be a slip, and the hops towards it could not be undone.
    if let Some(newest) = course.start.readiness.calendar.keys().next_back()
        && goal > *newest
        && let Some(first) = hops.first()
    {
        course.hold_hops_from(*first);
    }
    for gap in prove::upgrade::gaps(course.start, &course.state) {
        course.draft.not_evaluated(gap.subject, gap.reason);
    }
    if let (Some(cluster), false) = (course.start.cluster(), hops.is_empty()) {
        let before = KubernetesVersion { minor: goal.minor - 1, ..goal };
        let help = format!(
            "take nodes and add-ons back first, and then:\n\
             aws eks update-cluster-version --region {} --name {} --kubernetes-version {before}",
            shell_word(cluster.arn.region()),
            shell_word(&cluster.name)
        );
        let message =
            format!("for 7 days after this hop, EKS can go back to {before}, and no further");
        course.report(WAY_BACK.finding(goal, message).help(help));
    }
}

fn report_unreachable(now: &Inventory, goal: KubernetesVersion, draft: &mut Draft) {
    let (message, help) = match now.version() {
        None => ("the cluster's version is not known".into(), "add `aws eks describe-cluster`"),
        Some(_) if goal.minor < 10 => (
            format!("EKS has no version {goal}"),
            "write it in quotes, since other tools shorten the number 1.30 to 1.3",
        ),
        Some(own) if own > goal => (
            format!("the cluster is at {own}, and ekshift never takes it back to {goal}"),
            "raise kubernetes_version, or take it out",
        ),
        Some(own) => (format!("{goal} is too far from the cluster's {own}"), "check the number"),
    };
    draft.report(UNREACHABLE.finding(goal, message).help(help));
}
