//! Child processes and folders that do not outlive this process, however it ends.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, bail};
use nix::sys::signal::{self, Signal};
use nix::unistd::Pid;

/// A shell that acts when its standard input closes, which happens even if we are killed.
struct Watchdog(Child);

impl Watchdog {
    fn start(action: &str, argument: impl AsRef<std::ffi::OsStr>) -> Result<Self> {
        let mut shell = ekshift_loopback::command("sh");
        shell.args(["-c", &format!("read -r _; {action}"), "sh"]).arg(argument);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        Ok(Self(shell.spawn().context("cannot start sh")?))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        stop(&mut self.0);
    }
}

fn stop(child: &mut Child) {
    // Both fail only if the child is already gone.
    let _ = child.kill();
    let _ = child.wait();
}

pub struct Process {
    name: String,
    log: PathBuf,
    child: Mutex<Child>,
    watchdog: Option<Watchdog>,
}

impl Process {
    /// In a process group of its own, so that Ctrl-C reaches only the sandbox.
    pub fn start(name: &str, command: &mut Command, folder: &Path) -> Result<Self> {
        let log = folder.join(format!("{name}.log"));
        let file = File::create(&log)?;
        command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).process_group(0);
        let child = command.current_dir(folder).spawn();
        let child = child.with_context(|| format!("cannot start {name}"))?;
        let id = child.id().to_string();
        let mut process = Self { name: name.into(), log, child: child.into(), watchdog: None };
        process.watchdog = Some(Watchdog::start(r#"kill -9 "$1""#, id)?);
        Ok(process)
    }

    /// Waits until `probe` succeeds, and fails with the end of the log if the process exits.
    pub async fn ready(&self, probe: impl Fn() -> reqwest::RequestBuilder) -> Result<()> {
        super::until(&self.name, || async {
            self.check()?;
            let reply = probe().timeout(std::time::Duration::from_secs(20)).send().await;
            Ok(reply.is_ok_and(|reply| reply.status().is_success()))
        })
        .await
    }

    pub fn check(&self) -> Result<()> {
        let status = self.child.lock().unwrap_or_else(PoisonError::into_inner).try_wait()?;
        let Some(status) = status else { return Ok(()) };
        let log = fs::read_to_string(&self.log).unwrap_or_default();
        let lines: Vec<_> = log.lines().collect();
        let tail = lines.rchunks(12).next().unwrap_or_default().join("\n");
        bail!("{} stopped ({status}):\n{tail}", self.name)
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // The watchdog goes first: once the child is reaped, its id may be reused.
        self.watchdog = None;
        stop(self.child.get_mut().unwrap_or_else(PoisonError::into_inner));
    }
}

pub struct Scratch {
    folder: tempfile::TempDir,
    _watchdog: Watchdog,
}

impl Scratch {
    pub fn new() -> Result<Self> {
        use std::os::unix::fs::PermissionsExt;
        let folder = tempfile::Builder::new()
            .prefix("ekshift-sandbox-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir()?;
        // The pause lets the other watchdogs stop the programs that write here.
        let watchdog = Watchdog::start(r#"sleep 1; rm -rf "$1""#, folder.path())?;
        Ok(Self { folder, _watchdog: watchdog })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }
}

pub fn free_port() -> Result<u16> {
    Ok(std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port())
}

/// Sends SIGKILL to a process that the caller started.
pub fn kill(pid: u32) {
    send(pid, Signal::SIGKILL);
}

/// Sends SIGTERM to a process that the caller started.
pub fn terminate(pid: u32) {
    send(pid, Signal::SIGTERM);
}

/// Sends SIGINT, as Ctrl-C does, to a process that the caller started.
pub fn interrupt(pid: u32) {
    send(pid, Signal::SIGINT);
}

fn send(pid: u32, signal: Signal) {
    // Zero and negative ids would name whole process groups.
    if let Ok(pid @ 2..) = i32::try_from(pid) {
        let _ = signal::kill(Pid::from_raw(pid), signal);
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    #[test]
    fn a_child_dies_when_the_pipe_from_its_parent_closes() {
        let scratch = Scratch::new().unwrap();
        let mut sleep = ekshift_loopback::command("sleep");
        let mut process = Process::start("sleep", sleep.arg("120"), scratch.path()).unwrap();
        process.check().unwrap();

        process.watchdog.as_mut().unwrap().0.stdin = None;

        assert_eq!(process.child.lock().unwrap().wait().unwrap().signal(), Some(9));
        assert!(process.check().unwrap_err().to_string().starts_with("sleep stopped"));
    }
}
