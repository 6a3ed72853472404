//! Steps that fail, stall or are killed.

use ekshift_sandbox::{Faults, Moment};

use super::*;
use crate::support::{Point, kill_at_writes};

const SHORT_WAIT: &[&str] = &["--timeout", "3s"];

fn ignoring_prefix_delegation() -> Faults {
    Faults {
        ignored_values: vec!["vpc-cni:env.ENABLE_PREFIX_DELEGATION".into()],
        ..Faults::default()
    }
}

fn stalling() -> Faults {
    Faults { stalled_addons: vec!["vpc-cni".into()], ..Faults::default() }
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_failed_adoption_is_rolled_back() {
    let sandbox = Sandbox::builder().start().unwrap();
    let cases = [
        (Faults { failed_updates: 1, ..Faults::default() }, &[][..], "CREATE_FAILED"),
        (ignoring_prefix_delegation(), &[], "ENABLE_PREFIX_DELEGATION is false and should be true"),
        (stalling(), SHORT_WAIT, "vpc-cni to become ACTIVE"),
    ];
    let (ekshift, start) = (Ekshift::new(&sandbox), objects(&sandbox));
    let adoption = plan(&ekshift, "{}");
    for (faults, arguments, reason) in cases {
        sandbox.set_faults(faults);
        ekshift.apply(&adoption, arguments).exits(2).says(reason);
        assert_eq!((managed(&sandbox).len(), objects(&sandbox)), (0, start.clone()), "{reason}");
        assert_deletes_preserved(&sandbox);
    }
    sandbox.set_faults(Faults::default());
    ekshift.apply(&adoption, &[]).succeeds();
    assert_eq!(managed(&sandbox).len(), 3);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_bad_update_goes_back_and_a_stuck_one_is_taken_from_eks() {
    let sandbox = Sandbox::builder().start().unwrap();
    let ekshift = Ekshift::new(&sandbox);
    let target = |cni: &str| {
        format!("{{coredns: {{managed: false}}, kube-proxy: {{managed: false}}, vpc-cni: {cni}}}")
    };
    ekshift.apply(&plan(&ekshift, &target("{}")), &[]).succeeds();
    let (addons, start) = (managed(&sandbox), objects(&sandbox));
    let update = plan(&ekshift, &target("{version: v1.19.6-eksbuild.1}"));

    sandbox.set_faults(ignoring_prefix_delegation());
    ekshift.apply(&update, &[]).exits(2).says("ENABLE_PREFIX_DELEGATION");
    assert_eq!((managed(&sandbox), objects(&sandbox)), (addons, start.clone()));

    sandbox.set_faults(stalling());
    ekshift.apply(&update, SHORT_WAIT).exits(2).says("vpc-cni is self-managed now");
    assert_eq!((managed(&sandbox).len(), objects(&sandbox)), (0, start));
    assert_deletes_preserved(&sandbox);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_run_that_is_killed_at_any_write_ends_the_same_when_it_is_run_again() {
    let sandbox = Sandbox::builder().start().unwrap();
    let patch = "[{op: add, path: /spec/template/spec/tolerations/-, value: {key: once, operator: Exists}}]";
    let target = format!(
        "{{vpc-cni: {{version: v1.19.6-eksbuild.1}}, coredns: {{managed: false}}, kube-proxy: {{managed: false, patch: {patch}}}}}"
    );
    let is_still_tuned = || {
        assert!(
            get(&sandbox, CNI)["spec"]
                .to_string()
                .contains(r#"{"name":"ENABLE_PREFIX_DELEGATION","value":"true"}"#)
        )
    };
    let end_state = || (managed(&sandbox), objects(&sandbox), leftovers(&sandbox));
    kill_at_writes(
        &sandbox,
        4,
        |ekshift| plan_arguments(ekshift, &target),
        is_still_tuned,
        end_state,
    );
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_run_that_is_killed_on_its_way_back_blocks_plans_until_rollback_ends_it() {
    let sandbox = Sandbox::builder().faults(ignoring_prefix_delegation()).start().unwrap();
    let (ekshift, start) = (Ekshift::new(&sandbox), objects(&sandbox));
    let apply = ekshift.apply_command(&plan(&ekshift, "{}"), &[]);
    Point::kill_where(&sandbox, apply, |write| {
        write.call.action == "PUT" && write.call.path.contains("/daemonsets/")
    });
    assert_ne!(objects(&sandbox), start);

    ekshift
        .run(&["plan", "--cluster", "shop", "--only", "addons"])
        .exits(1)
        .says("addon-half-undone");
    ekshift.rollback().succeeds();
    assert_eq!((managed(&sandbox).len(), objects(&sandbox)), (0, start));
    assert_deletes_preserved(&sandbox);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn another_machine_does_the_read_back_that_a_killed_run_missed() {
    let sandbox = Sandbox::builder().faults(ignoring_prefix_delegation()).start().unwrap();
    let (first, start) = (Ekshift::new(&sandbox), objects(&sandbox));
    let adoption = plan(&first, "{}");
    Point::kill_where(
        &sandbox,
        first.apply_command(&adoption, &["--lock-duration", "2s"]),
        |write| write.call.action == "CreateAddon" && write.moment == Moment::After,
    );
    assert_eq!(managed(&sandbox)["vpc-cni"][1], "ACTIVE");

    let second = Ekshift::new(&sandbox);
    let mut attempts = std::iter::repeat_with(|| second.apply(&adoption, &[])).take(100);
    let ran = attempts.find(|ran| !ran.stderr.contains("locked")).expect("the lock runs out");
    ran.exits(2).says("ENABLE_PREFIX_DELEGATION is false");
    assert_eq!((managed(&sandbox).len(), objects(&sandbox)), (0, start));
}
