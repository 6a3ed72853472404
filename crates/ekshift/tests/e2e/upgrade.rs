//! Upgrades, with an API server that really changes its version.

use ekshift_sandbox::{Builder, Moment, OpenPoint, Sandbox, Write};
use serde_json::{Value, json};

use crate::support::workloads::{self, assert_kept_running, budget, deployment, start_watching};
use crate::support::{
    Ekshift, PlanFile, Point, Ran, access_grid, assert_calls_are_documented, leftovers, role,
};

const OLD_BETA: &str = "flowcontrol.apiserver.k8s.io/v1beta3";

fn plan(ekshift: &Ekshift, version: &str, more: &str) -> PlanFile {
    let target = format!("kubernetes_version: \"{version}\"\n{more}");
    ekshift.plan(&[
        "--target",
        &ekshift.file("target.yaml", &target),
        "--only",
        "addons,nodes,upgrade",
    ])
}

fn read(sandbox: &Sandbox, path: &str) -> Value {
    sandbox.eks("GET", &format!("/clusters/shop{path}"), Value::Null).unwrap()
}

fn version(sandbox: &Sandbox) -> Value {
    read(sandbox, "")["cluster"]["version"].clone()
}

fn start_with_addons(builder: Builder) -> Sandbox {
    let sandbox = builder.start().unwrap();
    for (name, values) in [
        ("vpc-cni", json!({"env": {"WARM_IP_TARGET": "5"}})),
        ("coredns", json!({"replicaCount": 3})),
        ("kube-proxy", json!({"mode": "ipvs"})),
    ] {
        let addon = json!({"addonName": name, "configurationValues": values.to_string()});
        sandbox.eks("POST", "/clusters/shop/addons", addon).unwrap();
    }
    sandbox.settle().unwrap();
    sandbox
}

