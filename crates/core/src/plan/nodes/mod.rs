//! Plans the replacement of the nodes that are behind, pool by pool.

mod images;
mod managed;
mod on_demand;
mod report;
mod retirement;
mod scaling;
mod templates;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

pub use report::{GroupResult, RollReport, results};

use super::course::Course;
use super::{Draft, Request};
use crate::action::{Action, Area, NodeAction, Outdated, StepId};
use crate::arn::{Arn, PrincipalId};
use crate::cluster::KubernetesVersion;
use crate::fact::Lookup;
use crate::finding::{Finding, Rule, Severity};
use crate::iam_policy::{Judgement, trusts_service};
use crate::inventory::Inventory;
use crate::prove::roll::{self, Move};
use crate::prove::upgrade::SYSTEM_ENDS;
use crate::running::{Pool, Seen, fact};
use crate::target::Target;
use crate::text;

pub(crate) const RULES: &[&[&Rule]] = &[
    &[&FACTS_MISSING, &UNMATCHED, &ROLE_UNFIT],
    images::RULES,
    managed::RULES,
    templates::RULES,
    on_demand::RULES,
];

const FACTS_MISSING: Rule = Rule {
    code: "roll-facts-missing",
    severity: Severity::Blocker,
    acceptable: false,
    title: "A roll cannot be planned without the nodes and the pods",
    manual: "They are not in the input, or could not be read.\n\n\
             Add the output of the command that the finding gives, or plan with `--cluster`.",
};

const UNMATCHED: Rule = Rule {
    code: "roll-target-unmatched",
    severity: Severity::Warning,
    acceptable: true,
    title: "What the target says about a group has no effect",
    manual: "The cluster has no group of this name, or `node_groups` names one that `roll_nodes` leaves \
             out, or sets a template's version for one without a launch template. A group that \
             ekshift has replaced still answers to its first name.\n\n\
             Check the spelling, and set `roll_nodes`.",
};

const ROLE_UNFIT: Rule = Rule {
    code: "new-nodes-cannot-join",
    severity: Severity::Blocker,
    acceptable: true,
    title: "The new nodes would have a role with which they cannot join",
    manual: "The role has to exist, to trust EC2, and to be admitted as a node role. \
             `replace_node_roles` admits it, unless `--only` leaves `access` out. ekshift does not \
             read the role's policies: the first new node shows whether those are enough, before any \
             pod is moved.\n\n\
             Mend what the finding names.",
};

/// What one pool's planner is given.
#[derive(Clone, Copy)]
struct Task<'t, 'a> {
    /// Just before the roll.
    state: &'t Inventory,
    seen: &'a Seen,
    target: &'t Target,
}

impl Task<'_, '_> {
    /// The role that takes the place of this one.
    fn successor_of(self, role: &Arn) -> Option<Arn> {
        let mut pairs = self.target.replace_node_roles.iter();
        let (_, new) = pairs.find(|(old, _)| PrincipalId::of(&old.0) == PrincipalId::of(role))?;
        Some(self.state.iam.real_arn(&new.0))
    }

    fn outdated(self) -> Outdated {
        let roles = self.target.replace_node_roles.keys().map(|old| old.0.clone()).collect();
        Outdated { older_than: self.state.version(), roles }
    }

    fn why_nodes_cannot_join(self, role: &Arn) -> Option<Finding> {
        let trust = match self.state.iam.find(role) {
            Lookup::Found(found) => found.trust_policy.as_ref(),
            Lookup::Absent | Lookup::Unknown(_) => None,
        };
        let domain = if role.partition() == "aws-cn" { ".cn" } else { "" };
        let services = ["ec2.amazonaws.com".to_owned(), format!("ec2.amazonaws.com{domain}")];
        let distrusts = |policy| {
            services.iter().all(|it| matches!(trusts_service(policy, it, None), Judgement::No(_)))
        };
        let (message, help) = if !self.state.may_exist(role) {
            ("it is not in IAM", "create it first")
        } else if trust.is_some_and(distrusts) {
            (
                "this role does not trust EC2, so the new nodes could not assume it",
                "let ec2.amazonaws.com assume it",
            )
        } else if !self.state.admits_as_node(role) {
            (
                "the cluster does not let this role in as a node role, so the new nodes could \
                 not join",
                "add access to --only, or declare the role under access_entries_for_nodes",
            )
        } else {
            return None;
        };
        Some(ROLE_UNFIT.finding(role, message).help(help))
    }
}

