//! Inventory, planner and prover. Internal to ekshift: this is not a stable API.
//!
//! Nothing here does I/O. [`input`] turns documents into an [`Inventory`], [`plan`] turns that and
//! a [`Target`] into steps, and [`prove`] compares the state after each step with the start.

pub mod access;
pub mod addons;
pub mod arn;
pub mod encryption;
pub mod finding;
pub mod iam_policy;
pub mod input;
pub mod inventory;
pub mod plan;
pub mod principal;
pub mod prove;
pub mod snapshot;
pub mod target;
pub mod text;

#[cfg(test)]
pub(crate) mod fixture;

pub use arn::Arn;
pub use finding::{Finding, NotEvaluated, Place, Rule, Severity, Verdict};
pub use inventory::{AuthenticationMode, Fact, Inventory};
pub use plan::{Action, Plan, Step, StepId};
pub use principal::PrincipalId;
pub use target::Target;

/// Every rule that planning can report.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let groups = [plan::RULES, addons::RULES, encryption::RULES];
    access::migrate::RULES.iter().copied().chain(groups).flatten().copied()
}
