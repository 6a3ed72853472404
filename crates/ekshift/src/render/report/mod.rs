//! A plan as a document for whoever approves the change.

use ekshift_core::plan::Planned;

pub fn html(_: &Planned) -> anyhow::Result<String> {
    anyhow::bail!("the HTML report is not built yet")
}

pub fn markdown(_: &Planned) -> anyhow::Result<String> {
    anyhow::bail!("the Markdown report is not built yet")
}
