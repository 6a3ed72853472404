//! The flags that say how to reach a live cluster.

use ekshift_core::Target;
use ekshift_core::snapshot::Snapshot;

#[derive(Debug, Clone, clap::Args)]
pub struct ConnectionArgs {}

impl ConnectionArgs {
    /// Reads the cluster, and whatever else the target names.
    pub fn collect(&self, _cluster: &str, _target: &Target) -> anyhow::Result<Snapshot> {
        anyhow::bail!("reading a live cluster is not built yet")
    }
}
