//! What a step has at hand while it is carried out.

use std::time::Duration;

use ekshift_core::Inventory;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::journal::{Journal, StepNumber};
use crate::{Cluster, Console, Result, store};

/// How long a run waits.
#[derive(Debug, Clone, Copy)]
pub struct Timing {
    /// How long the rehearsal of API mode lasts.
    pub soak: Duration,
    /// From a change of an entry to a step that leans on it.
    pub settle: Duration,
    /// The longest wait for EKS to finish an update, or for a workload to roll out.
    pub patience: Duration,
    /// How long the lock outlives its holder.
    pub lease: Duration,
}

/// A step may run again after a crash at any point, so it first looks at what is done already.
pub struct Job<'a> {
    pub cluster: &'a Cluster,
    pub console: &'a Console,
    /// The state just before the step: what was last collected, with the steps since applied.
    pub before: &'a Inventory,
    pub timing: Timing,
    /// Whether this takes another step back, in `rollback` or after a failed check.
    pub is_undo: bool,
    pub(crate) may_assume_roles: bool,
    pub(crate) journal: &'a Journal,
    pub(crate) step: StepNumber,
}

impl Job<'_> {
    /// The `clientRequestToken`. It is on disk, and the same when the step is resumed.
    pub fn token(&self) -> String {
        self.journal.token(self.step)
    }

    /// Puts a value on disk, for [`Self::recall`] when the step is resumed.
    pub fn note(&self, key: &str, value: &impl Serialize) -> Result<()> {
        Ok(self.journal.note(self.step, key, serde_json::json!(value))?)
    }

    pub fn recall<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        serde_json::from_value(self.journal.recall(self.step, key)?).ok()
    }

    /// Keeps a copy, in the journal and in the cluster, until the run is done. The first copy of a
    /// name stays, since a resumed step may find the object changed already. `name` is a DNS label.
    pub async fn keep(&self, name: &str, copy: &Value) -> Result<()> {
        let first = self.journal.copy(name).unwrap_or_else(|| copy.clone());
        let kept = store::keep(&self.cluster.kube, name, &first).await?;
        Ok(self.journal.keep(name, kept)?)
    }

    /// The copy of that name, whichever step or machine kept it.
    pub async fn kept(&self, name: &str) -> Result<Option<Value>> {
        match self.journal.copy(name) {
            Some(copy) => Ok(Some(copy)),
            None => store::kept(&self.cluster.kube, name).await,
        }
    }

    /// Looks until `look` finds something, for at most [`Timing::patience`].
    pub async fn poll<T>(
        &self,
        what: &str,
        look: impl AsyncFnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        self.console.poll(what, self.timing.patience, look).await
    }
}
