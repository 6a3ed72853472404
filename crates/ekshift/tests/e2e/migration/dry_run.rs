//! `--dry-run`, and the drift of a copied binding.

use std::path::Path;

use ekshift_sandbox::{Answer, Question, Sandbox};

use crate::support::{Ekshift, ONLY_ACCESS, Ran, role};

fn without_writes(sandbox: &Sandbox, run: impl FnOnce() -> Ran) -> Ran {
    let earlier = sandbox.calls().len();
    let ran = run();
    let writes = sandbox.calls().into_iter().skip(earlier).filter(|call| call.write);
    assert_eq!(Vec::from_iter(writes.map(|call| call.path)), [""; 0], "{ran}");
    ran
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_dry_run_checks_and_lists_and_writes_nothing() {
    let sandbox = Sandbox::builder().mode("API_AND_CONFIG_MAP").start().unwrap();
    let ekshift = Ekshift::new(&sandbox);
    let plan = ekshift.plan(ONLY_ACCESS);
    let apply = || ekshift.run(&["apply", &plan.path, "--dry-run"]);

    let steps = format!("A real run would take {} steps", plan.actions().len());
    without_writes(&sandbox, apply).succeeds().says(&steps).says("to API (one-way)");
    assert!(!Path::new(&ekshift.path("ekshift")).exists());
    sandbox.deny("eks:CreateAccessEntry");
    without_writes(&sandbox, apply).exits(2).says("does not allow eks:CreateAccessEntry");
    sandbox.allow_all();

    let digest = plan.json["digest"].as_str().unwrap();
    Ran::of(ekshift.cautious_apply_command(&plan, &["--digest", digest])).exits(3).says(digest);
    let journal = std::fs::read(ekshift.journal()).unwrap();
    let rollback = || ekshift.run(&["rollback", "--cluster", "shop", "--dry-run"]);
    without_writes(&sandbox, rollback).succeeds().says("delete the entry of");
    without_writes(&sandbox, apply).succeeds().says("A real run would take 3 steps");
    assert_eq!(std::fs::read(ekshift.journal()).unwrap(), journal);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_right_that_was_revoked_does_not_live_on_in_a_copy() {
    let sandbox = Sandbox::builder().start().unwrap();
    let ekshift = Ekshift::new(&sandbox);
    ekshift.apply(&ekshift.plan(ONLY_ACCESS), &[]).succeeds();
    let gate = ["plan", "--cluster", "shop", "--only", "access", "--fail-on", "change"];
    ekshift.run(&gate).succeeds();

    let original = "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/system:monitoring";
    sandbox.kube_delete(original).unwrap();
    let can_scrape = || sandbox.can(&role("metrics-scraper"), &Question::new("get", "/metrics"));
    assert_eq!(can_scrape().unwrap(), Answer::Allowed);
    ekshift.run(&gate).exits(1).says("[copied-binding-stale]");

    ekshift.apply(&ekshift.plan(ONLY_ACCESS), &[]).succeeds();
    sandbox.wait_until("the right to go", || Ok(can_scrape()? == Answer::Denied)).unwrap();
    ekshift.run(&gate).succeeds();
}
