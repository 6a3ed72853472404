//! `ekshift access`: questions about who can do what.

mod can;
mod diff;
mod matrix;
mod principal;
mod used;
pub mod who_can;

use std::path::PathBuf;

use anyhow::{Error, Result, anyhow, bail};
use ekshift_core::access::identity::{Identity, Via};
use ekshift_core::access::request::Request;
use ekshift_core::access::spelling::{Unknown, unknown_word};
use ekshift_core::access::template::Session;
use ekshift_core::action::Area;
use ekshift_core::fact::Lookup;
use ekshift_core::plan::{self, Planned};
use ekshift_core::{Arn, Inventory, PrincipalId};

use crate::output::TextOrJson;
use crate::render::page::plain;
use crate::source::SourceArgs;
use crate::{Status, files, output};

/// Ask who can do what, now or after the plan
#[derive(Debug, clap::Args)]
#[command(after_help = "\
Examples:
  ekshift access can role/ci/deploy patch deployments -n shop --example
  ekshift access who-can get secrets -A --cluster shop
  ekshift access matrix arn:aws:iam::111122223333:role/contractor --example --after
  ekshift access diff monday.json friday.json
  ekshift access used --cluster shop --logs 30d")]
pub struct Args {
    #[command(subcommand)]
    question: Question,
}

#[derive(Debug, clap::Subcommand)]
enum Question {
    Can(can::Args),
    WhoCan(who_can::Args),
    Matrix(matrix::Args),
    Diff(diff::Args),
    Used(used::Args),
}

pub fn run(args: Args) -> Result<Status> {
    match args.question {
        Question::Can(args) => can::run(args),
        Question::WhoCan(args) => who_can::run(args),
        Question::Matrix(args) => matrix::run(args),
        Question::Diff(args) => diff::run(args),
        Question::Used(args) => used::run(args),
    }
}

/// A request, written as for `kubectl auth can-i`.
#[derive(Debug, clap::Args)]
pub struct RequestArgs {
    /// Such as get, list, create or delete
    verb: String,

    /// Such as pods, deployments.apps, secrets/NAME or /metrics
    resource: String,

    /// Such as log, exec or scale
    #[arg(long, value_name = "NAME")]
    subresource: Option<String>,

    /// The namespace [default: default]
    #[arg(long, short, value_name = "NS")]
    namespace: Option<String>,

    /// In all namespaces at once
    #[arg(long, short = 'A', conflicts_with = "namespace")]
    all_namespaces: bool,
}

impl RequestArgs {
    pub fn request(&self) -> Result<Request> {
        let request = Request::parse(&self.verb, &self.resource, self.subresource.as_deref());
        let request = request.map_err(Error::msg)?;
        if let Some((resource, name)) = self.resource.split_once('/')
            && ["attach", "exec", "log", "portforward", "scale", "status"].contains(&name)
        {
            output::remark(&format!(
                "This asks about one named {name}. For the subresource: {resource} --subresource {name}"
            ));
        }
        Ok(match self.namespace.as_deref() {
            Some("") => request,
            Some(namespace) => {
                if request.is_cluster_scoped() {
                    output::remark(
                        "This resource is in no namespace; for a real request, leave out -n.",
                    );
                }
                request.in_namespace(namespace)
            }
            None if self.all_namespaces || request.is_cluster_scoped() => request,
            None => request.in_namespace("default"),
        })
    }
}

/// Which state of which cluster a question is about.
#[derive(Debug, clap::Args)]
struct StateArgs {
    /// Ask about the cluster as the plan would leave it
    #[arg(long)]
    after: bool,

    /// The plan's target
    #[arg(long, value_name = "FILE", requires = "after")]
    target: Option<PathBuf>,

    /// How to print the answer
    #[arg(long, value_enum, default_value_t)]
    format: TextOrJson,

    #[command(flatten)]
    source: SourceArgs,
}

