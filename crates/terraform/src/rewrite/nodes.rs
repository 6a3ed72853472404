//! Managed node groups that are plain resources of the root. Terraform creates, updates and deletes
//! them, and `ekshift apply` moves the pods in a stage between.

use ekshift_core::action::{GroupUpdate, NodeAction};
use ekshift_core::running::{ManagedGroup, NewGroup, Pool};
use ekshift_core::{Action, Severity};

use super::cut::Cut;
use super::draft::Draft;
use super::held::{declaration_of, held};
use super::home::Home;
use super::resources::{arn_code, identifier};
use super::rules;
use crate::hcl::Code;
use crate::root::CodePath;
use crate::root::state::Resource;

const GROUP: &str = "aws_eks_node_group";

/// Such a step is a stage by itself.
fn action<'a>(cut: &Cut<'a>) -> Option<&'a NodeAction> {
    match &cut.steps.first()?.action {
        Action::Nodes(action) => Some(action),
        _ => None,
    }
}

/// As `plan --group` takes it.
fn name_in_target(cut: &Cut, pool: &Pool) -> String {
    let group = cut.live.running.groups.get(pool.name());
    group.map_or(pool.name(), |group| group.origin()).to_owned()
}

pub(super) fn drained(cut: &Cut) -> Option<String> {
    match action(cut)? {
        NodeAction::CreateGroup(_)
        | NodeAction::UpdateGroup(_)
        | NodeAction::DeleteGroup { .. } => None,
        other => Some(name_in_target(cut, &other.pool())),
    }
}

pub(super) fn deleted(cut: &Cut) -> Option<String> {
    let deletion = action(cut).filter(|action| matches!(action, NodeAction::DeleteGroup { .. }))?;
    Some(name_in_target(cut, &deletion.pool()))
}

pub(super) fn write(draft: &mut Draft, home: &Home, cut: &Cut) {
    let Some(action) = action(cut) else { return };
    let name = match action {
        NodeAction::CreateGroup(NewGroup { replaces: name, .. })
        | NodeAction::UpdateGroup(GroupUpdate { group: name, .. })
        | NodeAction::DeleteGroup { group: name } => name,
        _ => return,
    };
    let groups = held(&draft.root, home, GROUP);
    let Some(resource) = groups.into_iter().find(|it| it.text("/node_group_name") == Some(name))
    else {
        let why = format!("the node group {name} is not in this root's state");
        let help =
            "use the root that has it, or else `ekshift apply`; or leave it out of roll_nodes";
        return draft.findings.push(
            rules::STEP_OUTSIDE_TERRAFORM.finding(name, why).severity(Severity::Blocker).help(help),
        );
    };
    let Some(group) = cut.live.running.groups.get(name) else { return };
    let block = declaration_of(&resource.address());
    if !resource.module.is_empty() || !resource.index.is_null() || home.is_shared {
        let why = format!(
            "{} lies in a module, or its block serves other groups too",
            resource.address()
        );
        return draft.ask(&block, &why, &by_hand(action, group.origin()));
    }
    match action {
        NodeAction::CreateGroup(new) => copy(draft, home, resource, group, new),
        NodeAction::UpdateGroup(update) => set_versions(draft, &block, group, update),
        _ => remove(draft, resource, &block),
    }
}

fn by_hand(action: &NodeAction, origin: &str) -> String {
    match action {
        NodeAction::CreateGroup(_) => format!(
            "# {}\n# Use exactly that name, and tag it with {} = \"{origin}\".",
            action.describe(),
            ManagedGroup::ORIGIN_TAG
        ),
        other => format!("# {}", other.describe()),
    }
}

fn copy(draft: &mut Draft, home: &Home, old: &Resource, group: &ManagedGroup, new: &NewGroup) {
    let original = declaration_of(&old.address());
    let label = identifier(&new.name);
    let block = CodePath::top("resource", &[GROUP, &label]);
    if draft.root.has(&block) {
        return;
    }
    let source = draft.root.source(&original).unwrap_or_default();
    let body = source.find('{').map_or("", |start| &source[start..]);
    let text = format!("resource \"{GROUP}\" \"{label}\" {body}");
    draft.edit(&original, &text, |file| file.add_source(&text));
    draft.remove(&block.key("node_group_name_prefix"));
    draft.set(&block.key("node_group_name"), Code::text(&new.name));
    if group.0["nodeRole"] != new.role.as_str() {
        draft.set(&block.key("node_role_arn"), arn_code(&draft.root, home, &new.role));
    }
    if group.ami_type() != new.ami_type {
        draft.set(&block.key("ami_type"), Code::text(&new.ami_type));
    }
    draft.overlay(&block.keys(&["tags", ManagedGroup::ORIGIN_TAG]), Code::text(group.origin()));
    let versions = GroupUpdate {
        group: new.name.clone(),
        version: Some(new.version),
        release: new.release.clone(),
        template_version: new.template_version.clone(),
    };
    set_versions(draft, &block, group, &versions);
}

fn set_versions(draft: &mut Draft, block: &CodePath, group: &ManagedGroup, update: &GroupUpdate) {
    if let Some(version) = &update.template_version {
        draft.ensure(&block.block("launch_template", &[]).key("version"), Code::text(version));
    }
    if group.has_custom_image() {
        return;
    }
    if let Some(version) = update.version.filter(|version| Some(*version) != group.version()) {
        draft.ensure(&block.key("version"), Code::text(version));
    }
    let release = block.key("release_version");
    match &update.release {
        Some(wanted) => draft.ensure(&release, Code::text(wanted)),
        // A release belongs to one version and one image type.
        None if draft.root.text(&release).is_some() => draft.remove(&release),
        None => {}
    }
}

fn remove(draft: &mut Draft, resource: &Resource, block: &CodePath) {
    let names = [GROUP, resource.name.as_str()];
    let top = draft.root.module(block.module);
    let references = top.reach(top.files.iter().map(|file| file.top()));
    if references.iter().any(|reference| reference.starts_with(&names)) {
        let why = format!("other code refers to {}, which this stage removes", resource.address());
        return draft.ask(
            block,
            &why,
            "# let that code refer to the group that has taken its place",
        );
    }
    draft.remove(block);
}
