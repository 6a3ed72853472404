//! Reads a fleet from snapshots.

use std::collections::HashSet;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use ekshift_core::input::{Reader, snapshot};
use ekshift_core::syntax::{self, Document};
use ekshift_core::{Inventory, text};
use futures::{StreamExt, TryStreamExt, stream};

use super::keep::{Files, Namer};
use super::row::{Row, State};
use super::survey::Survey;
use crate::{files, output, source};

enum Content {
    Snapshot(Box<Inventory>),
    /// `--out` leaves these beside the snapshots.
    Plan,
    Other,
}

pub async fn rows(paths: &[PathBuf], survey: &Arc<Survey>) -> Result<Vec<Row>> {
    let (found, mut namer) = (find(paths)?, Namer::default());
    survey.progress.set_length(found.len() as u64);
    let start = async |(path, files): (PathBuf, Option<Files>)| {
        let survey = Arc::clone(survey);
        tokio::task::spawn_blocking(move || row(&path, files.as_ref(), &survey)).await?
    };
    let named = found.into_iter().map(|path| {
        let files = survey.out.as_ref().map(|out| namer.files(out, &label(&path)));
        (path, files)
    });
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let rows: Vec<_> = stream::iter(named).map(start).buffer_unordered(cores).try_collect().await?;
    let rows: Vec<Row> = rows.into_iter().flatten().collect();
    ensure!(
        !rows.is_empty() || !survey.names.is_empty(),
        "{}: there is no snapshot here; `ekshift snapshot` and `ekshift fleet --out` write them",
        text::list(paths.iter().map(|path| files::name(path)))
    );
    Ok(rows)
}

/// Each file once, however often it is named.
fn find(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (mut found, mut seen) = (Vec::new(), HashSet::new());
    for path in paths {
        if !files::is_standard_input(path) {
            path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        }
        let is_new = |file: &PathBuf| seen.insert(file.canonicalize().unwrap_or(file.clone()));
        found.extend(source::files_under(path)?.into_iter().filter(is_new));
    }
    found.retain(|file| !file.to_string_lossy().ends_with(".plan.json"));
    Ok(found)
}

fn label(path: &Path) -> String {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.strip_suffix(".snapshot").unwrap_or(&stem).to_owned()
}

fn row(path: &Path, files: Option<&Files>, survey: &Survey) -> Result<Option<Row>> {
    let row = Row { snapshot: Some(path.to_owned()), ..Row::default() };
    let row = match read(path) {
        Ok(Content::Snapshot(inventory)) if !survey.covers(inventory.cluster_name()) => None,
        Ok(Content::Snapshot(inventory)) => Some(survey.visit(*inventory, row, files)?),
        Ok(Content::Plan) => None,
        Ok(Content::Other) => {
            let remark = format!("skipped {}, which is not a snapshot", files::name(path));
            survey.progress.suspend(|| output::remark(&remark));
            None
        }
        Err(error) => Some(row.failed(State::Unreadable, error)),
    };
    survey.progress.inc(1);
    Ok(row)
}

fn read(path: &Path) -> Result<Content> {
    let (name, bytes) = (files::name(path), files::read(path)?);
    let values = syntax::parse_documents(&name, &syntax::decode(&name, &bytes)?)?;
    // This is what a failed `ekshift snapshot --out - > FILE` leaves.
    ensure!(!values.is_empty(), "{name} is empty; take the snapshot again");
    let documents: Vec<_> = values.into_iter().map(|value| Document::new(&name, value)).collect();
    let holds = |kind| documents.iter().any(|document| document.kind() == Some(kind));
    if !holds(snapshot::KIND) {
        return Ok(if holds(ekshift_core::input::PLAN_KIND) {
            Content::Plan
        } else {
            Content::Other
        });
    }
    let mut reader = Reader::default();
    for document in documents {
        reader.add(document)?;
    }
    let inventory = reader.finish()?;
    ensure!(
        inventory.cluster().is_some(),
        "{name}: this snapshot describes no cluster; take it again"
    );
    Ok(Content::Snapshot(Box::new(inventory)))
}
