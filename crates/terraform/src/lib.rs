//! Terraform plans, state and code. Internal to ekshift: this is not a stable API.

pub mod rewrite;

use ekshift_core::Rule;

/// Every rule that `check` and `terraform` can report.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    rewrite::RULES.iter().copied()
}
