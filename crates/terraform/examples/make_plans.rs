//! Has Terraform and OpenTofu make the plans in `tests/plans` again, from the cases beside them.
//!
//! No server is needed: the state is made from plans of the code before the change, with made-up
//! values for what AWS would compute, and nothing is refreshed. Given a folder, it works there and
//! leaves the code and the state behind.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value, json};

const ACCOUNT: &str = "111122223333";

/// The file's name, the program, and the versions of the AWS and Kubernetes providers.
const VARIANTS: [[&str; 4]; 2] = [
    ["terraform-aws6", "terraform", "6.46.0", "3.1.0"],
    ["tofu-aws5", "tofu", "5.100.0", "2.38.0"],
];

const PROVIDERS: &str = r#"
terraform {
  required_providers {
    aws        = { source = "hashicorp/aws", version = "AWS_VERSION" }
    kubernetes = { source = "hashicorp/kubernetes", version = "KUBERNETES_VERSION" }
  }
}
provider "aws" {
  region                      = "us-east-1"
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}
"#;

fn main() -> Result<()> {
    let home = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (plans, tools) = (home.join("tests/plans"), home.join("../../.tools"));
    let cases = read_cases(&plans)?;
    for [name, program, aws, kubernetes] in VARIANTS {
        let temporary = tempfile::tempdir()?;
        let kept = std::env::args_os().nth(1).map(|folder| Path::new(&folder).join(name));
        let folder = kept.unwrap_or_else(|| temporary.path().to_owned());
        let root = Root { folder, tools: tools.clone(), program };
        let providers =
            PROVIDERS.replace("AWS_VERSION", aws).replace("KUBERNETES_VERSION", kubernetes);
        let calls = cases
            .iter()
            .map(|(name, _)| format!("module \"{name}\" {{ source = \"./{name}\" }}\n"));
        root.write("main.tf", &(providers + &calls.collect::<String>()))?;
        root.write("cluster/main.tf", &fs::read_to_string(plans.join("cluster/main.tf"))?)?;
        root.write_cases(&cases, '+')?;
        root.settle(&cases)?;
        root.write_cases(&cases, '-')?;
        fs::write(plans.join(format!("{name}.json")), trimmed(root.plan()?))?;
        eprintln!("wrote {name}.json");
    }
    Ok(())
}

/// Each case's name and lines. `#include NAME` stands for the lines of the piece `=== _NAME`.
fn read_cases(plans: &Path) -> Result<Vec<(String, String)>> {
    let mut all = Vec::new();
    for file in fs::read_dir(plans.join("cases"))? {
        for section in fs::read_to_string(file?.path())?.split("=== ").skip(1) {
            let (heading, lines) = section.split_once('\n').context("a case is empty")?;
            all.push((heading.to_owned(), lines.to_owned()));
        }
    }
    all.sort();
    let (pieces, mut cases): (Vec<_>, Vec<_>) =
        all.into_iter().partition(|(name, _)| name.starts_with('_'));
    for (name, lines) in &mut cases {
        for (piece, text) in &pieces {
            for sign in ["-", "+", " "] {
                let signed = |line: &str| {
                    format!(
                        "{}\n",
                        line.strip_prefix(' ')
                            .map_or(line.to_owned(), |rest| format!("{sign}{rest}"))
                    )
                };
                *lines = lines.replace(
                    &format!("{sign}#include {}\n", &piece[1..]),
                    &text.lines().map(signed).collect::<String>(),
                );
            }
        }
        ensure!(!lines.contains("#include"), "{name} includes a piece that does not exist");
        *lines = lines.replace("CASE", name).replace("IAM:", &format!("arn:aws:iam::{ACCOUNT}:"));
    }
    Ok(cases)
}

struct Root {
    folder: PathBuf,
    tools: PathBuf,
    program: &'static str,
}

impl Root {
    fn write(&self, path: &str, text: &str) -> Result<()> {
        let path = self.folder.join(path);
        fs::create_dir_all(path.parent().context("no folder")?)?;
        Ok(fs::write(path, text)?)
    }

    /// Writes each case as a module, without the lines that begin with `omit`.
    fn write_cases(&self, cases: &[(String, String)], omit: char) -> Result<()> {
        for (name, lines) in cases {
            let kept = lines.lines().filter(|line| !line.starts_with(omit));
            let code: String =
                kept.map(|line| format!("{}\n", line.get(1..).unwrap_or_default())).collect();
            self.write(&format!("{name}/main.tf"), &code)?;
        }
        self.run(&["init", "-no-color"]).map(drop)
    }

    fn run(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        let output = ekshift_loopback::command(self.tools.join("terraform/bin").join(self.program))
            .args(arguments)
            .current_dir(&self.folder)
            .env("TF_CLI_CONFIG_FILE", self.tools.join("terraform.tfrc"))
            .output()
            .context("cannot run Terraform; `cargo xtask tools` installs it")?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        Ok(output.stdout)
    }

    fn plan(&self) -> Result<Value> {
        self.run(&["plan", "-refresh=false", "-no-color", "-out=plan.out"])?;
        Ok(serde_json::from_slice(&self.run(&["show", "-json", "plan.out"])?)?)
    }

