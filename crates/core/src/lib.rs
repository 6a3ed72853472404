//! Inventory, planner and prover. Internal to ekshift: this is not a stable API.
//!
//! Nothing here does I/O. [`input`] turns documents into an [`Inventory`], [`plan`] turns that and
//! a [`Target`] into steps, and [`prove`] compares the state after each step with the start.

pub mod access;
pub mod action;
pub mod addons;
pub mod arn;
pub mod cluster;
pub mod encryption;
pub mod examples;
pub mod fact;
pub mod finding;
mod hash;
pub mod helm;
pub mod iam_policy;
pub mod input;
pub mod inventory;
pub mod logins;
pub mod owner;
pub mod plan;
pub mod prove;
pub mod running;
pub mod syntax;
pub mod target;
pub mod text;
pub mod upgrade;

#[cfg(test)]
pub(crate) mod fixture;

pub use action::{Action, Step, StepId};
pub use arn::{Arn, PrincipalId};
pub use cluster::AuthenticationMode;
pub use fact::Fact;
pub use finding::{Finding, NotEvaluated, Place, Rule, Severity, Verdict};
pub use inventory::Inventory;
pub use plan::Plan;
pub use target::Target;

/// Every rule that planning can report.
pub fn rules() -> impl Iterator<Item = &'static Rule> {
    let groups = [plan::RULES, plan::addons::RULES, plan::encryption::RULES, plan::upgrade::RULES];
    let nested = [plan::access::RULES, plan::nodes::RULES, prove::RULES, prove::roll::RULES];
    let nested = nested.into_iter().chain([prove::upgrade::RULES]).flatten().copied();
    nested.chain(groups).flatten().copied()
}
