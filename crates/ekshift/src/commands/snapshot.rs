//! `ekshift snapshot`.

use std::path::PathBuf;

use anyhow::Result;
use ekshift_core::Arn;

use crate::connection::ConnectionArgs;
use crate::logs::LogArgs;
use crate::{Status, files, output, source};

/// Save the facts about a live cluster, without secrets, for --from
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The cluster to read, by name or ARN
    #[arg(long, value_name = "NAME")]
    cluster: String,

    /// The file to write; - is standard output
    #[arg(long, value_name = "FILE")]
    out: PathBuf,

    /// Also read the keys, add-on versions and principals that this target file names
    #[arg(long, value_name = "FILE")]
    target: Option<PathBuf>,

    /// Also read this principal, for a plan that is to name it as the cluster's creator
    #[arg(long, value_name = "ARN", value_parser = source::principal)]
    creator: Option<Arn>,

    #[command(flatten)]
    logs: LogArgs,

    #[command(flatten)]
    connection: ConnectionArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let target = files::read_target(args.target.as_deref())?;
    let snapshot =
        args.connection.collect(&args.cluster, &target, args.creator.as_ref(), &args.logs)?;
    for (fact, reason) in &snapshot.not_collected {
        output::remark(&format!("not collected: {fact}: {reason}"));
    }
    if files::is_standard_input(&args.out) {
        output::json(&snapshot)?;
    } else {
        files::write_json(&args.out, &snapshot)?;
        let but = if snapshot.not_collected.is_empty() { "" } else { ", without the facts above" };
        output::remark(&format!(
            "Saved the cluster {} to {}{but}.",
            args.cluster,
            args.out.display()
        ));
    }
    Ok(Status::Done)
}