    /// Writes what each plan would leave as the state, until there is nothing left to do.
    fn settle(&self, cases: &[(String, String)]) -> Result<()> {
        let mut unsettled = Vec::new();
        for _ in 0..5 {
            let plan = self.plan()?;
            let changes = plan["resource_changes"].as_array().context("the plan is empty")?;
            let pending = changes
                .iter()
                .filter(|change| change["change"]["before"] != change["change"]["after"]);
            unsettled = pending
                .map(|c| format!("{} {}", c["address"], c["change"]["after_unknown"]))
                .collect();
            eprintln!("{}: {} resources to settle", self.program, unsettled.len());
            self.write(
                "terraform.tfstate",
                &state(&plan, changes, unsettled.is_empty().then_some(cases)).to_string(),
            )?;
            if unsettled.is_empty() {
                return Ok(());
            }
        }
        bail!("these never settle: {}", unsettled.join("\n"))
    }
}

/// With `cases`, the resources that a line `#taint ADDRESS` names are tainted.
fn state(plan: &Value, changes: &[Value], cases: Option<&[(String, String)]>) -> Value {
    let taints = cases.into_iter().flatten().flat_map(|(name, lines)| {
        lines.lines().filter_map(move |line| {
            Some(format!("module.{name}.{}", line.strip_prefix(" #taint ")?))
        })
    });
    let taints: Vec<String> = taints.collect();
    let mut resources: Vec<Value> = Vec::new();
    for change in
        changes.iter().filter(|c| c["mode"] == "managed" && !c["change"]["after"].is_null())
    {
        let mut attributes = change["change"]["after"].clone();
        compute(change, &mut attributes);
        let version = schema_version(&plan["planned_values"], &change["address"]);
        let mut instance = json!({"schema_version": version, "attributes": attributes});
        instance["sensitive_attributes"] = sensitive_paths(&change["change"]["after_sensitive"]);
        if !change["index"].is_null() {
            instance["index_key"] = change["index"].clone();
        }
        if taints.iter().any(|address| change["address"] == **address) {
            instance["status"] = json!("tainted");
        }
        let provider = format!("provider[{}]", change["provider_name"]);
        let resource = json!({"module": change["module_address"], "mode": "managed", "type": change["type"], "name": change["name"], "provider": provider, "instances": [instance]});
        let is_sibling = |other: &&mut Value| {
            ["module", "type", "name"].iter().all(|key| other[key] == resource[key])
        };
        match resources
            .last_mut()
            .filter(is_sibling)
            .and_then(|other| other["instances"].as_array_mut())
        {
            Some(instances) => instances.push(instance),
            None => resources.push(resource),
        }
    }
    json!({"version": 4, "terraform_version": "1.5.0", "serial": 1, "lineage": "cases", "resources": resources})
}

/// The cases mark only keys of a map, such as `data.mapRoles`.
fn sensitive_paths(mask: &Value) -> Value {
    let keys = |(name, map): (&String, &Value)| {
        let marked = map.as_object().into_iter().flatten().filter(|(_, mark)| **mark == true);
        let index = |key| json!({"type": "index", "value": {"value": key, "type": "string"}});
        marked
            .map(|(key, _)| json!([{"type": "get_attr", "value": name}, index(key)]))
            .collect::<Vec<_>>()
    };
    mask.as_object().into_iter().flatten().flat_map(keys).collect()
}

fn schema_version(planned: &Value, address: &Value) -> Option<u64> {
    match planned {
        Value::Array(items) => items.iter().find_map(|item| schema_version(item, address)),
        Value::Object(_) if planned["address"] == *address => planned["schema_version"].as_u64(),
        Value::Object(fields) => ["root_module", "resources", "child_modules"]
            .iter()
            .find_map(|key| schema_version(fields.get(*key)?, address)),
        _ => None,
    }
}