impl StateArgs {
    /// With whether an unknown creator is an administrator in it.
    fn read(&self) -> Result<(Inventory, bool)> {
        let (before, after) = if self.after {
            let planned = plan_access(&self.source, self.target.as_deref())?;
            (planned.before, planned.after)
        } else {
            let now = self.source.read(&ekshift_core::Target::default())?;
            (now.clone(), now)
        };
        if before.mode_assumed {
            let mode = before.mode;
            output::remark(&format!("The input does not give the cluster's mode; taking {mode}."));
        }
        Ok((after, has_hidden_creator(&before)))
    }
}

fn plan_access(source: &SourceArgs, target: Option<&std::path::Path>) -> Result<Planned> {
    let target = files::read_target(target)?;
    let inventory = source.read(&target)?;
    let planned = plan::plan(
        &inventory,
        &plan::Request { target, only: [Area::Access].into(), creator: None },
    );
    if planned.plan.has_blockers() {
        output::remark("The plan has blockers, so this is about the steps that are not held back.");
    }
    Ok(planned)
}

/// A remark on a word that nothing knows. If it looks like a slip, there is no answer at all, since
/// a script would take it for one about the word that was meant.
fn check_spelling(inventory: &Inventory, request: &Request) -> Result<Option<String>> {
    let Some(Unknown { what, word, near_miss }) = unknown_word(request, &inventory.rbac) else {
        return Ok(None);
    };
    let remark = format!("the {what} {word} is unknown: it is not built in, and no role names it");
    match near_miss {
        Some(meant) => bail!("{}. Did you mean {}?", plain(&remark), plain(&meant)),
        None => Ok(Some(remark)),
    }
}

/// Who a principal is to Kubernetes, if anyone, and which of its logins is meant.
fn login(inventory: &Inventory, principal: &Arn) -> Result<(Option<Identity>, Session)> {
    let identity = match inventory.identity_of(&inventory.iam.real_arn(principal)) {
        Lookup::Unknown(gap) => return Err(mappings_unknown(inventory, gap)),
        known => known.found(),
    };
    let aws_auth =
        inventory.aws_auth().filter(|_| identity.as_ref().is_some_and(|it| it.via != Via::Entry));
    let row =
        aws_auth.and_then(|it| it.row_for(&PrincipalId::of(&inventory.iam.real_arn(principal))));
    if let Some((last, rival)) = row.and_then(|row| Some((row, aws_auth?.rival_of(row)?))) {
        bail!(
            "cannot tell: the rows at lines {} and {} of mapUsers differ in letter case, and either \
             may win; remove one of them",
            rival.line,
            last.line
        );
    }
    let session = match (principal.session_name(), &identity) {
        (Some(name), _) => Session::named(name),
        (None, Some(identity)) if principal.is_role() => identity.ordinary_session(),
        (None, _) => Session::default(),
    };
    Ok((identity, session))
}

fn mappings_unknown(inventory: &Inventory, gap: &str) -> Error {
    let lacks_entries = inventory.mode.reads_entries() && inventory.entries.gap.is_some();
    let what = if lacks_entries { "the access entries were" } else { "aws-auth was" };
    anyhow!(
        "cannot tell: {what} not collected ({gap}); add that to the input, or grant the right to \
         read it"
    )
}

/// An answer that lists things is not whole without all mappings and all of RBAC.
fn ensure_whole(inventory: &Inventory) -> Result<()> {
    let entries = inventory.entries.gap.as_deref().filter(|_| inventory.mode.reads_entries());
    match entries.or(inventory.aws_auth.gap().filter(|_| inventory.mode.reads_aws_auth())) {
        Some(gap) => Err(mappings_unknown(inventory, gap)),
        None => ensure_rbac(inventory),
    }
}

fn ensure_rbac(inventory: &Inventory) -> Result<()> {
    inventory.rbac.gap.as_ref().map_or(Ok(()), |gap| {
        Err(anyhow!(
            "cannot tell: RBAC was not collected ({gap}); add the output of\n  \
             kubectl get clusterroles,clusterrolebindings,roles,rolebindings -A -o json"
        ))
    })
}

/// In `CONFIG_MAP` mode, one principal that nothing lists is an administrator.
pub fn has_hidden_creator(inventory: &Inventory) -> bool {
    !inventory.mode.reads_entries() && inventory.creator.is_none()
}
