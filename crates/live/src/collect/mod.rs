//! Reads a live cluster into a snapshot.

mod part;

pub use part::{Part, drop_last_applied};
