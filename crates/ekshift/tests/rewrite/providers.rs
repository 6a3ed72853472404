//! Roots whose providers, or whose Terraform, are old.

use insta::assert_snapshot;
use serde_json::json;

use crate::modules::{CLOUD_POSSE, COMMUNITY, cloud_posse, refusal};
use crate::plain::CODE;
use crate::world::{World, shown};

const CLUSTER: &str = "aws_eks_cluster.main";

fn requiring(provider: &str, version: &str) -> String {
    format!(
        "terraform {{\n  required_providers {{\n    {provider} = {{ version = \"{version}\" }}\n  }}\n}}\n"
    )
}

fn call(name: &str, source: &str, more: &str) -> String {
    format!("module \"{name}\" {{\n  source = \"{source}\"\n{more}}}\n")
}

fn vpc(version: &str, more: &str) -> String {
    call("vpc", "terraform-aws-modules/vpc/aws", &format!("\n  version = \"{version}\"\n{more}"))
}

fn on_aws_4(more: &str) -> World {
    let world = World::new(&format!("{CODE}\n{more}"), CLUSTER);
    world.lock("registry.terraform.io", "4.67.0");
    world
}

#[test]
fn bindings_are_manifests_where_the_kubernetes_provider_lacks_their_kinds() {
    for (version, has_kinds) in [("~> 1.11", false), ("2.6.1", false), ("2.7.0", true)] {
        let mut world = World::new(&(requiring("kubernetes", version) + CODE), CLUSTER);
        let stages = world.first_stages(&[]);
        assert_eq!(stages.contains("role_binding_v1"), has_kinds, "{stages}");
        for purpose in ["bindings", "bridge"] {
            let command = format!("apply -f ekshift-mill-{purpose}.yaml");
            assert_eq!(stages.contains(&command), !has_kinds, "{stages}");
        }
    }
}

#[test]
fn the_new_aws_provider_reaches_the_modules_beside_the_cluster_and_their_vpc() {
    let world = on_aws_4(&(call("a", "./base", "") + &call("b", "./base", "")));
    world.write("base/main.tf", &call("network", "../network", ""));
    let inputs = "\n  enable_classiclink   = false\n  enable_dns_hostnames = true\n";
    world.write("network/main.tf", &(requiring("aws", "~> 4.0") + &vpc("~> 3.14", inputs)));
    assert_snapshot!(shown(&world.stage(&[])));
}

#[test]
fn without_a_lock_a_module_beside_the_cluster_shows_that_the_provider_is_old() {
    let world = World::new(&(call("dns", "./dns", "") + CODE), CLUSTER);
    world.write("dns/versions.tf", &requiring("aws", "~> 4.0"));
    assert_eq!(world.stage(&[])["summary"], "upgrade the AWS provider");
}

#[test]
fn a_vpc_module_that_cannot_be_carried_over_is_named() {
    for code in [vpc("2.78.0", ""), vpc("3.14.2", "  enable_ipv6 = var.ipv6\n")] {
        assert!(refusal(&on_aws_4(&code)).contains("this version of the VPC module"));
    }
    let code = vpc("~> 5.0", "");
    let world = on_aws_4(&code);
    assert_eq!(world.stage(&[])["summary"], "upgrade the AWS provider");
    assert!(world.read("main.tf").ends_with(&code));
}

#[test]
fn a_downloaded_module_that_rules_the_new_provider_out_stops_the_stage() {
    let world = on_aws_4(&call("dns", "example/dns/aws", ""));
    let folder = ".terraform/modules/dns";
    let list = json!({"Modules": [{"Key": "dns", "Source": "example/dns/aws", "Dir": folder}]});
    world.write(".terraform/modules/modules.json", &list.to_string());
    world.write(&format!("{folder}/versions.tf"), &requiring("aws", "< 5"));
    let said = refusal(&world);
    assert!(said.contains("dns/versions.tf:3") && said.contains("rules out"), "{said}");

    world.write(&format!("{folder}/versions.tf"), &requiring("aws", ">= 4"));
    assert_eq!(world.stage(&[])["progress"], "stage");
}

#[test]
fn a_module_stays_where_terraform_is_too_old_for_its_next_version() {
    let mut community = World::new(COMMUNITY, "module.eks.aws_eks_cluster.this[0]");
    community.hold_aws_auth("module.eks.kubernetes_config_map_v1_data.aws_auth[0]");
    for mut world in [community, cloud_posse(CLOUD_POSSE)] {
        world.tool_version = "1.2.9";
        let stage = world.stage(&[]);
        let said = shown(&stage);
        assert_eq!(stage["progress"], "stage", "{said}");
        assert!(said.contains("needs a newer Terraform") && said.contains("state rm"), "{said}");
        assert!(!said.contains("+  version"), "{said}");
        assert!(stage["after_apply"][0].as_str().unwrap().starts_with("aws eks update-cluster"));
    }
}
