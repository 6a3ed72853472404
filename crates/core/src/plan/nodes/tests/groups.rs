//! How each kind of pool is rolled.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use super::{assert_blocks, assert_warns};
use crate::Verdict;
use crate::fixture::Fixture;
use crate::fixture::running::NEW_ROLE;

const ROLL: &str = "roll_nodes: true\n";
const MAIN: &str = "node group main";

/// The control plane is one minor ahead of `main`.
fn lagging() -> Fixture {
    let mut fixture = Fixture::running("1.31");
    fixture.cluster["version"] = json!("1.32");
    fixture
}

#[test]
fn no_node_is_touched_unless_the_target_asks_and_it_is_behind() {
    let of_nodes = |mut fixture: Fixture, target| {
        let planned = fixture.plan_for(target);
        planned.actions().iter().filter(|it| it.contains("group")).count()
    };
    assert_eq!(of_nodes(lagging(), NEW_ROLE.trim_start_matches(ROLL)), 0);
    assert_eq!(of_nodes(Fixture::running("1.32"), ROLL), 0);
    assert_warns(&lagging().plan_for("roll_nodes: [mian]"), "roll-target-unmatched", "no group");
}

#[test]
fn a_new_role_takes_a_second_group_and_retires_the_old_role_last() {
    let planned = Fixture::running("1.32").plan_for(NEW_ROLE);
    let mut actions = planned.actions();
    actions.retain(|action| !action.contains("aws-auth"));
    assert_eq!(
        actions,
        [
            "create-entry",
            "create-node-group",
            "drain-node-group",
            "delete-node-group",
            "delete-entry"
        ]
    );
    assert_warns(&planned, "group-replaced", "takes this one's place");
    assert_eq!(planned.plan.verdict, Verdict::Proven, "{:#?}", planned.plan.not_evaluated);
}

#[test]
fn a_new_version_is_left_to_eks_which_waits_only_for_budgets() {
    let mut fixture = lagging();
    assert_warns(&fixture.plan_for(ROLL), "roll-outruns-workload", "shop/web");
    fixture.budget("web", json!({"minAvailable": 1}));
    let planned = fixture.plan_for(ROLL);
    assert!(
        planned.actions().contains(&"update-node-group")
            && !planned.has_finding("roll-outruns-workload")
    );
    fixture.change_group(json!({"updateConfig": {"updateStrategy": "MINIMAL"}}));
    assert_warns(&fixture.plan_for(ROLL), "group-terminates-first", "MINIMAL");
}

#[test]
fn a_roll_needs_the_pods() {
    let mut fixture = lagging();
    fixture.documents.retain(|document| document["kind"] != "Pod");
    assert_blocks(&fixture.plan_for(ROLL), "roll-facts-missing", "pods");
}

#[test]
fn nodes_that_would_not_come_up_are_not_launched() {
    let arm = format!("{ROLL}node_groups: {{main: {{ami_type: AL2023_ARM_64_STANDARD}}}}");
    assert_blocks(&lagging().plan_for(&arm), "group-image-refused", MAIN);

    let mut unhealthy = lagging();
    let issue = json!({"code": "Ec2SubnetNotFound", "message": "subnet-a does not exist"});
    unhealthy.change_group(json!({"health": {"issues": [issue]}}));
    assert_blocks(&unhealthy.plan_for(ROLL), "group-not-healthy", MAIN);

    let mut distrusting = lagging();
    let trust = json!({"Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": "lambda.amazonaws.com"}}]});
    distrusting.roles.last_mut().unwrap()["AssumeRolePolicyDocument"] = trust;
    assert_blocks(
        &distrusting.plan_for(NEW_ROLE),
        "new-nodes-cannot-join",
        "arn:aws:iam::111122223333:role/new",
    );

    let mut flagged = lagging();
    flagged.change_group(json!({"launchTemplate": {"id": "lt-1", "version": "1"}}));
    flagged.template(&[
        json!({"UserData": STANDARD.encode("kubelet --keep-terminated-pod-volumes=true")}),
    ]);
    assert_blocks(
        &flagged.plan_for(ROLL),
        "kubelet-flag-removed",
        "workers --keep-terminated-pod-volumes",
    );
}

#[test]
fn a_self_managed_group_is_rolled_once_its_template_has_the_new_role() {
    let with_profiles = |names: &[&str]| {
        let mut fixture = Fixture::running("1.32");
        fixture.scaling_group("1.32");
        fixture.template(&Vec::from_iter(
            names.iter().map(|it| json!({"IamInstanceProfile": {"Name": it}})),
        ));
        fixture.plan_for(NEW_ROLE)
    };
    let behind = with_profiles(&["nodes"]);
    assert_eq!(behind.finding("launch-settings-behind").subject, "Auto Scaling group batch");
    assert_eq!(behind.actions_on("role/nodes"), [""; 0]);
    let ready = with_profiles(&["nodes", "new"]);
    assert!(ready.actions().contains(&"roll-auto-scaling-group"));
    assert_eq!(ready.actions_on("role/nodes"), ["delete-entry"]);
}

#[test]
fn karpenter_replaces_its_own_nodes_unless_something_holds_it() {
    let with = |pool| {
        let mut fixture = Fixture::running("1.32");
        fixture.karpenter("1.31", pool, "al2023@latest");
        fixture.plan_for(ROLL)
    };
    assert!(with(json!({})).actions().contains(&"await-karpenter"));
    let frozen = with(json!({"disruption": {"budgets": [{"nodes": "0"}]}}));
    assert_blocks(&frozen, "karpenter-never-replaces", "NodePool spot");
    let hasty = with(json!({"template": {"spec": {"terminationGracePeriod": "5m"}}}));
    assert_warns(&hasty, "karpenter-forces-pods-out", "5m");
}

#[test]
fn fargate_pods_are_evicted_and_auto_mode_is_left_to_eks() {
    let with = |compute| {
        let mut fixture = Fixture::running("1.32");
        fixture.node("x", "1.31", json!({"eks.amazonaws.com/compute-type": compute}));
        fixture.plan_for(ROLL)
    };
    assert!(with("fargate").actions().contains(&"evict-from-fargate"));
    assert_warns(&with("auto"), "nodes-not-rolled", "21 days");
}

#[test]
fn an_image_type_that_eks_lacks_is_refused_and_one_that_may_be_new_is_not_proven() {
    let with_type = |written| {
        let target = format!("{ROLL}node_groups: {{main: {{ami_type: {written}}}}}");
        Fixture::running("1.32").plan_for(&target)
    };
    for written in ["AL2023", "al2023_x86_64_standard", "AL2023_x86_64", "ubuntu"] {
        assert_blocks(&with_type(written), "group-image-refused", MAIN);
    }
    assert_eq!(with_type("AL2027_x86_64_STANDARD").plan.verdict, Verdict::Unproven);
    assert_eq!(with_type("BOTTLEROCKET_x86_64").plan.verdict, Verdict::Proven);
}

#[test]
fn a_templates_version_for_a_group_without_one_is_not_passed_over() {
    let target = format!("{ROLL}node_groups: {{main: {{launch_template_version: 7}}}}");
    let planned = Fixture::running("1.32").plan_for(&target);
    assert_warns(&planned, "roll-target-unmatched", "no launch template");
}
