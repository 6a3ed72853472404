use serde_json::{Value, json};

use crate::Verdict;
use crate::action::{Action, Area};
use crate::finding::Severity;
use crate::fixture::Fixture;
use crate::fixture::running::helm_record;
use crate::plan::Planned;

const OLD_FLOW: &str = "flowcontrol.apiserver.k8s.io/v1beta3";

fn upgraded(from: &str, to: &str, change: impl FnOnce(&mut Fixture)) -> Planned {
    let mut fixture = Fixture::running(from);
    change(&mut fixture);
    fixture.plan_for(&format!("kubernetes_version: '{to}'\nroll_nodes: true"))
}

fn with_document(from: &str, to: &str, document: Value) -> Planned {
    upgraded(from, to, |it| it.documents.push(document))
}

/// The hops that go ahead, with `roll` for each step on nodes.
fn course(planned: &Planned) -> String {
    let words = planned.plan.steps.iter().filter_map(|step| match &step.action {
        Action::UpgradeControlPlane { to } => Some(to.to_string()),
        other => (other.area() == Area::Nodes).then(|| "roll".to_owned()),
    });
    Vec::from_iter(words).join(" ")
}

fn running_image(image: &str) -> Value {
    json!({"spec": {"containers": [{"image": image}]}})
}

#[test]
fn the_nodes_are_rolled_as_seldom_as_the_skew_allows() {
    let three = upgraded("1.31", "1.34", |_| {});
    assert_eq!(course(&three), "1.32 1.33 1.34 roll");
    assert_eq!(three.plan.verdict, Verdict::Proven, "{:#?}", three.plan.not_evaluated);
    assert!(three.finding("hop-can-be-taken-back").help.ends_with("1.33"));
    assert_eq!(course(&upgraded("1.31", "1.35", |_| {})), "1.32 1.33 1.34 roll 1.35 roll");
    let each = "kubernetes_version: '1.33'\nroll_nodes: true\nroll_before_each_hop: true";
    assert_eq!(course(&Fixture::running("1.31").plan_for(each)), "1.32 roll 1.33 roll");
}

#[test]
fn without_a_roll_the_control_plane_stops_three_minors_ahead() {
    let planned = Fixture::running("1.31").plan_for("kubernetes_version: '1.35'");
    assert_eq!(course(&planned), "1.32 1.33 1.34");
    assert_eq!(planned.finding("kubelet-skew").subject, "node group main");
}

#[test]
fn a_stale_target_never_takes_the_cluster_back() {
    let planned = upgraded("1.33", "1.32", |_| {});
    assert!(planned.finding("version-unreachable").is_blocker());
    assert_eq!(course(&planned), "");
    let planned =
        |version| Fixture::running("1.29").plan_for(&format!("kubernetes_version: {version}"));
    assert_eq!(course(&planned("1.30")), "1.30");
    assert!(planned("1.3").finding("version-unreachable").help.contains("in quotes"));
}

#[test]
fn a_version_past_the_data_is_not_evaluated_and_one_past_eks_is_held() {
    let unknown = upgraded("1.37", "1.38", |_| {});
    assert_eq!((unknown.plan.verdict, course(&unknown).as_str()), (Verdict::Unproven, "1.38 roll"));
    let early =
        with_document("1.33", "1.35", json!({"clusterVersions": [{"clusterVersion": "1.34"}]}));
    assert!(early.finding("version-not-offered").is_blocker());
    assert_eq!(course(&early), "");
    assert!(
        upgraded("1.31", "1.32", |_| {})
            .finding("version-changes-behaviour")
            .message
            .contains("401")
    );
}

#[test]
fn a_release_holds_back_the_hop_that_removes_its_api_and_no_earlier_one() {
    let manifest = format!("apiVersion: {OLD_FLOW}\nkind: FlowSchema\nmetadata: {{name: slow}}");
    let planned = with_document("1.30", "1.33", helm_record("flow", 2, "deployed", &manifest));
    assert_eq!(planned.finding("helm-release-has-removed-api").subject, "Helm release shop/flow");
    assert_eq!(course(&planned), "1.31");
    assert!(!json!(planned.plan).to_string().contains("hunter2"));
    let mended = with_document("1.30", "1.33", helm_record("flow", 1, "superseded", &manifest));
    assert!(!mended.plan.has_blockers());
}

#[test]
fn a_call_blocks_while_it_is_recent_and_a_trace_never_does() {
    let called_at = |time: &str| {
        let detail = json!({
            "usage": "/apis/flowcontrol.apiserver.k8s.io/v1beta3/flowschemas", "stopServingVersion": "1.32",
            "replacedWith": "/apis/flowcontrol.apiserver.k8s.io/v1/flowschemas",
            "clientStats": [{"userAgent": "tuner", "lastRequestTime": time}],
        });
        let insight = json!({
            "id": "1", "lastRefreshTime": "2026-01-20T00:00:00Z", "insightStatus": {"status": "ERROR"},
            "categorySpecificSummary": {"deprecationDetails": [detail]},
        });
        with_document("1.31", "1.32", json!({"insight": insight}))
            .finding("removed-api-in-use")
            .severity
    };
    assert_eq!(called_at("2026-01-19T03:00:00Z"), Severity::Blocker);
    assert_eq!(called_at("2026-01-02T03:00:00Z"), Severity::Warning);

    let metadata =
        json!({"name": "slow", "managedFields": [{"manager": "argocd", "apiVersion": OLD_FLOW}]});
    let traced = with_document("1.31", "1.32", json!({"kind": "FlowSchema", "metadata": metadata}));
    assert_eq!(traced.finding("removed-api-once-written").severity, Severity::Warning);
    let status = json!({"status": "WARNING", "reason": "one kubelet is two versions behind"});
    let other = json!({"insight": {"id": "2", "name": "Skew", "insightStatus": status}});
    assert_eq!(with_document("1.31", "1.32", other).finding("insight-not-passing").subject, "Skew");
}

