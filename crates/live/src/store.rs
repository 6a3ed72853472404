//! What a run keeps in the cluster until it is done, since a cancelled CI job loses its disk.

use std::collections::BTreeMap;

use ekshift_core::inventory::RunRecord;
use ekshift_core::plan::rollback::Undoable;
use ekshift_core::syntax::{Document, stored};
use ekshift_core::{Action, Inventory};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::kubernetes::{Change, SYSTEM_CONFIG_MAPS, text};
use crate::{Console, Error, Kube, Result};

const PURPOSE_LABEL: &str = "ekshift/purpose";
const COPY: &str = "copy";
const COPY_PREFIX: &str = "ekshift-copy-";
const COPY_KEY: &str = "copy.json";
const STEPS: &str = "steps-";

/// A ConfigMap holds 1 MiB.
const MOST_BYTES: usize = 900_000;

fn path(name: &str) -> String {
    format!("{SYSTEM_CONFIG_MAPS}/{name}")
}

fn config_map(name: &str, purpose: &str, key: &str, content: &Value) -> Value {
    let labels = json!({"app.kubernetes.io/created-by": "ekshift", PURPOSE_LABEL: purpose});
    let mut object = stored::config_map(name, json!({key: content.to_string()}));
    object["metadata"]["labels"] = labels;
    object
}

fn content<T: DeserializeOwned>(object: &Value, key: &str) -> Result<T> {
    stored::refuse_other_formats(&Document::new("the cluster", object.clone()))?;
    serde_json::from_str(text(object, &format!("/data/{key}"))).map_err(|error| {
        let name = text(object, "/metadata/name");
        Error::Refused(format!(
            "the ConfigMap kube-system/{name} is damaged: {error}. {}",
            stored::IF_DAMAGED
        ))
    })
}

/// Makes the cluster's record equal to that of `state`, which may be the record of a new run.
pub async fn keep_record(kube: &Kube, state: &Inventory) -> Result<()> {
    let record = state.record();
    let decide = |object: Option<&Value>| {
        let stored = object.and_then(|object| content::<RunRecord>(object, RunRecord::KEY).ok());
        Ok(if stored.as_ref() == Some(&record) {
            Change::Keep
        } else {
            Change::Put(config_map(RunRecord::NAME, "run", RunRecord::KEY, &json!(record)))
        })
    };
    kube.change(&path(RunRecord::NAME), decide).await.map(drop)
}

pub async fn replace(kube: &Kube, name: &str, copy: &Value) -> Result<()> {
    let name = format!("{COPY_PREFIX}{name}");
    let decide = |existing: Option<&Value>| {
        let is_same =
            existing.is_some_and(|it| content(it, COPY_KEY).is_ok_and(|old: Value| old == *copy));
        Ok(if is_same {
            Change::Keep
        } else {
            Change::Put(config_map(&name, COPY, COPY_KEY, copy))
        })
    };
    kube.change(&path(&name), decide).await.map(drop)
}

async fn forget(kube: &Kube, name: &str) -> Result<()> {
    kube.change(&path(&format!("{COPY_PREFIX}{name}")), |_| Ok(Change::Delete)).await.map(drop)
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
async fn copies<T: DeserializeOwned>(kube: &Kube, prefix: &str) -> Result<BTreeMap<String, T>> {
    let objects = copy_objects(kube, prefix).await?.into_iter();
    objects.map(|(name, object)| Ok((name, content(&object, COPY_KEY)?))).collect()
}

/// Stores steps that are about to be carried out, with their inverses. The record covers the
/// rehearsal, and the run ends with the steps that retire aws-auth.
pub async fn add_steps(kube: &Kube, console: &Console, steps: &[Undoable]) -> Result<()> {
    let (mut chunks, mut room) = (Vec::<Vec<Value>>::new(), 0);
    for step in steps {
        if let Action::RehearseApiMode { .. }
        | Action::DeleteAwsAuth
        | Action::RestoreAwsAuth { .. } = step.action
        {
            continue;
        }
        let stored = json!(step);
        let size = stored.to_string().len() + 1;
        if size > MOST_BYTES {
            let what = step.action.describe();
            console.warn(&format!(
                "\"{what}\" is too large to keep in the cluster; only the journal can undo it"
            ));
            continue;
        }
        if size > room {
            chunks.push(Vec::new());
            room = MOST_BYTES;
        }
        room -= size;
        chunks.last_mut().into_iter().for_each(|chunk| chunk.push(stored.clone()));
    }
    if chunks.is_empty() {
        return Ok(());
    }
    let mut stored = copy_objects(kube, STEPS).await?;
    if is_a_remnant(&stored) {
        for name in std::mem::take(&mut stored).keys() {
            forget(kube, name).await?;
        }
    }
    let last = stored.into_keys().next_back();
    let last: u32 = last.and_then(|name| name.strip_prefix(STEPS)?.parse().ok()).unwrap_or(0);
    for (offset, chunk) in (1..).zip(chunks) {
        let number = u64::from(last) + offset;
        replace(kube, &batch_name(number), &chunk.into()).await?;
    }
    Ok(())
}

/// Of every machine that has worked on the run, in order. Some may never have begun.
pub async fn steps(kube: &Kube) -> Result<Vec<Undoable>> {
    let batches = copies::<Vec<Undoable>>(kube, STEPS).await?;
    if is_a_remnant(&batches) {
        return Ok(Vec::new());
    }
    Ok(batches.into_values().flatten().collect())
}

/// A run that is done removes its batches, the first one first. If it is cut off then, those that
/// are left must not pass for the whole run.
fn is_a_remnant<T>(batches: &BTreeMap<String, T>) -> bool {
    !batches.contains_key(&batch_name(1))
}

fn batch_name(number: u64) -> String {
    format!("{STEPS}{number:06}")
}

/// Forgets each batch of steps of which all are `is_undone`.
pub async fn drop_steps(kube: &Kube, is_undone: impl Fn(&Undoable) -> bool) -> Result<()> {
    for (name, batch) in copies::<Vec<Undoable>>(kube, STEPS).await? {
        if batch.iter().all(&is_undone) {
            forget(kube, &name).await?;
        }
    }
    Ok(())
}

pub async fn remove_all(kube: &Kube) -> Result<()> {
    remove_record(kube).await?;
    remove_copies(kube).await
}

pub async fn remove_copies(kube: &Kube) -> Result<()> {
    for name in copy_objects(kube, "").await?.keys() {
        forget(kube, name).await?;
    }
    Ok(())
}

pub async fn remove_record(kube: &Kube) -> Result<()> {
    kube.change(&path(RunRecord::NAME), |_| Ok(Change::Delete)).await.map(drop)
}
