//! Managed add-ons. New ones are plain resources in every kind of root, since only the newest
//! release of Cloud Posse's module can set `preserve`.

use ekshift_core::addons::{AddonAction, ManagedAddon, Stock, jsonencode};
use ekshift_core::{Action, Severity, syntax};
use serde_json::{Value, json};

use super::cut::{Carrier, Cut};
use super::draft::{Draft, by_hand};
use super::held::{declared, held};
use super::home::Home;
use super::resources::{self, NewResources, after_the_cluster, arn_code, keeping_tags};
use super::scaffolding::{self, Address};
use super::settings::{Managed, Setting, bring_in_line};
use super::variables::Variable;
use crate::hcl::{Block, Code};
use crate::root::state::Resource;
use crate::root::versions::Version;
use crate::root::{CodePath, TOP};

const ADDON: &str = "aws_eks_addon";
const FILE: &str = "eks-addons.tf";
const VERSION: &str = "addon_version";
const VALUES: &str = "configuration_values";
const ROLE: &str = "service_account_role_arn";
pub(super) const ON_CREATE: &str = "resolve_conflicts_on_create";
pub(super) const ON_UPDATE: &str = "resolve_conflicts_on_update";

const ADDONS: Variable = Variable {
    name: "addons",
    description: "Managed add-ons of this cluster, by name.",
    kind: "map(map(string))",
};

/// The first AWS provider whose add-on has that block. Earlier ones leave an association alone.
const KNOWS_IDENTITIES: Version = Version(5, 75, 0);
const IDENTITIES: &str = "pod_identity_association";

pub(super) fn carrier(action: &AddonAction) -> Carrier {
    match action {
        AddonAction::Adopt(_)
        | AddonAction::Install(_)
        | AddonAction::Update(_)
        | AddonAction::Retire { .. } => Carrier::Terraform,
        AddonAction::Patch { .. }
        | AddonAction::Replace(_)
        | AddonAction::Release { .. }
        | AddonAction::Restore { .. }
        | AddonAction::Revive { .. } => Carrier::OnlyApply,
    }
}

/// OVERWRITE only where the plan has put every edit into the values.
fn conflict_modes(cut: &Cut, name: &str) -> [&'static str; 2] {
    if Stock::is_core(name) || cut.live.addons.compare_for_overwrite(name).is_some() {
        ["OVERWRITE", "OVERWRITE"]
    } else {
        ["NONE", "PRESERVE"]
    }
}

/// The provider compares the text, so `jsonencode` will do only where it gives the very same.
fn values_code(addon: &ManagedAddon) -> Option<Code> {
    let text = addon.raw_values.as_deref()?;
    let mut values = Value::from(addon.values.clone());
    values.sort_all_objects();
    Some(if jsonencode(&values) == text {
        Code::Call("jsonencode", Box::new((&values).into()))
    } else {
        Code::text(text)
    })
}

fn values_setting(addon: &ManagedAddon) -> Setting {
    let values = Value::from(addon.values.clone());
    let matches = Box::new(move |text: &Value| {
        let documents = syntax::parse_documents("", text.as_str().unwrap_or_default());
        documents.is_ok_and(|all| {
            all.into_iter().find(|one| !one.is_null()).unwrap_or(json!({})) == values
        })
    });
    // Leaving the argument out would keep the old values.
    Setting { key: VALUES, code: values_code(addon).unwrap_or_else(|| Code::text("{}")), matches }
}

/// One add-on as the cluster will have it.
#[derive(Clone, Copy)]
struct Wanted<'w> {
    name: &'w str,
    addon: &'w ManagedAddon,
    is_changing: bool,
    /// On creation and on update.
    conflict_modes: [&'static str; 2],
}

