//! `check` on a large Terraform plan, beside jq and two other tools that guard plans.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use super::measure::{self, Cost};
use super::{Bench, Figure};

const PLAN_BYTES: usize = 100_000_000;
const CONFTEST: &str = "0.68.0";
const READTHEPLAN: &str = "0.4.0";

/// The least that a policy for conftest can do and still find what the plan hides.
const POLICY: &str = r#"package main

deny contains message if {
    some resource in input.resource_changes
    resource.type == "aws_eks_cluster"
    "delete" in resource.change.actions
    message := sprintf("%s is destroyed", [resource.address])
}
"#;

pub fn figures(bench: &Bench) -> Result<Vec<Figure>> {
    let tools = install_baselines()?;
    let plan = plan();
    let megabytes = plan.len() as f64 / 1e6;
    std::fs::write(bench.folder.join("plan.json"), plan)?;
    std::fs::write(bench.folder.join("policy.rego"), POLICY)?;

    // Each guard exits with its own status for "refused", which shows that it found the cluster.
    let (check, jq) = (
        bench.ekshift("check plan.json"),
        bench.command("jq", ".resource_changes|length plan.json"),
    );
    let [check, jq] = measure::medians(3, [(&check, 1), (&jq, 0)])?;
    let conftest = bench.command(tools.join("conftest"), "test --policy policy.rego plan.json");
    let readtheplan =
        bench.command(tools.join("readtheplan"), "analyze --fail-on dangerous plan.json");
    let beside = |name: &str, baseline: Cost| Figure {
        what: format!("`check`: a plan of {megabytes:.0} MB"),
        ekshift: check.to_string(),
        baseline: format!("{name}: {baseline}, {:.0} MB", baseline.megabytes),
        ratio: format!("{:.1} times faster", baseline.seconds / check.seconds),
        goal: None,
    };
    let again = |figure| Figure {
        what: "`check`: the same run".to_owned(),
        ekshift: String::new(),
        ..figure
    };
    Ok(vec![
        Figure {
            goal: Some(("at least 6", jq.seconds >= 6.0 * check.seconds)),
            ..beside("`jq '.resource_changes\\|length'`", jq)
        },
        again(beside(&format!("conftest {CONFTEST}"), measure::once(&conftest, 1)?)),
        again(beside(&format!("readtheplan {READTHEPLAN}"), measure::once(&readtheplan, 2)?)),
        Figure {
            what: "`check`: peak memory".to_owned(),
            ekshift: format!("{:.0} MB", check.megabytes),
            baseline: "the file's size".to_owned(),
            ratio: format!("{:.2} times as much", check.megabytes / megabytes),
            goal: Some(("under 2", check.megabytes < 2.0 * megabytes)),
        },
    ])
}

/// Returns the folder of the two programs.
fn install_baselines() -> Result<PathBuf> {
    let prefix = crate::workspace().join(".tools/baselines");
    crate::tools::install_prefix(
        &prefix,
        &[&format!("conftest={CONFTEST}"), "python=3.12", "pip"],
    )?;
    if !prefix
        .join(format!("lib/python3.12/site-packages/readtheplan-{READTHEPLAN}.dist-info"))
        .exists()
    {
        pip_install(&prefix, &format!("readtheplan=={READTHEPLAN}"))?;
    }
    Ok(prefix.join("bin"))
}

fn pip_install(prefix: &Path, package: &str) -> Result<()> {
    let mut pip = crate::downloader(prefix.join("bin/python"));
    pip.args(["-m", "pip", "install", "--quiet", package]).stdout(std::io::stderr());
    ensure!(pip.status()?.success(), "pip could not install {package}");
    Ok(())
}

