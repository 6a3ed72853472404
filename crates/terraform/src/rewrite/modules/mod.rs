//! Upgrades a public module by one hop, from one dialect to the next.

mod cloud_posse_4;
mod community_20;
mod conflict_modes;
pub(super) mod node_groups;
mod outputs;
mod security_group_rules;
pub(super) mod solo;
mod source;
mod user_data;
pub(super) mod vpc;

use ekshift_core::{AuthenticationMode, Severity};

use super::cut::Cut;
use super::draft::Draft;
use super::home::Home;
use super::{Options, drift, rules};
use crate::dialect::{Hop, Recognised, Upgrade};
use crate::hcl::Code;

pub(super) fn upgrade(draft: &mut Draft, home: &Home, cut: &Cut, options: &Options) {
    report_what_stays(draft, home);
    let Some(module) = &home.module else { return };
    // Neither new version can describe a cluster in CONFIG_MAP mode without harm.
    if !cut.wanted.mode.reads_entries() {
        return;
    }
    if let Some(upgrade) = home.upgrade {
        upgrade_code(draft, home, cut, module, upgrade, options);
    }
    // The code is upgraded once. What follows from the state is done for each cluster that it
    // serves, and again on each run until the stage is applied.
    let Some(upgrade) = home.dialect().and_then(|it| module.upstream.upgrade_to(it)) else {
        return;
    };
    match upgrade.hop {
        Hop::CloudPosseTo4 => cloud_posse_4::write(draft, home, cut, options),
        Hop::CommunityTo20 => community_20::write(draft, home, cut, module, upgrade),
        // These are stages of their own.
        Hop::CommunityTo18 | Hop::CommunityTo19 | Hop::CommunityTo21 => {}
    }
}

fn upgrade_code(
    draft: &mut Draft,
    home: &Home,
    cut: &Cut,
    module: &Recognised,
    upgrade: &Upgrade,
    options: &Options,
) {
    drift::report_from_inputs(draft, home, cut);
    change_code(draft, home, module, upgrade, options.module_source.as_deref());
    if draft.root.is_wrapper(home.block.module) && !home.owns(&draft.root, &home.block) {
        let folder = draft.root.module(home.block.module).folder.display();
        let message = format!(
            "the upgrade is made in {folder}. The plan of any other root that calls it will stop \
             for want of an authentication mode"
        );
        let finding = rules::WRAPPER_UPGRADED.finding(&home.cluster.module, message);
        let finding =
            finding.help("run `ekshift terraform` in each of those roots before its next plan");
        draft.findings.push(finding.at(draft.root.place(&home.block)));
    }
}

/// What an upgrade's table says. `source` is the user's own for the new version.
fn change_code(
    draft: &mut Draft,
    home: &Home,
    module: &Recognised,
    upgrade: &Upgrade,
    source: Option<&str>,
) {
    source::move_to_new_version(draft, home, module, upgrade, source);
    for name in upgrade.removed_inputs {
        draft.remove(&home.block.key(name));
    }
    for (old, new) in upgrade.renamed_inputs {
        draft.rename(&home.block.key(old), new);
    }
    for (name, code) in upgrade.old_defaults {
        draft.set_default(&home.block.key(name), code);
    }
    outputs::replace_removed(draft, home, upgrade.removed_outputs);
}

fn report_side_effects(draft: &mut Draft, home: &Home, message: String, severity: Severity) {
    let finding = rules::UPGRADE_SIDE_EFFECTS.finding(home.cluster.address(), message);
    draft.findings.push(finding.severity(severity));
}

fn report_what_stays(draft: &mut Draft, home: &Home) {
    let rule = &rules::MODULE_NOT_HANDLED;
    let finding = match (home.obstacle, &home.module) {
        (Some(obstacle), _) => rule.finding(
            home.cluster.address(),
            format!("ekshift does not edit this cluster's code: {obstacle}. Entries and add-ons go into files beside it"),
        ),
        (None, Some(module)) if home.lacks_mode() => {
            let upgrade = module.dialect.and_then(|dialect| dialect.upgrade.as_ref());
            let why = if home.has_twins {
                "an upgrade would reach this root's other clusters too"
            } else if upgrade.is_some_and(|upgrade| !upgrade.runs_on(home.tool)) {
                "the next one needs a newer Terraform"
            } else {
                "it is not upgraded"
            };
            let message = format!(
                "this version of {} has no authentication mode, and {why}. Each switch is a printed \
                 AWS CLI command, which takes a few minutes and which Terraform does not undo. Entries and add-ons go into files beside it",
                module.upstream.registry
            );
            let help = format!("leave the version as it is. {}", module.upstream.danger_of_jumping);
            rule.finding(home.cluster.address(), message).help(help).severity(Severity::Note)
        }
        (None, _) => return,
    };
    draft.findings.push(finding.at(draft.root.place(&home.block)));
}

/// Whether a policy association waits for an entry that is made in the same apply.
pub(super) fn orders_policies(home: &Home) -> bool {
    let Some(first) = home.entry_inputs().and_then(|inputs| inputs.orders_policies_from) else {
        return true;
    };
    let version = match home.upgrade {
        Some(upgrade) => upgrade.release_for(home.tool).map(|release| release.version),
        None => home.module.as_ref().and_then(|module| module.version),
    };
    // Those get plain resources.
    home.is_shared || !home.is_direct() || version.is_some_and(|version| version >= first)
}

/// The edit that sets the mode, for a call that ekshift does not edit.
pub(super) fn text_for_mode(
    home: &Home,
    module: &Recognised,
    live: AuthenticationMode,
    mode: &Code,
) -> String {
    let upstream = module.upstream;
    let current = module.dialect.filter(|dialect| dialect.entries().is_some());
    let inputs = current.or(upstream.first_with_entries()).and_then(|dialect| dialect.entries());
    let Some([input, inner @ ..]) = inputs.map(|inputs| inputs.mode) else { return String::new() };
    let value = inner.iter().rev().fold(mode.clone(), |value, key| Code::object([(*key, value)]));
    let assignment = format!("{input} = {}\n", value.inline());
    if current.is_some() {
        return assignment;
    }
    let mut text = format!("# in the call of {}\n", upstream.registry);
    let upgrade = module.dialect.and_then(|dialect| dialect.upgrade.as_ref());
    if let Some(upgrade) = upgrade
        && let Some(release) = upgrade.release_for(home.tool)
    {
        text += &format!("version = \"{}\"\n", release.version);
    } else {
        text += "# only if its version has this input\n";
    }
    text += &assignment;
    if upgrade.is_some() || !live.reads_entries() {
        text += &format!("# {}\n", upstream.danger_of_jumping);
    }
    text
}
