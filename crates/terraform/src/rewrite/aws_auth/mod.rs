//! Takes aws-auth out of Terraform's hands without touching it. Destroying the resource, in any
//! of its spellings, would empty or delete the ConfigMap while it still counts.

mod switch;

use ekshift_core::AuthenticationMode;
use ekshift_core::access::aws_auth::NAME;
use ekshift_core::text::shell_word;
use hcl_edit::structure::Block;

use super::cut::Cut;
use super::draft::{Draft, by_hand};
use super::held::declaration_of;
use super::home::Home;
use super::kubernetes_provider::{self, reaches_the_cluster};
use super::{drift, rules};
use crate::hcl::{Node, Step};
use crate::root::state::Resource;
use crate::root::{CodePath, Root, TOP};

/// Whether a `resource` block looks like aws-auth, going by the code alone.
pub(super) fn may_be(block: &Block) -> bool {
    let path = [Step::block("metadata", &[]), Step::key("name")];
    Node::Block(block).at(&path).and_then(Node::text) == Some(NAME)
}

fn is_aws_auth(resource: &Resource) -> bool {
    let names =
        ["/metadata/0/name", "/manifest/metadata/name", "/manifest/value/metadata/name", "/name"];
    let kinds = ["kubernetes_config_map", "kubernetes_manifest", "kubectl_manifest"];
    kinds.iter().any(|kind| resource.kind.starts_with(kind))
        && names.iter().any(|at| resource.text(at) == Some(NAME))
}

/// Those in the cluster's own module, and those elsewhere that can only be this cluster's.
fn held<'a>(root: &Root, home: &Home<'a>) -> Vec<&'a Resource> {
    let is_only_cluster = home.neighbours().next().is_none();
    let ours = home.state.managed().filter(|it| is_aws_auth(it)).filter(|resource| {
        let provider = provider_of(root, resource);
        if !resource.module.is_empty() && resource.module == home.cluster.module {
            true
        } else if is_only_cluster {
            provider.is_none_or(|provider| !is_foreign(root, home, provider))
        } else {
            provider.is_some_and(|provider| reaches_the_cluster(root, home, provider))
        }
    });
    ours.collect()
}

/// Whether a provider's `host` is that of a cluster which the root only looks up.
fn is_foreign(root: &Root, home: &Home, provider: &Block) -> bool {
    if reaches_the_cluster(root, home, provider) {
        return false;
    }
    let host = Node::Block(provider).child(&Step::key("host"));
    root.module(TOP).reach(host).iter().any(|reference| {
        let declaration = reference.names.get(..3).unwrap_or_default().join(".");
        let mut found = home.state.instances(&declaration);
        found.any(|it| it.kind == "aws_eks_cluster" && it.text("/arn") != home.cluster.text("/arn"))
    })
}

/// The root's provider block that a resource uses, itself or through its module.
fn provider_of<'r>(root: &'r Root, resource: &Resource) -> Option<&'r Block> {
    if has_provider_in_a_module(resource) {
        return None;
    }
    let block = declaration_of(&resource.address());
    let given = root.source(&block.key("provider"));
    let given = given.or_else(|| root.source(&block.keys(&["providers", "kubernetes"])));
    let alias = given.and_then(|name| name.split('.').nth(1));
    kubernetes_provider::all(root).find(|(name, _)| *name == alias).map(|(_, block)| block)
}

fn has_provider_in_a_module(resource: &Resource) -> bool {
    resource.provider.starts_with("module.")
}

pub(super) fn commands_to_forget(root: &Root, home: &Home) -> String {
    let commands = held(root, home).into_iter().map(|resource| {
        format!("#   {} state rm {}\n", home.tool.program(), shell_word(&resource.address()))
    });
    let commands: String = commands.collect();
    if commands.is_empty() {
        return commands;
    }
    format!(
        "# Take out the aws-auth inputs. So that the apply does not empty aws-auth, first run:\n{commands}"
    )
}

pub(super) fn forget(draft: &mut Draft, home: &Home, cut: &Cut) {
    if !cut.wanted.mode.reads_entries() {
        return;
    }
    let is_retired = cut.planned.plan.request.target.mode() == AuthenticationMode::Api;
    if is_retired {
        switch::keep_value(draft, home);
    }
    for resource in held(&draft.root, home) {
        let is_in_the_module = home.dialect().is_some() && resource.module == home.cluster.module;
        if is_in_the_module && !home.lacks_mode() && !is_declared_beside(&draft.root, resource) {
            forget_undeclared(draft, home, resource);
        } else if is_retired {
            let is_gone = if is_in_the_module && home.lacks_mode() {
                drift::report_from_inputs(draft, home, cut);
                switch::in_the_inputs(draft, home, resource)
            } else {
                retire(draft, home, cut, resource) || switch::in_a_wrapper(draft, home, resource)
            };
            if !is_gone {
                report_left(draft, home, cut, resource);
            }
        }
    }
}

