//! The upgrades that are stages of their own: terraform-aws-modules/eks to v18, v19 and v21.
//!
//! They write one cluster's names into the code, so they are made only in code that is its alone.
//! One that cannot carry everything over is not made, since no migration depends on it.

mod groups;
mod retained;
mod to_18;
mod to_19;
mod to_21;

use ekshift_core::{Finding, Severity};

use super::{change_code, report_side_effects};
use crate::dialect::{Hop, Origin, Recognised, SoloUpgrade};
use crate::hcl::Block;
use crate::rewrite::cut::Cut;
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::{Error, ModuleUpgrade, Options, key, outcome, rules, scaffolding};
use crate::root::versions::provider_version;
use crate::root::{CodePath, Root};

/// The upgrade that has to come before `next`, if any. It starts again from the unedited `root`.
/// Where one is left out, `next` is told why.
pub(in crate::rewrite) fn stage_before<'a>(
    root: &Root,
    next: &mut Draft,
    home: &Home<'a>,
    cut: &Cut,
    options: &Options,
) -> Result<Option<Draft<'a>>, Error> {
    let (Some(module), Some(dialect), None) = (&home.module, home.written_dialect(), home.obstacle)
    else {
        return Ok(None);
    };
    let all = module.upstream.solo_upgrades;
    if let Some(written) = all.iter().find(|solo| solo.upgrade.to.majors == dialect.majors)
        && is_pending(root, home, written)?
    {
        return Ok(Some(still_to_apply(root, home, module, written)));
    }
    let Some(solo) = all.iter().find(|solo| dialect.majors.contains(&solo.from)) else {
        return Ok(None);
    };
    let is_first_switch = !cut.live.mode.reads_entries() && cut.wanted.mode.reads_entries();
    let is_finished = cut.later.is_empty() && outcome::is_idle(next, cut);
    let is_asked_for = options.module_upgrade == ModuleUpgrade::Latest && is_finished;
    let is_due = is_asked_for || (solo.is_needed && is_first_switch);
    if options.module_upgrade == ModuleUpgrade::Never || !is_due {
        if is_finished
            && options.module_upgrade == ModuleUpgrade::Needed
            && attempt(root, home, cut, module, solo, options)
                .is_ok_and(|draft| obstacles(&draft).is_empty())
        {
            next.findings.push(offer(root, home, module, solo));
        }
        return Ok(None);
    }

    let draft = attempt(root, home, cut, module, solo, options)?;
    let obstacles = obstacles(&draft);
    if obstacles.is_empty() || is_asked_for {
        return Ok(Some(draft));
    }
    for obstacle in obstacles {
        let message = format!("the module stays at v{}: {}", solo.from, obstacle.message);
        let note = rules::MODULE_VERSION_KEPT.finding(&obstacle.subject, message);
        next.findings.push(note.at(obstacle.place.clone()));
    }
    Ok(None)
}

/// What the upgrades between this one and the first switch do.
pub(in crate::rewrite) fn following(home: &Home, cut: &Cut) -> Vec<String> {
    let (Some(module), Some(dialect)) = (&home.module, home.written_dialect()) else {
        return Vec::new();
    };
    let mut deeds = Vec::new();
    for solo in module.upstream.solo_upgrades {
        let is_later = dialect.majors.iter().all(|major| *major < solo.from);
        if solo.is_needed && is_later && !cut.live.mode.reads_entries() {
            deeds.push(deed(module, solo));
        }
    }
    deeds
}

fn deed(module: &Recognised, solo: &SoloUpgrade) -> String {
    format!("upgrade {} to {}", module.upstream.registry, solo.upgrade.releases[0].version)
}

/// The code is at the new version as soon as it is written, so the scaffolding has to tell.
fn marker(solo: &SoloUpgrade) -> Block {
    Block::new("locals", &[])
        .comment(
            "While this is here and the state is of the old version, no other stage is written.",
        )
        .source(&format!("ekshift_upgrade_from_{}", solo.from), "true")
}

