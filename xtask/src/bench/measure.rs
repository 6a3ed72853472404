//! The time and the peak memory of one program.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use serde_json::json;

#[derive(Clone, Copy)]
pub struct Cost {
    pub seconds: f64,
    pub cpu_seconds: f64,
    pub megabytes: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.2} s ({:.2} s of CPU)", self.seconds, self.cpu_seconds)
    }
}

/// One run, which must exit with `status`. Its output is thrown away.
pub fn once(command: &Command, status: i32) -> Result<Cost> {
    // The system tells only the largest peak of all children, so each run gets a parent of its own.
    let mut parent = ekshift_loopback::command(std::env::current_exe()?);
    parent.args(["bench", "--"]).arg(command.get_program()).args(command.get_args());
    parent.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?))));
    parent.current_dir(command.get_current_dir().unwrap_or(".".as_ref()));
    let output = parent.stderr(Stdio::inherit()).output()?;
    let program = command.get_program().display();
    let (exited, seconds, cpu_seconds, megabytes): (Option<i32>, _, _, _) =
        serde_json::from_slice(&output.stdout).with_context(|| format!("cannot run {program}"))?;
    ensure!(exited == Some(status), "{program} exited with {exited:?}, not {status}");
    Ok(Cost { seconds, cpu_seconds, megabytes })
}

/// The median run of each. They take turns, so that a busy moment slows all alike.
pub fn medians<const N: usize>(runs: usize, commands: [(&Command, i32); N]) -> Result<[Cost; N]> {
    let mut costs = [const { Vec::new() }; N];
    for _ in 0..runs {
        for (costs, (command, status)) in costs.iter_mut().zip(commands) {
            costs.push(once(command, status)?);
        }
    }
    Ok(costs.map(|mut costs| {
        costs.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
        costs[runs / 2]
    }))
}

/// The other side of [`once`], which has already kept the environment on loopback.
pub fn as_parent(program: &OsStr, arguments: &[OsString]) -> Result<()> {
    let mut child = ekshift_loopback::command(program);
    child.envs(std::env::vars_os()).args(arguments).stdout(Stdio::null());
    let start = Instant::now();
    let status = child.status()?;
    let (seconds, usage) = (start.elapsed().as_secs_f64(), getrusage(UsageWho::RUSAGE_CHILDREN)?);
    let cpu_seconds = (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6;
    let bytes = usage.max_rss() * if cfg!(target_os = "macos") { 1 } else { 1024 };
    println!("{}", json!([status.code(), seconds, cpu_seconds, bytes as f64 / 1e6]));
    Ok(())
}

/// What a command prints, to make sure that what is timed does the work.
pub fn json_of(mut command: Command) -> Result<serde_json::Value> {
    let output = command.stderr(Stdio::inherit()).output()?;
    serde_json::from_slice(&output.stdout).with_context(|| format!("{command:?} printed no JSON"))
}
