//! The README's first command in a fresh checkout, beside the dependencies that it has to build.

use anyhow::{Result, ensure};

use super::{Figure, measure};

const OWN_CRATES: [&str; 4] = ["ekshift", "ekshift-core", "ekshift-live", "ekshift-terraform"];

pub fn figure() -> Result<Figure> {
    // Downloading is not what is measured.
    ensure!(crate::cargo().args(["fetch", "--locked"]).status()?.success(), "cargo fetch failed");
    let target = tempfile::tempdir()?;
    let mut run = crate::cargo();
    run.args(["run", "--quiet", "--offline", "--target-dir"]).arg(target.path());
    run.args(["--", "plan", "--example"]);
    let whole = measure::once(&run, 0)?.cpu_seconds / 60.0;

    let mut clean = crate::cargo();
    clean.args(["clean", "--quiet", "--target-dir"]).arg(target.path());
    for name in OWN_CRATES {
        clean.args(["--package", name]);
    }
    ensure!(clean.status()?.success(), "cargo clean failed");
    let dependencies = whole - measure::once(&run, 0)?.cpu_seconds / 60.0;
    Ok(Figure {
        what: "The first `cargo run -- plan --example`".to_owned(),
        ekshift: format!("{whole:.1} minutes of CPU"),
        baseline: format!("its dependencies alone: {dependencies:.1} minutes of CPU"),
        ratio: format!("{:.1} times as long", whole / dependencies),
    })
}
