//! What the end-to-end tests share: running ekshift, watching access, and stopping a run mid-way.

mod access;
mod kills;
mod program;
mod state;

pub use access::{AccessWatch, access_grid};
pub use kills::{Point, kill_at_writes, stop_at};
pub use program::{Ekshift, PlanFile, Ran};
pub use state::{ClusterState, leftovers};

pub const ONLY_ACCESS: &[&str] = &["--only", "access"];

/// A role of the example's account. `name` may have a path.
pub fn role(name: &str) -> String {
    format!("arn:aws:iam::111122223333:role/{name}")
}
