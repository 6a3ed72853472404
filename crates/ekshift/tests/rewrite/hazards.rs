//! Roots in which the obvious edit would do harm, or would not work.

use serde_json::{Value, json};

use crate::modules::{CLOUD_POSSE, cloud_posse};
use crate::plain::CODE;
use crate::world::{ADMIN_POLICY, KEY, World, role, shown};

const CLUSTER: &str = "aws_eks_cluster.main";

fn plain(more: &str) -> World {
    World::new(&format!("{CODE}{more}"), CLUSTER)
}

/// The plain cluster with more lines in its block.
fn with_lines(lines: &str, more: &str) -> World {
    World::new(&(CODE.replace("  role_arn", &format!("{lines}\n  role_arn")) + more), CLUSTER)
}

#[track_caller]
fn assert_blocked(stage: &Value, words: &str) {
    assert!(stage["progress"] == "blocked" && shown(stage).contains(words), "{}", shown(stage));
}

fn with_refreshed_key(mut world: World) -> World {
    world.key = Some(KEY);
    world.held_cluster()["encryption_config"] = json!([{"provider": [{"key_arn": KEY}]}]);
    world.migrated()
}

fn managed_addon(role: Option<String>) -> Value {
    json!({"addon": {"addonName": "vpc-cni", "addonVersion": "v1.19.6-eksbuild.1", "status": "ACTIVE",
                     "serviceAccountRoleArn": role}})
}

#[test]
fn a_key_in_the_state_is_not_taken_for_a_key_in_the_code() {
    let generated = |keys: &str| {
        let block = format!("  dynamic \"encryption_config\" {{\n    for_each = {keys}\n  }}");
        with_refreshed_key(with_lines(&block, "variable \"keys\" { default = [] }\n")).stage(&[])
    };
    for keys in ["[]", "var.keys"] {
        let edit = shown(&generated(keys));
        assert!(
            edit.contains("-  dynamic") && edit.contains(&format!("+      key_arn = \"{KEY}")),
            "{edit}"
        );
    }
    assert!(shown(&generated("compact([])")).contains("cannot tell whether this code turns"));
    assert!(!shown(&generated("[1]")).contains("replaces"));

    let off = "  cluster_encryption_config_enabled = var.encrypt\n  vpc_id";
    let code = CLOUD_POSSE.replace("  vpc_id", off) + "variable \"encrypt\" { default = false }\n";
    let world = with_refreshed_key(cloud_posse(&code));
    world.stage(&[]);
    assert!(world.read("main.tf").contains(KEY));
}

#[test]
fn a_key_block_in_an_override_file_is_not_doubled() {
    let world = with_refreshed_key(with_lines(
        "  dynamic \"encryption_config\" {\n    for_each = []\n  }",
        "",
    ));
    world.write("override.tf", &world.read("main.tf"));
    assert_blocked(&world.stage(&[]), "an override file decides encryption_config");
}

#[test]
fn a_namesake_in_another_region_is_left_alone() {
    let other = format!(
        r#"resource "aws_eks_cluster" "west" {{
  provider = aws.west
  name     = "mill"
}}

resource "aws_eks_access_entry" "west" {{
  provider          = aws.west
  cluster_name      = aws_eks_cluster.west.name
  principal_arn     = "{ops}"
  kubernetes_groups = ["west"]
}}

resource "aws_eks_access_policy_association" "west" {{
  provider      = aws.west
  cluster_name  = "mill"
  principal_arn = "{ops}"
  policy_arn    = "{ADMIN_POLICY}"
}}
"#,
        ops = role("team/ops")
    );
    let mut world = plain("").migrated();
    world.write("west.tf", &other);
    let arn = "arn:aws:eks:us-west-2:111122223333:cluster/mill";
    world.hold("aws_eks_cluster.west", json!({"name": "mill", "arn": arn}));
    let mut held = json!({"cluster_name": "mill", "principal_arn": role("team/ops")});
    world.hold("aws_eks_access_entry.west", held.clone());
    held["policy_arn"] = json!(ADMIN_POLICY);
    world.hold("aws_eks_access_policy_association.west", held);

    let imports = world.stage(&[])["imports"].to_string();
    assert_eq!(world.read("west.tf"), other);
    assert!(
        imports.contains("entry.main_ops") && imports.contains("association.main_ops"),
        "{imports}"
    );
}

