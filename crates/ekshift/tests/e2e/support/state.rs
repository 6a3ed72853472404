//! What a migration changes, in a form that can be compared.

use ekshift_sandbox::Sandbox;
use serde_json::{Value, json};

#[derive(Debug, PartialEq)]
pub struct ClusterState {
    pub mode: &'static str,
    pub entries: Vec<Value>,
    pub bindings: Vec<Value>,
    pub aws_auth: Option<Value>,
}

impl ClusterState {
    pub fn of(sandbox: &Sandbox) -> Self {
        sandbox.settle().unwrap();
        let lists = ["clusterrolebindings", "rolebindings"].map(|resource| {
            items(sandbox, &format!("/apis/rbac.authorization.k8s.io/v1/{resource}"))
        });
        let essence = |it: &Value| {
            json!([
                it["metadata"]["namespace"],
                it["metadata"]["name"],
                it["roleRef"],
                it["subjects"]
            ])
        };
        Self {
            mode: sandbox.mode(),
            entries: sandbox.access_entries(),
            bindings: lists.concat().iter().map(essence).collect(),
            aws_auth: sandbox.aws_auth().unwrap(),
        }
    }
}

/// The names of the ConfigMaps and the Lease that only an unfinished run should have.
pub fn leftovers(sandbox: &Sandbox) -> Vec<String> {
    let lists = [
        "/api/v1/namespaces/kube-system/configmaps",
        "/apis/coordination.k8s.io/v1/namespaces/kube-system/leases",
    ];
    let objects = lists.map(|path| items(sandbox, path)).concat();
    let names =
        objects.iter().map(|object| object["metadata"]["name"].as_str().unwrap().to_owned());
    names.filter(|name| name.starts_with("ekshift")).collect()
}

fn items(sandbox: &Sandbox, path: &str) -> Vec<Value> {
    sandbox.kube_get(path).unwrap().unwrap()["items"].as_array().cloned().unwrap_or_default()
}
