//! `ekshift plan`.

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<crate::Status> {
    anyhow::bail!("`ekshift plan` is not built yet")
}
