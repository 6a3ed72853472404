//! How a run of `apply` or `rollback` ended.

use ekshift_core::{Action, AuthenticationMode, Finding, NotEvaluated};

use crate::Error;

#[derive(Debug)]
pub struct Outcome {
    pub end: End,
    pub steps_done: usize,
    /// As last seen.
    pub mode: AuthenticationMode,
    /// Whether aws-auth may be without its rows, in a mode that reads it.
    pub rows_are_out: bool,
}

#[derive(Debug)]
pub enum End {
    /// All that could be done is done.
    Finished {
        held_back: Vec<Action>,
        blockers: Vec<Finding>,
        /// What the approved plan knew and the live cluster did not tell, so steps may be missing.
        unread: Vec<NotEvaluated>,
    },
    /// The user did not want to begin.
    Declined,
    /// In front of a one-way step that was not allowed.
    NotAllowed(Box<Action>),
    /// A plan made from live facts has what the approved one had not.
    Departed {
        steps: Vec<Action>,
        blockers: Vec<Finding>,
    },
    RolledBack {
        /// What stays, and why.
        remarks: Vec<String>,
        /// Steps that wait for access to Kubernetes.
        left: Vec<Action>,
    },
    /// The prover objects to the rollback, for these reasons.
    Unsafe(Vec<String>),
    Failed(Error),
}
