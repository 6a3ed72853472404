//! What `apply` wants to be sure of before it changes anything.

use ekshift_sandbox::Sandbox;
use serde_json::json;

use crate::support::{Ekshift, ONLY_ACCESS, PlanFile, Ran, role};

#[track_caller]
fn assert_nothing_changed(sandbox: &Sandbox) {
    let writes: Vec<_> =
        sandbox.calls().into_iter().filter(|it| it.write && !it.is_lease()).collect();
    assert!(writes.is_empty(), "{writes:#?}");
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn nothing_changes_without_consent_or_for_another_cluster() {
    let sandbox = Sandbox::builder().start().unwrap();
    let ekshift = Ekshift::new(&sandbox);
    let plan = ekshift.plan(ONLY_ACCESS);
    ekshift.run(&["apply", &plan.path]).exits(2).says("no terminal");
    Ran::of(ekshift.cautious_apply_command(&plan, &[])).exits(3).says("--allow-one-way");

    let doctored = |pointer: &str, value| {
        let mut json = plan.json.clone();
        *json.pointer_mut(pointer).unwrap() = value;
        ekshift.apply(&PlanFile { path: ekshift.file("other.plan", &json.to_string()), json }, &[])
    };
    let elsewhere = json!("arn:aws:eks:us-east-1:444455556666:cluster/shop");
    doctored("/cluster/arn", elsewhere).exits(2).says("the plan is for arn:aws:eks:us-east-1:4444");
    doctored("/cluster/created_at", json!("2020-01-01T00:00:00Z"))
        .exits(2)
        .says("was created at 2020");
    doctored("/applicable", json!(false)).exits(2).says("is a preview");
    doctored("/steps", json!([])).exits(3).says("does not cover");
    assert_nothing_changed(&sandbox);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_caller_who_could_not_finish_does_not_begin() {
    let auditor = role("auditor");
    let rules = json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": ["authorization.k8s.io"], "resources": ["*"], "verbs": ["create"]},
        {"apiGroups": ["", "coordination.k8s.io"], "resources": ["configmaps", "leases"], "verbs": ["*"]},
        {"apiGroups": ["rbac.authorization.k8s.io"], "resources": ["*"], "verbs": ["create", "delete"]},
    ]);
    let sandbox = Sandbox::builder().map_role(&auditor, "auditor", &[]).start().unwrap();
    let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": "auditor"}));
    let binding = json!({
        "apiVersion": version, "kind": "ClusterRoleBinding", "metadata": metadata,
        "roleRef": {"kind": "ClusterRole", "name": "auditor"}, "subjects": [{"kind": "User", "name": "auditor"}],
    });
    let cluster_role =
        json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules});
    sandbox.kube_create_all(&[cluster_role, binding]).unwrap();
    sandbox.create_role(&auditor).unwrap();

    let ekshift = Ekshift::as_principal(&sandbox, &auditor);
    let plan = ekshift.plan(ONLY_ACCESS);
    ekshift.apply(&plan, &[]).exits(2).says("a trial of \"bind ClusterRole cluster-admin");
    sandbox.deny("eks:AssociateAccessPolicy");
    sandbox.deny("iam:PassRole");
    let ran = Ekshift::new(&sandbox).apply(&plan, &[]).exits(2);
    ran.says("does not allow eks:AssociateAccessPolicy").says("iam:PassRole");
    assert_nothing_changed(&sandbox);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn on_a_terminal_a_one_way_step_needs_the_name_typed() {
    let sandbox = Sandbox::builder().start().unwrap();
    let ekshift = Ekshift::new(&sandbox);
    let plan = ekshift.plan(ONLY_ACCESS);
    let apply = ["apply", &plan.path, "--soak", "0s", "--settle", "0s"];
    let answering = |typed| ekshift.on_a_terminal(typed, &apply).exits(3);
    answering("n\n").says("role/ci/deploy");
    answering("y\nyes\n").says("type the cluster's name");
    assert_nothing_changed(&sandbox);

    let rows = sandbox.aws_auth().unwrap();
    answering("y\nshop\nshoe\n")
        .says("the next step cannot be undone: switch the authentication mode to API");
    assert_eq!((sandbox.mode(), sandbox.aws_auth().unwrap()), ("API_AND_CONFIG_MAP", rows));
}
