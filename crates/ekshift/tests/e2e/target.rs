//! Node roles and declared access from a target file, judged by nodes and by real tokens.

use ekshift_sandbox::{Answer, Flow, NodeChange, Question, Sandbox};
use serde_json::{Value, json};

use crate::support::{
    ClusterState, Ekshift, PlanFile, access_grid, kill_at_writes, leftovers, role,
};

const AWS_AUTH: &str = "/api/v1/namespaces/kube-system/configmaps/aws-auth";
const OLD: &str = "shop-nodes";
const NEW: &str = "nodes/shop-nodes-v2";

fn plan_arguments(ekshift: &Ekshift, target: &Value) -> [String; 6] {
    let file = ekshift.file("target.json", &target.to_string());
    let creator = role("cluster-bootstrap");
    ["--only", "access", "--creator", &creator, "--target", &file].map(str::to_owned)
}

fn plan(ekshift: &Ekshift, target: &Value) -> PlanFile {
    ekshift.plan(&plan_arguments(ekshift, target).each_ref().map(String::as_str))
}

fn map_roles(sandbox: &Sandbox) -> String {
    sandbox.aws_auth().unwrap().unwrap()["mapRoles"].as_str().unwrap().to_owned()
}

/// Asks with an instance's id as the session name, without which a node role cannot log in.
fn is_admitted(sandbox: &Sandbox, name: &str) -> bool {
    let (name, instance) = (name.rsplit('/').next().unwrap(), &sandbox.nodes()[0].instance_id);
    let session = format!("arn:aws:sts::111122223333:assumed-role/{name}/{instance}");
    sandbox.whoami(&session).unwrap().is_some()
}

