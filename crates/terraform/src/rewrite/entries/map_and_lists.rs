//! Entries and policies as inputs of cloudposse/eks-cluster v4.
//!
//! `access_entry_map` is keyed by ARN, so it takes literal ones only. An ARN that comes from a
//! resource is unknown while that resource is still to be made, and goes into the lists.

use ekshift_core::access::entry::{AccessEntry, EntryType};
use ekshift_core::access::rbac::Subject;
use ekshift_core::plan::Planned;
use ekshift_core::prove::compare_principal;
use ekshift_core::{Arn, PrincipalId};
use serde_json::Value;

use super::grant::{Grant, entry_settings, key, scope_settings};
use super::places::{Declared, Places, input_items};
use super::{ASSOCIATION, ENTRY};
use crate::dialect::EntryLayout;
use crate::hcl::{Code, Step};
use crate::rewrite::cut::Cut;
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::resources::{arn_code, reference_to};
use crate::rewrite::rules;
use crate::rewrite::scaffolding::Address;
use crate::root::CodePath;

const MAP: &str = "access_entry_map";
const LIST: &str = "access_entries";
const NODES: &str = "access_entries_for_nodes";
const POLICIES: &str = "access_policy_associations";
const NODE_LISTS: [(&str, &str); 2] = [("EC2_LINUX", "linux"), ("EC2_WINDOWS", "windows")];

/// The module abbreviates four policies, and in the `aws` partition only.
fn abbreviations() -> impl Iterator<Item = (&'static str, String)> {
    let names = ["Admin", "ClusterAdmin", "Edit", "View"].into_iter();
    names
        .map(|name| (name, format!("arn:aws:eks::aws:cluster-access-policy/AmazonEKS{name}Policy")))
}

fn expanded(written: &str) -> String {
    abbreviations()
        .find(|(name, arn)| *name == written || arn.ends_with(&format!("/{written}")))
        .map_or_else(|| written.to_owned(), |(_, arn)| arn)
}

fn abbreviated(policy: &Arn) -> &str {
    abbreviations()
        .find(|(_, arn)| arn == policy.as_str())
        .map_or(policy.as_str(), |(name, _)| name)
}

fn address(home: &Home, kind: &str, name: &str, index: impl Into<Value>) -> Address {
    Address::new(home.beside(&format!("{kind}.{name}")), index)
}

/// Whether an address is one of this module's, all of whose resources have instance keys.
pub(super) fn holds(home: &Home, address: &str) -> bool {
    home.entry_inputs().is_some_and(|inputs| inputs.layout == EntryLayout::MapAndLists)
        && address.starts_with(&home.beside(""))
        && address.ends_with(']')
}

pub(super) fn places(draft: &Draft, home: &Home) -> Places {
    let code = draft.evaluator();
    let mut places = Places::new();
    for (principal, path) in input_items(draft, home, &[MAP]) {
        let Some(principal) = principal.as_str() else { continue };
        for (policy, path) in code.items(&path.key(POLICIES)).unwrap_or_default() {
            let policy = expanded(policy.as_str().unwrap_or_default());
            let address = address(home, ASSOCIATION, "map", format!("{principal}-{policy}"));
            places.insert(key(principal, Some(&policy)), Declared::new(address, path));
        }
        let address = address(home, ENTRY, "map", principal);
        places.insert(key(principal, None), Declared::new(address, path));
    }
    for (at, path) in input_items(draft, home, &[LIST]) {
        if let Some(principal) = code.text(&path.key("principal_arn")) {
            let address = address(home, ENTRY, "standard", at);
            places.insert(key(&principal, None), Declared::new(address, path));
        }
    }
    for (at, path) in input_items(draft, home, &[POLICIES]) {
        let principal = code.text(&path.key("principal_arn"));
        if let Some((principal, policy)) = principal.zip(code.text(&path.key("policy_arn"))) {
            let address = address(home, ASSOCIATION, "list", at);
            places.insert(key(&principal, Some(&expanded(&policy))), Declared::new(address, path));
        }
    }
    for (kind, name) in NODE_LISTS {
        for (at, path) in input_items(draft, home, &[NODES, kind]) {
            if let Some(principal) = code.text(&path) {
                let address = address(home, ENTRY, name, at);
                places.insert(key(&principal, None), Declared::new(address, path));
            }
        }
    }
    places
}

