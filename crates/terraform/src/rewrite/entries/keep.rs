//! Changes the settings of entries and policies that the code has already.

use ekshift_core::Severity;
use ekshift_core::access::entry::{AccessEntry, EntryType};

use super::grant::{Grant, scope_type};
use super::places::Declared;
use super::{ENTRY, map_and_lists};
use crate::rewrite::cut::Cut;
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::rules;
use crate::rewrite::settings::{Managed, Setting, bring_in_line};
use crate::root::Evaluated;
use crate::root::state::Resource;

const MASTERS: &str = "system:masters";

pub(super) fn in_line(
    draft: &mut Draft,
    home: &Home,
    cut: &Cut,
    grant: Grant,
    declared: Option<&Declared>,
    resource: Option<&Resource>,
) {
    let address = declared.map(|it| it.address.whole()).or(resource.map(Resource::address));
    let address = &address.unwrap_or_default();
    let live = grant.in_state(cut.live);
    let Some(policy) = grant.policy else {
        let path = declared.and_then(|declared| declared.path.as_ref());
        let held = resource.map(|resource| &resource.values);
        let managed = Managed { address, path, held, is_changing: false };
        return entry_in_line(draft, home, grant.entry, live.map(|live| live.entry), managed);
    };
    let path = declared.and_then(Declared::scope_path);
    let held = resource.and_then(|resource| resource.values.pointer("/access_scope/0"));
    let is_changing = live.is_some_and(|live| live.policy != grant.policy);
    if is_changing {
        let message = "Terraform changes a scope by taking the policy away and giving it again, with a gap in between";
        let finding = rules::STEP_OUTSIDE_TERRAFORM.finding(address, message);
        let finding = finding.severity(Severity::Warning);
        draft.findings.push(finding.help("`ekshift apply` changes it in one call"));
    }
    let managed = Managed { address, path: path.as_ref(), held, is_changing };
    bring_in_line(draft, home, managed, &Setting::text("type", scope_type(policy)));
    bring_in_line(
        draft,
        home,
        managed,
        &Setting::set("namespaces", &policy.access_scope.namespaces),
    );
}

fn entry_in_line(
    draft: &mut Draft,
    home: &Home,
    entry: &AccessEntry,
    live: Option<&AccessEntry>,
    mut managed: Managed,
) {
    if entry.kind != EntryType::Standard {
        return;
    }
    let mut groups = entry.kubernetes_groups.clone();
    // Cloud Posse's module turns this group into the administrators' policy, so it has to stay.
    let written = managed.path.map(|path| draft.value(&path.key("kubernetes_groups")));
    let written = written.as_ref().and_then(Evaluated::as_list).unwrap_or_default();
    if written.contains(&Evaluated::text(MASTERS)) {
        groups.insert(MASTERS.to_owned());
    }
    managed.is_changing =
        live.is_some_and(|live| live.kubernetes_groups != entry.kubernetes_groups);
    bring_in_line(draft, home, managed, &Setting::set("kubernetes_groups", &groups));

    managed.is_changing = live.is_some_and(|live| live.username != entry.username);
    if !map_and_lists::holds(home, managed.address) {
        bring_in_line(draft, home, managed, &Setting::text("user_name", &entry.username));
    } else if managed.is_changing {
        let why =
            "the module passes no username to its entries. This one has to become a plain resource";
        let paste = format!("moved {{\n  from = {}\n  to   = {ENTRY}.NAME\n}}", managed.address);
        draft.ask(managed.path.unwrap_or(&home.block), why, &paste);
    }
}