/// Under Terragrunt, the folder's own resources have the same kind of address as the module's.
fn is_declared_beside(root: &Root, resource: &Resource) -> bool {
    resource.module.is_empty() && root.has(&declaration_of(&resource.address()))
}

/// Even forgetting takes the resource's provider, and the upgrade may have dropped that.
fn forget_undeclared(draft: &mut Draft, home: &Home, resource: &Resource) {
    let upgrade = home.module.as_ref().zip(home.dialect());
    let upgrade = upgrade.and_then(|(module, dialect)| module.upstream.upgrade_to(dialect));
    if upgrade.is_some_and(|upgrade| upgrade.drops_provider) && !home.is_direct() {
        draft.scaffolding.forget_by_command(resource);
    } else {
        draft.scaffolding.forget(resource);
    }
}

/// Takes out the root's own resource, or its call of a module that holds nothing else.
fn retire(draft: &mut Draft, home: &Home, cut: &Cut, resource: &Resource) -> bool {
    let block = declaration_of(&resource.address());
    let top = draft.root.module(TOP);
    if resource.module.is_empty()
        && let Some(place) = top.json_declaration(&resource.kind, &resource.name)
    {
        let why = "aws-auth is declared in JSON, which ekshift does not edit. The next run \
                   writes the block that keeps Terraform from destroying it";
        let paste = "# take the resource out, and do not apply before that run";
        draft.findings.push(by_hand(&draft.root, &block, why, paste).at(place));
        return true;
    }
    if !draft.root.has(&block) {
        // Code that is not in the folder's .tf files may still declare it.
        let is_taken_out = !may_be_declared_elsewhere(&draft.root, home, resource, &block);
        if is_taken_out {
            draft.scaffolding.forget(resource);
        }
        return is_taken_out;
    }
    drift::report_from_state(draft, cut, resource, &block);
    if !resource.module.is_empty() && !can_drop_module(&draft.root, home, resource) {
        return false;
    }
    draft.remove(&block);
    draft.scaffolding.forget(resource);
    if resource.module.is_empty() {
        for place in draft.root.module(TOP).uses_of(&[&resource.kind, &resource.name]) {
            let why = format!(
                "this refers to {}, which the stage takes out of the code",
                resource.declaration()
            );
            let finding = by_hand(&draft.root, &block, &why, "# take the reference out");
            draft.findings.push(finding.at(place));
        }
    }
    true
}

fn may_be_declared_elsewhere(
    root: &Root,
    home: &Home,
    resource: &Resource,
    block: &CodePath,
) -> bool {
    if home.tool.is_terragrunt && home.outer().module != TOP {
        let source = home.outer().module;
        return !root.is_wrapper(source) || root.module(source).get(&block.steps).is_some();
    }
    let call = resource.calls().first().map(|name| format!("\"{name}\""));
    call.is_some_and(|call| !root.module(TOP).json_mentions(&call).is_empty())
}

fn can_drop_module(root: &Root, home: &Home, resource: &Resource) -> bool {
    let calls = resource.calls();
    let ours = held(root, home);
    let mut inside = home.state.managed().filter(|it| it.calls().first() == calls.first());
    let block = declaration_of(&resource.address());
    inside.all(|it| ours.iter().any(|own| std::ptr::eq(*own, it)))
        && !has_provider_in_a_module(resource)
        && !root.has(&block.key("for_each"))
        && calls.first().is_some_and(|name| root.module(TOP).uses_of(&["module", name]).is_empty())
}

fn report_left(draft: &mut Draft, home: &Home, cut: &Cut, resource: &Resource) {
    let when = if cut.live.mode.reads_aws_auth() {
        "After the switch to API, EKS will"
    } else {
        "EKS does"
    };
    let message = format!(
        "Terraform still manages aws-auth here, in code that ekshift does not take out. {when} not \
         read it, so taking a person out of that code revokes nothing"
    );
    let help = format!(
        "revoke access by taking out the access entry. Once no cluster needs this code, delete it \
         and, before the next apply, run: {} state rm {}",
        home.tool.program(),
        shell_word(&resource.address())
    );
    let finding = rules::AWS_AUTH_LEFT.finding(resource.address(), message).help(help);
    draft.findings.push(finding.at(draft.root.place(&declaration_of(&resource.address()))));
}
