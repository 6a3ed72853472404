//! Takes out of the code what a stage deletes, and reports what only the code has.
//!
//! Terraform knows a list's items by position, and `moved` cannot shift them into positions that
//! are still declared. So the items behind a deleted one leave the list, and become plain resources.

use std::collections::BTreeSet;

use ekshift_core::Inventory;

use super::grant::{Grant, Key};
use super::places::{self, Declared, Places};
use super::{Held, map_and_lists};
use crate::hcl::Step;
use crate::rewrite::cut::Cut;
use crate::rewrite::draft::Draft;
use crate::rewrite::held::declaration_of;
use crate::rewrite::home::Home;
use crate::rewrite::rules;
use crate::rewrite::scaffolding::Address;
use crate::root::CodePath;
use crate::root::state::Resource;

fn keys(inventory: &Inventory) -> BTreeSet<Key> {
    inventory.entries.iter().flat_map(Grant::all_of).map(Grant::key).collect()
}

/// Returns what has left a list with them, and needs a new place.
pub(super) fn remove_unwanted(
    draft: &mut Draft,
    home: &Home,
    cut: &Cut,
    held: &Held,
) -> BTreeSet<Key> {
    let wanted = keys(&cut.wanted);
    let mut displaced = BTreeSet::new();
    // Policies sort after their entry, and go before it.
    for key in keys(cut.live).iter().rev().filter(|key| !wanted.contains(key)) {
        // An earlier removal may have moved it.
        let places = places::find(draft, home);
        let Some(Declared { address, path }) = places.get(key) else {
            if let Some(resource) = held.get(key).filter(|it| places::is_computed(draft, home, it))
            {
                ask(draft, &resource.address());
            }
            continue;
        };
        let path = path.as_ref().filter(|path| home.owns(&draft.root, path));
        let Some((path, behind)) =
            path.and_then(|it| Some((it, items_behind(draft, it, &places)?)))
        else {
            ask(draft, &address.whole());
            continue;
        };
        for (key, path) in behind.into_iter().rev() {
            draft.remove(&path);
            displaced.insert(key);
        }
        draft.remove(path);
    }
    displaced
}

/// The later items of the list that `path` is in. `None` if one of them cannot be read.
fn items_behind(draft: &Draft, path: &CodePath, places: &Places) -> Option<Vec<(Key, CodePath)>> {
    let list = path.parent();
    let is_list = draft.root.get(&list).and_then(|it| it.expression()?.as_array()).is_some();
    let (Some(&Step::Nth(at)), true) = (path.steps.last(), is_list) else {
        return Some(Vec::new());
    };
    let later = draft.evaluator().items(&list)?.into_iter().skip(at + 1);
    let keyed = later.map(|(_, item)| {
        let (key, _) = places.iter().find(|(_, declared)| declared.path.as_ref() == Some(&item))?;
        Some((key.clone(), item))
    });
    keyed.collect()
}

/// Whether the state has it in one of the module's lists, and the code as a plain resource.
pub(super) fn has_left_its_list(
    draft: &Draft,
    home: &Home,
    held: &Resource,
    now: &Address,
) -> bool {
    held.index.is_number()
        && now.index.is_null()
        && map_and_lists::holds(home, &held.address())
        && !places::is_computed(draft, home, held)
}

fn ask(draft: &mut Draft, address: &str) {
    let why = format!(
        "{address} has to go. It is computed, shared, or in a list whose later items Terraform \
         would replace"
    );
    draft.ask(&declaration_of(address), &why, "# take it out, with `moved` blocks for what shifts");
}

pub(super) fn report_extra(draft: &mut Draft, cut: &Cut, places: &Places) {
    if cut.live.entries.gap.is_some() {
        return;
    }
    let mut known = keys(cut.live);
    known.extend(keys(&cut.wanted));
    let at_the_end = &cut.planned.plan.result.access_entries;
    for (key, declared) in places.iter().filter(|(key, _)| !known.contains(key)) {
        if at_the_end.iter().any(|entry| entry.principal_arn.as_str().eq_ignore_ascii_case(&key.0))
        {
            continue;
        }
        let message = "the cluster does not have this, and Terraform would create it";
        let finding = rules::CODE_DIFFERS.finding(declared.address.whole(), message);
        let place = declared.path.as_ref().and_then(|path| draft.root.place(path));
        draft.findings.push(finding.at(place));
    }
}
