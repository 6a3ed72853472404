//! What is said about a stage once its code is written.

use std::path::Path;

use ekshift_core::action::KeyAction;
use ekshift_core::fact::Lookup;
use ekshift_core::text::shell_word;
use ekshift_core::{Action, AuthenticationMode, Finding, Place, Severity};

use super::cut::{self, Carrier, Cut};
use super::draft::{Draft, indented};
use super::held::held;
use super::home::Home;
use super::{key, mode, outcome, patchers, proof, resources, rules};
use crate::hcl::Step;
use crate::root::{CodePath, Root, TOP};

/// `before` is the code as it was read.
pub(super) fn report(draft: &mut Draft, before: &Root, home: &Home, cut: &Cut) {
    let root = &draft.root;
    let findings = [
        Vec::from_iter(refusal(root, home, cut)),
        proof::objections(cut.planned, &cut.steps),
        steps_outside_terraform(home, cut, outcome::has_work(draft, cut)),
        tainted(root, home),
        patchers::find(root, cut),
        links(root),
        shadowed_files(root, home),
        Vec::from_iter(provider_in_wrapper(root, home)),
        unused(before, root),
        Vec::from_iter(new_var_file(root)),
    ];
    draft.findings.extend(findings.into_iter().flatten());
}

/// Code is written from the source, so what the source lacks would be taken out of it.
fn refusal(root: &Root, home: &Home, cut: &Cut) -> Option<Finding> {
    let live = cut.live;
    if live.run.is_some() {
        let why = "an `ekshift apply` on this cluster has not finished";
        let finding = rules::PLAN_NOT_APPLICABLE.finding(home.name, why);
        return Some(finding.help("run it again, or `ekshift rollback`"));
    }
    let lacks_addon = held(root, home, "aws_eks_addon").into_iter().any(|addon| {
        let name = addon.text("/addon_name").unwrap_or_default();
        resources::is_by_variable(home, addon)
            && matches!(live.addons.managed.get(name), Lookup::Unknown(_))
    });
    let why = if !cut.planned.plan.applicable || live.rbac.gap.is_some() {
        "the plan is a preview, made without RBAC or IAM"
    } else if lacks_addon || (live.mode.reads_entries() && live.entries.gap.is_some()) {
        "the source does not list all access entries and add-ons"
    } else if mode::held_mode(home) > Some(live.mode) {
        "the state has a later authentication mode than the source, so the source is out of date"
    } else {
        return None;
    };
    let finding = rules::PLAN_NOT_APPLICABLE.finding(home.name, why);
    Some(finding.help("read the live cluster, or a new snapshot of it"))
}

pub(super) fn needs_rehearsal(cut: &Cut) -> bool {
    let mut planned = cut.planned.plan.steps.iter();
    cut.takes(|it| matches!(it, Action::SwitchMode { to: AuthenticationMode::Api, .. }))
        && planned.any(|step| matches!(step.action, Action::RehearseApiMode { .. }))
}

fn steps_outside_terraform(home: &Home, cut: &Cut, has_work: bool) -> Vec<Finding> {
    let steps = &cut.planned.plan.steps;
    let is_last = cut.steps.is_empty() && cut.later.is_empty();
    let mut findings = Vec::new();
    for step in steps {
        let rule = &rules::STEP_OUTSIDE_TERRAFORM;
        if step.action == Action::DeleteAwsAuth && is_last {
            let finding = rule.finding(
                &step.id,
                "aws-auth is still there. EKS no longer reads it, so it may stay",
            );
            let help = format!(
                "to delete it: {}",
                home.kubectl("-n kube-system delete configmap aws-auth")
            );
            findings.push(finding.help(help).severity(Severity::Note));
        } else if cut::carrier(step, steps) == Carrier::OnlyApply {
            let severity = if is_last && !has_work { Severity::Blocker } else { Severity::Warning };
            let finding =
                rule.finding(&step.id, format!("Terraform cannot {}", step.action.describe()));
            let mut help =
                "carry out the plan with `ekshift apply`, then run this again".to_owned();
            if let Action::Key(KeyAction::RewriteSecrets { key }) = &step.action {
                let commands = key::commands_to_rewrite_secrets(home, key).join("\n");
                help += &format!(
                    ". Or run these, the second only if the first succeeds:{}",
                    indented(&commands)
                );
            }
            findings.push(finding.help(help).severity(severity));
        }
    }
    findings
}

