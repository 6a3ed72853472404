//! Code in the root that edits an add-on's objects behind EKS's back.

use ekshift_core::addons::{ObjectName, Stock};
use ekshift_core::{Finding, Rule, Severity};
use hcl_edit::structure::Block;

use super::cut::Cut;
use crate::hcl::{Node, Step};
use crate::root::{CodePath, ModuleId, Root};

pub(super) const ADDON_PATCHED: Rule = Rule {
    code: "addon-patched-by-code",
    severity: Severity::Warning,
    acceptable: false,
    title: "A resource edits the objects of an add-on that EKS manages",
    manual: "A provisioner that runs `kubectl`, or a resource such as `kubernetes_env`, writes to the \
             add-on's workload or ConfigMap. The next time it runs, it undoes what EKS wrote, or \
             fails on a field that EKS holds.\n\n\
             The add-on's values hold the edit, unless another finding says that they cannot. Take \
             the resource out of the state with `terraform state rm`, and then out of the code.",
};

/// They edit objects that they do not make.
const EDITORS: [&str; 4] = [
    "kubernetes_env",
    "kubernetes_annotations",
    "kubernetes_labels",
    "kubernetes_config_map_v1_data",
];
const WRITING_VERBS: [&str; 9] =
    ["patch", "set", "scale", "edit", "annotate", "label", "apply", "replace", "delete"];

pub(super) fn find(root: &Root, cut: &Cut) -> Vec<Finding> {
    let managed: Vec<&Stock> =
        cut.wanted.addons.managed.items.keys().filter_map(|name| Stock::of(name)).collect();
    let mut findings = Vec::new();
    for module in root.module_ids() {
        for block in root.module(module).blocks("resource") {
            let [kind, name] = &block.labels[..] else { continue };
            let path = CodePath::new(module, Step::block("resource", &[kind, name]));
            let names = names_written_by(root, module, block, &path);
            for stock in &managed {
                let is_named = |it: &&ObjectName| names.contains(&it.name);
                let Some(object) = stock.object_names().find(is_named) else { continue };
                let why = format!(
                    "it edits {} of {}, which would undo what EKS writes there, or fail",
                    object.name, stock.name
                );
                let address = format!("{}.{}", kind.as_str(), name.as_str());
                let finding = ADDON_PATCHED.finding(address, why).at(root.place(&path));
                findings.push(finding.help("take it out of the state, and then out of the code"));
            }
        }
    }
    findings
}

/// Words among which are the names of the objects that the resource edits.
fn names_written_by(root: &Root, module: ModuleId, block: &Block, path: &CodePath) -> Vec<String> {
    if EDITORS.iter().any(|kind| block.has_labels(&[kind])) {
        let name = root.text(&path.block("metadata", &[]).key("name"));
        return name.into_iter().map(str::to_owned).collect();
    }
    if block.body.get_blocks("provisioner").next().is_none() {
        return Vec::new();
    }
    let mut code = root.source(path).unwrap_or_default().to_owned();
    for reference in root.module(module).reach([Node::Block(block)]) {
        let local = reference.name_in("local").map(|name| Step::Local(name.to_owned()));
        let source = local.and_then(|local| root.source(&CodePath::new(module, local)));
        code = format!("{code}\n{}", source.unwrap_or_default());
    }
    let code = code.replace("\\\n", " ");
    let commands = code.lines().map(words).filter(|words| {
        words.iter().any(|it| it == "kubectl")
            && words.iter().any(|it| WRITING_VERBS.contains(&&**it))
    });
    commands.flatten().collect()
}

fn words(line: &str) -> Vec<String> {
    line.split(|it: char| !(it.is_alphanumeric() || it == '-')).map(str::to_owned).collect()
}
