//! Add-ons that ekshift installs but does not adopt. Their manifests are the barest sketch.

use serde_json::{Value, json};

use super::{Chart, Release, closed, daemon_set, object, pod_schema};

pub const EBS_CSI: Chart = Chart {
    name: "aws-ebs-csi-driver",
    versions: &["v1.41.0-eksbuild.1", "v1.40.0-eksbuild.1"],
    workloads: &["ebs-csi-controller", "ebs-csi-node"],
    schema: || {
        let controller = pod_schema(json!({"replicaCount": "integer", "tolerations": "array"}));
        closed(
            json!({"controller": controller, "node": pod_schema(json!({"tolerations": "array"}))}),
        )
    },
    render: ebs_csi,
};

pub const POD_IDENTITY: Chart = Chart {
    name: "eks-pod-identity-agent",
    versions: &["v1.3.5-eksbuild.2", "v1.3.4-eksbuild.1"],
    workloads: &["eks-pod-identity-agent"],
    schema: || pod_schema(json!({"tolerations": "array"})),
    render: |release| {
        let name = POD_IDENTITY.name;
        vec![daemon_set(name, &labels(name), template(release, "", name, name))]
    },
};

fn labels(name: &str) -> Value {
    json!({"k8s-app": name})
}

fn template(release: &Release, scope: &str, name: &str, repository: &str) -> Value {
    let container = json!({
        "name": name,
        "image": release.image(&format!("eks/{repository}"), &release.version),
        "resources": release.value(&format!("{scope}/resources"), json!({})),
    });
    release.template(scope, &labels(name), json!({"containers": [container]}))
}

fn ebs_csi(release: &Release) -> Vec<Value> {
    let (controller, node) = ("ebs-csi-controller", "ebs-csi-node");
    let spec = json!({
        "replicas": release.value("/controller/replicaCount", json!(2)),
        "selector": {"matchLabels": labels(controller)},
        "template": template(release, "/controller", controller, EBS_CSI.name),
    });
    vec![
        object("apps/v1/Deployment", controller, &labels(controller), json!({"spec": spec})),
        daemon_set(node, &labels(node), template(release, "/node", node, EBS_CSI.name)),
        release.service_account("ebs-csi-controller-sa", &labels(controller)),
    ]
}
