//! `ekshift access can`.

use anyhow::{Result, bail};
use ekshift_core::access::identity::Identity;
use ekshift_core::access::request::Request;
use ekshift_core::access::rights::Rights;
use ekshift_core::{Arn, Inventory, text};
use serde_json::json;

use super::principal::{self, Principal};
use super::{RequestArgs, StateArgs};
use crate::output::TextOrJson;
use crate::render::page::{BAD, GOOD, Page};
use crate::{Status, output};

/// Say whether a principal may do something, and why; exits 0 for yes and 1 for no
#[derive(Debug, clap::Args)]
pub struct Args {
    /// The ARN of an IAM user, a role or a role's session, or its end, such as role/ci/deploy
    #[arg(value_parser = Principal::parse)]
    principal: Principal,

    #[command(flatten)]
    request: RequestArgs,

    #[command(flatten)]
    state: StateArgs,
}

pub fn run(args: Args) -> Result<Status> {
    let (request, (inventory, has_hidden_creator)) = (args.request.request()?, args.state.read()?);
    let principal = args.principal.arn_in(&inventory)?;
    let (identity, session) = super::login(&inventory, &principal)?;
    let rights = Rights::of(identity.as_ref(), &session, &inventory.rbac);
    let reasons: Vec<String> = rights.reasons(&request).iter().map(ToString::to_string).collect();
    let allowed = !reasons.is_empty();
    if !allowed && rights.identity.is_some() {
        super::ensure_rbac(&inventory)?;
        if let Some(policy) = rights.unknown_policies().next() {
            bail!(
                "cannot tell: it has the policy {policy}, whose permissions are not known; look \
                 them up in the EKS user guide"
            );
        }
    }
    let mut remarks = match &identity {
        _ if allowed => Vec::new(),
        Some(identity) if rights.identity.is_some() => {
            remarks(&inventory, &principal, identity, &request)
        }
        Some(_) => {
            vec!["it is mapped for EC2 instances only, and this session is not one".to_owned()]
        }
        None if has_hidden_creator => {
            vec!["it cannot log in, unless it created the cluster (see --creator)".to_owned()]
        }
        None => vec!["it cannot log in".to_owned()],
    };
    if !allowed {
        remarks.extend(super::check_spelling(&inventory, &request)?);
        remarks.extend(principal::check_spelling(&inventory, &principal)?);
    }
    match args.state.format {
        TextOrJson::Json => output::json(&json!({
            "format_version": 1, "allowed": allowed, "principal": principal, "request": request,
            "identity": rights.identity, "reasons": reasons, "remarks": remarks,
        }))?,
        TextOrJson::Text => {
            let mut page = Page::default();
            page.styled(0, &[if allowed { (GOOD, "yes") } else { (BAD, "no") }]);
            if let Some(identity) = rights.identity {
                page.line(2, &format!("by {}, it logs in with {identity}", identity.via));
            }
            reasons.iter().for_each(|reason| page.line(2, &format!("allowed by {reason}")));
            remarks.iter().for_each(|remark| page.line(2, remark));
            output::page(&page)?;
        }
    }
    Ok(if allowed { Status::Done } else { Status::Blocked })
}

/// Why a no may not hold for every login.
fn remarks(
    inventory: &Inventory,
    principal: &Arn,
    identity: &Identity,
    request: &Request,
) -> Vec<String> {
    let mut remarks = vec![format!("nothing allows it to {request}")];
    let sessions = super::who_can::allowed_sessions(inventory, identity, request);
    if principal.session_name().is_none() && !sessions.is_empty() {
        remarks.push(format!(
            "sessions with these names may: {}",
            text::list_at_most(10, sessions.keys())
        ));
    }
    if identity.is_node() {
        remarks.push("a node may also use its own Node, and what its own pods need".to_owned());
    }
    remarks
}
