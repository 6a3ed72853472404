//! Where the facts about a cluster come from: saved files, the live cluster or the example.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use ekshift_core::arn::PrincipalKind;
use ekshift_core::input::{Reader, is_log_file};
use ekshift_core::{Arn, Inventory, Target, text};
use include_dir::{Dir, include_dir};
use jiff::Timestamp;

use crate::connection::ConnectionArgs;
use crate::logs::LogArgs;
use crate::{files, output};

static EXAMPLE: Dir = include_dir!("$CARGO_MANIFEST_DIR/example");
const EXAMPLE_CREATOR: &str = "arn:aws:iam::111122223333:role/cluster-bootstrap";

#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Source")]
pub struct SourceArgs {
    /// Read this live cluster, given by name or ARN
    #[arg(long, value_name = "NAME", conflicts_with_all = ["from", "example"])]
    pub cluster: Option<String>,

    /// Read a snapshot, a file or a folder of kubectl and AWS CLI output; - is standard input
    #[arg(long, value_name = "PATH", conflicts_with = "example")]
    pub from: Vec<PathBuf>,

    /// Read the built-in example of a legacy cluster
    #[arg(long)]
    pub example: bool,

    /// The principal that created the cluster, whose admin rights aws-auth does not show
    #[arg(long, value_name = "ARN", value_parser = principal)]
    pub creator: Option<Arn>,

    #[command(flatten)]
    pub logs: LogArgs,

    #[command(flatten)]
    pub connection: ConnectionArgs,
}

impl SourceArgs {
    pub fn is_given(&self) -> bool {
        self.cluster.is_some() || !self.from.is_empty() || self.example
    }

    /// The target tells a live read which keys and add-on versions to ask about.
    pub fn read(&self, target: &Target) -> Result<Inventory> {
        let inventory = match &self.cluster {
            Some(name) => self
                .connection
                .collect(name, target, self.creator.as_ref(), &self.logs)?
                .into_inventory(&format!("cluster {name}"))?,
            None if self.example => read_example()?,
            None if self.is_given() => read_paths(&self.from, self.logs.since())?,
            None => bail!("say which cluster to read: --cluster NAME, --from PATH or --example"),
        };
        if self.logs.logs.is_some() && inventory.logins.is_none() {
            bail!(
                "--logs needs --cluster, or the output of `aws logs filter-log-events` under --from"
            );
        }
        self.with_creator(inventory)
    }

    pub fn with_creator(&self, mut inventory: Inventory) -> Result<Inventory> {
        if let Some(creator) = &self.creator {
            let account = inventory.account().unwrap_or(creator.account());
            ensure!(
                creator.account() == account,
                "--creator {creator} is not in the cluster's account, {account}; name the \
                 principal that created this cluster, or leave --creator out"
            );
            inventory.creator = Some(inventory.iam.real_arn(creator));
        }
        Ok(inventory)
    }
}

/// For clap: the ARN of someone who can call a cluster.
pub fn principal(text: &str) -> Result<Arn> {
    let arn: Arn = text.parse()?;
    let kind: Option<PrincipalKind> = arn.principal_kind();
    kind.map(|_| arn).context("this is not the ARN of an IAM user, a role or a role's session")
}

pub fn read_paths(paths: &[PathBuf], logs_since: Option<Timestamp>) -> Result<Inventory> {
    let mut reader = Reader::with_logs_since(logs_since);
    for path in paths {
        let mut recognised = 0;
        for file in files_under(path)? {
            let name = files::name(&file);
            let opened = files::Opened::at(&file)?;
            recognised += if is_log_file(opened.head()) {
                reader.add_log_file(&name, opened.into_stream())?
            } else {
                reader.add_file(&name, &opened.read_whole()?)?
            };
        }
        ensure!(
            recognised > 0,
            "{}: nothing here is a snapshot, a Kubernetes object or AWS CLI output that ekshift \
             reads; `ekshift snapshot --cluster NAME --out FILE` saves what it needs",
            files::name(path)
        );
    }
    if !reader.skipped().is_empty() {
        let files = text::list(reader.skipped());
        output::remark(&format!("Skipped, since they are not about a cluster: {files}"));
    }
    let inventory = reader.finish()?;
    for file in inventory.unread_files.iter() {
        output::remark(&format!("{}: {}.", file.subject, file.reason));
    }
    Ok(inventory)
}

/// The path itself, or a folder's JSON and YAML files in order.
pub fn files_under(path: &Path) -> Result<Vec<PathBuf>> {
    if files::is_standard_input(path) || !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let (mut found, mut folders, mut visited) =
        (Vec::new(), vec![path.to_owned()], BTreeSet::new());
    while let Some(folder) = folders.pop() {
        let cannot_read = || format!("cannot read {}", folder.display());
        // Links may lead in a circle.
        if !visited.insert(folder.canonicalize().with_context(cannot_read)?) {
            continue;
        }
        for entry in folder.read_dir().with_context(cannot_read)? {
            let path = entry.with_context(cannot_read)?.path();
            let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
            let is_data = [".json", ".yaml", ".yml"].iter().any(|ending| name.ends_with(ending));
            if path.is_dir() && !["__macosx", ".git"].contains(&name.as_str()) {
                folders.push(path);
            // macOS puts a binary `._NAME` beside each file in an archive.
            } else if is_data && !name.starts_with("._") {
                // Opening a pipe would wait for a writer for ever.
                let is_special = path.metadata().is_ok_and(|it| !it.is_file());
                ensure!(!is_special, "{} is not a regular file; move it away", files::name(&path));
                found.push(path);
            }
        }
    }
    found.sort();
    Ok(found)
}

fn read_example() -> Result<Inventory> {
    let (mut reader, mut folders) = (Reader::default(), vec![&EXAMPLE]);
    while let Some(folder) = folders.pop() {
        folders.extend(folder.dirs());
        for file in folder.files() {
            reader.add_file(&files::name(file.path()), file.contents())?;
        }
    }
    Ok(Inventory { creator: Some(EXAMPLE_CREATOR.parse()?), ..reader.finish()? })
}
