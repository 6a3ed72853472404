//! A customer KMS key for an existing cluster.

use serde::{Deserialize, Serialize};

use crate::input::{Document, Gaps, InputError};
use crate::plan::{Draft, Undo};
use crate::{Inventory, Rule, Target};

pub(crate) const RULES: &[&Rule] = &[];

/// Top-level keys of the AWS CLI output that [`KeyFacts::read`] takes.
pub(crate) const DOCUMENT_KEYS: &[&str] = &["KeyMetadata", "Policy"];

#[derive(Debug, Clone, Default)]
pub struct KeyFacts {}

impl KeyFacts {
    pub fn read(_: &[Document], _: &Gaps, _: &Inventory) -> Result<Self, InputError> {
        Ok(Self {})
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum KeyAction {}

impl KeyAction {
    pub fn name(&self) -> &'static str {
        match *self {}
    }

    pub fn subject(&self) -> String {
        match *self {}
    }

    pub fn describe(&self) -> String {
        match *self {}
    }

    pub fn is_one_way(&self) -> bool {
        match *self {}
    }

    pub fn apply(&self, _: &mut Inventory) {}

    pub fn undo(&self, _: &Inventory) -> Undo {
        match *self {}
    }
}

/// Runs in every plan, whatever `--only` says.
pub(crate) fn report_health(_: &Inventory, _: &mut Draft) {}

pub(crate) fn plan(_: &Inventory, _: &Target, _: &mut Draft) {}