#[test]
fn amazon_linux_2_stops_at_1_32() {
    let mut fixture = Fixture::running("1.31");
    fixture.change_group(json!({"amiType": "AL2_x86_64"}));
    fixture.change_all("Node", json!({"status": {"nodeInfo": {"osImage": "Amazon Linux 2"}}}));
    let target = "kubernetes_version: '1.33'\n";
    assert_eq!(fixture.plan_for(target).finding("node-system-ends").subject, "node group main");
    let stuck = fixture.plan_for(&format!("{target}roll_nodes: true"));
    assert_eq!(course(&stuck), "1.32");
    let moved = format!(
        "{target}roll_nodes: true\nnode_groups: {{main: {{ami_type: AL2023_x86_64_STANDARD}}}}"
    );
    let moved = fixture.plan_for(&moved);
    assert_eq!(course(&moved), "1.32 1.33 roll roll roll");
    assert!(!moved.has_finding("node-system-ends"));
}

#[test]
fn karpenter_has_to_be_ready_for_each_hop() {
    let old = upgraded("1.31", "1.33", |it| {
        it.pod("karpenter", "a", running_image("aws/karpenter/controller:1.2.0"))
    });
    assert!(old.finding("controller-too-old").message.contains("1.33 needs 1.5.0"));
    assert_eq!(course(&old), "1.32");
    let on_al2 = upgraded("1.32", "1.33", |it| it.karpenter("1.32", json!({}), "al2@latest"));
    assert!(on_al2.finding("karpenter-class-has-no-image").is_blocker());
    assert_eq!(on_al2.finding("hop-replaces-nodes").subject, "NodePool spot");
}

#[test]
fn a_git_repo_volume_ends_at_1_36() {
    let planned = upgraded("1.34", "1.36", |it| {
        it.pod("site", "a", json!({"spec": {"volumes": [{"gitRepo": {}}]}}))
    });
    assert_eq!(planned.finding("pod-has-git-repo-volume").subject, "StatefulSet shop/site");
    assert_eq!(course(&planned), "1.35");
}

#[test]
fn the_control_plane_needs_its_health_and_its_role() {
    let sick = upgraded("1.32", "1.33", |it| {
        let issue = json!({"code": "Ec2SubnetNotFound", "message": "subnet-a does not exist"});
        it.cluster["health"] = json!({"issues": [issue]})
    });
    assert_eq!(sick.finding("control-plane-not-ready").subject, "Ec2SubnetNotFound");
    let roleless = upgraded("1.32", "1.33", |it| {
        it.roles[0]["AssumeRolePolicyDocument"] = json!({"Statement": []})
    });
    assert!(roleless.finding("control-plane-not-ready").message.contains("does not trust EKS"));
    assert_eq!((course(&sick).as_str(), course(&roleless).as_str()), ("", ""));
}

fn offer(name: &str, builds: &[(&str, &str)]) -> Value {
    let build = |(version, plane): &(&str, &str)| json!({"addonVersion": version, "compatibilities": [{"clusterVersion": plane}]});
    json!({"addons": [{"addonName": name, "addonVersions": Value::from_iter(builds.iter().map(build))}]})
}

#[test]
fn a_managed_addon_that_cannot_follow_holds_the_hop() {
    let planned = upgraded("1.32", "1.33", |it| {
        it.documents.retain(|document| document["addons"] != json!([]));
        it.documents.extend([
            json!({"addons": ["adot"]}),
            json!({"addon": {"addonName": "adot", "addonVersion": "v1.0.0-eksbuild.1", "status": "ACTIVE"}}),
            offer("adot", &[("v1.0.0-eksbuild.1", "1.32"), ("v2.0.0-eksbuild.1", "1.33")]),
        ]);
    });
    assert_eq!(planned.finding("addon-unfit-for-version").subject, "adot");
    assert_eq!(course(&planned), "");
}

#[test]
fn a_self_managed_addon_that_stays_behind_is_named() {
    let planned = upgraded("1.32", "1.33", |it| {
        let container =
            json!({"name": "coredns", "image": "example.invalid/eks/coredns:v1.9.3-eksbuild.1"});
        it.documents.push(json!({
            "apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "coredns", "namespace": "kube-system"},
            "spec": {"template": {"spec": {"containers": [container]}}},
        }));
        it.documents.push(offer("coredns", &[("v1.12.1-eksbuild.1", "1.33")]));
    });
    assert_eq!(planned.finding("addon-not-upgraded").severity, Severity::Warning);
}
