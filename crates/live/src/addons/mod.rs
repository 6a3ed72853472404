//! Reads add-ons, and carries out the steps on them.

use ekshift_core::Target;
use ekshift_core::addons::AddonAction;
use serde_json::Value;

use crate::collect::Part;
use crate::{Cluster, Job, Result, Rights};

/// `described` is the `cluster` of DescribeCluster.
pub async fn collect(_: &Cluster, _described: &Value, _: &Target) -> Result<Part> {
    Ok(Part::default())
}

pub async fn perform(_: &Job<'_>, action: &AddonAction) -> Result<()> {
    Err(crate::Error::Refused(format!("cannot {} yet", action.describe())))
}

/// Adds what the action and its inverse need.
pub fn rights(_: &Cluster, _: &AddonAction, _: &mut Rights) {}
