//! terraform-aws-modules/eks, from v17 to v18.
//!
//! v18 names everything differently, and a new name is a new resource. So each name is written out.

mod compute;

use super::groups::keys;
use super::refuse;
use super::retained::Retained;
use crate::dialect::Upgrade;
use crate::hcl::{Code, Node, quote};
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::modules::outputs;
use crate::root::state::Resource;

const WORKER_ROLE: &str = "aws_iam_role.workers";
const FARGATE_ROLE: &str = "module.fargate.aws_iam_role.eks_fargate_pod";
const WORKER_GROUP: &str = "aws_security_group.workers";

/// The inputs that both versions read alike, and Terraform's own arguments.
const SAME_INPUTS: [&str; 20] = [
    "cluster_enabled_log_types",
    "cluster_encryption_config",
    "cluster_endpoint_private_access",
    "cluster_endpoint_public_access",
    "cluster_endpoint_public_access_cidrs",
    "cluster_name",
    "cluster_security_group_id",
    "cluster_service_ipv4_cidr",
    "cluster_tags",
    "cluster_version",
    "enable_irsa",
    "fargate_profiles",
    "openid_connect_audiences",
    "tags",
    "vpc_id",
    "count",
    "depends_on",
    "providers",
    "source",
    "version",
];

/// Returns what changes all the same.
pub(super) fn write(draft: &mut Draft, home: &Home, upgrade: &Upgrade) -> String {
    refuse_unknown_inputs(draft, home, upgrade);
    let mut left_over = Vec::new();
    for resource in inside(home) {
        match new_address(home, resource) {
            Some(address) if address == resource.address() => {}
            Some(address) => draft.scaffolding.move_to(resource, address),
            None => left_over.push(resource),
        }
    }
    let retained = Retained::write(draft, home, left_over);
    replace_outputs(draft, home, &retained);
    keep_role(draft, home);
    keep_security_groups(draft, home, &retained);
    keep_timeouts(draft, home);
    compute::keep_node_groups(draft, home, &retained);
    compute::keep_fargate_profiles(draft, home, &retained);
    keep_the_rest(draft, home)
}

/// The early releases of v17 have inputs that the last one lacks.
fn refuse_unknown_inputs(draft: &mut Draft, home: &Home, upgrade: &Upgrade) {
    let body = draft.root.get(&home.block).and_then(Node::body);
    let names = body.into_iter().flat_map(|body| body.attributes()).map(|it| it.key.to_string());
    for name in names.collect::<Vec<_>>() {
        let name = name.trim();
        let is_known = SAME_INPUTS.contains(&name)
            || upgrade.removed_inputs.contains(&name)
            || upgrade.renamed_inputs.iter().any(|(old, _)| *old == name);
        if !is_known {
            refuse(draft, &home.block.key(name), "ekshift does not know this input of v17");
        }
    }
}

fn inside<'a>(home: &Home<'a>) -> Vec<&'a Resource> {
    let calls = home.beside("module.");
    let is_inside =
        |it: &&Resource| it.module == home.cluster.module || it.module.starts_with(&calls);
    home.state.managed().filter(is_inside).collect()
}

/// `None` if v18 has no place for it.
fn new_address(home: &Home, resource: &Resource) -> Option<String> {
    let kind = resource.kind.as_str();
    let key = quote(resource.index.as_str().unwrap_or_default());
    Some(match (kind, resource.name.as_str()) {
        ("aws_eks_cluster" | "aws_cloudwatch_log_group" | "aws_iam_openid_connect_provider", _)
        | ("aws_security_group", "cluster")
        | ("kubernetes_config_map" | "local_file", _) => resource.address(),
        ("aws_iam_role", "cluster") => home.beside("aws_iam_role.this[0]"),
        (_, "cluster_AmazonEKSClusterPolicy" | "cluster_AmazonEKSVPCResourceControllerPolicy") => {
            home.beside(&format!("{kind}.this[{}]", quote(resource.text("/policy_arn")?)))
        }
        ("aws_eks_node_group", _) => {
            home.beside(&format!("module.eks_managed_node_group[{key}].{kind}.this[0]"))
        }
        ("aws_eks_fargate_profile", _) => {
            home.beside(&format!("module.fargate_profile[{key}].{kind}.this[0]"))
        }
        _ => return None,
    })
}

