//! `ekshift fleet`: a plan for each of many clusters, and one row about each.

mod keep;
mod live;
mod row;
mod saved;
mod table;

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ekshift_core::plan::{self, Request};
use ekshift_core::{Arn, Inventory};
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use self::keep::Files;
use self::row::{Row, State};
use super::plan::Kind;
use crate::{Status, connection, files, output, source};

const FORMAT_VERSION: u32 = 1;

/// Plan every cluster of some profiles and regions, and show one row for each
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  ekshift fleet --profile prod --profile staging --region us-east-1,eu-west-1
  ekshift fleet --only access --out fleet/
  ekshift fleet --from fleet/ --format csv > fleet.csv

The exit status is 2 if a cluster could not be read, and otherwise 1 if any has a blocker.")]
pub struct Args {
    /// Read these snapshots, or the snapshots in these folders, and call nothing
    #[arg(long, value_name = "PATH", conflicts_with_all = ["profiles", "regions", "kube_role_arn"])]
    from: Vec<PathBuf>,

    /// How every cluster should end up [default: API mode, and the core add-ons managed]
    #[arg(long, value_name = "FILE")]
    target: Option<PathBuf>,

    /// Plan only these kinds of change
    #[arg(long, value_name = "KINDS", value_delimiter = ',')]
    only: Vec<Kind>,

    /// The principal that created all the clusters of its account; repeatable, once for each account
    #[arg(long = "creator", value_name = "ARN", value_parser = source::principal)]
    creators: Vec<Arn>,

    /// Keep each cluster's snapshot and plan in this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,

    /// How to print the rows
    #[arg(long, value_enum, default_value_t)]
    format: Format,

    #[command(flatten)]
    places: live::Places,
}

#[derive(Debug, Clone, Copy, Default, clap::ValueEnum)]
enum Format {
    #[default]
    Text,
    Json,
    Csv,
}

/// What is the same for every cluster of a run.
struct Survey {
    request: Request,
    creators: Vec<Arn>,
    out: Option<PathBuf>,
    progress: ProgressBar,
}

impl Survey {
    /// Fails only if the plan cannot be kept.
    fn plan(&self, inventory: &Inventory, row: Row, files: Option<&Files>) -> Result<Row> {
        let creator = self.creators.iter().find(|it| inventory.account() == Some(it.account()));
        let creator = creator.map(|arn| inventory.iam.real_arn(arn));
        let planned = plan::plan(inventory, &Request { creator, ..self.request.clone() });
        if let Some(files) = files {
            files::write_json(&files.plan, &planned.plan)?;
        }
        Ok(Row { plan: files.map(|files| files.plan.clone()), ..row.planned(&planned) })
    }
}

pub fn run(args: Args) -> Result<Status> {
    let target = files::read_target(args.target.as_deref())?;
    let request =
        Request { target, only: args.only.iter().map(Kind::area).collect(), creator: None };
    let mut accounts = BTreeSet::new();
    for account in args.creators.iter().map(Arn::account) {
        ensure!(accounts.insert(account), "--creator is given twice for the account {account}");
    }
    if let Some(out) = &args.out {
        std::fs::create_dir_all(out).with_context(|| format!("cannot create {}", out.display()))?;
    }
    let survey = Arc::new(Survey {
        request,
        creators: args.creators,
        out: args.out,
        progress: progress_bar()?,
    });
    let rows = connection::block_on(async {
        if args.from.is_empty() {
            live::rows(&args.places, &survey).await
        } else {
            saved::rows(&args.from, &survey).await
        }
    });
    survey.progress.finish_and_clear();
    let mut rows = rows?;
    rows.sort_by(|a, b| a.order().cmp(&b.order()));
    match args.format {
        Format::Text => output::page(&table::page(&rows, survey.out.as_deref()))?,
        Format::Json => output::json(&json!({"format_version": FORMAT_VERSION, "clusters": rows}))?,
        Format::Csv => output::verbatim(&table::csv(&rows)?)?,
    }
    Ok(status(&rows))
}

/// Draws on standard error, and only if that is a terminal.
fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {bar:30} {pos}/{len} clusters, {elapsed}")?;
    let bar = ProgressBar::new(0).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(120));
    Ok(bar)
}

/// A cluster that was not read may have any blocker, so that comes first.
fn status(rows: &[Row]) -> Status {
    if rows.iter().any(|row| row.error.is_some()) {
        Status::Failed
    } else if rows.iter().any(|row| row.state == State::Blocked) {
        Status::Blocked
    } else {
        Status::Done
    }
}
