//! `ekshift apply`.

pub mod ending;
pub mod run_args;
pub mod terminal;
mod verdict;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ekshift_core::text::{list_at_most, one_line};
use ekshift_live::{Approved, LogWatch, Settings};
use ending::Commands;
use run_args::RunArgs;

use crate::connection::block_on;
use crate::durations::duration;
use crate::{Status, files, output};

/// Carry out a plan, or carry on one that stopped
#[derive(Debug, clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// The file that `ekshift plan --out` wrote
    plan: PathBuf,

    /// Refuse any plan but the one with this digest, which its reports show
    #[arg(long, value_name = "DIGEST")]
    digest: Option<String>,

    /// Take the steps that cannot be undone, without the cluster's name being typed
    #[arg(long)]
    allow_one_way: bool,

    /// How long to rehearse API mode with the rows of aws-auth out
    #[arg(long, value_name = "DURATION", default_value = "15m", value_parser = duration)]
    soak: Duration,

    /// In the rehearsal, watch the authenticator's log in CloudWatch [default: if the plan was made
    /// with --logs, and the log can be read]
    #[arg(long)]
    logs: bool,

    /// Let that use Logs Insights where the log class needs it, which AWS bills by the gigabyte
    #[arg(long)]
    logs_insights: bool,

    /// In the rehearsal, do not assume mapped roles in order to test them
    #[arg(long)]
    no_assume_roles: bool,

    /// Do not check beforehand that the caller has the permissions to finish
    #[arg(long)]
    skip_permission_check: bool,

    #[command(flatten)]
    run: RunArgs,
}

const AFTER_HELP: &str = "\
The cluster is read and planned again, and the run goes on only as far as PLAN covers it. After a
crash, a signal or expired credentials, run the same command again.";

pub fn run(args: Args) -> Result<Status> {
    let file = files::name(&args.plan);
    let how = "apply takes the file that `ekshift plan --cluster NAME --out FILE` writes";
    let approved = Approved::read(&file, &files::read(&args.plan).context(how)?)?;
    let plan = &approved.plan;
    if let Some(expected) = &args.digest {
        ensure!(
            expected.trim().len() >= plan.digest.len(),
            "--digest is too short; give all {} characters of the approved plan's digest",
            plan.digest.len()
        );
        ensure!(
            expected.trim().eq_ignore_ascii_case(&plan.digest),
            "{file} is not the plan that was approved: its digest is {}, and not {}. \
             `ekshift show` prints what it holds",
            plan.digest,
            one_line(expected.clone())
        );
    }
    let planned = plan.cluster.as_ref().filter(|_| plan.applicable).with_context(|| {
        let gaps = plan.not_evaluated.iter().map(|gap| format!("{} ({})", gap.subject, gap.reason));
        format!(
            "{file} is a preview, made without all the facts. Not evaluated: {}. Plan again with \
             --cluster NAME, as someone who may read those",
            list_at_most(3, gaps)
        )
    })?;
    ensure!(
        planned.arn.name() == planned.name,
        "{file}: cluster: its name and its ARN differ; plan again"
    );
    output::remark(&format!("The plan's digest is {}.", plan.digest));
    let log_watch = if args.logs {
        LogWatch::Required
    } else if plan.saved.as_ref().is_some_and(|saved| saved.logs.is_some()) {
        LogWatch::IfPossible
    } else {
        LogWatch::No
    };
    let mut settings = Settings {
        log_watch,
        may_query_logs: args.logs_insights,
        may_assume_roles: !args.no_assume_roles,
        checks_rights: !args.skip_permission_check,
        ..args.run.settings()
    };
    settings.timing.soak = args.soak;
    let (console, journals) =
        (args.run.console(&planned.name, args.allow_one_way)?, args.run.journals()?);
    let result = block_on(async {
        let cluster = args
            .run
            .connection
            .connect(&planned.name, Some(planned.arn.region()), &console)
            .await?;
        run_args::stop_on_signals(&console)?;
        Ok(ekshift_live::apply(&cluster, &approved, &journals, settings, &console).await)
    })?;
    let commands = Commands {
        rollback: args.run.rollback_command(&planned.arn),
        replan: args.run.plan_command(&planned.arn, plan, &args.plan),
    };
    ending::report(&planned.name, &console, result, Some(&commands))
}
