//! Writes the values for one version: the earlier ones, then the live edits, then the target's.

use std::collections::{BTreeMap, BTreeSet};

use super::Planner;
use super::placing::{carry_all, may_be_carried, paths_of};
use crate::addons::equality::same;
use crate::addons::values::{self, Values};
use crate::addons::{AddonVersion, Comparison, Edit, Fate, Refusal, Schema};
use crate::cluster::KubernetesVersion;

/// One version on the way, with values that its schema takes.
#[derive(Debug, Clone)]
pub(super) struct Hop {
    pub version: AddonVersion,
    /// The hop of the control plane that has to come first, if any.
    pub plane: Option<KubernetesVersion>,
    pub values: Values,
    /// The values before the target's were merged over them.
    pub carried: Values,
    pub edits: Vec<Edit>,
    /// Earlier values that this version has no place for, other than those among `edits`.
    pub lost: Vec<Refusal>,
    /// The live settings that the target takes away, with a null or a list without them.
    pub dropped: BTreeSet<String>,
}

impl Hop {
    pub fn losses(&self) -> usize {
        self.lost.len() + self.edits.iter().filter(|edit| edit.fate == Fate::Overwritten).count()
    }
}

/// Each edit with the worst that becomes of it on the way, the gravest first.
pub(super) fn worst_edits(hops: &[Hop]) -> Vec<Edit> {
    let at_the_end = hops.last().into_iter().flat_map(|hop| &hop.edits);
    let on_the_way = hops.iter().rev().flat_map(|hop| &hop.edits);
    let lost = on_the_way.filter(|edit| edit.fate == Fate::Overwritten);
    let worst: BTreeMap<_, _> = at_the_end.chain(lost).map(|edit| (&edit.setting, edit)).collect();
    let mut edits: Vec<Edit> = worst.into_values().cloned().collect();
    edits.sort_by_key(|edit| edit.fate);
    edits
}

impl Planner<'_> {
    /// Remembers a schema that is missing, so that a live read can fetch it.
    pub(super) fn schema(&self, version: &AddonVersion) -> Option<&Schema> {
        let schema = self.facts.catalogue.schema(self.name, version);
        if schema.is_none() {
            self.missing_schemas.borrow_mut().insert(version.clone());
        }
        schema
    }

    /// Whether there is anything to validate.
    pub(super) fn needs_schema(&self, earlier: &Values) -> bool {
        let has_carrier = |it: &Comparison| it.edits.iter().any(|edit| may_be_carried(it, edit));
        !earlier.is_empty()
            || !self.wanted_values().is_empty()
            || self.comparison.as_ref().is_some_and(has_carrier)
    }

    /// `None` if that takes a schema which is missing.
    pub(super) fn hop(&self, version: &AddonVersion, earlier: &Values) -> Option<Hop> {
        let (mut carried, mut wanted) = (earlier.clone(), self.wanted_values());
        let mut lost = Vec::new();
        if self.needs_schema(earlier) {
            let schema = self.schema(version)?;
            lost = schema.refusals(earlier);
            lost.retain(|refusal| !refusal.path.is_empty());
            lost.iter().for_each(|refusal| values::remove(&mut carried, &refusal.path));
            if let Some(comparison) = &self.comparison {
                let edits = self.to_carry(comparison, &values::merged(earlier, &wanted));
                carried = carry_all(comparison, &edits, carried, schema);
            }
            let refused = schema.refusals(&values::merged(&carried, &wanted));
            lost.retain(|refusal| values::get(&wanted, &refusal.path).is_none());
            refused.iter().for_each(|refusal| values::remove(&mut wanted, &refusal.path));
        }
        let values = values::merged(&carried, &wanted);
        let (edits, dropped) = self.edits_under(&values, earlier);
        lost.retain(|refusal| !self.is_an_edit(&refusal.path));
        Some(Hop { version: version.clone(), plane: None, values, carried, edits, lost, dropped })
    }

    fn to_carry<'c>(&self, comparison: &'c Comparison, values: &Values) -> Vec<&'c Edit> {
        let mut edits: Vec<&Edit> = comparison.edits_that_count(values).collect();
        if comparison.stock().is_core {
            return edits;
        }
        // What is left on a managed one stays there.
        if self.managed.is_some() {
            return Vec::new();
        }
        // An edit to the Windows nodes alone must not reach the Linux nodes through their shared key.
        edits.retain(|edit| {
            let lender = comparison.stock().lender_of(&edit.setting);
            lender.is_none_or(|it| same(&it, comparison.live.get(&it), edit.live.as_ref()))
        });
        // Helm's values come first, and where parts share a value, the first part has the last word.
        edits.reverse();
        edits.sort_by_key(|edit| edit.helm_key().is_none());
        edits
    }

    /// With the settings that the target takes away.
    fn edits_under(&self, values: &Values, earlier: &Values) -> (Vec<Edit>, BTreeSet<String>) {
        let mut dropped = BTreeSet::new();
        let Some(comparison) = &self.comparison else { return (Vec::new(), dropped) };
        let (wanted, was_declared) =
            (self.wanted_values(), comparison.stock().declared_by(earlier));
        let mut edits = comparison.under(values);
        for edit in &mut edits {
            if edit.fate == Fate::Left && was_declared.contains_key(&edit.setting) {
                edit.fate = Fate::Overwritten;
            }
            // A null, or a list without it, is how a target asks for a setting to go.
            let paths = paths_of(comparison, edit);
            let is_dropped = |path: &[String]| {
                values::get(&wanted, path).is_some_and(|it| {
                    it.is_null() || it.is_array() && values::get(values, path) == Some(it)
                })
            };
            if edit.fate == Fate::Overwritten
                && paths.iter().any(|path| (1..=path.len()).any(|end| is_dropped(&path[..end])))
            {
                dropped.insert(edit.setting.clone());
                (edit.fate, edit.declared) = (Fate::Changed, edit.stock.clone());
            }
        }
        (edits, dropped)
    }

    /// Whether a live edit goes to `path`, in which case its fate says what became of it.
    fn is_an_edit(&self, path: &[String]) -> bool {
        let goes_there = |comparison: &Comparison, edit: &Edit| {
            paths_of(comparison, edit).iter().any(|it| it == path)
        };
        self.comparison.as_ref().is_some_and(|it| it.edits.iter().any(|edit| goes_there(it, edit)))
    }

    /// The first version after `version` that is offered and whose schema `holds`. Unless
    /// `is_worth_fetching`, only the schemas at hand are tried.
    pub(super) fn first_later(
        &self,
        version: &AddonVersion,
        is_worth_fetching: bool,
        holds: impl Fn(&Schema) -> bool,
    ) -> Option<AddonVersion> {
        let offer = self.facts.catalogue.offer(self.name, self.inventory.cluster()?)?;
        let newest = offer.versions.last().filter(|newest| is_worth_fetching && *newest > version);
        let fetches = newest.and_then(|newest| self.schema(newest)).is_some_and(&holds);
        let schema = |it: &AddonVersion| {
            if fetches { self.schema(it) } else { self.facts.catalogue.schema(self.name, it) }
        };
        offer.versions.iter().find(|it| *it > version && schema(it).is_some_and(&holds)).cloned()
    }
}
