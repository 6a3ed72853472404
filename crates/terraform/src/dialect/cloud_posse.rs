//! cloudposse/eks-cluster.

use super::{
    Access, AddonInput, Dialect, EntryInputs, EntryLayout, Hop, KeyInputs, KeyValue, RemovedOutput,
    Upgrade, Upstream, release,
};
use crate::root::versions::Version;

pub const UPSTREAM: Upstream = Upstream {
    registry: "cloudposse/eks-cluster/aws",
    repository: "cloudposse/terraform-aws-eks-cluster",
    cluster: "default",
    marks: &[
        ("kubernetes_config_map", "aws_auth_ignore_changes"),
        ("null_resource", "wait_for_cluster"),
        ("aws_iam_policy_document", "cluster_elb_service_role"),
        ("aws_eks_access_entry", "map"),
    ],
    dialects: &[&V4, &V3],
    solo_upgrades: &[],
    danger_of_jumping: "Raising the version alone destroys aws-auth and the security group rules.",
};

const V4: Dialect = Dialect {
    majors: &[4],
    version: "kubernetes_version",
    declares: "access_entry_map",
    sign: Some("access_config"),
    held: &[],
    identifying: &[
        "name",
        "namespace",
        "tenant",
        "environment",
        "stage",
        "attributes",
        "cluster_attributes",
        "context",
        "access_config",
    ],
    outputs: ["eks_cluster_id", "eks_cluster_endpoint", "eks_cluster_certificate_authority_data"],
    access: Access::Entries(EntryInputs {
        mode: &["access_config", "authentication_mode"],
        default_mode: "null",
        hides_mode: None,
        inputs: &[
            "access_entry_map",
            "access_entries",
            "access_policy_associations",
            "access_entries_for_nodes",
        ],
        layout: EntryLayout::MapAndLists,
        orders_policies_from: Some(Version(4, 6, 0)),
    }),
    key: KeyInputs {
        switch: "cluster_encryption_config_enabled",
        is_on_by_default: true,
        is_on_when_empty: false,
        inputs: &[
            ("cluster_encryption_config_enabled", KeyValue::Flag(true), "true"),
            ("cluster_encryption_config_kms_key_id", KeyValue::Arn, "\"\""),
        ],
        timeout: None,
        timeout_from: None,
    },
    addons: Some(AddonInput {
        input: "addons",
        name_key: "addon_name",
        resource: "cluster",
        is_list: true,
    }),
    has_region: false,
    upgrade: None,
};

const V3: Dialect = Dialect {
    majors: &[2, 3],
    declares: "managed_security_group_rules_enabled",
    sign: None,
    held: &[
        &[("kubernetes_config_map", "aws_auth")],
        &[("kubernetes_config_map", "aws_auth_ignore_changes")],
    ],
    access: Access::AwsAuth {
        rows: &["map_additional_iam_roles", "map_additional_iam_users"],
        others: &["map_additional_aws_accounts", "workers_role_arns"],
        switches: &[("apply_config_map_aws_auth", true)],
    },
    upgrade: Some(TO_V4),
    ..V4
};

const fn own_group(name: &'static str) -> RemovedOutput {
    let advice =
        "use eks_cluster_managed_security_group_id, the group that EKS made for the cluster";
    RemovedOutput { name, replacement: None, is_null_from: Some(Version(2, 5, 0)), advice }
}

const TO_V4: Upgrade = Upgrade {
    hop: Hop::CloudPosseTo4,
    to: &V4,
    renamed_inputs: &[],
    old_defaults: &[],
    removed_inputs: &[
        "map_additional_iam_roles",
        "map_additional_iam_users",
        "map_additional_aws_accounts",
        "workers_role_arns",
        "apply_config_map_aws_auth",
        "kubernetes_config_map_ignore_role_changes",
        "aws_auth_yaml_strip_quotes",
        "kubeconfig_path",
        "kubeconfig_path_enabled",
        "kubeconfig_context",
        "kube_data_auth_enabled",
        "kube_exec_auth_enabled",
        "kube_exec_auth_role_arn",
        "kube_exec_auth_role_arn_enabled",
        "kube_exec_auth_aws_profile",
        "kube_exec_auth_aws_profile_enabled",
        "dummy_kubeapi_server",
        "local_exec_interpreter",
        "wait_for_cluster_command",
        "vpc_id",
        "create_security_group",
    ],
    removed_outputs: &[
        RemovedOutput {
            name: "kubernetes_config_map_id",
            replacement: Some((
                "eks_cluster_id",
                "That waits for the cluster as well, but has another value",
            )),
            is_null_from: None,
            advice: "to make node groups wait for the cluster, use eks_cluster_id",
        },
        own_group("security_group_id"),
        own_group("security_group_arn"),
        own_group("security_group_name"),
    ],
    // From v4.9.0 the module has a `check` block, although it declares Terraform 1.3.
    releases: &[
        release(Version(4, 11, 0), Version(6, 42, 0), 5),
        release(Version(4, 10, 0), Version(6, 25, 0), 5),
        release(Version(4, 8, 0), Version(5, 75, 1), 3),
        release(Version(4, 6, 0), Version(5, 74, 0), 3),
        release(Version(4, 3, 0), Version(5, 34, 0), 3),
    ],
    drops_provider: true,
    provider_limit: None,
};
