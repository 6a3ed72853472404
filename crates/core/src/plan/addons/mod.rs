//! The steps that bring each add-on to the target.

mod carry;
mod handover;
mod hops;
mod lists;
mod patch;
mod placing;
mod report;
mod review;
mod role;
mod route;
mod start;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use carry::{Hop, worst_edits};
pub(super) use hops::Later;
use lists::LIST_DROPS_ITEMS;
pub(crate) use report::results;
pub use report::{AddonReport, AddonResult};

use super::{Draft, Request, upgrade};
use crate::action::{Area, StepId};
use crate::addons::{
    AddonAction, AddonChange, AddonFacts, AddonVersion, Comparison, Fate, ManagedAddon, Stock,
    Values, values,
};
use crate::arn::Arn;
use crate::cluster::KubernetesVersion;
use crate::fact::Lookup;
use crate::finding::{Finding, Rule};
use crate::inventory::Inventory;
use crate::target::{AddonTarget, Target};

pub(crate) const RULES: &[&Rule] = &[
    &LIST_DROPS_ITEMS,
    &route::VERSION_DIFFERS,
    &route::MINORS_SKIPPED,
    &start::NOT_IN_INPUT,
    &start::FACTS_MISSING,
    &handover::SELF_MANAGED,
    &start::NOT_ACTIVE,
    &start::DRIFTED,
    &start::HALF_UNDONE,
    &patch::TARGET_UNFIT,
];

/// What a request asks of the add-ons.
struct Scope {
    /// Without this, only the managed ones are planned, and only as far as an upgrade moves them.
    is_covered: bool,
    named: BTreeMap<String, AddonTarget>,
    /// `None` unless the request names a Kubernetes version that the cluster has or can get.
    hops: Option<Vec<KubernetesVersion>>,
}

impl Scope {
    fn of(inventory: &Inventory, request: &Request) -> Self {
        let is_covered = request.covers(Area::Addons);
        let named = if is_covered { request.target.addons.clone() } else { BTreeMap::new() };
        Self { is_covered, named, hops: upgrade::hops(inventory, request) }
    }

    /// The core add-ons come first.
    fn names<'a>(&'a self, facts: &'a AddonFacts) -> Vec<&'a str> {
        let mut others: BTreeSet<&String> = self.named.keys().collect();
        if self.hops.is_some() {
            others.extend(facts.managed.items.keys());
        }
        let mut names: Vec<&str> = Stock::core().map(|stock| stock.name.as_str()).collect();
        others.retain(|name| !names.contains(&name.as_str()));
        names.extend(others.into_iter().map(String::as_str));
        if !self.is_covered {
            names.retain(|name| self.hops.is_some() && facts.managed.items.contains_key(*name));
        }
        names
    }
}

/// A blocker holds back all steps of its add-on, and none of another.
pub(super) fn plan(
    inventory: &Inventory,
    request: &Request,
    draft: &mut Draft,
) -> (Vec<AddonReport>, Vec<Later>) {
    let scope = Scope::of(inventory, request);
    let mut reports = Vec::new();
    let mut all_later = Vec::new();
    for planner in planners(inventory, &scope) {
        let mut steps: Vec<StepId> = Vec::new();
        let mut later = Later { actions: Vec::new(), last: None, is_held: false };
        for (plane, action) in planner.actions {
            match plane {
                None => steps.push(draft.step(action, steps.last().cloned())),
                Some(plane) => later.actions.push((plane, action)),
            }
        }
        for finding in planner.findings {
            later.is_held |= draft.block(finding, steps.clone());
        }
        for reason in planner.gaps {
            draft.not_evaluated(planner.name, reason);
        }
        reports.extend(planner.report);
        all_later.push(Later { last: steps.pop(), ..later });
    }
    if scope.is_covered {
        let mut notes = start::unread_bystanders(&inventory.addons, &request.target);
        notes.extend(handover::self_managed(&inventory.addons, &request.target));
        for finding in notes {
            draft.report(finding);
        }
    }
    (reports, all_later)
}

/// The schemas that planning asks for and the inventory lacks. Having them may call for more.
pub fn missing_schemas(inventory: &Inventory, target: &Target) -> Vec<(String, AddonVersion)> {
    let scope = Scope::of(inventory, &Request { target: target.clone(), ..Request::default() });
    let missing = planners(inventory, &scope).flat_map(|planner| {
        let versions = planner.missing_schemas.into_inner().into_iter();
        versions.map(move |version| (planner.name.to_owned(), version))
    });
    missing.collect()
}

fn planners<'a>(inventory: &'a Inventory, scope: &'a Scope) -> impl Iterator<Item = Planner<'a>> {
    scope.names(&inventory.addons).into_iter().map(move |name| {
        let facts = &*inventory.addons;
        let mut planner = Planner {
            inventory,
            facts,
            scope,
            name,
            is_named: scope.named.contains_key(name),
            target: scope.named.get(name).cloned().unwrap_or_default(),
            managed: facts.find(name).found(),
            comparison: facts.compare_for_overwrite(name),
            actions: Vec::new(),
            findings: Vec::new(),
            gaps: Vec::new(),
            report: None,
            missing_schemas: RefCell::default(),
        };
        planner.run();
        planner
    })
}