pub(super) fn add(
    draft: &mut Draft,
    home: &Home,
    cut: &Cut,
    grant: Grant,
    entry: Option<&Declared>,
) -> Option<Declared> {
    let Some(policy) = grant.policy else { return add_entry(draft, home, cut, grant.entry) };
    let entry = entry.filter(|entry| holds(home, &entry.address.whole()))?;
    let name = abbreviated(&policy.policy_arn);
    let scope = Code::object(scope_settings(policy));
    // Only the map's entries have a principal as their key.
    let Some(principal) = entry.address.index.as_str() else {
        let item = [
            ("principal_arn", arn_code(&draft.root, home, &grant.entry.principal_arn)),
            ("policy_arn", Code::text(name)),
            ("access_scope", Code::source(scope.inline())),
        ];
        let (at, path) = push(draft, &home.block.key(POLICIES), Code::object(item))?;
        return Some(Declared::new(address(home, ASSOCIATION, "list", at), path));
    };
    let path = entry.path.as_ref()?.keys(&[POLICIES, name]);
    let scope = (!policy.access_scope.namespaces.is_empty()).then_some(("access_scope", scope));
    draft.set(&path, Code::object(scope));
    let index = format!("{principal}-{}", policy.policy_arn);
    Some(Declared::new(address(home, ASSOCIATION, "map", index), path))
}

fn add_entry(draft: &mut Draft, home: &Home, cut: &Cut, entry: &AccessEntry) -> Option<Declared> {
    let arn = &entry.principal_arn;
    if let Some((kind, name)) =
        NODE_LISTS.into_iter().find(|(kind, _)| *kind == entry.kind.as_str())
    {
        draft.evaluator().items(&home.block.key(NODES))?;
        let role = arn_code(&draft.root, home, arn);
        let (at, path) = push(draft, &home.block.keys(&[NODES, kind]), role)?;
        return Some(Declared::new(address(home, ENTRY, name, at), path));
    }
    if entry.kind != EntryType::Standard || username_matters(cut.planned, entry) {
        return None;
    }
    let mut settings = entry_settings(entry);
    settings.retain(|(name, _)| *name != "user_name");
    let declared = if let Some(reference) = reference_to(&draft.root, home, arn) {
        draft.evaluator().items(&home.block.key(POLICIES))?;
        settings.insert(0, ("principal_arn", reference));
        let (at, path) = push(draft, &home.block.key(LIST), Code::object(settings))?;
        Declared::new(address(home, ENTRY, "standard", at), path)
    } else {
        draft.evaluator().items(&home.block.key(MAP))?;
        let path = home.block.keys(&[MAP, arn.as_str()]);
        draft.set(&path, Code::object(settings));
        Declared::new(address(home, ENTRY, "map", arn.as_str()), path)
    };
    if !entry.has_default_username() && cut.live.entries.get(arn).is_none() {
        let message =
            format!("nothing names the username {}, and the module cannot keep it", entry.username);
        draft.findings.push(rules::USERNAME_DROPPED.finding(arn, message));
    }
    Some(declared)
}

/// Adds to a literal list, and gives the item's index and path.
fn push(draft: &mut Draft, list: &CodePath, item: Code) -> Option<(usize, CodePath)> {
    let at = draft.evaluator().items(list)?.len();
    draft.extend(list, Code::List(vec![item]));
    Some((at, list.join([Step::Nth(at)])))
}

/// It does, unless the prover finds the default username to be just as good in the end.
fn username_matters(planned: &Planned, entry: &AccessEntry) -> bool {
    let arn = &entry.principal_arn;
    let end = &planned.after;
    let default = AccessEntry::new(arn.clone(), EntryType::Standard).username;
    let mut without = end.clone();
    without.entries.change(arn, |entry| entry.username = default);
    let declared = &planned.plan.request.target.access_entry_map;
    let is_asked_for = declared
        .iter()
        .any(|(p, d)| PrincipalId::of(&p.0) == PrincipalId::of(arn) && d.user_name.is_some());
    let prefix = entry.username.split("{{").next().unwrap_or_default();
    let is_mentioned = end
        .admission
        .known()
        .is_none_or(|all| all.iter().any(|m| m.names(&entry.username) || m.names(prefix)));
    let changes_rights =
        compare_principal(end, &without, arn).is_some_and(|change| !change.difference.is_empty());
    // The prover sees no loss for an administrator, but its bindings may outlive its policy.
    let is_bound = end.rbac.names(&Subject::user(&entry.username));
    let changes_later = end.entries.get(arn).is_some_and(|last| last.username != entry.username);
    changes_later
        || (!entry.has_default_username()
            && (is_asked_for || is_mentioned || changes_rights || is_bound))
}