#[test]
fn a_role_that_only_the_state_has_is_written_into_the_add_on() {
    let addon = "resource \"aws_eks_addon\" \"cni\" {\n  cluster_name = \"mill\"\n  addon_name   = \"vpc-cni\"\n}\n";
    let mut world = plain(addon).migrated();
    world.documents.push(managed_addon(Some(role("cni"))));
    let held = json!({"cluster_name": "mill", "addon_name": "vpc-cni", "addon_version": "v1.19.6-eksbuild.1",
                      "service_account_role_arn": role("cni")});
    world.hold("aws_eks_addon.cni", held);
    world.stage(&[]);
    assert!(
        world.read("main.tf").contains(&format!("service_account_role_arn = \"{}\"", role("cni")))
    );

    world.resources.last_mut().unwrap()["instances"][0]["status"] = json!("tainted");
    assert_blocked(&world.stage(&[]), "terraform untaint aws_eks_addon.cni");
}

#[test]
fn a_name_or_a_principal_from_a_variable_is_found_by_any_way() {
    let named =
        |name: &str, more: &str| World::new(&(CODE.replace("\"mill\"", name) + more), CLUSTER);
    let in_json = named("local.name", "");
    in_json.write("names.tf.json", r#"{"locals": {"name": "${terraform.workspace}"}}"#);
    let entries = "resource \"aws_eks_access_entry\" \"dev\" {\n  for_each     = var.people\n  \
                   cluster_name = aws_eks_cluster.main.name\n}\n";
    for world in [
        named("module.names.cluster", "module \"names\" {\n  stage = terraform.workspace\n}\n"),
        named(
            "random_pet.name.id",
            "resource \"random_pet\" \"name\" {\n  prefix = var.stage\n}\n",
        ),
        in_json,
        plain(entries),
    ] {
        let stage = world.migrated().stage(&[]);
        assert!(!stage["diff"].as_str().unwrap().contains("role/team/ops"), "{}", shown(&stage));
        assert!(stage["values"].as_str().unwrap().contains("role/team/ops"));
    }
}

#[test]
fn in_a_shared_root_the_conflict_mode_is_kept_for_the_other_clusters() {
    let (start, end) =
        (CLOUD_POSSE.find("addons = [").unwrap(), CLOUD_POSSE.find("  workers_role").unwrap());
    let code = CLOUD_POSSE.replace(&CLOUD_POSSE[start..end], "addons = var.addons\n\n");
    let world = cloud_posse(&code.replace("\"mill\"", "var.name"));
    world.stage(&[]);
    assert!(
        world.read("main.tf").contains("resolve_conflicts_on_update = addon.resolve_conflicts")
    );
}

#[test]
fn a_file_that_is_linked_from_another_folder_is_not_edited() {
    let (world, common) = (plain(""), tempfile::tempdir().unwrap());
    let real = common.path().join("main.tf");
    std::fs::copy(world.path("main.tf"), &real).unwrap();
    std::fs::remove_file(world.path("main.tf")).unwrap();
    std::os::unix::fs::symlink(&real, world.path("main.tf")).unwrap();
    assert_blocked(&world.stage(&[]), "this is a link to");
    assert_eq!(std::fs::read_to_string(real).unwrap(), CODE);
}

#[test]
fn the_aws_auth_of_a_cluster_that_is_only_looked_up_stays() {
    let hub = "provider \"kubernetes\" {\n  host = data.aws_eks_cluster.hub.endpoint\n}\n\n\
               resource \"kubernetes_config_map\" \"hub\" {\n}\n";
    let mut world = plain(hub);
    world.hold_aws_auth("kubernetes_config_map.hub");
    world.hold_cluster("aws_eks_cluster.hub", "hub");
    world.resources.last_mut().unwrap()["mode"] = json!("data");
    assert_eq!(world.stage(&[])["forgets"], json!([]));
    assert!(world.read("main.tf").ends_with(hub));
}

#[test]
fn what_an_override_or_json_declares_is_asked_for() {
    let world = plain("");
    world.write(
        "override.tf",
        "resource \"aws_eks_cluster\" \"main\" {\n  access_config {\n  }\n}\n",
    );
    assert_blocked(&world.stage(&[]), "override.tf:2");

    let mut world = plain("");
    world.hold_aws_auth("kubernetes_config_map.auth");
    world.write("auth.tf.json", r#"{"resource": [{"kubernetes_config_map": {"auth": {}}}]}"#);
    assert_blocked(&world.stage(&[]), "declared in JSON");
}

#[test]
fn no_reference_makes_a_cycle() {
    let key = |description: &str| {
        let block =
            format!("resource \"aws_kms_key\" \"eks\" {{\n  description = {description}\n}}\n");
        let mut world = plain(&block).migrated();
        world.key = Some(KEY);
        world.hold("aws_kms_key.eks", json!({"arn": KEY}));
        world.stage(&[]);
        world.read("main.tf").contains("aws_kms_key.eks.arn")
    };
    assert_eq!([key("\"for mill\""), key("aws_eks_cluster.main.name")], [true, false]);

    let world =
        cloud_posse(&CLOUD_POSSE.replace("path = \"/team/\"", "depends_on = [module.cluster]"));
    assert!(!shown(&world.migrated().stage(&[])).contains("aws_iam_role.ops.arn"));
}

#[test]
fn a_removed_output_is_found_behind_an_index_or_a_local() {
    for usage in
        ["module.cluster[\"kubernetes_config_map_id\"]", "local.eks.kubernetes_config_map_id"]
    {
        let more = format!("locals {{\n  eks = module.cluster\n  id  = {usage}\n}}\n");
        let world = cloud_posse(&format!("{CLOUD_POSSE}{more}"));
        assert_eq!(world.stage(&[])["progress"], "stage");
        let replaced = usage.replace("kubernetes_config_map_id", "eks_cluster_id");
        assert!(world.read("main.tf").contains(&format!("id  = {replaced}\n")));

        let more = more.replace("kubernetes_config_map_id", "security_group_id");
        assert_blocked(&cloud_posse(&format!("{CLOUD_POSSE}{more}")).stage(&[]), "no such output");
    }
}

#[test]
fn comments_stay_and_are_not_read_as_code() {
    let world = cloud_posse(&CLOUD_POSSE.replace("\"PRESERVE\"", "\"PRESERVE\" # tuned"));
    world.stage(&[]);
    assert!(world.read("main.tf").contains("resolve_conflicts_on_update = \"PRESERVE\" # tuned"));

    let ignored =
        "  lifecycle {\n    ignore_changes = [\n      # not access_config\n      tags,\n    ]\n  }";
    assert_eq!(with_lines(ignored, "").stage(&[])["progress"], "stage");
}

#[test]
fn an_old_provider_gets_a_stage_of_its_own_wherever_it_is_named() {
    let required =
        "terraform {\n  required_providers {\n    aws = { version = \"~> 4.0\" }\n  }\n}\n";
    for (code, lock) in [
        ("provider \"aws\" {\n  version = \"~> 4.0\"\n}\n", None),
        (required, None),
        (&required.replace("~>", ">="), Some("4.67.0")),
        ("", Some("4.67.0")),
    ] {
        let mut world = plain("");
        world.write("backend.tf", "terraform {\n}\n");
        world.write("versions.tf", code);
        lock.into_iter().for_each(|version| world.lock("registry.terraform.io", version));
        let stage = world.stage(&[]);
        assert!(stage["diff"].as_str().unwrap().contains(">= 5.95.0, < 6.0.0"), "{code}");
        assert_eq!(stage["commands"][0], "terraform init -upgrade");
        assert!(shown(&stage).contains("warning[provider-does-not-fit]"));
        assert_eq!(stage["later"][0], "switch the authentication mode to API_AND_CONFIG_MAP");
        assert_eq!(world.read("main.tf"), CODE);

        world.lock("registry.terraform.io", "5.100.0");
        assert_eq!(world.stage(&[])["summary"], "upgrade the AWS provider");
        world.held_cluster()["force_update_version"] = json!(null);
        assert_eq!(world.stage(&[])["steps"][0]["action"], "switch-mode");
    }
}

#[test]
fn a_lock_for_both_registries_is_terraforms() {
    let world = plain("");
    let lock = |registry| format!("provider \"{registry}/hashicorp/aws\" {{\n}}\n");
    world.write(
        ".terraform.lock.hcl",
        &(lock("registry.opentofu.org") + &lock("registry.terraform.io")),
    );
    assert_eq!(world.stage(&[])["program"], "terraform");
}

#[test]
fn an_output_that_was_null_stays_null() {
    let output = "output \"group\" {\n  value = module.cluster.security_group_id\n}\n";
    let world = cloud_posse(&format!("{CLOUD_POSSE}{output}"));
    assert_eq!(world.stage(&[])["progress"], "stage");
    assert!(world.read("main.tf").ends_with("  value = null\n}\n"));

    let older = cloud_posse(&format!("{}{output}", CLOUD_POSSE.replace("2.9.0", "2.4.0")));
    assert_blocked(&older.stage(&[]), "no such output");
}
