//! `ekshift access who-can`.

use std::collections::BTreeMap;

use anyhow::Result;
use ekshift_core::access::identity::Identity;
use ekshift_core::access::request::Request;
use ekshift_core::access::rights::Rights;
use ekshift_core::access::template::Session;
use ekshift_core::{Arn, Inventory};
use serde::Serialize;
use serde_json::json;

use super::{RequestArgs, StateArgs};
use crate::output::TextOrJson;
use crate::render::access::short_name;
use crate::render::page::Page;
use crate::{Status, output};

/// List the IAM principals that may do something, each with the reason
#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(flatten)]
    request: RequestArgs,

    #[command(flatten)]
    state: StateArgs,
}

#[derive(Serialize)]
struct Allowed {
    principal: Arn,
    /// Set if only sessions of this name may.
    session: Option<String>,
    reasons: Vec<String>,
}

pub fn run(args: Args) -> Result<Status> {
    let (request, (inventory, has_hidden_creator)) = (args.request.request()?, args.state.read()?);
    super::ensure_whole(&inventory)?;
    let (mut allowed, mut unknown) = (Vec::new(), Vec::new());
    for principal in inventory.principals().into_values() {
        let Some(identity) = inventory.identity_of(&principal).found() else { continue };
        let rights = Rights::of(Some(&identity), &identity.ordinary_session(), &inventory.rbac);
        if rights.allows(&request) {
            allowed.push(Allowed { principal, session: None, reasons: reasons(&rights, &request) });
            continue;
        }
        unknown.extend(
            rights.unknown_policies().map(|p| format!("{principal}, which has the policy {p}")),
        );
        for (session, reasons) in allowed_sessions(&inventory, &identity, &request) {
            allowed.push(Allowed { principal: principal.clone(), session: Some(session), reasons });
        }
    }
    if has_hidden_creator {
        unknown.push("the cluster's creator, if it has no row (see --creator)".to_owned());
    }
    match args.state.format {
        TextOrJson::Json => output::json(
            &json!({"format_version": 1, "request": request, "allowed": allowed, "not_evaluated": unknown}),
        )?,
        TextOrJson::Text => output::page(&page(&inventory, &request, &allowed, &unknown))?,
    }
    Ok(Status::Done)
}

fn page(inventory: &Inventory, request: &Request, allowed: &[Allowed], unknown: &[String]) -> Page {
    let mut page = Page::default();
    page.heading(&format!("Who can {request}"));
    for Allowed { principal, session, reasons } in allowed {
        let only = session.as_ref().map(|name| format!(", in sessions named {name}"));
        page.line(2, &format!("{}{}", short_name(principal, inventory), only.unwrap_or_default()));
        reasons.iter().for_each(|reason| page.line(6, reason));
    }
    if allowed.is_empty() {
        page.line(2, "no IAM principal");
    }
    if !unknown.is_empty() {
        page.heading("Perhaps also");
        unknown.iter().for_each(|who| page.line(2, who));
    }
    page
}

fn reasons(rights: &Rights, request: &Request) -> Vec<String> {
    rights.reasons(request).iter().map(ToString::to_string).collect()
}

/// The session names that a binding singles out and that are allowed, each with the reasons.
pub(super) fn allowed_sessions(
    inventory: &Inventory,
    identity: &Identity,
    request: &Request,
) -> BTreeMap<String, Vec<String>> {
    let allowed = |session: Session| {
        let reasons = reasons(&Rights::of(Some(identity), &session, &inventory.rbac), request);
        let name = session.name().unwrap_or("after an access key or an instance");
        (!reasons.is_empty()).then(|| (name.to_owned(), reasons))
    };
    identity.named_sessions(&inventory.rbac).into_iter().filter_map(|(_, s)| allowed(s)).collect()
}
