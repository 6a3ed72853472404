//! One case of the plans that Terraform made for the tests, edited, through every rule of `check`.
#![no_main]

use std::sync::LazyLock;

use ekshift_fuzz::Editable;
use serde_json::{Value, json};

const PLAN: &str = include_str!("../../crates/terraform/tests/plans/terraform-aws6.json");

static CASES: LazyLock<Vec<Editable>> = LazyLock::new(|| {
    let plan: Value = serde_json::from_str(PLAN).expect("the plan is JSON");
    let calls = plan["configuration"]["root_module"]["module_calls"].as_object();
    let case = |(name, call): (&String, &Value)| {
        let prefix = format!("module.{name}.");
        let changes = plan["resource_changes"].as_array().into_iter().flatten();
        let is_its = |it: &&Value| it["address"].as_str().is_some_and(|a| a.starts_with(&prefix));
        Editable::new(json!({
            "format_version": plan["format_version"],
            "resource_changes": changes.filter(is_its).collect::<Vec<_>>(),
            "configuration": {"root_module": {"module_calls": {name: call}}},
        }))
    };
    calls.expect("each case is a module").iter().map(case).collect()
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((number, edits)) = bytes.split_first() else { return };
    let plan = CASES[usize::from(*number) % CASES.len()].edited(edits);
    ekshift_fuzz::check_terraform_plan(plan.to_string().as_bytes());
});
