//! `ekshift terraform`.

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<crate::Status> {
    anyhow::bail!("`ekshift terraform` is not built yet")
}
