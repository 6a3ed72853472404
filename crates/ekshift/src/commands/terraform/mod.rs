//! `ekshift terraform`.

mod commands;
mod diff;
mod page;
mod save;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use ekshift_core::plan::Request;
use ekshift_core::text;
use ekshift_terraform::rewrite::{self, ModuleUpgrade, Options, Progress, Root, Stage, State};
use serde::Serialize;

use crate::output::{self, TextOrJson};
use crate::source::SourceArgs;
use crate::{Status, files};

/// Write the next stage of a migration into a Terraform root module
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  ekshift terraform . --cluster shop
  terraform show -json | ekshift terraform . --cluster shop --state - --write
  ekshift terraform . --cluster shop --var-file shop.tfvars --write")]
pub struct Args {
    /// The folder of the root module
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// A state file or the output of `terraform show -json`; - is standard input [default: the local state]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,

    /// What the cluster should become
    #[arg(long, value_name = "FILE")]
    target: Option<PathBuf>,

    /// The .tfvars file of this cluster, where the root serves many
    #[arg(long, value_name = "FILE")]
    var_file: Option<PathBuf>,

    /// Change the files, instead of only printing the diff
    #[arg(long)]
    write: bool,

    /// The source of the new major version, for a forked or vendored module
    #[arg(long, value_name = "SOURCE")]
    module_source: Option<String>,

    /// Do not import this principal's entry or this add-on: another root manages it
    #[arg(long, value_name = "ARN|ADDON")]
    leave: Vec<String>,

    /// No other cluster of this root is still to be migrated, so the scaffolding can go
    #[arg(long)]
    last_cluster: bool,

    /// The root and its local modules serve no other cluster, so values can be written in place
    #[arg(long)]
    only_cluster: bool,

    /// How far to upgrade a public module
    #[arg(long, value_enum, value_name = "HOW_FAR", default_value_t)]
    upgrade_module: HowFar,

    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,

    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum HowFar {
    /// To the first version that has an authentication mode
    #[default]
    Needed,
    /// Not at all; each switch is then an AWS CLI command
    Never,
    /// After the migration, on to terraform-aws-modules/eks 21
    Latest,
}

#[derive(Serialize)]
struct Report<'a> {
    format_version: u32,
    #[serde(flatten)]
    stage: &'a Stage,
    diff: String,
    written: bool,
    /// To be run in the root's folder.
    commands: Vec<String>,
}

pub fn run(args: Args) -> Result<Status> {
    let root = Root::read(&args.folder, args.var_file.as_deref())?;
    let state = args.read_state(&root)?;
    let target = files::read_target(args.target.as_deref())?;
    let inventory = args.source.read(&target)?;
    for name in args.leave.iter().filter(|name| !name.starts_with("arn:")) {
        if let Some(meant) =
            text::near_miss(name, inventory.addons.managed_names().into_iter().map(String::as_str))
            && meant != name
        {
            output::remark(&format!("--leave {name} names no add-on. Did you mean {meant}?"));
        }
    }
    let request = Request { target, creator: inventory.creator.clone(), ..Request::default() };
    let options = Options {
        module_source: args.module_source.clone(),
        leave: args.leave.clone(),
        is_last_cluster: args.last_cluster,
        is_only_cluster: args.only_cluster,
        module_upgrade: match args.upgrade_module {
            HowFar::Needed => ModuleUpgrade::Needed,
            HowFar::Never => ModuleUpgrade::Never,
            HowFar::Latest => ModuleUpgrade::Latest,
        },
    };
    let stage = rewrite::next_stage(&root, &state, &inventory, &request, &options)?;

    let written = args.write && stage.progress != Progress::Blocked && !stage.changes.is_empty();
    if written {
        save::all_or_none(&stage.changes)?;
    }
    let commands = commands::of(&stage, &root, &args, inventory.cluster_name());
    let diff = stage.changes.iter().map(diff::of).collect();
    let report = Report { format_version: 1, stage: &stage, diff, written, commands };
    match args.format {
        TextOrJson::Text => output::page(&page::page(&report, &args.folder))?,
        TextOrJson::Json => output::json(&report)?,
    }
    let has_blocker = stage.findings.iter().any(|finding| finding.is_blocker());
    Ok(if has_blocker { Status::Blocked } else { Status::Done })
}

impl Args {
    fn read_state(&self, root: &Root) -> Result<State> {
        let program = if root.is_terragrunt() { "terragrunt" } else { "terraform" };
        let path = self.state.clone().unwrap_or_else(|| local_state(&self.folder));
        ensure!(
            self.state.is_some() || path.metadata().is_ok_and(|file| file.len() > 0),
            "there is no state in {}. If this is the root's folder and its state is remote, pass \
             it in: {program} state pull | ekshift terraform DIR --state - ...",
            path.display()
        );
        Ok(State::read(&files::name(&path), &files::read(&path)?)?)
    }
}

/// Where the local backend keeps the state of the selected workspace.
fn local_state(folder: &Path) -> PathBuf {
    let selected = || std::fs::read_to_string(folder.join(".terraform/environment")).ok();
    match std::env::var("TF_WORKSPACE").ok().or_else(selected).as_deref().map(str::trim) {
        None | Some("" | "default") => folder.join("terraform.tfstate"),
        Some(name) => folder.join("terraform.tfstate.d").join(name).join("terraform.tfstate"),
    }
}
