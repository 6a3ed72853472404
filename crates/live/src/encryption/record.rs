//! The ConfigMap that says that Secrets are still to be rewritten, and how far that has got.

use ekshift_core::encryption::RewriteRecord;
use serde_json::{Value, json};

use crate::kubernetes::{Change, SYSTEM_CONFIG_MAPS};
use crate::{Kube, Result};

fn path() -> String {
    format!("{SYSTEM_CONFIG_MAPS}/{}", RewriteRecord::NAME)
}

fn config_map(data: &Value) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": RewriteRecord::NAME, "namespace": "kube-system"},
        "data": data,
    })
}

/// The ConfigMap, for a snapshot.
pub async fn document(kube: &Kube) -> Result<Option<Value>> {
    Ok(kube.get(&path()).await?.map(|found| config_map(found.get("data").unwrap_or(&Value::Null))))
}

pub async fn read(kube: &Kube) -> Result<Option<RewriteRecord>> {
    let data =
        kube.get(&path()).await?.and_then(|mut found| found.get_mut("data").map(Value::take));
    Ok(data.and_then(|data| serde_json::from_value(data).ok()))
}

pub async fn write(kube: &Kube, record: &RewriteRecord) -> Result<()> {
    let data = json!(record);
    let decide = |current: Option<&Value>| {
        let is_current = current.is_some_and(|current| current.get("data") == Some(&data));
        Ok(if is_current { Change::Keep } else { Change::Put(config_map(&data)) })
    };
    kube.change(&path(), decide).await.map(drop)
}

pub async fn remove(kube: &Kube) -> Result<()> {
    kube.change(&path(), |_| Ok(Change::Delete)).await.map(drop)
}
