//! The upgrades of terraform-aws-modules/eks that are stages of their own.

use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::modules::at_version;
use crate::world::{KEY, World, role, shown};

const LATEST: [&str; 2] = ["--upgrade-module", "latest"];
const POLICY: &str = "arn:aws:iam::aws:policy";

fn security_group(id: &str) -> Value {
    json!({"id": id, "name": "mill2024", "name_prefix": "mill", "description": "Made by v17.", "vpc_id": "vpc-1"})
}

fn v17(inputs: &str) -> World {
    let mut world = at_version(
        "17.24.0",
        &format!("  cluster_name = \"mill\"\n  subnets      = local.subnets\n{inputs}"),
    );
    world.hold_aws_auth("module.eks.kubernetes_config_map.aws_auth[0]");
    world.hold("module.eks.aws_iam_role.cluster[0]", json!({"name": "mill-control"}));
    world
}

fn code_and_moves(world: &World) -> String {
    let moves = world.read("ekshift-scaffolding.tf");
    let moves = moves.lines().filter(|line| line.starts_with("  from") || line.starts_with("  to"));
    let retained = std::fs::read_to_string(world.path("eks-retained.tf")).unwrap_or_default();
    format!("{}\n{retained}\n{}", world.read("main.tf"), moves.collect::<Vec<_>>().join("\n"))
}

