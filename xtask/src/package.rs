//! Installs ekshift as its users will, from git and from the packaged crates, and runs it.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const LIBRARIES: [&str; 3] = ["ekshift-core", "ekshift-live", "ekshift-terraform"];
const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(clap::Args)]
pub struct Args {
    /// More arguments for both runs of `cargo install`
    #[arg(last = true)]
    install: Vec<OsString>,
}

pub fn run(args: &Args) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let (from_git, from_crates) = (scratch.path().join("git"), scratch.path().join("crates"));
    let target = target_directory()?;
    let install = |root: &Path| {
        let mut cargo = crate::cargo();
        // The debug profile in the workspace's own folder finds the dependencies already built.
        cargo.args(["install", "--locked", "--debug", "--config", "profile.dev.debug=false"]);
        cargo.arg("--target-dir").arg(&target).arg("--root").arg(root).args(&args.install);
        cargo
    };

    let unpacked = unpack(&target, &scratch.path().join("unpacked"))?;
    let mut cargo = install(&from_crates);
    for library in LIBRARIES {
        let path = serde_json::to_string(&unpacked.join(format!("{library}-{VERSION}")))?;
        cargo.arg("--config").arg(format!("patch.crates-io.{library}.path={path}"));
    }
    succeed(cargo.arg("--path").arg(unpacked.join(format!("ekshift-{VERSION}"))))?;
    try_out(&from_crates, "the packaged crates")?;

    let url = format!("file://{}", crate::workspace().display());
    succeed(install(&from_git).args(["--git", &url, "ekshift"]))?;
    try_out(&from_git, &url)
}

fn succeed(command: &mut Command) -> Result<()> {
    let program = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    ensure!(status.success(), "{program} failed");
    Ok(())
}

fn target_directory() -> Result<PathBuf> {
    let mut cargo = crate::cargo();
    cargo.args(["metadata", "--no-deps", "--format-version=1"]).stderr(Stdio::inherit());
    let metadata: Value = serde_json::from_slice(&cargo.output()?.stdout)?;
    metadata["target_directory"].as_str().map(PathBuf::from).context("cargo names no target folder")
}

/// Outside the repository, so that a file which a package lacks cannot be found beside it.
fn unpack(target: &Path, folder: &Path) -> Result<PathBuf> {
    let crates = || LIBRARIES.into_iter().chain(["ekshift"]);
    let mut cargo = crate::cargo();
    cargo.args(["package", "--locked", "--no-verify"]);
    succeed(cargo.args(crates().flat_map(|name| ["--package", name])))?;
    fs::create_dir_all(folder)?;
    for name in crates() {
        let archive = target.join(format!("package/{name}-{VERSION}.crate"));
        succeed(ekshift_loopback::command("tar").arg("-xzf").arg(archive).arg("-C").arg(folder))?;
        for licence in ["LICENSE-APACHE", "LICENSE-MIT"] {
            let file = folder.join(format!("{name}-{VERSION}")).join(licence);
            ensure!(file.is_file(), "the package of {name} lacks {licence}");
        }
    }
    let lock = folder.join(format!("ekshift-{VERSION}/Cargo.lock"));
    fs::write(&lock, with_local_libraries(&fs::read_to_string(&lock)?))?;
    Ok(folder.to_owned())
}

/// The packaged lock file expects the libraries in a registry, where they are not yet.
fn with_local_libraries(lock: &str) -> String {
    let mut is_library = false;
    let keep = |line: &&str| {
        if let Some(name) = line.strip_prefix("name = ") {
            is_library = LIBRARIES.contains(&name.trim().trim_matches('"'));
        }
        !(is_library && (line.starts_with("source = ") || line.starts_with("checksum = ")))
    };
    lock.split_inclusive('\n').filter(keep).collect()
}

fn try_out(root: &Path, origin: &str) -> Result<()> {
    let empty = tempfile::tempdir()?;
    let mut ekshift = ekshift_loopback::command(root.join("bin/ekshift"));
    ekshift.args(["plan", "--example", "--format", "json"]).current_dir(&empty);
    let output = ekshift.stderr(Stdio::inherit()).output()?;
    let plan: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let steps = plan["steps"].as_array().map_or(0, Vec::len);
    ensure!(output.status.success() && steps > 0, "installed from {origin}, it plans no example");
    println!("Installed from {origin}, it plans the example in {steps} steps.");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_libraries_lose_their_source() {
        let entry = |name| format!("name = \"{name}\"\nsource = \"s\"\nchecksum = \"c\"\n");
        let lock = entry("ekshift-core") + &entry("serde");
        assert_eq!(
            with_local_libraries(&lock),
            format!("name = \"ekshift-core\"\n{}", entry("serde"))
        );
    }
}