#[track_caller]
fn assert_nodes_were_never_refused(sandbox: &Sandbox) {
    sandbox.renew_leases();
    assert_eq!(sandbox.node_history(), []);
    let nodes = sandbox.nodes();
    assert!(!nodes.is_empty() && nodes.iter().all(|node| node.ready));
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn changing_the_nodes_role_by_hand_takes_them_down_and_ekshift_repairs_that() {
    let sandbox = Sandbox::builder().start().unwrap();
    sandbox.create_role(&role(NEW)).unwrap();
    let all_are = |ready: bool| {
        let mut nodes = sandbox.nodes();
        nodes.retain(|node| node.role_arn == role(NEW));
        Ok(!nodes.is_empty() && nodes.iter().all(|node| node.ready == ready))
    };
    sandbox.move_nodes(&role(OLD), &role(NEW)).unwrap();
    sandbox.wait_until("the nodes to go NotReady", || all_are(false)).unwrap();
    assert!(sandbox.node_history().iter().any(|event| event.change != NodeChange::Ready));

    let ekshift = Ekshift::new(&sandbox);
    ekshift.apply(&plan(&ekshift, &json!({"authentication_mode": "CONFIG_MAP"})), &[]).succeeds();
    sandbox.wait_until("the nodes to be Ready", || all_are(true)).unwrap();
}

/// Admits the new role, rolls the nodes as the user would, and retires the old role in a later run.
/// Every node tries its lease around each write.
fn replace_node_role(sandbox: &Sandbox, mode: &str) {
    sandbox.create_role(&role(NEW)).unwrap();
    let straggler = sandbox.add_node(&role(OLD)).unwrap();
    sandbox.on_write(|sandbox, write| {
        if write.number.is_some() {
            sandbox.renew_leases();
        }
        Flow::Continue
    });
    let ekshift = Ekshift::new(sandbox);
    let target = json!({"authentication_mode": mode, "replace_node_roles": {role(OLD): role(NEW)}});
    let first = plan(&ekshift, &target);
    let findings = first.json["findings"].to_string();
    assert!(findings.contains("node group main") && findings.contains(&straggler.instance_id));
    ekshift.apply(&first, &[]).succeeds();
    assert_eq!(plan(&ekshift, &target).actions(), [""; 0]);

    sandbox.move_nodes(&role(OLD), &role(NEW)).unwrap();
    let straggler = sandbox.add_node(&role(OLD)).unwrap();
    assert_eq!(plan(&ekshift, &target).actions(), [""; 0], "an instance still has the old role");
    assert_nodes_were_never_refused(sandbox);

    sandbox.remove_node(&straggler.name).unwrap();
    assert!(is_admitted(sandbox, OLD));
    ekshift.apply(&plan(&ekshift, &target), &[]).succeeds();
    sandbox.clear_hook();
    assert!(!is_admitted(sandbox, OLD));
    assert_nodes_were_never_refused(sandbox);
    assert_eq!(plan(&ekshift, &target).actions(), [""; 0]);
    assert_eq!(sandbox.mode(), mode);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_node_role_is_replaced_in_aws_auth_and_the_rest_of_it_stays() {
    let sandbox = Sandbox::builder().start().unwrap();
    let accounts = "# The auditors.\n- \"444455556666\"\n";
    sandbox.kube_patch(AWS_AUTH, &json!({"data": {"mapAccounts": accounts}})).unwrap();
    let before = map_roles(&sandbox);
    replace_node_role(&sandbox, "CONFIG_MAP");
    let (old_row, other_rows) = before.split_at(before.find("\n- rolearn").unwrap() + 1);
    assert!(old_row.contains(&role(OLD)) && other_rows.contains("# The project is over"));
    assert!(map_roles(&sandbox).starts_with(other_rows), "{}", map_roles(&sandbox));
    assert_eq!(sandbox.aws_auth().unwrap().unwrap()["mapAccounts"], accounts);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_node_role_is_replaced_in_dual_mode_and_in_api_mode() {
    for mode in ["API_AND_CONFIG_MAP", "API"] {
        let sandbox =
            Sandbox::builder().mode(mode).edit(|all| drop_karpenter(all)).start().unwrap();
        replace_node_role(&sandbox, mode);
    }
}

/// Its nodes have only a row, so a sandbox that starts in API mode would refuse them.
fn drop_karpenter(documents: &mut [Value]) {
    for roles in documents.iter_mut().filter_map(|it| it.get_mut("Roles")?.as_array_mut()) {
        roles.retain(|role| role["RoleName"] != "karpenter-nodes");
    }
}

fn grant_and_removal() -> Value {
    let view = json!({"access_scope": {"type": "namespace", "namespaces": ["data-*"]}});
    json!({
        "authentication_mode": "API_AND_CONFIG_MAP",
        "access_entry_map": {role("teams/trainee"): {"access_policy_associations": {"View": view}}},
        "remove_access": [role("contractor")],
    })
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_declared_grant_and_a_removal_take_effect_and_touch_nobody_else() {
    let sandbox = Sandbox::builder().start().unwrap();
    let (trainee, contractor) = (role("teams/trainee"), role("contractor"));
    let list = |who: &str, resource: &str, namespace: &str| {
        sandbox.can(who, &Question::new("list", resource).namespace(namespace)).unwrap()
    };
    assert_eq!(list(&trainee, "pods", "data-prod"), Answer::Unauthenticated);
    assert_eq!(list(&contractor, "pods", "shop"), Answer::Allowed);
    let before = access_grid(&sandbox);

    // The contractor gets an entry first, so that its rows wait to take over.
    let ekshift = Ekshift::new(&sandbox);
    let dual = json!({"authentication_mode": "API_AND_CONFIG_MAP"});
    for target in [dual, grant_and_removal()] {
        ekshift.apply(&plan(&ekshift, &target), &[]).succeeds();
    }

    assert_eq!(list(&trainee, "pods", "data-prod"), Answer::Allowed);
    assert_eq!(list(&trainee, "pods", "shop"), Answer::Denied);
    assert_eq!(list(&trainee, "secrets", "data-prod"), Answer::Denied);
    assert_eq!(list(&contractor, "pods", "shop"), Answer::Unauthenticated);
    let mut others = before.differences(&access_grid(&sandbox));
    others.retain(|line| !line.starts_with(&trainee) && !line.starts_with(&contractor));
    assert_eq!(others, [""; 0]);
    assert_eq!(plan(&ekshift, &grant_and_removal()).actions(), [""; 0]);
}

/// Leaves aws-auth with the rows that the target is about, so that most writes are the target's.
fn keep_few_rows(sandbox: &Sandbox) {
    let node = |name| {
        let (username, groups) = ("system:node:{{EC2PrivateDNSName}}", ["system:nodes"]);
        json!({"rolearn": role(name), "username": username, "groups": groups})
    };
    let viewer = json!({"rolearn": role("contractor"), "username": "guest", "groups": ["viewers"]});
    let rows = [node(OLD), node("karpenter-nodes"), node("retired-nodes"), viewer];
    let rows = rows.map(|row| format!("- {row}\n")).concat();
    sandbox.kube_patch(AWS_AUTH, &json!({"data": {"mapRoles": rows, "mapUsers": null}})).unwrap();
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_kill_at_a_write_of_a_target_s_steps_changes_nothing_in_the_end() {
    let mut in_dual_mode = grant_and_removal();
    in_dual_mode["replace_node_roles"] = json!({role("retired-nodes"): role(NEW)});
    let mut in_aws_auth = in_dual_mode.clone();
    in_aws_auth["authentication_mode"] = json!("CONFIG_MAP");
    in_aws_auth["access_entry_map"].take();

    for (mode, target, sample) in
        [("API_AND_CONFIG_MAP", in_dual_mode, 4), ("CONFIG_MAP", in_aws_auth, 2)]
    {
        let sandbox = Sandbox::builder().mode(mode).start().unwrap();
        let prepare = |ekshift: &Ekshift| {
            for name in [NEW, "retired-nodes"] {
                sandbox.create_role(&role(name)).unwrap();
            }
            keep_few_rows(&sandbox);
            plan_arguments(ekshift, &target).to_vec()
        };
        let end_state = || {
            let admitted = [NEW, "retired-nodes", "contractor"].map(|it| is_admitted(&sandbox, it));
            assert_eq!(admitted, [true, false, false]);
            assert_eq!(leftovers(&sandbox), [""; 0]);
            ClusterState::of(&sandbox)
        };
        let at_kill = || assert_nodes_were_never_refused(&sandbox);
        kill_at_writes(&sandbox, sample, prepare, at_kill, end_state);
    }
}
