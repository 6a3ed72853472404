//! The Kubernetes objects of add-ons, and the record of a step under way.

use std::sync::Arc;

use ekshift_core::addons::values::items;
use ekshift_core::addons::{ABSENT_KEY, NAMESPACE, ObjectName, Objects, Stock, Unfinished, clean};
use futures::future::{join_all, try_join_all};
use serde_json::{Value, json};

use crate::kubernetes::{Change, Kube, SYSTEM_CONFIG_MAPS};
use crate::part::Part;
use crate::{Error, Result};

fn group(kind: &str) -> Option<&'static str> {
    match kind {
        "DaemonSet" | "Deployment" => Some("apps"),
        "PodDisruptionBudget" => Some("policy"),
        _ => None,
    }
}

/// As kubectl writes it.
pub(super) fn resource(kind: &str) -> String {
    let suffix = group(kind).map(|group| format!(".{group}")).unwrap_or_default();
    format!("{}s{suffix}", kind.to_lowercase())
}

pub(super) fn path(object: &ObjectName) -> String {
    let api = group(&object.kind).map_or_else(|| "api".to_owned(), |group| format!("apis/{group}"));
    format!("/{api}/v1/namespaces/{NAMESPACE}/{}s/{}", object.kind.to_lowercase(), object.name)
}

pub(super) async fn read_one(kube: &Kube, name: &ObjectName) -> Result<Option<Value>> {
    Ok(kube.get(&path(name)).await?.map(cleaned))
}

pub(super) fn cleaned(mut object: Value) -> Value {
    let name = ObjectName::of(&object);
    if let Some(stock) = Stock::all().iter().find(|stock| stock.has(&name)) {
        clean(stock, &mut object);
    }
    object
}

/// The add-on's objects, and the names of those that do not exist. A denial leaves `fact` uncollected.
pub(super) async fn collect(kube: &Kube, stock: &Stock, fact: &str) -> Result<Part> {
    let reads = join_all(stock.object_names().map(|name| read_one(kube, name))).await;
    let (mut part, mut absent) = (Part::default(), Vec::new());
    for (name, read) in stock.object_names().zip(reads) {
        match part.unless_denied(fact, read)? {
            Some(Some(object)) => part.documents.push(object),
            Some(None) => absent.push(name),
            None => {}
        }
    }
    part.documents.push(json!({ABSENT_KEY: absent}));
    Ok(part)
}

/// Gives each field back to the manager that `saved` names. That takes a write of its own, since
/// whoever changes a field becomes its manager, and Helm refuses to upgrade another's fields.
pub(super) async fn restore_managers(kube: &Kube, saved: &Value) -> Result<()> {
    let wanted = managers(saved);
    let decide = |current: Option<&Value>| match current {
        Some(current) if !wanted.is_empty() && managers(current) != wanted => {
            let mut object = current.clone();
            object["metadata"]["managedFields"] = saved["metadata"]["managedFields"].clone();
            Ok(Change::Put(object))
        }
        _ => Ok(Change::Keep),
    };
    kube.change(&path(&ObjectName::of(saved)), decide).await.map(drop)
}

fn managers(object: &Value) -> Vec<(&Value, &Value)> {
    let entries = items(object.pointer("/metadata/managedFields")).iter();
    let of_spec = entries.filter(|entry| entry["subresource"] != "status");
    of_spec.map(|entry| (&entry["manager"], &entry["fieldsV1"])).collect()
}

/// `None` without the workload.
pub(super) async fn read(kube: &Kube, stock: &'static Stock) -> Result<Option<Objects>> {
    let found = try_join_all(stock.object_names().map(|name| read_one(kube, name))).await?;
    Ok(Objects::pick(stock, found.into_iter().flatten().map(Arc::new)))
}

pub(super) fn record_path(addon: &str) -> String {
    format!("{SYSTEM_CONFIG_MAPS}/{}", Unfinished::config_map_name(addon))
}

pub(super) async fn read_record(kube: &Kube, addon: &str) -> Result<Option<Unfinished>> {
    let path = record_path(addon);
    let record = kube.get(&path).await?.as_ref().and_then(Unfinished::from_config_map);
    record.transpose().map_err(|error| {
        Error::Refused(format!(
            "{path} is damaged: {error}. {}",
            ekshift_core::syntax::stored::IF_DAMAGED
        ))
    })
}

pub(super) async fn write_record(kube: &Kube, record: &Unfinished) -> Result<()> {
    let wanted = record.to_config_map();
    let decide = |current: Option<&Value>| match current {
        Some(current) if current.get("data") == wanted.get("data") => Ok(Change::Keep),
        _ => Ok(Change::Put(wanted.clone())),
    };
    kube.change(&record_path(record.action.addon()), decide).await.map(drop)
}

pub(super) async fn remove_record(kube: &Kube, addon: &str) -> Result<()> {
    kube.change(&record_path(addon), |_| Ok(Change::Delete)).await.map(drop)
}