fn settings(sandbox: &Sandbox) -> [Value; 3] {
    ["vpc-cni", "coredns", "kube-proxy"].map(|name| {
        let addon = &read(sandbox, &format!("/addons/{name}"))["addon"];
        serde_json::from_str(addon["configurationValues"].as_str().unwrap()).unwrap()
    })
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn three_hops_share_one_roll_though_the_run_is_killed_in_each() {
    let builder = workloads::cluster("1.31").with_versions();
    let sandbox = start_with_addons(
        builder.document(deployment("web", 3, json!({}))).document(budget("web", 2)),
    );
    start_watching(&sandbox);
    let (access, tuned) = (access_grid(&sandbox), settings(&sandbox));
    assert!(sandbox.kube_get(&format!("/apis/{OLD_BETA}")).unwrap().is_some());
    let ekshift = Ekshift::new(&sandbox);
    let approved = plan(&ekshift, "1.34", "roll_nodes: true");
    assert_eq!(approved.json["verdict"], "proven", "{:#}", approved.json);

    for hop in ["1.32", "1.33", "1.34"] {
        let is_in_hop = move |write: &Write| {
            write.call.action == "UpdateClusterVersion"
                && write.call.body["version"] == hop
                && write.moment == Moment::After
        };
        Point::kill_where(&sandbox, ekshift.apply_command(&approved, &[]), is_in_hop);
    }
    ekshift.apply(&approved, &[]).succeeds();

    assert_eq!(version(&sandbox), "1.34");
    assert!(sandbox.kube_get(&format!("/apis/{OLD_BETA}")).unwrap().is_none());
    let count = |action: &str| sandbox.calls().iter().filter(|call| call.action == action).count();
    assert_eq!((count("UpdateClusterVersion"), count("UpdateNodegroupVersion")), (3, 1));
    for node in workloads::nodes(&sandbox) {
        assert_eq!(node["status"]["nodeInfo"]["kubeletVersion"], "v1.34.0-eks-sandbox");
    }
    let proxy = read(&sandbox, "/addons/kube-proxy");
    assert!(proxy["addon"]["addonVersion"].as_str().unwrap().starts_with("v1.34."));
    assert_eq!(settings(&sandbox), tuned);
    // From 1.32 Kubernetes itself lets a node list only its own pods.
    let narrowed = format!("{}: list pods: Allowed -> Denied", role("shop-nodes"));
    assert_eq!(access.differences(&access_grid(&sandbox)), [narrowed]);
    assert_kept_running(&sandbox, &[("web", 2)]);
    assert_eq!(leftovers(&sandbox), [""; 0]);
    assert_calls_are_documented(&sandbox);
    assert_eq!(plan(&ekshift, "1.34", "roll_nodes: true").actions(), [""; 0]);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn where_eks_wants_current_nodes_the_run_stops_and_says_how_to_go_on() {
    let sandbox =
        start_with_addons(workloads::cluster("1.31").open_point(OpenPoint::HopNeedsCurrentNodes));
    start_watching(&sandbox);
    let ekshift = Ekshift::new(&sandbox);
    let first = plan(&ekshift, "1.33", "roll_nodes: true");
    Ran::of(ekshift.cautious_apply_command(&first, &[])).exits(3);
    assert_eq!(version(&sandbox), "1.31");
    ekshift.apply(&first, &[]).exits(2).says("roll_before_each_hop: true");
    assert_eq!(version(&sandbox), "1.32");

    let second = plan(&ekshift, "1.33", "roll_nodes: true\nroll_before_each_hop: true");
    ekshift.apply(&second, &[]).succeeds();
    assert_eq!(read(&sandbox, "/node-groups/main")["nodegroup"]["version"], "1.33");
    ekshift.rollback().succeeds().says("control plane to 1.33\" stays");
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_plan_that_the_cluster_has_overtaken_takes_nothing_back() {
    let sandbox = start_with_addons(workloads::cluster("1.31"));
    let ekshift = Ekshift::new(&sandbox);
    let stale = plan(&ekshift, "1.32", "");
    for hop in ["1.32", "1.33"] {
        sandbox.eks("POST", "/clusters/shop/updates", json!({"version": hop})).unwrap();
        sandbox.settle().unwrap();
    }
    let ran = ekshift.apply(&stale, &[]).says("never takes it back");
    assert_ne!(ran.code, Some(0));
    assert_eq!(version(&sandbox), "1.33");
}

fn write_chart(ekshift: &Ekshift, name: &str, api: &str) -> String {
    std::fs::create_dir_all(ekshift.path(&format!("{name}/templates"))).unwrap();
    ekshift.file(&format!("{name}/Chart.yaml"), "apiVersion: v2\nname: flow\nversion: 1.0.0\n");
    let level = format!(
        "apiVersion: {api}\nkind: PriorityLevelConfiguration\nmetadata: {{name: '{{{{ .Release.Name }}}}'}}\n\
         spec: {{type: Limited, limited: {{limitResponse: {{type: Reject}}}}}}\n"
    );
    ekshift.file(&format!("{name}/templates/level.yaml"), &level);
    ekshift.path(name)
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn the_release_that_blocks_a_hop_is_one_that_helm_then_fails_on() {
    let sandbox = start_with_addons(workloads::cluster("1.31").with_versions());
    let ekshift = Ekshift::new(&sandbox);
    let helm = |args: &[&str]| {
        let mut command = ekshift.program(sandbox.tools().helm().to_str().unwrap());
        command.env("HELM_CACHE_HOME", ekshift.path("helm")).args(args);
        Ran::of(command)
    };
    let old = write_chart(&ekshift, "old", OLD_BETA);
    let new = write_chart(&ekshift, "new", "flowcontrol.apiserver.k8s.io/v1");
    for release in ["mended", "left"] {
        helm(&["install", release, &old, "--set", "password=hunter2"]).succeeds();
    }
    let blockers = |plan: &PlanFile| {
        let findings = plan.json["findings"].as_array().unwrap().iter();
        findings
            .filter(|it| it["code"] == "helm-release-has-removed-api")
            .cloned()
            .collect::<Vec<_>>()
    };
    let blocked = plan(&ekshift, "1.32", "");
    assert!(!blocked.actions().contains(&"upgrade-control-plane"));
    assert!(!blocked.json.to_string().contains("hunter2"));
    let [_, mended] = &blockers(&blocked)[..] else { panic!("{:#}", blocked.json) };
    let fix = mended["help"].as_str().unwrap().lines().last().unwrap().replace("CHART", &new);
    helm(&Vec::from_iter(fix.split(' ').skip(1))).succeeds();

    let accept = "accept:\n- {code: helm-release-has-removed-api, subject: Helm release default/left, reason: to see it fail}";
    let approved = plan(&ekshift, "1.32", accept);
    assert_eq!(blockers(&approved).len(), 1);
    ekshift.apply(&approved, &[]).succeeds();
    assert_eq!(version(&sandbox), "1.32");
    helm(&["upgrade", "mended", &new]).succeeds();
    helm(&["upgrade", "left", &new]).exits(1).says(OLD_BETA);
}
