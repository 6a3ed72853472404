//! Takes an add-on from the `helm_release` that installed it. Destroying that would uninstall it.

use std::sync::Arc;

use ekshift_core::addons::{AddonAction, ReleaseName, Stock};
use ekshift_core::helm::{OWNER, RETIRED};
use ekshift_core::text::shell_word;
use ekshift_core::{Action, Inventory, Target};

use super::cut::Cut;
use super::draft::{Draft, by_hand};
use super::held::declaration_of;
use super::home::Home;
use crate::root::TOP;
use crate::root::state::Resource;

/// The state's releases of the self-managed add-ons that the target has EKS take over.
fn releases<'a>(home: &Home<'a>, live: &Inventory, target: &Target) -> Vec<(String, &'a Resource)> {
    let mut found = Vec::new();
    for (addon, wanted) in &target.addons {
        if Stock::is_core(addon) || wanted.managed == Some(false) {
            continue;
        }
        let Some(objects) = live.addons.objects_of(addon) else { continue };
        let Some(ReleaseName { namespace, name }) = ReleaseName::on(&objects.workload) else {
            continue;
        };
        let held = home.state.of_kind("helm_release").filter(|release| {
            release.text("/name") == Some(&name) && release.text("/namespace") == Some(&namespace)
        });
        found.extend(held.map(|release| (addon.clone(), release)));
    }
    found
}

/// Has the plan take it that Terraform lets those go, which [`forget`] then sees to.
pub(super) fn let_go(home: &Home, live: &mut Inventory, target: &Target) {
    for (addon, _) in releases(home, live, target) {
        Arc::make_mut(&mut live.addons).let_go_by_terraform(&addon);
    }
}

pub(super) fn forget(draft: &mut Draft, home: &Home, cut: &Cut) {
    let target = &cut.planned.plan.request.target;
    for (addon, release) in releases(home, cut.live, target) {
        // A blocked adoption leaves the release in Terraform's hands.
        let is_begun = cut.takes(|it| matches!(it, Action::Addon(it) if it.addon() == addon));
        if is_begun || cut.live.addons.is_handed_over(&addon) {
            take_out(draft, home, release);
        }
    }
    for step in &cut.steps {
        if let Action::Addon(AddonAction::Retire { release, .. }) = &step.action {
            draft.before_plan.push(home.kubectl(&format!(
                "-n {} label secrets,configmaps --overwrite -l {} owner={RETIRED}",
                shell_word(&release.namespace),
                shell_word(&format!("owner={OWNER},name={}", release.name)),
            )));
        }
    }
}

fn take_out(draft: &mut Draft, home: &Home, release: &Resource) {
    let block = declaration_of(&release.address());
    let has_namesakes = home.state.instances(&release.declaration()).count() > 1;
    let is_declared = draft.root.has(&block);
    let is_shared = home.is_shared || has_namesakes || home.neighbours().next().is_some();
    if is_shared || !release.module.is_empty() {
        let why = format!(
            "{} lies in a module, or its code may serve other releases or clusters",
            release.address()
        );
        let paste = format!(
            "# switch it off for this cluster. So that the apply does not uninstall it, first run:\n\
             #   {} state rm {}\n\
             # Then accept addon-owned-elsewhere in the target file.",
            home.tool.program(),
            shell_word(&release.address())
        );
        return draft.ask(&block, &why, &paste);
    }
    draft.scaffolding.forget(release);
    if is_declared {
        draft.remove(&block);
    }
    for place in draft.root.module(TOP).uses_of(&[&release.kind, &release.name]) {
        let why = format!("this refers to {}, which the stage takes out", release.declaration());
        let finding = by_hand(&draft.root, &block, &why, "# take the reference out");
        draft.findings.push(finding.at(place));
    }
}
