//! Keeps the settings of what the code manages already in line with the cluster.

use std::collections::BTreeSet;

use serde_json::Value;

use super::draft::Draft;
use super::held::declaration_of;
use super::home::Home;
use super::rules;
use crate::hcl::Code;
use crate::root::CodePath;

/// A setting as the cluster will have it after the stage.
pub(super) struct Setting {
    pub key: &'static str,
    pub code: Code,
    /// Compares with a value from the code or the state.
    pub matches: Box<dyn Fn(&Value) -> bool>,
}

impl Setting {
    pub fn text(key: &'static str, text: impl ToString) -> Self {
        let text = text.to_string();
        Self { key, code: Code::text(&text), matches: Box::new(move |value| *value == *text) }
    }

    pub fn set(key: &'static str, items: &BTreeSet<String>) -> Self {
        let wanted = items.clone();
        let matches = Box::new(move |value: &Value| {
            let given = value.as_array().into_iter().flatten().filter_map(Value::as_str);
            given.collect::<BTreeSet<_>>().into_iter().eq(&wanted)
        });
        Self { key, code: Code::texts(items), matches }
    }
}

/// Something that the root manages already.
#[derive(Clone, Copy)]
pub(super) struct Managed<'m> {
    pub address: &'m str,
    /// The block or object with its settings, unless that is computed.
    pub path: Option<&'m CodePath>,
    /// Those settings in the state.
    pub held: Option<&'m Value>,
    pub is_changing: bool,
}

/// Makes the code say what the cluster will have.
pub(super) fn bring_in_line(draft: &mut Draft, home: &Home, managed: Managed, setting: &Setting) {
    let path = managed.path.map(|path| path.key(setting.key));
    let written = path.as_ref().and_then(|path| draft.value(path).known());
    let written = written.filter(|value| !value.is_null());
    let held = managed.held.map(|values| &values[setting.key]);
    if written.as_ref().or(held).map_or(!managed.is_changing, &setting.matches) {
        return;
    }
    let place = path.clone().unwrap_or_else(|| declaration_of(managed.address));
    if !managed.is_changing {
        let message = format!(
            "the cluster has {} = {}, and the code or the state does not",
            setting.key,
            setting.code.inline()
        );
        let finding = rules::CODE_DIFFERS.finding(managed.address, message);
        draft.findings.push(finding.at(draft.root.place(&place)));
    }
    if path.is_some() && home.owns(&draft.root, &place) {
        draft.set(&place, setting.code.clone());
    } else if managed.is_changing {
        let why = format!(
            "the settings of {} are computed, or shared with other clusters",
            managed.address
        );
        draft.ask(&place, &why, &format!("{} = {}", setting.key, setting.code.render("")));
    }
}