/// How one pool gets up to date.
#[derive(Default)]
struct Roll<'a> {
    actions: Vec<NodeAction>,
    /// A blocker among them holds back all the actions.
    findings: Vec<Finding>,
    gaps: Vec<String>,
    eviction: Option<Move<'a>>,
    /// A blocker also holds back the hop to this version, after which the pool would be stuck.
    stuck_from: Option<KubernetesVersion>,
}

impl Roll<'_> {
    fn refused(finding: Finding) -> Self {
        Self { findings: vec![finding], ..Self::default() }
    }
}

/// Gathers the rolls of a plan, so that they can be proven together.
pub(super) struct Roller<'a> {
    start: &'a Inventory,
    request: &'a Request,
    /// The first eviction of each pool, with the steps that a blocker holds back.
    moves: Vec<(Move<'a>, Vec<StepId>)>,
    last_steps: Vec<StepId>,
}

impl<'a> Roller<'a> {
    pub fn new(start: &'a Inventory, request: &'a Request) -> Self {
        Self { start, request, moves: Vec::new(), last_steps: Vec::new() }
    }

    /// Rolls the pools whose oldest kubelet `must_go`. Returns the last step of each.
    pub fn roll_those(
        &mut self,
        course: &mut Course,
        must_go: impl Fn(KubernetesVersion) -> bool,
    ) -> Vec<StepId> {
        let kubelets = course.state.running.kubelets.iter();
        let pools = kubelets.filter(|(_, it)| must_go(it.oldest)).map(|(pool, _)| pool.clone());
        let pools: Vec<Pool> = pools.collect();
        pools.iter().filter_map(|pool| self.roll(course, pool)).collect()
    }

    /// Rolls all that is still behind, proves the rolls, and retires the roles that they free.
    pub fn finish(mut self, course: &mut Course) -> Vec<RollReport> {
        // A second group that an earlier run began may be behind by now, and gets its turn once
        // the group that it replaces is gone.
        for _ in 0..2 {
            for pool in pools(&course.state) {
                self.roll(course, &pool);
            }
        }
        if self.request.covers(Area::Nodes) {
            report_unmatched(self.start, &self.request.target, course);
        }
        let (moves, steps): (Vec<_>, Vec<_>) = self.moves.into_iter().unzip();
        let mut reports = Vec::new();
        for ((one, steps), judged) in moves.iter().zip(steps).zip(roll::judge(self.start, &moves)) {
            reports.push(RollReport::of(one, &judged));
            for hazard in judged.hazards {
                if course.raise(hazard) {
                    course.draft.hold(steps.clone());
                }
            }
            for gap in judged.gaps {
                course.draft.not_evaluated(gap.subject, gap.reason);
            }
        }
        drop_settled_warnings(course.draft);
        if !self.last_steps.is_empty() && self.request.covers(Area::Access) {
            retirement::plan(self.start, &self.request.target, &self.last_steps, course.draft);
        }
        reports
    }

    fn roll(&mut self, course: &mut Course, pool: &Pool) -> Option<StepId> {
        let target = &self.request.target;
        let seen = &*self.start.running.seen;
        let task = Task { state: &course.state, seen, target };
        if !self.request.covers(Area::Nodes) || !is_asked_for(task, pool) {
            return None;
        }
        let mut roll = match pool {
            Pool::Managed(name) => managed::plan(task, course.state.running.groups.get(name)?),
            Pool::Scaling(name) => {
                scaling::plan(task, course.state.running.scaling_groups.get(name)?)
            }
            Pool::Karpenter(name) => on_demand::karpenter(task, name),
            Pool::Fargate => on_demand::fargate(task),
            Pool::AutoMode | Pool::Unknown => on_demand::out_of_reach(task, pool),
        };
        for fact in [fact::NODES, fact::PODS] {
            if let Some(why) = seen.gap(fact).filter(|_| !roll.actions.is_empty()) {
                let finding = FACTS_MISSING.finding(fact, format!("no node can be rolled: {why}"));
                roll.findings.push(finding.help("add them to the input, or plan with --cluster"));
            }
        }
        let mut needs = self.steps_before(course);
        let mut steps = Vec::new();
        for action in roll.actions {
            let step = course.take(Action::Nodes(action), needs);
            needs = vec![step.clone()];
            steps.push(step);
        }
        for finding in roll.findings {
            if course.report(finding) {
                course.draft.hold(steps.clone());
                roll.stuck_from.inspect(|version| course.hold_hops_from(*version));
            }
        }
        for reason in roll.gaps {
            course.draft.not_evaluated(pool, reason);
        }
        if let Some(eviction) = roll.eviction
            && self.moves.iter().all(|(earlier, _)| earlier.pool != *pool)
        {
            self.moves.push((eviction, steps.clone()));
        }
        self.last_steps.extend(steps.last().cloned());
        steps.pop()
    }