fn is_pending(root: &Root, home: &Home, solo: &SoloUpgrade) -> Result<bool, Error> {
    let (declaration, pointer) = solo.applied;
    let declaration = home.beside(declaration);
    let mut marks = home.state.instances(&declaration);
    let is_applied = marks.any(|mark| mark.values.pointer(pointer).is_some());
    Ok(!is_applied && scaffolding::holds(root, home, &marker(solo))?)
}

fn still_to_apply<'a>(
    root: &Root,
    home: &Home<'a>,
    module: &Recognised,
    solo: &SoloUpgrade,
) -> Draft<'a> {
    let mut draft = Draft::new(root, home.state);
    draft.needs_apply = true;
    draft.upgrades_provider = solo.upgrade.hop == Hop::CommunityTo21;
    draft.deeds.push(deed(module, solo));
    draft
}

fn offer(root: &Root, home: &Home, module: &Recognised, solo: &SoloUpgrade) -> Finding {
    let message = format!("nothing needs it, but ekshift can {}", deed(module, solo));
    let finding = rules::MODULE_VERSION_KEPT.finding(&home.block, message);
    finding.at(root.place(&home.block)).help("to see that stage, add `--upgrade-module latest`")
}

fn hindrance(root: &Root, home: &Home) -> Option<&'static str> {
    if !home.block.is_block() {
        Some(
            "Terragrunt may give it inputs from elsewhere, and ignores those that a new version \
             lacks",
        )
    } else if home.has_twins || home.instance.is_some() {
        Some("its call makes other clusters too, or may")
    } else if !home.owns(root, &home.block) {
        Some("its code may serve other clusters. If it does not, pass --only-cluster to every run")
    } else {
        None
    }
}

fn attempt<'a>(
    root: &Root,
    home: &Home<'a>,
    cut: &Cut,
    module: &Recognised,
    solo: &SoloUpgrade,
    options: &Options,
) -> Result<Draft<'a>, Error> {
    let mut draft = Draft::new(root, home.state);
    if let Some(why) = hindrance(root, home) {
        refuse(&mut draft, &home.block, why);
        return Ok(draft);
    }
    // A fork's one new source cannot stand for each of several versions.
    let source = options.module_source.as_deref();
    if module.origin == Origin::Elsewhere
        && solo.is_needed
        && source != Some(module.upstream.registry)
    {
        let why = "it is a fork or a copy, and ekshift cannot know where its next versions are";
        refuse(&mut draft, &home.block.key("source"), why);
        return Ok(draft);
    }
    for &(name, floor) in solo.providers {
        if provider_version(root, name).is_some_and(|version| version < floor) {
            let why = format!("the next version needs the {name} provider {floor} or later");
            refuse(&mut draft, &home.block, &why);
        }
    }
    if key::is_lacking(&draft, home, cut.live) {
        refuse(&mut draft, &home.block, "the code or the state lacks the cluster's key");
    }
    let side_effects = match solo.upgrade.hop {
        Hop::CommunityTo18 => to_18::write(&mut draft, home, &solo.upgrade),
        Hop::CommunityTo19 => to_19::write(&mut draft, home, module),
        _ => to_21::write(&mut draft, home),
    };
    change_code(&mut draft, home, module, &solo.upgrade, source);
    report_side_effects(&mut draft, home, side_effects, Severity::Note);
    draft.scaffolding.add(&marker(solo));
    scaffolding::write(&mut draft, home, options)?;
    Ok(draft)
}

/// A provider that is too old is none, since that gets a stage of its own.
fn obstacles<'d>(draft: &'d Draft) -> Vec<&'d Finding> {
    let mut blockers: Vec<&Finding> = draft.findings.iter().filter(|it| it.is_blocker()).collect();
    if draft.needs_newer_provider {
        blockers.retain(|finding| finding.code != rules::PROVIDER_TOO_OLD.code);
    }
    blockers
}

/// Names something that the upgrade cannot carry over.
fn refuse(draft: &mut Draft, path: &CodePath, why: &str) {
    let finding = rules::EDIT_BY_HAND.finding(path, why).at(draft.root.place(path));
    draft.findings.push(finding.help("change that first, or upgrade the module by its own guide"));
}
