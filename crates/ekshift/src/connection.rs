//! The flags that say how to reach a live cluster.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ekshift_core::input::snapshot::Snapshot;
use ekshift_core::{Arn, Target};
use ekshift_live::{Aws, Cluster, Console, KubeOptions, Log, Patience, Uri, aws};

use crate::commands::apply::terminal::Terminal;
use crate::logs::LogArgs;

pub const DEFAULT_CONCURRENCY: u16 = 16;

/// A run that gives up leaves work half done, so it waits for a tunnel to come back.
const PATIENCE_OF_A_RUN: Patience =
    Patience { at_first: Duration::from_secs(5), later: Duration::from_secs(5 * 60) };

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct ConnectionArgs {
    /// The cluster's AWS region [default: as for the AWS CLI]
    #[arg(long, value_name = "REGION")]
    pub region: Option<String>,

    /// The AWS profile to use [default: as for the AWS CLI]
    #[arg(long, value_name = "NAME")]
    pub profile: Option<String>,

    /// Reach Kubernetes through this tunnel; the CA and the TLS name stay the cluster's
    #[arg(long, value_name = "URL", value_parser = https_url)]
    pub kube_server: Option<Uri>,

    /// Assume this role for Kubernetes, and call AWS with the credentials as they are
    #[arg(long, value_name = "ARN", value_parser = role)]
    pub kube_role_arn: Option<Arn>,

    /// The most calls to have in flight
    #[arg(long, value_name = "N", default_value_t = DEFAULT_CONCURRENCY, value_parser = clap::value_parser!(u16).range(1..=256))]
    pub concurrency: u16,
}

impl ConnectionArgs {
    /// Reads the cluster and whatever else the target names. Where IAM cannot be listed, the
    /// creator has to be asked about by name.
    pub fn collect(
        &self,
        name: &str,
        target: &Target,
        creator: Option<&Arn>,
        logs: &LogArgs,
    ) -> Result<Snapshot> {
        block_on(async {
            let options = reading_options();
            let console = options.console.clone();
            let cluster = self.open(name, options).await?;
            let snapshot = ekshift_live::collect(&cluster, target, creator).await;
            let mut snapshot =
                snapshot.with_context(|| format!("cannot read the cluster {name}"))?;
            if let Some(since) = logs.since() {
                let _waiting = console.waiting("the authenticator's log to be read");
                let log =
                    Log { cluster: &cluster, console: &console, may_query: logs.logs_insights };
                let added = log.add_to(&mut snapshot, since).await;
                added.with_context(|| format!("cannot read the log of the cluster {name}"))?;
            }
            Ok(snapshot)
        })
    }

    /// For `apply` and `rollback`. `region` comes after `--region` and before the environment.
    pub async fn connect(
        &self,
        cluster: &str,
        region: Option<&str>,
        console: &Console,
    ) -> Result<Cluster> {
        let options = aws::Options {
            region: region.map(str::to_owned),
            console: console.clone(),
            patience: PATIENCE_OF_A_RUN,
            ..aws::Options::default()
        };
        self.open(cluster, options).await
    }

    /// `cluster` is a name or an ARN.
    async fn open(&self, cluster: &str, mut options: aws::Options) -> Result<Cluster> {
        let arn = cluster_arn(cluster)?;
        if let (Some(arn), Some(region)) = (&arn, &self.region) {
            ensure!(
                arn.region() == region,
                "--region is {region}, but the cluster is {arn}; leave --region out"
            );
        }
        let name = arn.as_ref().map_or(cluster, Arn::name);
        let of_arn = arn.as_ref().map(|arn| arn.region().to_owned());
        options.region = self.region.clone().or(of_arn).or(options.region);
        options.profile = self.profile.clone();
        options.concurrency = self.concurrency.into();
        let kube =
            KubeOptions { server: self.kube_server.clone(), role_arn: self.kube_role_arn.clone() };
        let connected = async {
            let aws = Aws::connect(&options).await?;
            if let Some(arn) = &arn {
                require_account(&aws, arn).await?;
            }
            anyhow::Ok(Cluster::connect(&aws, name, &kube).await?)
        };
        connected.await.with_context(|| format!("cannot reach the cluster {name}"))
    }
}

/// For a command that only reads: it gives up soon, and can still ask for an MFA code.
pub fn reading_options() -> aws::Options {
    let console = Console::new(Arc::new(Terminal::for_reading()));
    aws::Options { console, ..aws::Options::default() }
}

/// `None` for a name, which cannot hold a colon.
fn cluster_arn(cluster: &str) -> Result<Option<Arn>> {
    if !cluster.contains(':') {
        return Ok(None);
    }
    let arn = cluster.parse().ok().filter(|arn: &Arn| {
        arn.service() == "eks" && arn.resource() == format!("cluster/{}", arn.name())
    });
    arn.map(Some).with_context(|| {
        format!(
            "{cluster} is neither a cluster's name nor its ARN, which looks like \
             arn:aws:eks:REGION:ACCOUNT:cluster/NAME"
        )
    })
}

/// EKS is asked by name, and would answer for a cluster of that name in the caller's own account.
async fn require_account(aws: &Aws, cluster: &Arn) -> Result<()> {
    let caller = aws.caller().await?;
    ensure!(
        caller.account() == cluster.account(),
        "it is in the account {}, but the credentials are those of {caller}; check --profile",
        cluster.account()
    );
    Ok(())
}

/// Runs async work on this thread, with connections and the lock's renewal on others.
pub fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime =
        tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build();
    let runtime = runtime.context("cannot start the threads that make calls")?;
    let result = runtime.block_on(Box::pin(work));
    // A name lookup that hangs must not keep the program from ending.
    runtime.shutdown_background();
    result
}

fn https_url(text: &str) -> Result<Uri> {
    let url: Uri = text.parse()?;
    let is_https = url.scheme_str() == Some("https");
    ensure!(is_https, "it must begin with https://, since a token is sent to it");
    Ok(url)
}

fn role(text: &str) -> Result<Arn> {
    let arn: Arn = text.parse()?;
    ensure!(arn.is_role(), "this is not the ARN of an IAM role");
    Ok(arn)
}