/// Thousands of resources, one in five of them retagged, and a cluster that is replaced at the end.
fn plan() -> String {
    let sections = |resources: &[[Value; 4]]| {
        [0, 1, 2, 3].map(|n| resources.iter().map(|it| format!("{},", it[n])).collect::<String>())
    };
    let (filler, cluster) = (sections(&filler()), sections(&[cluster()]));
    let copies = PLAN_BYTES.div_ceil(filler.iter().map(String::len).sum());
    let [planned, changes, prior, configured] = [0, 1, 2, 3].map(|n| {
        let copy = |number| filler[n].replace("NUMBER", &format!("{number:06}"));
        (0..copies).map(copy).collect::<String>() + cluster[n].trim_end_matches(',')
    });
    format!(
        r#"{{"format_version":"1.2","terraform_version":"1.15.5","planned_values":{{"root_module":{{"resources":[{planned}]}}}},"resource_changes":[{changes}],"prior_state":{{"format_version":"1.0","values":{{"root_module":{{"resources":[{prior}]}}}}}},"configuration":{{"root_module":{{"resources":[{configured}]}}}},"applyable":true,"complete":true,"errored":false}}"#
    )
}

fn filler() -> Vec<[Value; 4]> {
    let statement = json!({"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "ecs-tasks.amazonaws.com"}});
    let trust = json!({"Version": "2012-10-17", "Statement": [statement]}).to_string();
    let rule = json!({"from_port": 443, "to_port": 443, "protocol": "tcp", "cidr_blocks": ["10.0.0.0/8"], "self": false});
    let kinds = [
        (
            "aws_iam_role",
            json!({"arn": "arn:aws:iam::111122223333:role/app-NUMBER", "path": "/", "assume_role_policy": trust}),
        ),
        (
            "aws_security_group",
            json!({"vpc_id": "vpc-0f1e2d3c", "ingress": [rule, rule], "egress": [rule]}),
        ),
        (
            "aws_s3_bucket",
            json!({"bucket": "app-NUMBER", "force_destroy": false, "versioning": [{"enabled": true, "mfa_delete": false}]}),
        ),
        (
            "aws_cloudwatch_log_group",
            json!({"retention_in_days": 30, "kms_key_id": null, "skip_destroy": false}),
        ),
        (
            "aws_sqs_queue",
            json!({"delay_seconds": 0, "fifo_queue": false, "max_message_size": 262_144}),
        ),
    ];
    let of_kind = |(kind, mut before): (&str, Value)| {
        let tags =
            json!({"Team": "team-NUMBER", "Environment": "production", "ManagedBy": "terraform"});
        (before["id"], before["name"]) = ("app-NUMBER".into(), "app-NUMBER".into());
        (before["tags"], before["tags_all"]) = (tags.clone(), tags);
        let (mut after, is_retagged) = (before.clone(), kind == "aws_sqs_queue");
        if is_retagged {
            after["tags"]["Team"] = "platform".into();
        }
        resource(
            kind,
            "app_NUMBER",
            if is_retagged { &["update"] } else { &["no-op"] },
            [before, after],
        )
    };
    kinds.into_iter().map(of_kind).collect()
}

fn cluster() -> [Value; 4] {
    let with_role = |role: &str| {
        json!({
            "name": "shop", "arn": "arn:aws:eks:us-east-1:111122223333:cluster/shop", "version": "1.32",
            "role_arn": format!("arn:aws:iam::111122223333:role/{role}"),
            "access_config": [{"authentication_mode": "API"}],
        })
    };
    resource("aws_eks_cluster", "this", &["delete", "create"], ["old", "new"].map(with_role))
}

/// A resource as it stands in the planned values, the changes, the prior state and the configuration.
fn resource(kind: &str, name: &str, actions: &[&str], [before, after]: [Value; 2]) -> [Value; 4] {
    let with = |key: &str, value: Value| {
        json!({
            "address": format!("{kind}.{name}"), "mode": "managed", "type": kind, "name": name,
            "provider_name": "registry.terraform.io/hashicorp/aws", key: value,
        })
    };
    let change = json!({
        "actions": actions, "before": before, "after": after,
        "after_unknown": {}, "before_sensitive": {"tags": {}}, "after_sensitive": {"tags": {}},
    });
    let expressions =
        json!({"name": {"constant_value": after["name"]}, "tags": {"references": ["local.tags"]}});
    [
        with("values", after),
        with("change", change),
        with("values", before),
        with("expressions", expressions),
    ]
}
