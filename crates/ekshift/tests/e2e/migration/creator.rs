//! The hidden creator, whom nobody names with `--creator`.

use ekshift_sandbox::{Moment, Sandbox};

use crate::support::{AccessWatch, Ekshift, ONLY_ACCESS, Point, access_grid, role};

/// Migrates as `caller`, and returns how the access of the two differed on the way.
fn migrate(creator: &str, caller: &str) -> (Sandbox, Vec<String>) {
    let sandbox = Sandbox::builder().creator(creator).start().unwrap();
    let ekshift = Ekshift::as_principal(&sandbox, caller);
    let plan = ekshift.plan(ONLY_ACCESS);
    let watch = AccessWatch::start_for(&sandbox, vec![creator.to_owned(), caller.to_owned()]);
    ekshift.apply(&plan, &[]).succeeds().says(&format!("The cluster's creator is {creator}"));
    let changes = watch.changes();
    assert_eq!(sandbox.mode(), "API");
    assert_eq!(ekshift.plan(ONLY_ACCESS).actions(), [""; 0]);
    drop(ekshift);
    (sandbox, changes)
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn unmapped_it_keeps_its_rights() {
    let (_, changes) = migrate(&role("cluster-bootstrap"), &role("security/BreakGlass"));
    assert_eq!(changes, [""; 0]);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn an_administrator_and_the_caller_it_keeps_its_username() {
    let creator = role("security/BreakGlass");
    let (sandbox, changes) = migrate(&creator, &creator);
    assert_eq!(changes, [""; 0]);
    assert_eq!(sandbox.whoami(&creator).unwrap().unwrap()["username"], "break-glass");
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn demoted_it_does_not_stay_promoted() {
    let creator = role("contractor");
    let (_, changes) = migrate(&creator, &role("security/BreakGlass"));
    // EKS promotes it at the first switch, and nothing can prevent that.
    let is_promotion =
        |line: &String| line.contains(&creator) && line.ends_with("Denied -> Allowed");
    assert!(!changes.is_empty() && changes.iter().all(is_promotion), "{changes:#?}");
    assert!(!changes.iter().any(|line| line.starts_with("at the end")), "{changes:#?}");
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn demoted_it_is_not_promoted_again_by_a_rollback() {
    let sandbox = Sandbox::builder().creator(&role("contractor")).start().unwrap();
    let (before, ekshift) =
        (access_grid(&sandbox), Ekshift::as_principal(&sandbox, &role("security/BreakGlass")));
    let apply = ekshift.apply_command(&ekshift.plan(ONLY_ACCESS), &[]);
    Point::kill_where(&sandbox, apply, |write| {
        write.moment == Moment::Before && write.call.path.ends_with("/aws-auth")
    });
    ekshift.rollback().succeeds();
    assert_eq!(before.differences(&access_grid(&sandbox)), [""; 0]);
}
