//! Turns files, as people save them, into an inventory.

mod compute;
mod document;
mod eks;
mod iam;
mod kubernetes;
mod reader;
pub mod syntax;
pub mod time;

use std::collections::BTreeMap;

pub use document::{Answers, Document, null_as_default};
pub use reader::Reader;

use crate::Place;

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{place}: {cause}")]
pub struct InputError {
    pub place: Place,
    pub cause: String,
}

impl InputError {
    pub fn new(file: &str, cause: impl Into<String>) -> Self {
        Self { place: Place::file(file), cause: cause.into() }
    }
}

/// Why facts are missing, by the keys of a snapshot's `not_collected`.
pub type Gaps = BTreeMap<String, String>;

#[cfg(test)]
mod tests;
