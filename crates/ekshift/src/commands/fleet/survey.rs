//! Does one job for each of many clusters, live or saved.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use ekshift_core::access::request;
use ekshift_core::action::Area;
use ekshift_core::plan::{self, Request, Saved};
use ekshift_core::{Arn, Inventory, Target, text};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::keep::Files;
use super::row::{Row, State};
use super::targets::Targets;
use super::{live, saved};
use crate::commands::access::{has_hidden_creator, who_can};
use crate::commands::plan::FailOn;
use crate::{connection, files, source};

/// Which clusters.
#[derive(Debug, clap::Args)]
pub struct Clusters {
    /// Read these snapshots, or the snapshots in these folders, and call nothing
    #[arg(long, value_name = "PATH", conflicts_with_all = ["profiles", "regions", "kube_role_arn"])]
    from: Vec<PathBuf>,

    /// Only the clusters of this name, in which * stands for any text; repeatable
    #[arg(long = "name", value_name = "PATTERN")]
    pub names: Vec<String>,

    /// The principal that created all the clusters of its account; repeatable, once for each account
    #[arg(long = "creator", value_name = "ARN", value_parser = source::principal)]
    creators: Vec<Arn>,

    #[command(flatten)]
    places: live::Places,
}

impl Clusters {
    /// In the order of account, region and name.
    pub fn survey(&self, job: Job, out: Option<PathBuf>) -> Result<Vec<Row>> {
        let mut accounts = BTreeSet::new();
        for account in self.creators.iter().map(Arn::account) {
            ensure!(
                accounts.insert(account),
                "--creator is given twice for the account {account}; keep one"
            );
        }
        let survey = Arc::new(Survey {
            job,
            names: self.names.clone(),
            creators: self.creators.clone(),
            out,
            progress: progress_bar()?,
        });
        let rows = connection::block_on(async {
            if self.from.is_empty() {
                live::rows(&self.places, &survey).await
            } else {
                saved::rows(&self.from, &survey).await
            }
        });
        survey.progress.finish_and_clear();
        let mut rows = rows?;
        // A nightly job whose pattern has gone stale must not pass.
        ensure!(
            !rows.is_empty() || self.names.is_empty(),
            "no cluster has a name like {}; leave --name out to see them all",
            text::list(&self.names)
        );
        rows.sort_by(|a, b| a.order().cmp(&b.order()));
        Ok(rows)
    }
}

pub enum Job {
    Plan(Box<Planning>),
    WhoCan(Box<request::Request>),
}

pub struct Planning {
    pub targets: Targets,
    pub reads_readiness: bool,
    pub only: BTreeSet<Area>,
    pub fail_on: FailOn,
}

/// What is the same for every cluster of a run.
pub struct Survey {
    job: Job,
    pub names: Vec<String>,
    creators: Vec<Arn>,
    pub out: Option<PathBuf>,
    pub progress: ProgressBar,
}

impl Survey {
    pub fn covers(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|pattern| text::glob_matches(pattern, name))
    }

    /// It tells a live read what else to ask about.
    pub fn reads_readiness(&self) -> bool {
        matches!(&self.job, Job::Plan(planning) if planning.reads_readiness)
    }

    pub fn target_of(&self, row: &Row) -> Target {
        match &self.job {
            Job::Plan(planning) => planning.targets.of(row).target.clone(),
            Job::WhoCan(_) => Target::default(),
        }
    }

    /// Fails only if the plan cannot be kept.
    pub fn visit(&self, mut inventory: Inventory, row: Row, files: Option<&Files>) -> Result<Row> {
        let creator = self.creators.iter().find(|it| inventory.account() == Some(it.account()));
        inventory.creator = creator.map(|arn| inventory.iam.real_arn(arn)).or(inventory.creator);
        let row = row.described(&inventory);
        match &self.job {
            Job::Plan(planning) => planning.plan(&inventory, row, files),
            Job::WhoCan(request) => {
                match who_can::answer(&inventory, request, has_hidden_creator(&inventory)) {
                    Ok(answer) => Ok(Row { answer: Some(answer), ..row }),
                    Err(error) => Ok(row.failed(State::Unreadable, error)),
                }
            }
        }
    }
}

impl Planning {
    fn plan(&self, inventory: &Inventory, mut row: Row, files: Option<&Files>) -> Result<Row> {
        let chosen = self.targets.of(&row);
        let request = Request {
            target: chosen.target.clone(),
            only: self.only.clone(),
            creator: inventory.creator.clone(),
        };
        let mut planned = plan::plan(inventory, &request);
        row.target = chosen.file.clone();
        if let Some(files) = files {
            let target_file = chosen.file.clone();
            planned.seal(Some(Saved { at: Timestamp::now(), target_file, logs: None }));
            files::write_json(&files.plan, &planned.plan)?;
            row.plan = Some(files.plan.clone());
        }
        Ok(Row { fails: self.fail_on.is_met_by(&planned.plan), ..row.planned(&planned) })
    }
}

/// Draws on standard error, and only if that is a terminal.
fn progress_bar() -> Result<ProgressBar> {
    let style = ProgressStyle::with_template("{spinner} {bar:30} {pos}/{len} clusters, {elapsed}")?;
    let bar = ProgressBar::new(0).with_style(style);
    bar.enable_steady_tick(Duration::from_millis(120));
    Ok(bar)
}
