//! Add-ons: what runs, what EKS would overwrite, and the steps that adopt them.

use serde::{Deserialize, Serialize};

use crate::input::{Document, Gaps, InputError};
use crate::plan::{Draft, Undo};
use crate::{Inventory, Plan, Rule, Step, Target};

pub(crate) const RULES: &[&Rule] = &[];

/// Top-level keys of the AWS CLI output that [`AddonFacts::read`] takes.
pub(crate) const DOCUMENT_KEYS: &[&str] = &["addon", "addons", "configurationSchema"];

#[derive(Debug, Clone, Default)]
pub struct AddonFacts {}

impl AddonFacts {
    pub fn read(_: &[Document], _: &Gaps, _: &Inventory) -> Result<Self, InputError> {
        Ok(Self {})
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum AddonAction {}

impl AddonAction {
    pub fn name(&self) -> &'static str {
        match *self {}
    }

    pub fn subject(&self) -> String {
        match *self {}
    }

    pub fn describe(&self) -> String {
        match *self {}
    }

    pub fn apply(&self, _: &mut Inventory) {}

    pub fn undo(&self, _: &Inventory) -> Undo {
        match *self {}
    }

    /// Whether a fresh plan may take this step on the strength of an approved one.
    pub fn is_approved_by(&self, _: &Plan) -> bool {
        match *self {}
    }
}

/// One add-on's table of edits.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AddonReport {}

/// An element of a plan's `result.addons`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AddonResult {}

pub(crate) fn plan(_: &Inventory, _: &Target, _: &mut Draft) -> Vec<AddonReport> {
    Vec::new()
}

/// The managed add-ons of `after`, which is the state after `steps`.
pub(crate) fn results(_after: &Inventory, _steps: &[Step]) -> Vec<AddonResult> {
    Vec::new()
}
