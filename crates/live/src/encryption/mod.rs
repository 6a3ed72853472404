//! Reads KMS keys, and carries out the steps that give a cluster one.

use ekshift_core::encryption::KeyAction;
use ekshift_core::{Inventory, Target};
use serde_json::Value;

use crate::collect::Part;
use crate::{Cluster, Job, Result, Rights};

/// `described` is the `cluster` of DescribeCluster.
pub async fn collect(_: &Cluster, _described: &Value, _: &Target) -> Result<Part> {
    Ok(Part::default())
}

pub async fn perform(_: &Job<'_>, action: &KeyAction) -> Result<()> {
    Err(crate::Error::Refused(format!("cannot {} yet", action.describe())))
}

/// Adds what the action needs.
pub fn rights(_: &Cluster, _: &KeyAction, _: &mut Rights) {}

/// What to know before a one-way action, shown above the prompt.
pub fn notes(_: &KeyAction, _: &Inventory) -> Vec<String> {
    Vec::new()
}

/// Further questions before a one-way action, each of which needs a yes.
pub fn questions(_: &KeyAction, _: &Inventory) -> Vec<String> {
    Vec::new()
}