    /// Those that admit the new roles.
    fn steps_before(&self, course: &Course) -> Vec<StepId> {
        let new_roles: BTreeSet<PrincipalId> = (self.request.target.replace_node_roles.values())
            .map(|role| PrincipalId::of(&role.0))
            .collect();
        if new_roles.is_empty() {
            return Vec::new();
        }
        let mut steps = course.draft.split().0;
        steps.retain(|step| {
            matches!(step.action, Action::EditAwsAuth { .. })
                || step
                    .action
                    .principal()
                    .is_some_and(|it| new_roles.contains(&PrincipalId::of(it)))
        });
        steps.into_iter().map(|step| step.id.clone()).collect()
    }
}

/// A hop warns of nodes whose system has no later image, which a roll after it then replaces.
fn drop_settled_warnings(draft: &mut Draft) {
    let mut rolled = BTreeSet::new();
    for step in draft.split().0 {
        if let Action::Nodes(action) = &step.action {
            rolled.insert(action.pool().to_string());
        }
    }
    draft.findings.retain(|it| it.code != SYSTEM_ENDS.code || !rolled.contains(&it.subject));
}

fn pools(state: &Inventory) -> BTreeSet<Pool> {
    let running = &state.running;
    let mut pools: BTreeSet<Pool> = running.seen.nodes.keys().cloned().collect();
    pools.extend(running.groups.keys().cloned().map(Pool::Managed));
    pools.extend(running.scaling_groups.keys().cloned().map(Pool::Scaling));
    pools
}

/// A managed group answers to its own name, and to that of the first group that it stems from.
fn names_of<'s>(state: &'s Inventory, pool: &'s Pool) -> Vec<&'s str> {
    let group = match pool {
        Pool::Managed(name) => state.running.groups.get(name),
        _ => None,
    };
    [pool.name()].into_iter().chain(group.map(|group| group.origin())).collect()
}

fn is_asked_for(task: Task, pool: &Pool) -> bool {
    let Some(asked) = &task.target.roll_nodes else { return false };
    names_of(task.state, pool).into_iter().any(|name| asked.covers(name))
}

fn report_unmatched(start: &Inventory, target: &Target, course: &mut Course) {
    let pools = pools(start);
    let known: BTreeSet<&str> = pools.iter().flat_map(|pool| names_of(start, pool)).collect();
    let listed = target.roll_nodes.iter().flat_map(|asked| asked.names());
    for name in listed.chain(target.node_groups.keys()) {
        let (message, help) = if !known.contains(name.as_str()) {
            let likely = text::nearest(name, known.iter().copied());
            let help = likely.map(|likely| format!("did you mean {likely}?"));
            let groups = || format!("its groups are {}", text::list_at_most(10, &known));
            ("the cluster has no group of this name", help.unwrap_or_else(groups))
        } else if !target.roll_nodes.as_ref().is_some_and(|asked| asked.covers(name)) {
            (
                "the target has settings for this group under node_groups, but roll_nodes leaves \
                 it out",
                "set roll_nodes".to_owned(),
            )
        } else if asks_for_a_missing_template(start, target, name) {
            (
                "launch_template_version has no effect, since this group has no launch template",
                "take it out of the target".to_owned(),
            )
        } else {
            continue;
        };
        course.report(UNMATCHED.finding(name, message).help(help));
    }
    if !target.rolls_nodes() {
        return;
    }
    let seen = &start.running.seen;
    let gaps = [
        (fact::NODES, seen.gap(fact::NODES)),
        ("node-groups", start.compute.node_groups.gap.as_deref()),
    ];
    for (fact, why) in gaps {
        if let Some(why) = why {
            course.draft.not_evaluated(fact, format!("which nodes need to be replaced: {why}"));
        }
    }
}

fn asks_for_a_missing_template(start: &Inventory, target: &Target, name: &str) -> bool {
    let asks = target.node_groups.get(name).is_some_and(|it| it.launch_template_version.is_some());
    let mut named =
        start.running.groups.values().filter(|it| it.name() == name || it.origin() == name);
    asks && named.any(|group| group.template().is_none())
}
