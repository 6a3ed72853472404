//! Shows that new nodes work before an old one is touched. A node can be Ready and still be unable
//! to pull an image or to give a pod an address.

use ekshift_core::running::{Node, Pod};
use serde_json::{Value, json};

use super::objects;
use crate::kubernetes::{Change, text};
use crate::{Error, Job, Result, Rights};

const PROBE: &str = "/api/v1/namespaces/kube-system/pods/ekshift-probe";

pub fn rights(rights: &mut Rights) {
    rights.kube(&["get", "create", "delete"], "pods", Some("kube-system"));
}

/// Waits until `wanted` of the nodes that `list` gives are Ready, and returns those.
pub async fn await_nodes(
    job: &Job<'_>,
    wanted: usize,
    list: impl AsyncFn() -> Result<Vec<Node>>,
) -> Result<Vec<Node>> {
    let look = async || {
        let mut nodes = list().await?;
        nodes.retain(|node| node.is_ready);
        Ok((nodes.len() >= wanted).then_some(nodes))
    };
    let what = format!("the new nodes to be Ready ({wanted} in all)");
    job.poll(&what, look).await.map_err(|error| match error {
        Error::TimedOut(_) => Error::CheckFailed(format!(
            "{error}. Check the new nodes' role, subnets and user data, or allow longer with \
             --timeout"
        )),
        other => other,
    })
}

pub async fn run_a_pod(job: &Job<'_>, nodes: &[Node]) -> Result<()> {
    let kube = &job.cluster.kube;
    let Some(node) = nodes.first() else { return Ok(()) };
    // A run that was killed may have left one.
    kube.change(PROBE, |_| Ok(Change::Delete)).await?;
    let is_proof = |pod: &Pod| pod.is_serving() && !pod.needs.has_host_network;
    if objects::pods_on(kube, &node.name).await?.iter().any(is_proof) {
        return Ok(());
    }
    let is_linux = node.label("kubernetes.io/os") != Some("windows");
    let Some(image) = coredns_image(job).filter(|_| is_linux) else {
        job.console.warn(
            "there is no image to try the new nodes with, so the first pod that moves does that",
        );
        return Ok(());
    };
    let pod = probe(&node.name, image);
    let look = async || {
        let make =
            |found: Option<&Value>| Ok(found.map_or(Change::Put(pod.clone()), |_| Change::Keep));
        let found = kube.change(PROBE, make).await?.unwrap_or_default();
        let is_current = text(&found, "/metadata/deletionTimestamp").is_empty();
        // Whatever its exit status, a container that has ended was pulled and had its network.
        let has_run = found.pointer("/status/containerStatuses/0/state/terminated").is_some();
        Ok((is_current && has_run).then_some(()))
    };
    let ran = job.poll(&format!("a pod to run on the new node {}", node.name), look).await;
    kube.change(PROBE, |_| Ok(Change::Delete)).await?;
    ran.map_err(Error::timeout_fails_check)
}

/// The cluster can pull it, and it runs on both architectures.
fn coredns_image<'j>(job: &'j Job<'_>) -> Option<&'j String> {
    let pods = job.before.running.seen.pods.iter().filter(|pod| pod.namespace() == "kube-system");
    pods.flat_map(|pod| &pod.needs.images).find(|image| image.contains("/coredns"))
}

fn probe(node: &str, image: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "ekshift-probe", "namespace": "kube-system"},
        "spec": {
            "nodeName": node,
            "restartPolicy": "Never",
            "automountServiceAccountToken": false,
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "probe", "image": image, "args": ["-version"]}],
        },
    })
}
