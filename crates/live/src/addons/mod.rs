//! Reads add-ons, and carries out the steps on them.

mod collect;
mod eks;
mod forward;
mod objects;
mod rollout;
mod undo;

pub use collect::collect;
use ekshift_core::addons::{AddonAction, NAMESPACE, Stock};

use crate::{Cluster, Error, Job, Result, Rights};

pub async fn perform(job: &Job<'_>, action: &AddonAction) -> Result<()> {
    match action {
        // The record stays until the objects are back, which is the next action.
        AddonAction::Release { name } if Stock::of(name).is_some() => {
            return undo::release(job, name).await;
        }
        AddonAction::Release { name } => undo::release(job, name).await?,
        AddonAction::Restore { objects, .. } => undo::restore(job, objects).await?,
        AddonAction::Update(previous) if job.is_undo => undo::go_back(job, previous).await?,
        // A rollout that does not end is a failure, and is taken back like any other.
        _ => Box::pin(forward::perform(job, action)).await.map_err(|error| match error {
            Error::TimedOut(_) => Error::CheckFailed(error.to_string()),
            other => other,
        })?,
    }
    objects::remove_record(&job.cluster.kube, action.addon()).await
}

/// Adds what the action and its inverse need.
pub fn rights(cluster: &Cluster, action: &AddonAction, rights: &mut Rights) {
    let (name, arn) = (action.addon(), cluster.arn.as_str());
    let addon = format!("{}/{name}/*", arn.replacen(":cluster/", ":addon/", 1));
    match action {
        AddonAction::Patch { .. } | AddonAction::Restore { .. } => {}
        AddonAction::Release { .. } => {
            rights.iam(&["eks:DescribeAddon", "eks:DeleteAddon"], &addon)
        }
        AddonAction::Adopt(_) | AddonAction::Install(_) => {
            rights.iam(&["eks:CreateAddon"], arn);
            rights.iam(&["eks:DescribeAddon", "eks:DeleteAddon"], &addon);
        }
        AddonAction::Update(_) => {
            let actions =
                ["eks:DescribeAddon", "eks:UpdateAddon", "eks:DescribeUpdate", "eks:DeleteAddon"];
            rights.iam(&actions, &addon);
        }
    }
    if let Some(role) = action.change().and_then(|change| change.role.as_ref()) {
        rights.iam(&["iam:PassRole"], role.as_str());
    }
    rights.kube(&["get", "create", "update", "delete"], "configmaps", Some(NAMESPACE));
    for object in Stock::of(name).into_iter().flat_map(Stock::object_names) {
        let resource = format!("{}/{}", objects::resource(&object.kind), object.name);
        rights.kube(&["get", "update"], &resource, Some(NAMESPACE));
    }
}
