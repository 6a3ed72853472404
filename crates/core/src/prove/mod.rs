//! Compares what everyone may do before and after a change. Knows nothing of the planner.

mod compare;
mod sequence;
mod tracker;

pub use compare::{AccessChange, Difference, Side, compare_access, compare_principal};
pub use sequence::{Intent, Proof, Violation, prove};
pub use tracker::Tracker;
