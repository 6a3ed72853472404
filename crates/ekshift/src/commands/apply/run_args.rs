//! The flags that `apply` and `rollback` share.

use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ekshift_core::action::Area;
use ekshift_core::plan::Request;
use ekshift_core::text::shell_word;
use ekshift_core::{Arn, Plan, Target};
use ekshift_live::{Console, Settings, Timing};
use tokio::signal::unix::{SignalKind, signal};

use super::terminal::Terminal;
use crate::connection::ConnectionArgs;
use crate::durations::{duration, lease_duration};
use crate::{Status, output};

#[derive(Debug, clap::Args)]
pub struct RunArgs {
    /// Ask nothing. For its one-way steps, `apply` also needs --allow-one-way
    #[arg(long, short)]
    yes: bool,

    /// Run every check and list the steps, but write nothing
    #[arg(long)]
    dry_run: bool,

    /// The folder of the journal [default: $XDG_STATE_HOME/ekshift, or ~/.local/state/ekshift]
    #[arg(long, value_name = "DIR")]
    journal: Option<PathBuf>,

    /// How long a change of access gets to take effect before a step leans on it
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    settle: Duration,

    /// The longest wait for an update of EKS or a rollout
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration)]
    timeout: Duration,

    /// How long the lock on the cluster outlives a run that dies
    #[arg(long, value_name = "DURATION", default_value = "60s", value_parser = lease_duration)]
    lock_duration: Duration,

    #[command(flatten)]
    pub connection: ConnectionArgs,
}

impl RunArgs {
    pub fn settings(&self) -> Settings {
        let (settle, patience, lease) = (self.settle, self.timeout, self.lock_duration);
        let timing = Timing { soak: Duration::ZERO, settle, patience, lease };
        Settings { timing, checks_rights: true, is_dry_run: self.dry_run, ..Settings::default() }
    }

    pub fn console(&self, cluster: &str, allow_one_way: bool) -> Result<Console> {
        ensure!(
            self.yes || self.dry_run || std::io::stdin().is_terminal(),
            "there is no terminal to ask on; pass --yes to go ahead without being asked"
        );
        Ok(Console::new(Arc::new(Terminal::new(cluster, self.yes, allow_one_way))))
    }

    pub fn journals(&self) -> Result<PathBuf> {
        let variable =
            |name| std::env::var_os(name).map(PathBuf::from).filter(|it| it.is_absolute());
        let state =
            variable("XDG_STATE_HOME").or_else(|| Some(variable("HOME")?.join(".local/state")));
        (self.journal.clone().or_else(|| Some(state?.join("ekshift"))))
            .context("there is no home folder for the journal; pass --journal DIR")
    }

    /// With the flags that lead to the same cluster and journal.
    pub fn rollback_command(&self, cluster: &Arn) -> String {
        let journal = self.journal.as_ref().map(|folder| folder.display().to_string());
        format!("ekshift rollback{}{}", self.way_to(cluster), flags([("journal", journal)]))
    }

    /// What makes `plan` again, into `file`.
    pub fn plan_command(&self, cluster: &Arn, plan: &Plan, file: &Path) -> String {
        let Request { target, only, creator } = &plan.request;
        let saved = plan.saved.as_ref();
        // A plan keeps its target, but not every plan has the name of that file.
        let unnamed = (*target != Target::default()).then(|| "TARGET_FILE".to_owned());
        let areas = Vec::from_iter(only.iter().map(Area::as_str)).join(",");
        let options = flags([
            ("target", saved.and_then(|saved| saved.target_file.clone()).or(unnamed)),
            ("only", Some(areas).filter(|areas| !areas.is_empty())),
            ("creator", creator.as_ref().map(Arn::to_string)),
            ("logs", saved.and_then(|saved| saved.logs.clone())),
            ("out", Some(file.display().to_string())),
        ]);
        format!("ekshift plan{}{options}", self.way_to(cluster))
    }

    fn way_to(&self, cluster: &Arn) -> String {
        let connection = &self.connection;
        flags([
            ("cluster", Some(cluster.name().to_owned())),
            ("region", Some(cluster.region().to_owned())),
            ("profile", connection.profile.clone()),
            ("kube-server", connection.kube_server.as_ref().map(ToString::to_string)),
            ("kube-role-arn", connection.kube_role_arn.as_ref().map(Arn::to_string)),
        ])
    }
}

/// Those that have a value, each with a space in front.
fn flags<const N: usize>(flags: [(&str, Option<String>); N]) -> String {
    let given = flags.into_iter().filter_map(|(flag, value)| Some((flag, shell_word(&value?))));
    given.map(|(flag, value)| format!(" --{flag} {value}")).collect()
}

/// The first signal stops the run at a safe point, and a second at once.
pub fn stop_on_signals(console: &Console) -> Result<()> {
    const SIGXFSZ: i32 = 25;
    let listen = |kind| signal(kind).context("cannot listen for signals");
    let mut interrupt = listen(SignalKind::interrupt())?;
    let mut terminate = listen(SignalKind::terminate())?;
    let mut hangup = listen(SignalKind::hangup())?;
    // A limit on file size then fails the journal's write instead of ending the process.
    drop(listen(SignalKind::from_raw(SIGXFSZ))?);
    let console = console.clone();
    tokio::spawn(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = hangup.recv() => {} }
        console.stop();
        output::remark("Stopping at the next safe point. A second Ctrl-C stops at once.");
        // CI runners follow SIGINT with SIGTERM, which must not cut the tidying short.
        interrupt.recv().await;
        if console.rows_are_out() {
            output::remark(super::ending::ROWS_ARE_OUT);
        }
        output::remark(&format!(
            "Stopped at once. To carry on:\n  {}",
            super::ending::this_command()
        ));
        std::process::exit(Status::Unfinished as i32);
    });
    Ok(())
}