/// Plans one add-on. A method that returns `None` has said why there is nothing more to plan.
struct Planner<'a> {
    inventory: &'a Inventory,
    facts: &'a AddonFacts,
    scope: &'a Scope,
    name: &'a str,
    is_named: bool,
    target: AddonTarget,
    managed: Option<&'a ManagedAddon>,
    /// For an add-on whose edits are known, and that is to be written with OVERWRITE.
    comparison: Option<Comparison>,
    /// Each with the hop of the control plane that has to come first, if any.
    actions: Vec<(Option<KubernetesVersion>, AddonAction)>,
    findings: Vec<Finding>,
    gaps: Vec<String>,
    report: Option<AddonReport>,
    missing_schemas: RefCell<BTreeSet<AddonVersion>>,
}

impl Planner<'_> {
    fn run(&mut self) -> Option<()> {
        if self.target.managed == Some(false) {
            return self.stay_self_managed();
        }
        self.settle_version();
        let unfinished = self.facts.unfinished(self.name).filter(|_| self.managed.is_some());
        self.actions.extend(unfinished.map(|step| (None, step.action.clone())));
        if self.managed.is_some() && !self.is_change_wanted() {
            self.review_at_rest();
            return None;
        }
        self.require_objects()?;
        if let Lookup::Unknown(reason) = self.facts.find(self.name) {
            return self.lack_listing(reason);
        }
        self.review_start();
        let hops = self.route_through_hops()?;
        self.review_values(&hops);
        let edits = worst_edits(&hops);
        let role = self.role();
        let last = hops.last()?;
        self.report = Some(AddonReport {
            name: self.name.to_owned(),
            was_managed: self.managed.is_some(),
            is_adopted: self.is_adopted_from_elsewhere(),
            running: self.running(),
            versions: hops.iter().map(|hop| hop.version.clone()).collect(),
            edits: edits.clone(),
            values: last.values.clone(),
            role: role.clone(),
        });

        if self.is_adopted_from_elsewhere() {
            let preparations = handover::preparations(self.facts, self.name);
            self.actions.extend(preparations.into_iter().map(|action| (None, action)));
        }

        // The steps are proven as giving up only what the target asks to change. All else that
        // they cost is then reported, and the steps that are listed give that up too.
        let begun = self.actions.len();
        let mut gives_up = self.asked_for(&hops);
        self.actions.extend(self.steps(&hops, role.as_ref(), &gives_up));
        self.prove();
        let lost = edits.iter().filter(|edit| !matches!(edit.fate, Fate::Left | Fate::Carried));
        gives_up.extend(lost.map(|edit| edit.setting.clone()));
        self.actions.truncate(begun);
        self.actions.extend(self.steps(&hops, role.as_ref(), &gives_up));
        Some(())
    }

    fn steps(
        &self,
        hops: &[Hop],
        role: Option<&Arn>,
        gives_up: &BTreeSet<String>,
    ) -> Vec<(Option<KubernetesVersion>, AddonAction)> {
        let mut actions = Vec::new();
        for (number, hop) in hops.iter().enumerate() {
            // A value of the target can wait for a version that takes it, but not past the last.
            let values = if number + 1 == hops.len() {
                values::merged(&hop.carried, &self.wanted_values())
            } else {
                hop.values.clone()
            };
            let change = AddonChange {
                name: self.name.to_owned(),
                version: hop.version.clone(),
                values,
                role: role.cloned(),
                gives_up: gives_up.clone(),
                overwrites: self.overwrites(),
            };
            let action = match (number, self.managed, &self.comparison) {
                (0, None, Some(_)) => AddonAction::Adopt(change),
                (0, None, None) => AddonAction::Install(change),
                _ => AddonAction::Update(change),
            };
            actions.push((hop.plane, action));
        }
        actions
    }

    fn is_adopted_from_elsewhere(&self) -> bool {
        self.managed.is_none() && self.comparison.is_some() && !Stock::is_core(self.name)
    }

    /// The objects of a step that is under way cannot be compared, so its proof counts.
    fn overwrites(&self) -> bool {
        let begun = self.facts.unfinished(self.name).and_then(|step| step.action.change());
        !Stock::is_core(self.name)
            && begun.map_or(self.comparison.is_some(), |change| change.overwrites)
    }

    /// A managed add-on changes only if it has to or the target names it. Then its hand edits are
    /// declared too.
    fn is_change_wanted(&self) -> bool {
        let Some(addon) = self.managed else { return false };
        let wanted = self.target.version.as_deref();
        if wanted.is_some_and(|it| it != addon.version.as_str()) || self.must_move(&addon.version) {
            return true;
        }
        if !self.is_named {
            return false;
        }
        let role = &self.target.service_account_role_arn;
        role.is_some() && *role != addon.role
            || values::merged(&addon.values, &self.wanted_values()) != addon.values
            || self
                .hop(&addon.version, &addon.values)
                .is_some_and(|hop| hop.lost.is_empty() && hop.values != addon.values)
    }

    fn wanted_values(&self) -> Values {
        self.target.configuration_values.clone().unwrap_or_default()
    }

    fn running(&self) -> Option<AddonVersion> {
        let by_image = || self.comparison.as_ref()?.objects.version();
        self.managed.map(|addon| addon.version.clone()).or_else(by_image)
    }

    /// The subject of a finding about one setting or key.
    fn subject(&self, setting: &str) -> String {
        format!("{}/{setting}", self.name)
    }

    fn stop<T>(&mut self, finding: Finding) -> Option<T> {
        self.findings.push(finding);
        None
    }
}

#[cfg(test)]
mod tests;
