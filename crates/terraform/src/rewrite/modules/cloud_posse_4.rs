//! cloudposse/eks-cluster, from v2 or v3 to v4.

use ekshift_core::text;

use super::{conflict_modes, security_group_rules};
use crate::hcl::Code;
use crate::rewrite::cut::Cut;
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::{Options, kubernetes_provider, rules, scaffolding};

/// In the order in which v3 joins them, which gives each rule its index. v4 reads the middle one.
const GROUP_LISTS: [&str; 3] =
    ["allowed_security_groups", "allowed_security_group_ids", "workers_security_group_ids"];

pub(super) fn write(draft: &mut Draft, home: &Home, cut: &Cut, options: &Options) {
    if home.upgrade.is_some() {
        join_group_lists(draft, home);
        conflict_modes::split(draft, home);
        report_cluster_resources(draft, home);
    }
    report_own_security_group(draft, home);
    security_group_rules::carry_over(draft, home, cut);
    if home.is_direct() {
        lend_provider(draft, home, options);
    }
}

fn join_group_lists(draft: &mut Draft, home: &Home) {
    let [before, kept, after] = GROUP_LISTS.map(|name| home.block.key(name));
    let given: Vec<_> =
        [&before, &kept, &after].into_iter().filter(|it| draft.root.has(it)).collect();
    let Some(&first) = given.first() else { return };
    let lists: Vec<&str> = given.iter().filter_map(|path| draft.root.source(path)).collect();
    let joined = Code::source(format!("concat({})", lists.join(", ")));
    if !draft.root.has(&kept) {
        draft.rename(first, GROUP_LISTS[1]);
    }
    if given.len() > 1 {
        draft.set(&kept, joined);
    }
    draft.remove(&before);
    draft.remove(&after);
}

fn report_cluster_resources(draft: &mut Draft, home: &Home) {
    let others = home.state.managed().filter(|resource| {
        (resource.kind.starts_with("kubernetes_") || resource.kind.starts_with("helm_"))
            && resource.module != home.cluster.module
    });
    let others: Vec<String> = others.map(|resource| resource.address()).collect();
    if !others.is_empty() {
        let message = format!("the state also holds {}", text::list_at_most(5, &others));
        let help = "keep them and their providers, or move them to a root of their own";
        draft
            .findings
            .push(rules::CLUSTER_RESOURCES.finding(home.names.join("."), message).help(help));
    }
}

fn report_own_security_group(draft: &mut Draft, home: &Home) {
    let Some(group) = home.siblings().find(|it| it.kind == "aws_security_group") else { return };
    let message = format!(
        "create_security_group made {}, and v4 would take it off the cluster and destroy it",
        group.text("/id").unwrap_or("this group")
    );
    let help = "move the group and its rules to the root module with `moved` blocks and pass it in \
                associated_security_group_ids, or set create_security_group = false if nothing needs it; apply that first";
    let finding = rules::MODULE_SECURITY_GROUP.finding(group.address(), message).help(help);
    draft.findings.push(finding.at(draft.root.place(&home.block)));
}

/// v3 configured the Kubernetes provider inside the module, and Terraform cannot even forget
/// the ConfigMap without a provider at that address. Passing one in makes the address exist.
fn lend_provider(draft: &mut Draft, home: &Home, options: &Options) {
    let providers = home.block.key("providers");
    let lent = providers.key("kubernetes");
    let has_orphan = home.siblings().any(|resource| resource.kind.starts_with("kubernetes_"));
    if has_orphan && home.tool.has_removed_blocks() {
        let provider = kubernetes_provider::in_scaffolding(draft, home);
        if !draft.root.has(&providers) {
            let both = format!("{{ aws = aws, kubernetes = {} }}", provider.inline());
            draft.set(&providers, Code::source(both));
        } else if !draft.root.has(&lent) {
            draft.set(&lent, provider);
        }
    } else if draft.root.has(&lent) && !scaffolding::is_kept(home, options) {
        let is_ours = draft.evaluator().items(&providers).is_some_and(|items| items.len() == 2)
            && draft.root.source(&providers.key("aws")) == Some("aws");
        // Nothing uses the provider any more, so there is nothing to apply.
        let needed_apply = draft.needs_apply;
        draft.remove(if is_ours { &providers } else { &lent });
        draft.needs_apply = needed_apply;
    }
}
