//! Faults of AWS, of the network and of the disk.

use std::collections::BTreeSet;
use std::time::Duration;

use ekshift_sandbox::{Faults, Flow, Injected, Moment, Sandbox, Write};
use serde_json::json;

use super::is_on_the_bridge;
use crate::support::{ClusterState, Ekshift, ONLY_ACCESS, Ran, access_grid, leftovers, stop_at};

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn throttled_and_with_replies_lost_it_creates_nothing_twice() {
    let sandbox = Sandbox::builder().start().unwrap();
    let migrate = |faults| {
        sandbox.reset().unwrap();
        sandbox.set_faults(faults);
        let ekshift = Ekshift::new(&sandbox);
        ekshift.apply(&ekshift.plan(ONLY_ACCESS), &[]).succeeds();
        (ClusterState::of(&sandbox), leftovers(&sandbox))
    };
    let undisturbed = migrate(Faults::default());
    let faults = Faults {
        throttle: 0.2,
        lost_replies: 0.2,
        server_errors: 0.03,
        page_size: Some(4),
        ..Faults::default()
    };
    assert_eq!(migrate(faults), undisturbed);

    let calls = sandbox.calls();
    for fault in [Injected::Throttled, Injected::LostReply] {
        assert!(calls.iter().any(|call| call.fault == Some(fault)), "no {fault:?}");
    }
    let updates = sandbox.eks("GET", "/clusters/shop/updates", json!({})).unwrap();
    assert_eq!(updates["updateIds"].as_array().unwrap().len(), 2);
    let creations = calls.iter().filter(|call| call.action == "CreateAccessEntry");
    let distinct = |key: &str| {
        creations.clone().map(|it| it.body[key].to_string()).collect::<BTreeSet<_>>().len()
    };
    assert_eq!(distinct("clientRequestToken"), distinct("principalArn"));
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_failed_update_stops_it_and_one_of_eks_is_waited_out() {
    let sandbox = Sandbox::builder().start().unwrap();
    let ekshift = Ekshift::new(&sandbox);
    let plan = ekshift.plan(ONLY_ACCESS);
    sandbox.set_faults(Faults { failed_updates: 1, ..Faults::default() });
    ekshift.apply(&plan, &[]).exits(2).says("as Failed").says("is in CONFIG_MAP mode");

    sandbox
        .set_faults(Faults { platform_update: Some(Duration::from_secs(1)), ..Faults::default() });
    ekshift.apply(&plan, &[]).succeeds();
    assert!(
        sandbox.calls().iter().any(|it| it.action == "UpdateClusterConfig" && it.status == 409)
    );
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn expired_credentials_stop_it_and_new_ones_carry_on() {
    let sandbox = Sandbox::builder().start().unwrap();
    let (before, ekshift) = (access_grid(&sandbox), Ekshift::new(&sandbox));
    let plan = ekshift.plan(ONLY_ACCESS);
    let ran =
        stop_at(&sandbox, ekshift.apply_command(&plan, &[]), is_on_the_bridge, |sandbox, _| {
            sandbox.expire_credentials();
            Flow::Continue
        });
    ran.exits(2).says("the AWS credentials do not work").says("To carry on");
    assert_eq!(before.differences(&access_grid(&sandbox)), [""; 0]);
    ekshift.apply(&plan, &[]).succeeds();
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_step_that_fails_its_check_is_undone() {
    let sandbox = Sandbox::builder().start().unwrap();
    let (before, ekshift) = (access_grid(&sandbox), Ekshift::new(&sandbox));
    let deploy = crate::support::role("ci/deploy");
    let (created, path) = (deploy.clone(), sandbox.entry_path(&deploy));
    let is_created =
        move |it: &Write| it.moment == Moment::After && it.call.body["principalArn"] == created;
    let apply = ekshift.apply_command(&ekshift.plan(ONLY_ACCESS), &[]);
    let ran = stop_at(&sandbox, apply, is_created, move |sandbox, _| {
        sandbox
            .eks("POST", &path, json!({"username": "deploy", "kubernetesGroups": ["viewers"]}))
            .unwrap();
        Flow::Continue
    });
    ran.exits(2).says("That step was undone").says("ekshift rollback --cluster shop");
    assert!(!sandbox.access_entries().iter().any(|entry| entry["principalArn"] == deploy));
    assert_eq!(before.differences(&access_grid(&sandbox)), [""; 0]);
}

/// A limit on file size stands in for the disk: the write is cut short and then fails.
#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_full_disk_stops_it_before_the_call() {
    let sandbox = Sandbox::builder().start().unwrap();
    let (before, rows) = (access_grid(&sandbox), sandbox.aws_auth().unwrap());
    let ekshift = Ekshift::new(&sandbox);
    let plan = ekshift.plan(ONLY_ACCESS);
    let apply = ekshift.apply_command(&plan, &[]);
    for blocks_of_512_bytes in [0, 8, 24] {
        let mut shell = ekshift.program("sh");
        shell.args(["-c", &format!("ulimit -f {blocks_of_512_bytes}; exec \"$@\""), "sh"]);
        shell.arg(apply.get_program()).args(apply.get_args());
        Ran::of(shell).exits(2).says("cannot write the journal");
        assert_eq!(before.differences(&access_grid(&sandbox)), [""; 0]);
        assert_eq!(sandbox.aws_auth().unwrap(), rows);

        let journal = std::fs::read_to_string(ekshift.journal()).unwrap();
        for token in
            sandbox.calls().iter().filter_map(|call| call.body["clientRequestToken"].as_str())
        {
            assert!(journal.contains(token), "a call was made whose intent is not on disk");
        }
    }
    assert_eq!(sandbox.mode(), "API_AND_CONFIG_MAP");
    ekshift.apply(&plan, &[]).succeeds();
}
