//! A sandbox in a process of its own, for as long as one part needs it.

use std::collections::BTreeMap;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::Bench;

const LONGEST_START: Duration = Duration::from_secs(300);

pub struct Sandbox {
    process: Child,
    environment: BTreeMap<String, String>,
}

impl Sandbox {
    pub fn start(bench: &Bench, options: &str) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        let exports = scratch.path().join("env");
        let mut command = bench.command(crate::build("ekshift-sandbox")?, options);
        command.env("EKSHIFT_TOOLS", crate::tools::install()?).arg("--env-file").arg(&exports);
        let log = scratch.path().join("log");
        command.stdin(Stdio::null()).stderr(std::fs::File::create(&log)?);
        let mut sandbox = Self { process: command.spawn()?, environment: BTreeMap::new() };
        let deadline = Instant::now() + LONGEST_START;
        while !exports.exists() {
            let is_starting = sandbox.process.try_wait()?.is_none() && Instant::now() < deadline;
            ensure!(is_starting, "the sandbox did not start: {}", std::fs::read_to_string(&log)?);
            std::thread::sleep(Duration::from_millis(100));
        }
        sandbox.environment =
            std::fs::read_to_string(exports)?.lines().filter_map(export).collect();
        Ok(sandbox)
    }

    /// Makes the command act in the sandbox, as the cluster's creator.
    pub fn enter(&self, mut command: Command) -> Command {
        command.envs(&self.environment);
        command
    }

    pub fn variable(&self, name: &str) -> Result<&String> {
        self.environment.get(name).with_context(|| format!("the sandbox did not set {name}"))
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if let (Ok(None), Ok(id)) = (self.process.try_wait(), self.process.id().try_into()) {
            _ = kill(Pid::from_raw(id), Signal::SIGTERM);
            _ = self.process.wait();
        }
    }
}

fn export(line: &str) -> Option<(String, String)> {
    let (name, value) = line.strip_prefix("export ")?.strip_suffix('\'')?.split_once("='")?;
    Some((name.to_owned(), value.replace(r"'\''", "'")))
}
