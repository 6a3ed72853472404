//! Measures each figure beside its baseline, and prints the table of `docs/speed.md`.

mod access;
mod check;
mod dump;
mod first_run;
mod live;
mod logs;
mod measure;
mod plan;
mod roll;
mod sandbox;
mod terraform_plan;

use std::ffi::OsString;
use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

#[derive(clap::Args)]
pub struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,

    /// Measure this program, and build none
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,

    /// Leave the generated inputs in this folder, such as for a profiler
    #[arg(long, value_name = "DIR")]
    keep: Option<PathBuf>,

    /// How the benchmark has a process of its own measure one program
    #[arg(last = true, hide = true)]
    measure: Vec<OsString>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    Plan,
    Access,
    Snapshot,
    Fleet,
    Check,
    Logs,
    Roll,
    FirstRun,
}

struct Bench {
    ekshift: PathBuf,
    folder: PathBuf,
}

impl Bench {
    /// Runs in the folder of the inputs. `line` is split at spaces.
    fn command(&self, program: impl AsRef<Path>, line: &str) -> Command {
        let mut command = ekshift_loopback::command(program.as_ref());
        command.args(line.split(' ')).current_dir(&self.folder);
        command
    }

    fn ekshift(&self, line: &str) -> Command {
        self.command(&self.ekshift, line)
    }
}

/// One row of the table.
struct Figure {
    what: String,
    ekshift: String,
    baseline: String,
    ratio: String,
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { what, ekshift, baseline, ratio } = self;
        write!(f, "| {what} | {ekshift} | {baseline} | {ratio} |")
    }
}

pub fn run(args: &Args) -> Result<()> {
    if let [program, arguments @ ..] = args.measure.as_slice() {
        return measure::as_parent(program, arguments);
    }
    let scratch = tempfile::tempdir()?;
    let folder = std::path::absolute(args.keep.as_deref().unwrap_or(scratch.path()))?;
    std::fs::create_dir_all(&folder)?;
    let ekshift = args.binary.as_ref().map_or_else(build, |binary| Ok(binary.canonicalize()?))?;
    let bench = Bench { ekshift, folder };
    let wants = |part| args.parts.is_empty() || args.parts.contains(&part);
    let live = [(Part::Snapshot, live::Job::Snapshot), (Part::Fleet, live::Job::Fleet)];
    let live: Vec<_> = live.into_iter().filter(|(part, _)| wants(*part)).map(|it| it.1).collect();

    println!("{}\n\n| Figure | ekshift | Baseline | Ratio |\n|---|---|---|---|", machine()?);
    let print = |figures: Vec<Figure>| figures.iter().for_each(|figure| println!("{figure}"));
    if wants(Part::Plan) {
        print(plan::figures(&bench)?);
    }
    if wants(Part::Access) {
        print(access::figures(&bench)?);
    }
    print(live::figures(&bench, &live)?);
    if wants(Part::Check) {
        print(check::figures(&bench)?);
    }
    if wants(Part::Logs) {
        print(logs::figures(&bench)?);
    }
    if wants(Part::Roll) {
        print(roll::figures(&bench)?);
    }
    if wants(Part::FirstRun) {
        print(vec![first_run::figure()?]);
    }
    Ok(())
}

fn build() -> Result<PathBuf> {
    let (mut cargo, target) = (crate::cargo(), crate::workspace().join("target"));
    cargo.args(["build", "--release", "--locked", "--package", "ekshift", "--target-dir"]);
    ensure!(cargo.arg(&target).status()?.success(), "ekshift did not build");
    Ok(target.join("release/ekshift"))
}

fn machine() -> Result<String> {
    let jq = ekshift_loopback::command("jq").arg("--version").output();
    let jq = String::from_utf8(jq.context("jq is a baseline, and must be on PATH")?.stdout)?;
    let cpus = std::fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let model = cpus.lines().find_map(|line| line.strip_prefix("model name")?.split_once(": "));
    let model = model.map_or(std::env::consts::ARCH, |(_, model)| model);
    let (cores, system) = (std::thread::available_parallelism()?, std::env::consts::OS);
    Ok(format!("Measured on {cores} cores of {model}, {system}, with {}.", jq.trim()))
}
