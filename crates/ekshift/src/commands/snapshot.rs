//! `ekshift snapshot`.

#[derive(Debug, clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> anyhow::Result<crate::Status> {
    anyhow::bail!("`ekshift snapshot` is not built yet")
}