/// The next apply would destroy these and make them again, whatever the stage is for.
fn tainted(root: &Root, home: &Home) -> Vec<Finding> {
    let kinds = ["aws_eks_addon", "aws_eks_access_entry", "aws_eks_access_policy_association"];
    let ours = kinds.into_iter().flat_map(|kind| held(root, home, kind)).chain([home.cluster]);
    let program = if home.tool.is_terragrunt { "terragrunt run --" } else { home.tool.program() };
    let findings = ours.filter(|resource| resource.is_tainted).map(|resource| {
        let address = resource.address();
        let why = "it is tainted, so the next apply would destroy it and make it again";
        let help = format!("if it is healthy, run: {program} untaint {}", shell_word(&address));
        rules::PLAN_NOT_APPLICABLE.finding(address, why).help(help)
    });
    findings.collect()
}

/// Other roots may link to the same file, and would get the edit without their own scaffolding.
fn links(root: &Root) -> Vec<Finding> {
    let mut findings = Vec::new();
    for module in root.module_ids().map(|id| root.module(id)) {
        for file in module.files.iter().filter(|file| file.changed_text().is_some()) {
            let Some(real) = module.link_out(file) else { continue };
            let why = format!(
                "this is a link to {}. Other roots that use that file would get a part of this \
                 stage",
                real.display()
            );
            let finding = rules::EDIT_BY_HAND.finding(&file.name, why).at(Place::file(&file.name));
            findings
                .push(finding.help("put a copy in the link's place until every root is migrated"));
        }
    }
    findings
}

/// Terragrunt lays the folder's files over those of its source, and what those declared is destroyed.
fn shadowed_files(root: &Root, home: &Home) -> Vec<Finding> {
    let source = home.outer().module;
    if !root.is_wrapper(source) {
        return Vec::new();
    }
    let mut findings = Vec::new();
    for new in root.module(TOP).files.iter().filter(|file| file.original.is_none()) {
        let name = Path::new(&new.name).file_name().unwrap_or_default();
        let mut files = root.module(source).files.iter();
        if let Some(hidden) = files.find(|it| Path::new(&it.name).ends_with(name)) {
            let why = format!("Terragrunt would put the new {} in this file's place", new.name);
            let finding = rules::EDIT_BY_HAND.finding(&hidden.name, why);
            findings
                .push(finding.at(Place::file(&hidden.name)).help("rename it, then run this again"));
        }
    }
    findings
}

/// New resources in the root cannot use a provider that a wrapper configures for itself.
fn provider_in_wrapper(root: &Root, home: &Home) -> Option<Finding> {
    let modules = home.calls.iter().chain([&home.block]).skip(1).map(|block| block.module);
    let mut blocks = modules.map(|id| CodePath::new(id, Step::block("provider", &["aws"])));
    let block = blocks.find(|block| root.has(block))?;
    let why = "this wrapper configures an AWS provider of its own. The access entries and add-ons \
               that ekshift writes into the root use the root's provider instead";
    let finding = rules::MODULE_NOT_HANDLED.finding(home.cluster.address(), why);
    let help = "give the root an AWS provider for the same account and region";
    Some(finding.at(root.place(&block)).help(help))
}

fn unused(before: &Root, after: &Root) -> Vec<Finding> {
    let mut findings = Vec::new();
    for id in before.module_ids().filter(|&id| !before.is_terragrunt_file(id)) {
        let still_used = after.module(id).definitions_in_use();
        for (scope, name) in before.module(id).definitions_in_use().difference(&still_used) {
            let path = match *scope {
                "var" => CodePath::variable(id, name),
                _ => CodePath::new(id, Step::Local(name.clone())),
            };
            let finding = rules::DEFINITION_UNUSED
                .finding(format!("{scope}.{name}"), "nothing uses it after this stage");
            findings.push(finding.at(after.place(&path)));
        }
    }
    findings
}

fn new_var_file(root: &Root) -> Option<Finding> {
    let file = root.var_file.as_ref().filter(|file| file.original.is_none())?;
    let why = format!(
        "{} does not exist. A new file holds none of this cluster's other values, so a plan with \
         it alone would use the variables' defaults",
        file.name
    );
    let help =
        "check the name; if it is right, give Terraform the cluster's other variable files too";
    Some(rules::VAR_FILE_NEW.finding(&file.name, why).help(help))
}