/// Fills in what AWS and Kubernetes would, where it is not set yet.
fn compute(change: &Value, values: &mut Value) {
    let case =
        change["module_address"].as_str().unwrap_or_default().split('.').nth(1).unwrap_or_default();
    let text = |key: &str| values[key].as_str().unwrap_or_default().to_owned();
    let name = if text("name_prefix").is_empty() {
        text("name")
    } else {
        text("name_prefix") + "20260101"
    };
    let iam = |kind: &str| format!("arn:aws:iam::{ACCOUNT}:{kind}{}{name}", text("path"));
    let eks = format!("arn:aws:eks:us-east-1:{ACCOUNT}");
    let (cluster, principal) = (text("cluster_name"), text("principal_arn"));
    let computed = match change["type"].as_str().unwrap_or_default() {
        "aws_iam_role" => {
            json!({"arn": iam("role"), "id": name, "name": name, "name_prefix": "", "inline_policy": [], "managed_policy_arns": []})
        }
        "aws_iam_user" => json!({"arn": iam("user"), "id": name}),
        "aws_iam_instance_profile" => {
            json!({"arn": iam("instance-profile"), "id": name, "name_prefix": ""})
        }
        "aws_eks_cluster" => json!({
            "arn": format!("{eks}:cluster/{name}"),
            "id": name,
            "certificate_authority": [],
            "upgrade_policy": [{"support_type": "EXTENDED"}],
            "control_plane_scaling_config": [],
            "compute_config": [],
            "storage_config": [],
            "identity": [{"oidc": [{"issuer": "https://oidc.eks.us-east-1.amazonaws.com/id/EXAMPLE"}]}],
            "access_config": [{"authentication_mode": "CONFIG_MAP", "bootstrap_cluster_creator_admin_permissions": true}],
            "kubernetes_network_config": [{"ip_family": "ipv4", "service_ipv4_cidr": "10.100.0.0/16", "elastic_load_balancing": []}],
            "vpc_config": [{"cluster_security_group_id": format!("sg-{case}"), "public_access_cidrs": ["0.0.0.0/0"]}],
        }),
        "aws_eks_access_entry" => {
            let role = principal.rsplit('/').next().unwrap_or_default();
            let (username, groups) = match text("type").as_str() {
                "STANDARD" => (
                    format!("arn:aws:sts::{ACCOUNT}:assumed-role/{role}/{{{{SessionName}}}}"),
                    json!([]),
                ),
                _ => ("system:node:{{EC2PrivateDNSName}}".to_owned(), json!(["system:nodes"])),
            };
            json!({"id": format!("{cluster}:{principal}"), "user_name": username, "kubernetes_groups": groups})
        }
        "aws_eks_node_group" => {
            json!({"ami_type": "AL2023_x86_64_STANDARD", "instance_types": ["m5.large"], "resources": [], "update_config": [], "node_repair_config": [], "launch_template": [{"name": case}]})
        }
        "aws_eks_addon" => json!({"configuration_values": "", "namespace_config": []}),
        "aws_kms_key" => {
            json!({"arn": format!("arn:aws:kms:us-east-1:{ACCOUNT}:key/{case}"), "multi_region": false})
        }
        "aws_security_group" => {
            json!({"id": format!("sg-{case}-{name}"), "ingress": [], "egress": [], "name_prefix": ""})
        }
        "aws_launch_template" => json!({"id": "lt-0123456789abcdef0", "metadata_options": []}),
        _ => json!({}),
    };
    let unknown = &change["change"]["after_unknown"];
    fill(values, &json!({"id": case, "tags_all": {}}), unknown);
    fill(values, &computed, unknown);
}

fn fill(values: &mut Value, computed: &Value, unknown: &Value) {
    match computed {
        _ if *unknown == true => *values = computed.clone(),
        Value::Object(fields) if values.is_object() => {
            for (key, field) in fields.iter().filter(|(key, _)| !unknown[key].is_null()) {
                fill(&mut values[key], field, &unknown[key]);
            }
        }
        Value::Array(items) => {
            let blocks = values.as_array_mut().into_iter().flatten().zip(items).enumerate();
            blocks.for_each(|(at, (block, item))| fill(block, item, &unknown[at]));
        }
        _ => {}
    }
}

/// The changes and the configuration without what is empty, one resource or module to a line.
fn trimmed(mut plan: Value) -> String {
    let mut changes = plan["resource_changes"].take();
    let mut calls = plan["configuration"]["root_module"]["module_calls"].take();
    changes.as_array_mut().into_iter().flatten().for_each(|resource| {
        // For these, Terraform repeats `before`.
        if resource["change"]["actions"][0] == "no-op" {
            resource["change"]["after"] = Value::Null;
        }
        prune(resource, false);
    });
    prune(&mut calls, false);
    let changes: Vec<String> =
        changes.as_array().into_iter().flatten().map(Value::to_string).collect();
    let calls: Vec<String> = calls
        .as_object()
        .into_iter()
        .flatten()
        .map(|(name, call)| format!("\"{name}\":{call}"))
        .collect();
    format!(
        "{{\"format_version\":{},\"terraform_version\":{},\"errored\":false,\"resource_changes\":[\n{}\n],\
         \"configuration\":{{\"root_module\":{{\"module_calls\":{{\n{}\n}}}}}}}}\n",
        plan["format_version"],
        plan["terraform_version"],
        changes.join(",\n"),
        calls.join(",\n")
    )
}

/// Returns whether anything is left. In a mask, `false` says nothing.
fn prune(value: &mut Value, is_mask: bool) -> bool {
    let unread = "provider_name module_address schema_version before_identity after_identity variables source";
    match value {
        Value::Object(fields) => {
            fields.retain(|key, field| {
                let is_mask = is_mask || key.ends_with("_sensitive") || key == "after_unknown";
                !unread.split(' ').any(|name| name == key) && prune(field, is_mask)
            });
            *fields != Map::new()
        }
        Value::Array(items) => {
            items.iter_mut().map(|item| prune(item, is_mask)).filter(|kept| *kept).count() > 0
        }
        Value::Null => false,
        Value::Bool(set) => *set || !is_mask,
        _ => true,
    }
}