#[test]
fn v17_keeps_every_name_and_what_v18_has_no_place_for() {
    let mut world = v17(r#"
  cluster_iam_role_name  = "mill-control"
  workers_group_defaults = { key_name = "ops" }
  node_groups_defaults   = { additional_tags = { team = "mill" }, max_size = 99 }
  node_groups = {
    old = { max_capacity = 4, additional_tags = local.tags, ami_id = "ami-ignored" }
  }
"#);
    world.write("outputs.tf", "output \"role\" {\n  value = module.eks.worker_iam_role_arn\n}\n");
    world.held_cluster()["version"] = json!("1.32");
    world.hold("module.eks.aws_security_group.cluster[0]", security_group("sg-cluster"));
    world.hold("module.eks.aws_security_group.workers[0]", security_group("sg-workers"));
    world.hold(
        "module.eks.aws_security_group_rule.workers_ingress_cluster[0]",
        json!({"security_group_id": "sg-workers", "source_security_group_id": "sg-cluster", "type": "ingress",
               "protocol": "tcp", "from_port": 0, "to_port": 65535, "self": false}),
    );
    world.hold(
        "module.eks.aws_iam_role.workers[0]",
        json!({"name": "workers", "arn": role("workers"), "assume_role_policy": "{}"}),
    );
    world.hold(
        "module.eks.module.node_groups.aws_eks_node_group.workers[\"old\"]",
        json!({"node_group_name": "mill-old2024", "version": "1.31", "disk_size": 100, "instance_types": ["m4.large"],
               "scaling_config": [{"min_size": 1, "max_size": 4, "desired_size": 2}],
               "remote_access": [{"ec2_ssh_key": "ops", "source_security_group_ids": []}]}),
    );
    let stage = world.stage(&[]);
    assert_eq!(stage["steps"], json!([]));
    assert_eq!(stage["later"][0], "upgrade terraform-aws-modules/eks/aws to 19.21.0");
    assert!(world.read("outputs.tf").contains("aws_iam_role.eks_workers.arn"));
    assert_snapshot!(code_and_moves(&world));
}

#[test]
fn nothing_is_stacked_on_an_upgrade_until_the_state_shows_it() {
    let mut world = at_version("18.31.2", "");
    let summary = world.stage(&[])["summary"].clone();
    assert_eq!(world.stage(&[])["summary"], summary);

    world.hold("module.eks.time_sleep.this[0]", json!({}));
    assert_eq!(world.stage(&[])["steps"][0]["action"], "switch-mode");
    assert!(world.read("main.tf").contains("20.37.2"));
}

#[test]
fn an_upgrade_that_cannot_carry_everything_over_is_left_out_and_the_migration_goes_on() {
    let mut worker_groups = v17("");
    worker_groups.hold("module.eks.aws_autoscaling_group.workers[0]", json!({}));
    let kubeconfig = v17("");
    kubeconfig.write("outputs.tf", "output \"config\" {\n  value = module.eks.kubeconfig\n}\n");
    let old_provider = v17("");
    old_provider.write("providers.tf", "provider \"kubernetes\" {\n  version = \"~> 1.11\"\n}\n");
    let mut key = v17("");
    key.key = Some(KEY);
    let whole = at_version("18.31.2", "");
    whole.write("outputs.tf", "output \"eks\" {\n  value = module.eks\n}\n");
    let mut said = String::new();
    for world in [
        worker_groups,
        kubeconfig,
        old_provider,
        key,
        whole,
        v17("  config_output_path = \"./\"\n"),
        at_version("18.31.2", "  cluster_name = var.name\n"),
        at_version("18.31.2", "  eks_managed_node_groups = module.pools.groups\n"),
        at_version(
            "18.31.2",
            "  cluster_addons = { coredns = { configuration_values = \"{}\" } }\n",
        ),
    ] {
        let stage = world.stage(&[]);
        assert_eq!(stage["progress"], "stage", "{}", shown(&stage));
        assert!(
            stage["after_apply"][0].as_str().unwrap().starts_with("aws eks update-cluster-config")
        );
        assert!(!shown(&stage).contains("+  version"));
        let findings = stage["findings"].as_array().unwrap().iter();
        for note in findings.filter(|finding| finding["code"] == "module-version-kept") {
            said += &format!("{}: {}\n", note["subject"], note["message"]);
        }
    }
    assert_snapshot!(said);
}

#[test]
fn shared_code_is_upgraded_on_the_users_word() {
    let world = at_version("18.31.2", "  cluster_name = var.name\n");
    world.stage(&["--only-cluster"]);
    assert!(world.read("main.tf").contains("19.21.0"));
}

#[test]
fn v18_keeps_its_endpoint_its_rules_and_its_policies() {
    let mut world = at_version(
        "~> 18.0",
        r#"  cluster_encryption_config            = local.encryption
  cluster_addons                       = { coredns = {} }
  iam_role_additional_policies         = local.policies
  node_security_group_additional_rules = local.rules

  eks_managed_node_group_defaults = { vpc_security_group_ids = [local.vpn] }
  eks_managed_node_groups = {
    main = { iam_role_attach_cni_policy = false, iam_role_additional_policies = [local.cni] }
  }
"#,
    );
    world
        .write("data.tf", "data \"aws_eks_cluster\" \"it\" {\n  name = module.eks.cluster_id\n}\n");
    world.hold(
        "module.eks.aws_eks_addon.this[\"coredns\"]",
        json!({"addon_version": "v1.11.4-eksbuild.2"}),
    );
    world.hold(
        "module.eks.aws_security_group_rule.node[\"egress_cluster_443\"]",
        json!({"source_security_group_id": "sg-cluster", "type": "egress", "protocol": "tcp", "from_port": 443, "to_port": 443}),
    );
    let group = "module.eks.module.eks_managed_node_group[\"main\"]";
    world.hold(&format!("{group}.aws_security_group.this[0]"), security_group("sg-main"));
    for (module, policy) in [
        ("module.eks", "AmazonEKSClusterPolicy"),
        ("module.eks", "ReadOnlyAccess"),
        (group, "AmazonEKSWorkerNodePolicy"),
        (group, "AmazonEKS_CNI_Policy"),
    ] {
        let address =
            format!("{module}.aws_iam_role_policy_attachment.this[\"{POLICY}/{policy}\"]");
        world.hold(&address, json!({}));
    }
    world.stage(&[]);
    assert!(world.read("data.tf").contains("module.eks.cluster_name"));
    assert_snapshot!(code_and_moves(&world));
}

/// With nothing left to migrate.
fn v20(inputs: &str) -> World {
    let mut world =
        at_version("20.37.2", &format!("  authentication_mode = \"API\"\n{inputs}")).migrated();
    world.held_cluster()["force_update_version"] = json!(null);
    for name in ["team/ops", "ci", "workers"] {
        let held = json!({"cluster_name": "mill", "principal_arn": role(name)});
        world.hold(&format!("module.others.aws_eks_access_entry.it[\"{name}\"]"), held);
    }
    let held = json!({"cluster_name": "mill", "principal_arn": role("team/ops"), "policy_arn": crate::world::ADMIN_POLICY});
    world.hold("module.others.aws_eks_access_policy_association.it", held);
    world
}

#[test]
fn v21_is_offered_and_written_only_when_asked_for() {
    let mut world = v20(r#"
  cluster_name              = "mill"
  cluster_encryption_config = {}
  cluster_upgrade_policy    = local.policy
  cluster_addons            = local.addons

  eks_managed_node_group_defaults = {
    metadata_options = {
      http_tokens = "optional"
    }
  }
  eks_managed_node_groups = {
    main = { taints = [{ key = "a", effect = "NO_SCHEDULE" }], update_config = {}, placement = {} }
  }
"#);
    world.write("versions.tf", "provider \"aws\" {\n  version = \"~> 5.95\"\n}\n");
    let group = "module.eks.module.eks_managed_node_group[\"main\"]";
    world.hold(
        &format!("{group}.aws_eks_node_group.this[0]"),
        json!({"ami_type": "AL2_x86_64", "update_config": [{"max_unavailable": 1, "max_unavailable_percentage": 0}]}),
    );
    world.hold(
        &format!("{group}.aws_launch_template.this[0]"),
        json!({"metadata_options": [{"http_endpoint": "enabled", "http_put_response_hop_limit": 2}]}),
    );
    world.hold(
        "module.eks.aws_iam_role_policy_attachment.this[\"AmazonEKSVPCResourceController\"]",
        json!({"role": "control", "policy_arn": format!("{POLICY}/AmazonEKSVPCResourceController")}),
    );
    let done = world.stage(&[]);
    assert_eq!(done["progress"], "done", "{}", shown(&done));
    assert!(shown(&done).contains("--upgrade-module latest"));

    assert_eq!(world.stage(&LATEST)["commands"][0], "terraform init -upgrade");
    assert!(world.read("versions.tf").contains(">= 6.28.0"));
    assert_eq!(world.stage(&[])["progress"], "stage");
    assert_snapshot!(code_and_moves(&world));
}

#[test]
fn v21_waits_for_the_migration_and_is_refused_where_it_would_drop_a_setting() {
    let unfinished = at_version("20.37.2", "").migrated();
    unfinished.stage(&LATEST);
    assert!(unfinished.read("main.tf").contains("20.37.2"));

    let world = v20("  self_managed_node_groups = { web = { target_group_arns = [local.web] } }\n");
    assert!(!shown(&world.stage(&[])).contains("--upgrade-module latest"));
    let stage = world.stage(&LATEST);
    assert_eq!((&stage["progress"], &stage["written"]), (&json!("blocked"), &json!(false)));
    assert!(shown(&stage).contains("web.target_group_arns"));
}
