//! Both modules' new versions silently ignore an add-on's `resolve_conflicts`.

use ekshift_core::Severity;

use crate::hcl::Code;
use crate::rewrite::addons::{ON_CREATE, ON_UPDATE};
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::rules;
use crate::root::CodePath;

const OLD: &str = "resolve_conflicts";
const BOTH_MODES: &str = "merge(addon, try({ resolve_conflicts_on_create = replace(addon.resolve_conflicts, \
     \"PRESERVE\", \"NONE\"), resolve_conflicts_on_update = addon.resolve_conflicts }, {}))";

/// Splits it into the modes for creating and for updating.
pub(super) fn split(draft: &mut Draft, home: &Home) {
    let Some(input) = home.dialect().and_then(|dialect| dialect.addons.as_ref()) else { return };
    let path = home.block.key(input.input);
    let is_held = home.siblings().any(|resource| resource.text("/resolve_conflicts").is_some());
    let Some(source) = draft.root.source(&path) else {
        if is_held && draft.root.may_be_inherited(&path) {
            let message = format!(
                "{} is set outside this file. The new version ignores {OLD} in it",
                input.input
            );
            let finding =
                rules::UPGRADE_SIDE_EFFECTS.finding(&path, message).severity(Severity::Warning);
            draft.findings.push(
                finding.help(format!("set {ON_CREATE} and {ON_UPDATE} there before the apply")),
            );
        }
        return;
    };
    let code = draft.evaluator();
    match code.items(&path) {
        Some(items) if items.iter().all(|(_, item)| code.items(item).is_some()) => {
            items.iter().for_each(|(_, item)| split_in_item(draft, item));
        }
        // Another cluster's values may set it, and that cluster's run comes after the upgrade.
        _ if is_held || !home.owns(&draft.root, &path) => {
            let rebuilt = if input.is_list {
                format!("[for addon in {source} : {BOTH_MODES}]")
            } else {
                format!("{{ for name, addon in {source} : name => {BOTH_MODES} }}")
            };
            draft.set(&path, Code::source(rebuilt));
        }
        _ => {}
    }
}

fn split_in_item(draft: &mut Draft, item: &CodePath) {
    let old = item.key(OLD);
    let Some(source) = draft.root.source(&old).map(str::to_owned) else { return };
    // Creating has no PRESERVE.
    let on_create = match source.as_str() {
        "\"PRESERVE\"" => Code::text("NONE"),
        "\"NONE\"" | "\"OVERWRITE\"" | "null" => Code::source(&source),
        computed => Code::source(format!("try(replace({computed}, \"PRESERVE\", \"NONE\"), null)")),
    };
    if !draft.root.has(&item.key(ON_CREATE)) {
        draft.set(&item.key(ON_CREATE), on_create);
    }
    if draft.root.has(&item.key(ON_UPDATE)) {
        draft.remove(&old);
    } else {
        // Renaming keeps a comment beside it.
        draft.edit(&old, &format!("{ON_UPDATE} = {source}"), |file| {
            file.rename(&old.steps, ON_UPDATE)
        });
    }
}