pub(super) fn write(draft: &mut Draft, home: &Home, cut: &Cut, leave: &[String]) {
    let all_held = held(&draft.root, home, ADDON);
    let mut new = NewResources::default();
    let mut by_variable = Vec::new();
    for (name, addon) in &cut.wanted.addons.managed.items {
        let held = all_held.iter().copied().find(|it| it.text("/addon_name") == Some(name));
        let declared = declaration(draft, home, name);
        let is_changing = cut.takes(|it| matches!(it, Action::Addon(it) if it.addon() == name));
        let is_live = cut.live.addons.managed.items.contains_key(name);
        let wanted = Wanted { name, addon, is_changing, conflict_modes: conflict_modes(cut, name) };
        let is_ours = held.is_some() || declared.is_some();
        let address = if !is_ours && !takes_over(draft, home, cut, wanted, leave) {
            continue;
        } else if home.is_shared
            && declared.is_none()
            && held.is_none_or(|held| resources::is_by_variable(home, held))
        {
            by_variable.push((name.clone(), variable_value(wanted)));
            Address::new(format!("{ADDON}.{}", home.prefixed("ekshift", "")), name.as_str())
        } else if is_ours {
            keep_in_line(draft, home, cut, wanted, declared.as_ref(), held);
            let Some((address, _)) = declared else { continue };
            address
        } else {
            let label = new.name(&draft.root, home, ADDON, name);
            let block = after_the_cluster(resource(draft, home, &label, wanted), home);
            new.blocks.push(match (is_live, would_lose_its_identity(home, addon)) {
                (_, true) => block.nest(
                    Block::new("lifecycle", &[])
                        .source("ignore_changes", format!("[tags, {IDENTITIES}]")),
                ),
                (true, false) => keeping_tags(block),
                (false, false) => block,
            });
            Address::new(format!("{ADDON}.{label}"), Value::Null)
        };
        if held.is_none() && is_live {
            scaffolding::import(draft, home, address, &format!(":{name}"));
        }
    }
    if home.is_shared && ADDONS.assign_map(draft, home, by_variable) {
        new.blocks.push(keeping_tags(after_the_cluster(repeated_resource(draft, home), home)));
    }
    draft.append(TOP, FILE, &new.blocks);
}

/// Other add-ons than the plan's are most likely some other root's.
fn takes_over(draft: &mut Draft, home: &Home, cut: &Cut, wanted: Wanted, leave: &[String]) -> bool {
    let Wanted { name, addon, is_changing, .. } = wanted;
    let is_planned =
        Stock::is_core(name) || cut.planned.plan.request.target.addons.contains_key(name);
    let is_ours = is_changing || (is_planned && !leave.iter().any(|left| left == name));
    // One resource serves every add-on and cluster there, so it cannot ignore this one's block.
    if is_ours && home.is_shared && would_lose_its_identity(home, addon) {
        let paste = format!("# declare and import {ADDON} for {name}, with its {IDENTITIES}");
        report_identity(draft, &home.block, wanted, &paste);
        return false;
    }
    is_ours
}

fn would_lose_its_identity(home: &Home, addon: &ManagedAddon) -> bool {
    addon.has_pod_identity && home.tool.has_provider(KNOWS_IDENTITIES)
}

fn report_identity(draft: &mut Draft, path: &CodePath, wanted: Wanted, paste: &str) {
    let why = format!(
        "{} has a pod identity association, which a resource without that block would remove",
        wanted.name
    );
    let severity = if wanted.is_changing { Severity::Blocker } else { Severity::Warning };
    draft.findings.push(by_hand(&draft.root, path, &why, paste).severity(severity));
}

/// The resource or the module's item that declares this add-on by itself.
fn declaration(draft: &Draft, home: &Home, name: &str) -> Option<(Address, CodePath)> {
    let code = draft.evaluator();
    for (address, path) in declared(&draft.root, home, ADDON) {
        if code.text(&path.key("addon_name")).as_deref() == Some(name) {
            return Some((Address::new(address, Value::Null), path));
        }
    }
    let input = home.dialect()?.addons.as_ref()?;
    let items = code.items(&draft.root.follow(&home.block.key(input.input)))?;
    let (key, path) = items.into_iter().find(|(key, path)| {
        code.text(&path.key(input.name_key)).as_deref().or(key.as_str()) == Some(name)
    })?;
    let (resource, key) = if input.is_list {
        (input.resource, name.into())
    } else if code.value(&path.key("before_compute")).as_bool() == Some(true) {
        ("before_compute", key)
    } else {
        (input.resource, key)
    };
    Some((Address::new(home.beside(&format!("{ADDON}.{resource}")), key), path))
}

