//! Uses of the outputs that a module's new version lacks.

use ekshift_core::{Severity, text};

use crate::dialect::RemovedOutput;
use crate::hcl::{Code, Step, references_in};
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::rules;
use crate::root::{CodePath, Module};

pub(super) fn replace_removed(draft: &mut Draft, home: &Home, outputs: &[RemovedOutput]) {
    let Some(&call) = home.cluster.calls().last() else {
        let names = text::list(outputs.iter().map(|output| output.name));
        let message = format!("the new version lacks these outputs: {names}");
        let finding = rules::REMOVED_OUTPUT.finding(home.name, message).severity(Severity::Note);
        return draft
            .findings
            .push(finding.help("see that no `dependency` block of another folder reads one"));
    };
    let version = home.module.as_ref().and_then(|module| module.version);
    for output in outputs {
        if output.is_null_from.zip(version).is_some_and(|(first, version)| version >= first) {
            keep_null(draft, home, &format!("module.{call}.{}", output.name));
        }
    }
    let module = draft.root.module_mut(home.block.module);
    let aliases = module.aliases_of(call);
    let owners = aliases.iter().map(|alias| ["local", alias]).chain([["module", call]]);
    for [scope, owner] in owners {
        for output in outputs {
            let names = [scope, owner, output.name];
            let subject = format!("module.{call}.{}", output.name);
            let uses = module.uses_of(&names);
            if let Some((replacement, _)) = output.replacement {
                replace(module, names, output.name, replacement);
            }
            let left = module.uses_of(&names);
            for place in uses {
                let finding = match output.replacement {
                    Some((replacement, comparison)) if !left.contains(&place) => {
                        let message = format!(
                            "the new version has no such output, so this now uses {replacement}. \
                             {comparison}"
                        );
                        rules::REMOVED_OUTPUT.finding(&subject, message).severity(Severity::Note)
                    }
                    _ => rules::REMOVED_OUTPUT
                        .finding(&subject, "the new version has no such output")
                        .help(output.advice),
                };
                draft.findings.push(finding.at(place));
            }
        }
    }
}

/// An `output` block that only hands a null on keeps its value. Any other use expects something.
fn keep_null(draft: &mut Draft, home: &Home, reference: &str) {
    let id = home.block.module;
    let names = draft.root.module(id).blocks("output").filter_map(|block| block.labels.first());
    let values = names.map(|name| CodePath::new(id, Step::block("output", &[name])).key("value"));
    for path in values.collect::<Vec<_>>() {
        if draft.root.source(&path) == Some(reference) {
            draft.set(&path, Code::source("null"));
            let message =
                "the new version has no such output. It was null here, which is now written out";
            let finding =
                rules::REMOVED_OUTPUT.finding(reference, message).severity(Severity::Note);
            draft.findings.push(finding.at(draft.root.place(&path)));
        }
    }
}

/// Puts other code in the place of each plain use of an output.
pub(super) fn replace_whole(draft: &mut Draft, home: &Home, output: &str, code: &str) {
    let Some(&call) = home.cluster.calls().last() else { return };
    let module = draft.root.module_mut(home.block.module);
    replace(module, ["module", call, output], &format!("module.{call}.{output}"), code);
}

/// Whoever is handed all the outputs at once may read one that goes, or changes its meaning.
pub(super) fn refuse_whole_module(draft: &mut Draft, home: &Home) {
    let Some(&call) = home.cluster.calls().last() else { return };
    if draft.root.module(home.block.module).reads(&["module", call], true) {
        let why =
            "the code uses the module as a whole, so ekshift cannot see which outputs are read";
        let finding =
            rules::REMOVED_OUTPUT.finding(&home.block, why).at(draft.root.place(&home.block));
        draft.findings.push(finding.help("name each output that is used"));
    }
}

/// What cannot be replaced is still a use afterwards, and is reported as one.
fn replace(module: &mut Module, names: [&str; 3], old: &str, replacement: &str) {
    for file in module.files.edit() {
        let mut uses = references_in(file.top());
        uses.retain(|reference| reference.starts_with(&names));
        // From the end, so that the other offsets stay.
        uses.sort_by_key(|reference| reference.span.start);
        for reference in uses.into_iter().rev() {
            _ = file.replace_in(reference.span, old, replacement);
        }
    }
}
