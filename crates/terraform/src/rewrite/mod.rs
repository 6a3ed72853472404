//! Writes the next stage of a migration into a root module.

use ekshift_core::Rule;

pub(crate) const RULES: &[&Rule] = &[];