fn keep_in_line(
    draft: &mut Draft,
    home: &Home,
    cut: &Cut,
    wanted: Wanted,
    declared: Option<&(Address, CodePath)>,
    held: Option<&Resource>,
) {
    let Wanted { name, addon, is_changing, .. } = wanted;
    if let Some((_, path)) = declared
        && would_lose_its_identity(home, addon)
        && draft.root.source(path).is_some_and(|code| !code.contains(IDENTITIES))
    {
        report_identity(draft, path, wanted, &format!("# add its {IDENTITIES}"));
    }
    let address = declared.map(|(address, _)| address.whole()).or(held.map(Resource::address));
    let managed = Managed {
        address: &address.unwrap_or_default(),
        path: declared.map(|(_, path)| path),
        held: held.map(|resource| &resource.values),
        is_changing,
    };
    bring_in_line(draft, home, managed, &Setting::text(VERSION, &addon.version));
    let had_values =
        cut.live.addons.managed.items.get(name).is_some_and(|it| !it.values.is_empty());
    let changes_values = is_changing && (had_values || !addon.values.is_empty());
    let of_values = Managed { is_changing: changes_values, ..managed };
    bring_in_line(draft, home, of_values, &values_setting(addon));
    if let Some(role) = &addon.role {
        // A refreshed state has the role even if the code lacks it, and Terraform would take it away.
        let is_left_out = managed.path.is_some_and(|path| !draft.root.has(&path.key(ROLE)));
        let held = if is_left_out { Some(&Value::Null) } else { managed.held };
        let mut setting = Setting::text(ROLE, role);
        if managed.path.is_none_or(|path| path.module == TOP) {
            setting.code = arn_code(&draft.root, home, role);
        }
        bring_in_line(draft, home, Managed { held, ..managed }, &setting);
    }
    let is_old_module = home.upgrade.is_some() && !cut.wanted.mode.reads_entries();
    if is_changing && !is_old_module {
        set_conflict_mode(draft, home, wanted, managed);
    }
}

fn set_conflict_mode(draft: &mut Draft, home: &Home, wanted: Wanted, managed: Managed) {
    let Some(path) = managed.path.filter(|path| home.owns(&draft.root, path)) else { return };
    let [on_create, on_update] = wanted.conflict_modes;
    let setting = match managed.held {
        Some(_) => Setting::text(ON_UPDATE, on_update),
        None => Setting::text(ON_CREATE, on_create),
    };
    if !draft.root.has(&path.key("resolve_conflicts")) {
        bring_in_line(draft, home, managed, &setting);
    }
    // A creation that fails leaves it tainted, and replacing it would delete what runs.
    if managed.held.is_none() && path.is_block() && !draft.root.has(&path.key("preserve")) {
        draft.set(&path.key("preserve"), Code::source("true"));
    }
}

fn resource(draft: &mut Draft, home: &Home, label: &str, wanted: Wanted) -> Block {
    let Wanted { name, addon, conflict_modes: [on_create, on_update], .. } = wanted;
    resources::begin(draft, home, ADDON, label, None)
        .set("addon_name", Code::text(name))
        .set(VERSION, Code::text(&addon.version))
        .set(ROLE, addon.role.as_ref().map(|role| arn_code(&draft.root, home, role)))
        .gap()
        .set(VALUES, values_code(addon))
        .gap()
        .set(ON_CREATE, Code::text(on_create))
        .set(ON_UPDATE, Code::text(on_update))
        .source("preserve", "true")
}

fn repeated_resource(draft: &mut Draft, home: &Home) -> Block {
    let addons = ADDONS.declare(draft, home, FILE, Some("{}"));
    let name = home.prefixed("ekshift", "");
    let mut block =
        resources::begin(draft, home, ADDON, &name, Some(addons)).source("addon_name", "each.key");
    for key in [VERSION, ROLE, VALUES, ON_CREATE, ON_UPDATE] {
        block = block.source(key, format!("lookup(each.value, \"{key}\", null)"));
    }
    block.source("preserve", "true")
}

fn variable_value(wanted: Wanted) -> Value {
    let Wanted { addon, conflict_modes: [on_create, on_update], .. } = wanted;
    let fields = [
        (VERSION, Some(addon.version.to_string())),
        (ROLE, addon.role.as_ref().map(ToString::to_string)),
        (VALUES, addon.raw_values.clone()),
        (ON_CREATE, Some(on_create.to_owned())),
        (ON_UPDATE, Some(on_update.to_owned())),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((key, value?))).collect()
}
