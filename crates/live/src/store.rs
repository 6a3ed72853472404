//! What a run keeps in the cluster until it is done, since a cancelled CI job loses its disk.

use std::collections::BTreeMap;

use ekshift_core::inventory::RunRecord;
use futures::future::try_join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::kubernetes::{Change, SYSTEM_CONFIG_MAPS, text};
use crate::{Error, Kube, Result};

const PURPOSE_LABEL: &str = "ekshift/purpose";
const COPY: &str = "copy";
const COPY_PREFIX: &str = "ekshift-copy-";
const COPY_KEY: &str = "copy.json";

fn path(name: &str) -> String {
    format!("{SYSTEM_CONFIG_MAPS}/{name}")
}

fn config_map(name: &str, purpose: &str, key: &str, content: &Value) -> Value {
    let labels = json!({"app.kubernetes.io/created-by": "ekshift", PURPOSE_LABEL: purpose});
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": "kube-system", "labels": labels},
        "data": {key: content.to_string()},
    })
}

fn content<T: DeserializeOwned>(object: &Value, key: &str) -> Result<T> {
    serde_json::from_str(text(object, &format!("/data/{key}"))).map_err(|error| {
        let name = text(object, "/metadata/name");
        Error::Refused(format!("the ConfigMap kube-system/{name} is damaged: {error}"))
    })
}

/// Makes the record if there is none, from `blank`.
pub async fn edit_record(
    kube: &Kube,
    blank: &RunRecord,
    edit: impl Fn(&mut RunRecord),
) -> Result<()> {
    let decide = |object: Option<&Value>| {
        let old = object.map(|object| content::<RunRecord>(object, RunRecord::KEY)).transpose()?;
        let mut new = old.as_ref().unwrap_or(blank).clone();
        edit(&mut new);
        Ok(match old {
            Some(old) if old == new => Change::Keep,
            _ => Change::Put(config_map(RunRecord::NAME, "run", RunRecord::KEY, &json!(new))),
        })
    };
    kube.change(&path(RunRecord::NAME), decide).await.map(drop)
}

/// Returns the copy that is kept, which is an earlier one if there is any.
pub async fn keep(kube: &Kube, name: &str, copy: &Value) -> Result<Value> {
    let name = format!("{COPY_PREFIX}{name}");
    let decide = |existing: Option<&Value>| {
        Ok(existing
            .map_or_else(|| Change::Put(config_map(&name, COPY, COPY_KEY, copy)), |_| Change::Keep))
    };
    content(&kube.change(&path(&name), decide).await?.unwrap_or_default(), COPY_KEY)
}

pub async fn kept(kube: &Kube, name: &str) -> Result<Option<Value>> {
    let object = kube.get(&path(&format!("{COPY_PREFIX}{name}"))).await?;
    object.map(|object| content(&object, COPY_KEY)).transpose()
}

async fn copy_objects(kube: &Kube, prefix: &str) -> Result<BTreeMap<String, Value>> {
    let listed = format!("{SYSTEM_CONFIG_MAPS}?labelSelector={PURPOSE_LABEL}%3D{COPY}");
    let named = kube.items(&listed).await?.into_iter().filter_map(|object| {
        let name = text(&object, "/metadata/name").strip_prefix(COPY_PREFIX)?.to_owned();
        name.starts_with(prefix).then_some((name, object))
    });
    Ok(named.collect())
}

/// The copies whose names begin with `prefix`.
pub async fn copies<T: DeserializeOwned>(kube: &Kube, prefix: &str) -> Result<BTreeMap<String, T>> {
    let objects = copy_objects(kube, prefix).await?.into_iter();
    objects.map(|(name, object)| Ok((name, content(&object, COPY_KEY)?))).collect()
}

pub async fn remove_copies(kube: &Kube) -> Result<()> {
    let objects = copy_objects(kube, "").await?;
    let removals = objects.iter().map(async |(name, object)| {
        kube.delete(&path(&format!("{COPY_PREFIX}{name}")), object).await
    });
    try_join_all(removals).await.map(drop)
}

pub async fn remove_record(kube: &Kube) -> Result<()> {
    kube.change(&path(RunRecord::NAME), |_| Ok(Change::Delete)).await.map(drop)
}
