//! Hands an add-on's steps to the prover, and adds the way out to what it finds.

use std::collections::BTreeSet;

use serde_json::json;

use super::Planner;
use super::carry::Hop;
use super::lists::dropped_items_finding;
use super::placing::{carry, may_be_carried};
use crate::action::Action;
use crate::addons::values::{self, Values};
use crate::addons::{AddonVersion, Edit, Fate, Refusal, dropped_items};
use crate::finding::Finding;
use crate::prove::addons::{AddonHazard, Harm, ROLE_SETTING, SETTING_OVERWRITTEN, of_addon};
use crate::target::paste;
use crate::text;

impl Planner<'_> {
    /// The live settings that the target asks to change.
    pub(super) fn asked_for(&self, hops: &[Hop]) -> BTreeSet<String> {
        let Some(comparison) = &self.comparison else { return BTreeSet::new() };
        let named = comparison.declared_by(&self.wanted_values());
        let mut asked = BTreeSet::new();
        for hop in hops {
            let changed = hop.edits.iter().filter(|edit| edit.fate == Fate::Changed);
            let changed = changed.map(|edit| edit.setting.clone());
            asked.extend(changed.filter(|setting| named.contains_key(setting)));
            asked.extend(hop.dropped.iter().cloned());
        }
        let role = &self.target.service_account_role_arn;
        if role.is_some() && *role != comparison.objects.role() {
            asked.insert(ROLE_SETTING.to_owned());
        }
        asked
    }

    /// A run can stop after any step, so a blocker counts wherever it arises. A warning counts
    /// only if it still holds at the end.
    pub(super) fn prove(&mut self) {
        let mut state = self.inventory.clone();
        let mut reported = BTreeSet::new();
        for (number, (plane, action)) in self.actions.clone().into_iter().enumerate() {
            if let Some(to) = plane {
                Action::UpgradeControlPlane { to }.apply(&mut state);
            }
            let is_last = number + 1 == self.actions.len();
            let version = action.change().map(|change| change.version.clone());
            Action::Addon(action).apply(&mut state);
            for AddonHazard { harm, hazard } in of_addon(self.inventory, &state, self.name) {
                let mut finding = hazard.finding;
                if !(is_last || finding.is_blocker())
                    || !reported.insert((finding.code.clone(), finding.subject.clone()))
                {
                    continue;
                }
                if let Some(version) = &version {
                    finding = self.advised(finding, &harm, version);
                }
                self.findings.push(finding);
                self.gaps.extend(hazard.doubt.map(|doubt| doubt.reason));
            }
        }
    }

    /// Adds what to do in the target file, where that is more than the prover can say.
    fn advised(&self, finding: Finding, harm: &Harm, version: &AddonVersion) -> Finding {
        match harm {
            Harm::SettingReset(edit) => {
                self.with_way_out(finding, version, self.first_holding(edit, version))
            }
            Harm::SettingLeft(edit) => match self.first_holding(edit, version) {
                Some(later) => finding.help(format!("{later} can hold it")),
                None => finding,
            },
            Harm::ValueRefused(refusal) => self.advised_on_refusal(finding, refusal, version),
            Harm::RoleReset(role) if self.is_of_another_account(role) => {
                let help = format!(
                    "EKS refuses a role of another account: name one of the cluster's account as \
                     addons.{0}.service_account_role_arn, or set addons.{0}.managed to false",
                    self.name
                );
                self.left_self_managed(finding.help(help))
            }
            Harm::OwnedElsewhere(_) => self.left_self_managed(finding),
            _ => finding,
        }
    }

    fn left_self_managed(&self, finding: Finding) -> Finding {
        if self.managed.is_some() {
            return finding;
        }
        finding.settled_by(paste::for_addon(self.name, json!({"managed": false})))
    }

    fn moved_to(&self, finding: Finding, version: &AddonVersion) -> Finding {
        finding.settled_by(paste::for_addon(self.name, json!({"version": version})))
    }

    /// The first later version whose values can hold an edit that those of `version` cannot.
    fn first_holding(&self, edit: &Edit, version: &AddonVersion) -> Option<AddonVersion> {
        let comparison = self.comparison.as_ref()?;
        if !may_be_carried(comparison, edit) {
            return None;
        }
        let holds = |schema: &_| carry(comparison, edit, &Values::new(), schema).is_some();
        if self.facts.catalogue.schema(self.name, version).is_some_and(holds) {
            return None;
        }
        self.first_later(version, edit.fate == Fate::Overwritten, holds)
    }

    /// Reports the stored values that the planner had to leave out, and the items that the
    /// target's lists drop.
    pub(super) fn review_values(&mut self, hops: &[Hop]) {
        let mut earlier = self.managed.map(|addon| &addon.values);
        for hop in hops {
            for refusal in &hop.lost {
                self.findings.push(self.lost_finding(refusal, &hop.version, earlier));
            }
            earlier = Some(&hop.values);
        }
        let carried =
            hops.iter().rev().fold(Values::new(), |all, hop| values::merged(&all, &hop.carried));
        let dropped =
            dropped_items(self.name, &self.wanted_values(), &carried, self.comparison.as_ref());
        self.findings.extend(dropped.iter().map(|items| dropped_items_finding(self.name, items)));
    }

    fn with_way_out(
        &self,
        finding: Finding,
        version: &AddonVersion,
        later: Option<AddonVersion>,
    ) -> Finding {
        let name = self.name;
        match later {
            Some(later) if self.skips(version, &later) => finding.help(format!(
                "{later} is the first that can hold it: get there while self-managed, or accept the loss"
            )),
            Some(later) => self.moved_to(finding, &later).help(format!(
                "{later} can hold it: set that as addons.{name}.version, or accept the loss"
            )),
            None if self.managed.is_some() => {
                finding.help("stay at the version and values that it has, or accept the loss")
            }
            None => self
                .left_self_managed(finding)
                .help(format!("set addons.{name}.managed to false, or accept the loss")),
        }
    }

    fn lost_finding(
        &self,
        refusal: &Refusal,
        version: &AddonVersion,
        earlier: Option<&Values>,
    ) -> Finding {
        let value = earlier
            .and_then(|it| values::get(it, &refusal.path))
            .map(values::as_text)
            .unwrap_or_default();
        let message = format!(
            "the values set it to {value}, which {version} refuses ({}), so it would be unset",
            refusal.reason
        );
        let later = earlier.and_then(|earlier| self.first_taking(version, earlier, refusal));
        let finding = SETTING_OVERWRITTEN.finding(self.subject(&refusal.key()), message);
        self.with_way_out(finding, version, later)
    }

    fn first_taking(
        &self,
        version: &AddonVersion,
        values: &Values,
        refusal: &Refusal,
    ) -> Option<AddonVersion> {
        self.first_later(version, true, |schema| {
            !schema
                .refusals(values)
                .iter()
                .any(|it| it.path.starts_with(&refusal.path) || refusal.path.starts_with(&it.path))
        })
    }

    fn advised_on_refusal(
        &self,
        finding: Finding,
        refusal: &Refusal,
        version: &AddonVersion,
    ) -> Finding {
        if let Some(later) = self.first_taking(version, &self.wanted_values(), refusal) {
            let help = format!("{later} takes it: set that as addons.{}.version", self.name);
            return self.moved_to(finding, &later).help(help);
        }
        let keys = self.schema(version).map(|schema| schema.keys()).unwrap_or_default();
        let last = refusal.path.last().map(String::as_str).unwrap_or_default();
        finding.help(match text::nearest(last, keys) {
            _ if refusal.wants_text => "put the value in quotes".to_owned(),
            Some(likely) if likely != last => format!("did you mean {likely}?"),
            _ => format!(
                "see `aws eks describe-addon-configuration --addon-name {} --addon-version {version}`",
                text::shell_word(self.name)
            ),
        })
    }
}
