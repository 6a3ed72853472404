//! Rehearses API mode while it can still be undone.
//!
//! In dual mode a row answers for an entry that is missing or dead, so nothing shows until the
//! switch that cannot be taken back. With the rows out, the cluster behaves as it will after it.

pub mod logins;
mod nodes;
pub mod rows;
mod witnesses;

use std::time::Duration;

use ekshift_core::access::aws_auth::Section;
use ekshift_core::action::{ConfigMapData, without_sections};
use jiff::SignedDuration;
use logins::Watch;
use nodes::Nodes;
use tokio::time::Instant;
use witnesses::Witnesses;

use crate::steps::aws_auth::{self, MANAGERS, PATH, data_of};
use crate::{Error, Job, LogWatch, Result, store};

/// How long Kubernetes remembers by default who a token belongs to.
const TOKEN_CACHE: Duration = Duration::from_secs(120);

/// Leaves the rows out, whether it passes or not. A run that stops puts them back. The record in
/// `job.before` must have the saved rows already.
pub async fn rehearse(job: &Job<'_>, saved: &ConfigMapData) -> Result<()> {
    let emptied = without_sections(saved);
    let mut nodes = Nodes::choose(job).await?;
    let mut witnesses = Witnesses::gather(job, saved).await?;
    save(job, saved).await?;
    let watches_log = job.settings.log_watch != LogWatch::No;
    let mut watch = if watches_log { Some(Watch::begin(job).await?) } else { None };
    take_rows_out(job, saved).await?;
    witnesses.test().await?;
    if let Some(watch) = &mut watch {
        watch.note_rows_out().await?;
    }
    soak(job, &emptied, &mut nodes, &witnesses, &mut watch).await?;
    nodes.await_renewals().await?;
    witnesses.test().await?;
    let seen = match watch {
        Some(watch) => Some(watch.finish().await?),
        None => None,
    };
    check_rows_are_out(job, &emptied).await?;
    job.console.remark(&format!(
        "The rehearsal passed. {}. {}.",
        nodes.summary(),
        witnesses.summary()
    ));
    if let Some(seen) = &seen {
        witnesses.count_as_tested(seen);
    }
    witnesses.report_untested();
    logins::report_unseen(job, &witnesses.tested().chain(seen.into_iter().flatten()).collect());
    if job.timing.soak < TOKEN_CACHE {
        job.console.warn(
            "a soak this short can miss a node entry that does not work, because the API server \
             caches logins",
        );
    }
    Ok(())
}

/// Puts what is needed to undo the rehearsal into the cluster.
async fn save(job: &Job<'_>, saved: &ConfigMapData) -> Result<()> {
    let kube = &job.cluster.kube;
    let object = kube.get(PATH).await?.filter(|object| data_of(object) == *saved);
    let object = object.ok_or_else(aws_auth::changed)?;
    if job.before.record().aws_auth_owner.is_some()
        && let Some(managers) = object.pointer("/metadata/managedFields")
    {
        store::replace(kube, MANAGERS, managers).await?;
    }
    store::keep_record(kube, job.before).await
}

async fn take_rows_out(job: &Job<'_>, saved: &ConfigMapData) -> Result<()> {
    let kube = &job.cluster.kube;
    job.console.note_rows_out(true);
    let result = aws_auth::edit(kube, Some(saved), Some(&without_sections(saved))).await;
    if let Err(Error::Changed(_)) = result {
        // The write was refused, unless its reply was lost and only its repetition was.
        let now = kube.get(PATH).await?.as_ref().map(data_of).unwrap_or_default();
        let mut keys = Section::ALL.iter().map(|section| section.key());
        let is_untouched = keys.any(|key| now.contains_key(key) && now.get(key) == saved.get(key));
        job.console.note_rows_out(!is_untouched);
    }
    result
}

async fn soak(
    job: &Job<'_>,
    emptied: &ConfigMapData,
    nodes: &mut Nodes<'_>,
    witnesses: &Witnesses<'_>,
    watch: &mut Option<Watch<'_>>,
) -> Result<()> {
    let (start, length) = (Instant::now(), job.timing.soak.max(job.timing.settle));
    let between = (length / 30).clamp(Duration::from_millis(250), Duration::from_secs(10));
    let mut has_settled = false;
    while let Some(left) = length.checked_sub(start.elapsed()) {
        let shown = SignedDuration::try_from(Duration::from_secs(left.as_secs() + 1));
        let what = format!("the rehearsal to end, in {:#}", shown.unwrap_or_default());
        let _waiting = job.console.waiting(&what);
        job.console.pause(between.min(left)).await?;
        // Whoever is locked out should not have to wait for the end of the soak.
        if !has_settled && start.elapsed() >= job.timing.settle {
            has_settled = true;
            witnesses.test().await?;
        }
        check_rows_are_out(job, emptied).await?;
        nodes.look().await?;
        if let Some(watch) = watch {
            watch.look().await?;
        }
        // If someone has deleted it, no other machine could put the rows back.
        store::keep_record(&job.cluster.kube, job.before).await?;
    }
    Ok(())
}

/// Rows that are back hide dead entries again, and then the time that passes proves nothing.
async fn check_rows_are_out(job: &Job<'_>, emptied: &ConfigMapData) -> Result<()> {
    let now = job.cluster.kube.get(PATH).await?.as_ref().map(data_of).unwrap_or_default();
    if now == without_sections(&now) || now == *emptied {
        return Ok(());
    }
    let advice = match job.before.aws_auth().and_then(|aws_auth| aws_auth.owner.as_ref()) {
        Some(owner) => format!("keep {owner} from reconciling it until the switch is made"),
        None => "find out who or what wrote them".to_owned(),
    };
    Err(Error::Disturbed(format!(
        "rows were written to aws-auth during the rehearsal, which therefore proves nothing; {advice}"
    )))
}
