//! Loading a dump's objects into the API server.

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::{Value, json};

use super::label;
use crate::host::Host;
use crate::json::{Loose, merge, merged};
use crate::servers::until;

const RBAC: &str = "rbac.authorization.k8s.io";

/// The field manager of what EKS installs when it creates a cluster.
const INSTALLER: &str = "kubectl-client-side-apply";

/// An APIService would send the API server to another host; the rest is the server's own.
const NOT_LOADED: &[&str] = &["APIService", "Event", "ComponentStatus", "IPAddress", "ServiceCIDR"];

/// Creates the objects and their namespaces. One that exists is replaced.
pub async fn load(host: &Host, objects: &[Value]) -> Result<()> {
    let names: BTreeSet<_> = objects.iter().map(|it| it.text("/metadata/namespace")).collect();
    for name in names.into_iter().filter(|name| !name.is_empty()) {
        let namespace = json!({"metadata": {"name": name}});
        host.kube().send(Method::POST, "/api/v1/namespaces", &namespace).await?;
    }
    let wanted = objects.iter().filter(|object| !NOT_LOADED.contains(&object.text("/kind")));
    let (definitions, others): (Vec<_>, Vec<_>) =
        wanted.partition(|object| object.text("/kind") == "CustomResourceDefinition");
    for definition in definitions {
        put(host, definition).await?;
        await_definition(host, definition).await?;
    }
    let puts: Vec<_> = others.into_iter().map(|object| put(host, object)).collect();
    stream::iter(puts).buffer_unordered(8).try_collect().await
}

async fn put(host: &Host, saved: &Value) -> Result<()> {
    let kube = host.kube();
    let Some(collection) = kube.collection_of(saved).await? else {
        eprintln!("sandbox: skipped {}: the API server has no such kind", label(saved));
        return Ok(());
    };
    let (object, path) = (without_server_fields(saved), kube.path_of(saved).await?);
    let as_installer = |path: &str| format!("{path}?fieldManager={INSTALLER}");
    let mut reply = kube.send(Method::POST, &as_installer(&collection), &object).await?;
    if reply.status == 409 {
        reply = replace(host, &as_installer(&path), &object).await?;
    }
    reply.success().with_context(|| format!("cannot load {}", label(saved)))?;
    if let owners @ [_, ..] = saved.list("/metadata/managedFields") {
        kube.patch(&path, &json!({"metadata": {"managedFields": owners}})).await?;
    }
    Ok(())
}

async fn replace(host: &Host, path: &str, object: &Value) -> Result<super::Reply> {
    let stored = host.kube().get(path).await?.unwrap_or_default();
    let object = if stored.has("/metadata/labels/kubernetes.io~1bootstrapping") {
        reconciled(&stored, object)
    } else {
        let version = stored.at("/metadata/resourceVersion");
        merged(object.clone(), &json!({"metadata": {"resourceVersion": version}}))
    };
    host.kube().send(Method::PUT, path, &object).await
}

/// A starting API server adds to its built-in roles and bindings whatever they lack.
fn reconciled(built_in: &Value, saved: &Value) -> Value {
    let mut object = merged(without_server_fields(built_in), saved);
    for field in ["rules", "subjects"].into_iter().filter(|field| saved.get(field).is_some()) {
        let (saved, own) = (saved[field].list(""), built_in[field].list(""));
        let all: Vec<_> = saved.iter().chain(own.iter().filter(|it| !saved.contains(it))).collect();
        merge(&mut object, &json!({field: all}));
    }
    object
}

fn without_server_fields(saved: &Value) -> Value {
    let mut object = saved.clone();
    let unset = ["resourceVersion", "uid", "creationTimestamp", "generation", "managedFields"];
    let metadata: Value = unset.into_iter().map(|field| (field, Value::Null)).collect();
    merge(&mut object, &json!({"metadata": metadata}));
    match saved.text("/kind") {
        // The address may lie outside this API server's range.
        "Service" if saved.text("/spec/clusterIP") != "None" => {
            merge(&mut object, &json!({"spec": {"clusterIP": null, "clusterIPs": null}}));
        }
        "CustomResourceDefinition" => merge(&mut object, &json!({"spec": {"conversion": null}})),
        _ => {}
    }
    object
}

async fn await_definition(host: &Host, definition: &Value) -> Result<()> {
    let versions = definition.list("/spec/versions");
    let Some(served) = versions.iter().find(|it| it["served"] == true) else { return Ok(()) };
    let sample = json!({
        "apiVersion": format!("{}/{}", definition.text("/spec/group"), served.text("/name")),
        "kind": definition.at("/spec/names/kind"),
    });
    let is_served = || async { Ok(host.kube().collection_of(&sample).await?.is_some()) };
    until(&label(definition), is_served).await
}

/// Returns once roles are aggregated and the authoriser has seen every RBAC change so far.
pub async fn await_rbac(host: &Host) -> Result<()> {
    until("ClusterRoles to be aggregated", || async {
        host.control_plane.check()?;
        let roles = host.kube().list(&format!("/apis/{RBAC}/v1/clusterroles")).await?;
        Ok(roles.iter().all(|role| is_aggregated(role, &roles)))
    })
    .await?;
    await_authoriser(host, "ClusterRole").await?;
    await_authoriser(host, "Role").await
}

fn is_aggregated(role: &Value, roles: &[Value]) -> bool {
    let selectors = role.list("/aggregationRule/clusterRoleSelectors");
    if selectors.is_empty() || selectors.iter().any(|it| it.has("/matchExpressions")) {
        return true;
    }
    let selects = |selector: &Value, other: &Value| {
        let labels = other.at("/metadata/labels");
        selector.fields("/matchLabels").iter().all(|(key, value)| labels.get(key) == Some(value))
    };
    let parts = roles.iter().filter(|it| *it != role && selectors.iter().any(|s| selects(s, it)));
    let expected: Vec<_> = parts.flat_map(|part| part.list("/rules")).collect();
    let held = role.list("/rules");
    expected.iter().all(|rule| held.contains(rule)) && held.iter().all(|it| expected.contains(&it))
}

/// The authoriser follows watches. Once it honours a new grant, it has seen all before that.
async fn await_authoriser(host: &Host, kind: &str) -> Result<()> {
    let name = format!("sandbox-{}", uuid::Uuid::new_v4());
    let head = json!({"apiVersion": format!("{RBAC}/v1"), "metadata": {"name": name}});
    let rule = json!({"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]});
    let role = merged(json!({"kind": kind, "rules": [rule]}), &head);
    let binding = json!({
        "kind": format!("{kind}Binding"),
        "roleRef": {"apiGroup": RBAC, "kind": kind, "name": name},
        "subjects": [{"kind": "User", "name": name}],
    });
    let grant = [role, merged(binding, &head)];
    for object in &grant {
        put(host, object).await?;
    }
    let asked = json!({"verb": "get", "resource": "pods", "namespace": "default"});
    let review = json!({"spec": {"user": name, "resourceAttributes": asked}});
    until("the authoriser", || async {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        let reply = host.kube().send(Method::POST, path, &review).await?.success()?;
        Ok(reply.at("/status/allowed") == true)
    })
    .await?;
    for object in &grant {
        host.kube().delete(&host.kube().path_of(object).await?).await?;
    }
    Ok(())
}
