//! Finds a live edit its place in the values, where a version's schema has one.

use std::ptr;

use crate::addons::equality::same;
use crate::addons::secrets::has_hidden;
use crate::addons::settings::Settings;
use crate::addons::stock::Carrier;
use crate::addons::values::{self, Values};
use crate::addons::{Comparison, Edit, Fate, Schema};

/// The places in the values where an edit may go.
pub(super) fn paths_of(comparison: &Comparison, edit: &Edit) -> Vec<Vec<String>> {
    let carriers = comparison.stock().carriers_of(edit);
    let own = comparison.path_of_value(&edit.setting).map(<[String]>::to_vec);
    carriers.filter_map(|it| it.path(&edit.setting)).chain(own).collect()
}

/// Whether some version's values could hold it.
pub(super) fn may_be_carried(comparison: &Comparison, edit: &Edit) -> bool {
    !paths_of(comparison, edit).is_empty()
}

/// `values` with the edit in them, if they lack it and the schema has a place for it.
pub(super) fn carry(
    comparison: &Comparison,
    edit: &Edit,
    values: &Values,
    schema: &Schema,
) -> Option<Values> {
    let declared = comparison.stock().declared_by(values);
    if is_declared(&declared, edit) {
        return None;
    }
    let refusals = schema.refusals(values).len();
    if let Some(path) = comparison.path_of_value(&edit.setting) {
        let value = edit.live.clone().filter(|it| !it.is_null() && !has_hidden(it))?;
        let mut with_value = values.clone();
        values::set(&mut with_value, path, value);
        return (schema.refusals(&with_value).len() <= refusals).then_some(with_value);
    }
    let write = |carrier: &Carrier, values: &Values, setting: &str, live| {
        carrier.write(values, setting, live).filter(|it| schema.refusals(it).len() <= refusals)
    };
    comparison.stock().carriers_of(edit).find_map(|carrier| {
        let with_edit = write(carrier, values, &edit.setting, edit.live.as_ref());
        // What is left of an affinity is still worth sending when a part of it was taken away.
        if !carrier.is_sent_whole() || with_edit.is_none() && edit.fate != Fate::Unsure {
            return with_edit;
        }
        let siblings = comparison
            .live
            .iter()
            .filter(|(name, _)| carrier.covers(name) && !declared.contains_key(*name));
        Some(siblings.fold(with_edit.unwrap_or_else(|| values.clone()), |values, (name, live)| {
            write(carrier, &values, name, Some(live)).unwrap_or(values)
        }))
    })
}

/// Carries the edits in their order. Neighbours that go into one list go in together, since
/// checking the whole list again for each would grow with its square.
pub(super) fn carry_all(
    comparison: &Comparison,
    edits: &[&Edit],
    mut values: Values,
    schema: &Schema,
) -> Values {
    let share_a_list = |one: &&Edit, other: &&Edit| {
        let lists = list_for(comparison, one, schema).zip(list_for(comparison, other, schema));
        lists.is_some_and(|(one, other)| ptr::eq(one, other))
    };
    for neighbours in edits.chunk_by(share_a_list) {
        if let Some(with_all) = carry_together(comparison, neighbours, &values, schema) {
            values = with_all;
            continue;
        }
        for edit in neighbours {
            values = carry(comparison, edit, &values, schema).unwrap_or(values);
        }
    }
    values
}

/// The carrier that would take the edit if it were the only one, if that adds it to a list.
fn list_for(comparison: &Comparison, edit: &Edit, schema: &Schema) -> Option<&'static Carrier> {
    if comparison.path_of_value(&edit.setting).is_some() {
        return None;
    }
    let nothing = Values::new();
    let refusals = schema.refusals(&nothing).len();
    let first = comparison.stock().carriers_of(edit).find(|carrier| {
        let alone = carrier.write(&nothing, &edit.setting, edit.live.as_ref());
        alone.is_some_and(|it| schema.refusals(&it).len() <= refusals)
    });
    first.filter(|carrier| carrier.only_adds())
}

fn carry_together(
    comparison: &Comparison,
    edits: &[&Edit],
    values: &Values,
    schema: &Schema,
) -> Option<Values> {
    let [first, _, ..] = edits else { return None };
    let declared = comparison.stock().declared_by(values);
    let mut settings = Vec::new();
    for edit in edits.iter().filter(|edit| !is_declared(&declared, edit)) {
        settings.push((edit.setting.as_str(), edit.live.as_ref()?));
    }
    if settings.is_empty() {
        return Some(values.clone());
    }
    let with_all = list_for(comparison, first, schema)?.add_items(values, &settings)?;
    (schema.refusals(&with_all).len() <= schema.refusals(values).len()).then_some(with_all)
}

fn is_declared(declared: &Settings, edit: &Edit) -> bool {
    declared.get(&edit.setting).is_some_and(|it| same(&edit.setting, Some(it), edit.live.as_ref()))
}
