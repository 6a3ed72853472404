//! Finds the clusters of some profiles and regions, and reads them.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use ekshift_core::snapshot::{Snapshot, fact};
use ekshift_core::{Arn, Target};
use ekshift_live::{Aws, Cluster, KubeOptions, aws};
use futures::{StreamExt, TryStreamExt, stream};

use super::Survey;
use super::keep::{Files, Namer};
use super::row::{Row, State};
use crate::{connection, files, source};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Places {
    /// Look in this AWS profile; repeatable [default: as for the AWS CLI]
    #[arg(long = "profile", value_name = "NAME")]
    profiles: Vec<String>,

    /// Look in these regions of every profile; repeatable [default: each profile's own]
    #[arg(long = "region", value_name = "REGION", value_delimiter = ',')]
    regions: Vec<String>,

    /// Assume this role for Kubernetes, and call AWS with the credentials as they are
    #[arg(long, value_name = "ARN", value_parser = source::principal)]
    kube_role_arn: Option<Arn>,

    /// The most calls to have in flight to one account and region; 1 is one at a time in all
    #[arg(long, value_name = "N", default_value_t = connection::DEFAULT_CONCURRENCY)]
    #[arg(value_parser = clap::value_parser!(u16).range(1..=256))]
    concurrency: u16,
}

impl Places {
    /// Each profile with each region.
    fn each(&self) -> Vec<aws::Options> {
        let or_default = |given: &[String]| match given {
            [] => vec![None],
            given => given.iter().cloned().map(Some).collect(),
        };
        let (concurrency, mut each) = (self.concurrency.into(), Vec::new());
        for profile in or_default(&self.profiles) {
            for region in or_default(&self.regions) {
                each.push(aws::Options { profile: profile.clone(), region, concurrency });
            }
        }
        each
    }
}

/// One way into an account and region.
#[derive(Clone)]
struct Login {
    profile: Option<String>,
    aws: Aws,
}

/// AWS throttles each account and region by itself, so each has a bound and a back-off of its own.
struct Scope {
    /// The clients whose pace the other profiles share.
    first: Aws,
    /// With the profiles that list it, in the order given.
    clusters: BTreeMap<String, Vec<Login>>,
}

struct Found {
    name: String,
    logins: Vec<Login>,
    row: Row,
    files: Option<Files>,
}

pub async fn rows(places: &Places, survey: &Arc<Survey>) -> Result<Vec<Row>> {
    let at_once = usize::from(places.concurrency);
    let (scopes, mut rows) = discover(places).await;
    let scopes = name_clusters(scopes, survey);
    survey.progress.set_length(scopes.iter().map(Vec::len).sum::<usize>() as u64);
    let kube = KubeOptions { role_arn: places.kube_role_arn.clone(), ..KubeOptions::default() };
    let of_scope = |clusters: Vec<Found>| {
        let each = stream::iter(clusters).map(|found| row(found, &kube, survey));
        each.buffer_unordered(at_once).try_collect::<Vec<Row>>()
    };
    rows.extend(stream::iter(scopes).map(of_scope).buffer_unordered(at_once).try_concat().await?);
    Ok(rows)
}

/// The scopes by account and region, and a row for each place that could not be listed.
async fn discover(places: &Places) -> (BTreeMap<(String, String), Scope>, Vec<Row>) {
    let (mut scopes, mut failures) = (BTreeMap::new(), Vec::new());
    let listing = async |options: aws::Options| {
        let (profile, region) = (options.profile.clone(), options.region.clone());
        let mut row = Row { profile, region, ..Row::default() };
        (list(&options, &mut row).await, row)
    };
    let mut listings = stream::iter(places.each()).map(listing).buffered(places.concurrency.into());
    while let Some((listed, row)) = listings.next().await {
        let (aws, names) = match listed {
            Ok(listed) => listed,
            Err(error) => {
                failures.push(row.failed(State::Unreachable, error));
                continue;
            }
        };
        let key = (row.account.unwrap_or_default(), aws.region.clone());
        let scope = scopes
            .entry(key)
            .or_insert_with(|| Scope { first: aws.clone(), clusters: BTreeMap::new() });
        let login = Login { profile: row.profile, aws: aws.sharing_pace_with(&scope.first) };
        for name in names {
            scope.clusters.entry(name).or_default().push(login.clone());
        }
    }
    (scopes, failures)
}

/// Notes the region and the account in `row` as soon as they are known.
async fn list(options: &aws::Options, row: &mut Row) -> ekshift_live::Result<(Aws, Vec<String>)> {
    let aws = Aws::connect(options).await?;
    row.region = Some(aws.region.clone());
    row.account = Some(aws.caller().await?.account().to_owned());
    let names = aws.list_clusters().await?;
    Ok((aws, names))
}

/// Files are named before anything is read, so that every run names them alike.
fn name_clusters(scopes: BTreeMap<(String, String), Scope>, survey: &Survey) -> Vec<Vec<Found>> {
    let mut namer = Namer::default();
    let of_scope = |((account, region), scope): ((String, String), Scope)| {
        let found = |(name, logins): (String, Vec<Login>)| {
            let label = format!("{account}_{region}_{name}");
            let files = survey.out.as_ref().map(|out| namer.files(out, &label));
            let (account, region) = (Some(account.clone()), Some(region.clone()));
            let row = Row { name: Some(name.clone()), account, region, ..Row::default() };
            Found { name, logins, row, files }
        };
        scope.clusters.into_iter().map(found).collect()
    };
    scopes.into_iter().map(of_scope).collect()
}

async fn row(mut found: Found, kube: &KubeOptions, survey: &Arc<Survey>) -> Result<Row> {
    let row = match read(&mut found, kube, &survey.request.target).await {
        Err(error) => found.row.failed(State::Unreachable, error),
        Ok(snapshot) => {
            let survey = Arc::clone(survey);
            tokio::task::spawn_blocking(move || keep_and_plan(found, snapshot, &survey)).await??
        }
    };
    survey.progress.inc(1);
    Ok(row)
}

/// Tries each profile until Kubernetes admits one, and notes in the row which it was.
async fn read(found: &mut Found, kube: &KubeOptions, target: &Target) -> Result<Snapshot> {
    let mut best = Err(anyhow::anyhow!("no profile lists it"));
    for Login { profile, aws } in &found.logins {
        let collect = async {
            let cluster = Cluster::connect(aws, &found.name, kube).await?;
            Ok(ekshift_live::collect(&cluster, target, None).await?)
        };
        let read: Result<Snapshot> = Box::pin(collect).await;
        let was_admitted = read.as_ref().is_ok_and(|it| !it.not_collected.contains_key(fact::RBAC));
        if was_admitted || best.is_err() {
            (best, found.row.profile) = (read, profile.clone());
        }
        if was_admitted {
            break;
        }
    }
    best
}

fn keep_and_plan(found: Found, snapshot: Snapshot, survey: &Survey) -> Result<Row> {
    let Found { name, mut row, files, .. } = found;
    if let Some(files) = &files {
        files::write_json(&files.snapshot, &snapshot)?;
        row.snapshot = Some(files.snapshot.clone());
    }
    match snapshot.into_inventory(&format!("cluster {name}")) {
        Ok(inventory) => survey.plan(&inventory, row, files.as_ref()),
        Err(error) => Ok(row.failed(State::Unreadable, error)),
    }
}