fn replace_outputs(draft: &mut Draft, home: &Home, retained: &Retained) {
    for (output, declaration, attribute) in [
        ("worker_iam_role_arn", WORKER_ROLE, "arn"),
        ("worker_iam_role_name", WORKER_ROLE, "name"),
        ("worker_security_group_id", WORKER_GROUP, "id"),
        ("fargate_iam_role_arn", FARGATE_ROLE, "arn"),
        ("fargate_iam_role_name", FARGATE_ROLE, "name"),
    ] {
        if let Some(code) = retained.attribute(&home.beside(declaration), attribute) {
            outputs::replace_whole(draft, home, output, &code.inline());
        }
    }
    outputs::refuse_whole_module(draft, home);
}

/// Another role is another cluster.
fn keep_role(draft: &mut Draft, home: &Home) {
    match (home.sibling("aws_iam_role.cluster"), home.cluster.text("/role_arn")) {
        (Some(role), _) => keep_name(draft, home, "iam_role", role),
        (None, Some(arn)) if draft.root.has(&home.block.key("manage_cluster_iam_resources")) => {
            draft.set(&home.block.key("iam_role_arn"), Code::text(arn));
        }
        (None, _) => refuse(draft, &home.block, "the state does not show the cluster's role"),
    }
}

fn keep_name(draft: &mut Draft, home: &Home, input: &str, resource: &Resource) {
    let name = home.block.key(&format!("{input}_name"));
    if let Some(prefix) = resource.text("/name_prefix") {
        draft.ensure(&home.block.key("prefix_separator"), Code::text(""));
        draft.set(&name, Code::text(prefix));
    } else {
        draft.set(&name, Code::from(&resource.values["name"]));
        draft.set(&home.block.key(&format!("{input}_use_name_prefix")), Code::source("false"));
    }
}

fn keep_security_groups(draft: &mut Draft, home: &Home, retained: &Retained) {
    if let Some(group) = home.sibling("aws_security_group.cluster") {
        keep_name(draft, home, "cluster_security_group", group);
        let description = Code::from(&group.values["description"]);
        draft.set(&home.block.key("cluster_security_group_description"), description);
        if let Some(tag) = group.text("/tags/Name") {
            draft.set(&home.block.keys(&["cluster_security_group_tags", "Name"]), Code::text(tag));
        }
    }
    // The table renames this input afterwards.
    if let Some(id) = retained.attribute(&home.beside(WORKER_GROUP), "id") {
        draft.set(&home.block.key("worker_security_group_id"), id);
    }
}

fn keep_timeouts(draft: &mut Draft, home: &Home) {
    for verb in ["create", "update", "delete"] {
        if let Some(code) = draft.root.code(&home.block.key(&format!("cluster_{verb}_timeout"))) {
            draft.set(&home.block.keys(&["cluster_timeouts", verb]), code);
        }
    }
}

fn keep_the_rest(draft: &mut Draft, home: &Home) -> String {
    let mut effects = "v18 gives each node group a Name tag. A group now has a fixed name, so a \
                       change that replaces it needs a new name too"
        .to_owned();
    if home.sibling("aws_cloudwatch_log_group.this").is_none() {
        draft.set(&home.block.key("create_cloudwatch_log_group"), Code::source("false"));
    } else if let Some(role) = home.sibling("aws_iam_role.cluster") {
        effects += ". The cluster's role gets an inline policy that denies logs:CreateLogGroup";
        if role.text("/inline_policy/0/name").is_some() {
            refuse(
                draft,
                &home.block,
                "v18 would delete the inline policies of the cluster's role",
            );
        }
    }
    if let Some(provider) = home.sibling("aws_iam_openid_connect_provider.oidc_provider") {
        let thumbprints = Code::texts(provider.texts("/thumbprint_list"));
        draft.set(&home.block.key("custom_oidc_thumbprints"), thumbprints);
        effects += ". The OIDC provider gains the thumbprints of its issuer's certificates";
    }
    // With this input alone, v18 keeps the resource at its address and leaves the rows as they are.
    if home.sibling("kubernetes_config_map.aws_auth").is_some() {
        draft.set(&home.block.key("create_aws_auth_configmap"), Code::source("true"));
        effects += ". aws-auth loses the module's labels and keeps its rows, which from now on do \
                    not follow the code";
    }
    if home.sibling("local_file.kubeconfig").is_some() {
        effects += ". The kubeconfig file that v17 wrote is deleted";
    }
    if !keys(draft, &draft.root.follow(&home.block.key("workers_group_defaults"))).is_empty() {
        effects += ". What workers_group_defaults gave the node groups is written into each";
    }
    effects
}
