//! The two STS calls that concern the sandbox's own credentials. Trust policies are not checked.

use axum::response::Response;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::xml::{self, element, fields};
use super::{Error, Outcome};
use crate::auth::directory::{Caller, Session};
use crate::host::State;
use crate::json::Loose;

pub fn caller_identity(caller: &Caller) -> Response {
    let (arn, id) = (caller.arn(), caller.user_id());
    let content = fields(&[("Arn", &arn), ("UserId", &id), ("Account", caller.account())]);
    xml::result("GetCallerIdentity", &content)
}

pub fn assume_role(state: &mut State, caller: &Caller, form: &Value) -> Outcome<Response> {
    let (role, name) = (form.text("/RoleArn"), form.text("/RoleSessionName"));
    let is_legal = |letter: char| letter.is_ascii_alphanumeric() || "_+=,.@-".contains(letter);
    if !(2..=64).contains(&name.len()) || !name.chars().all(is_legal) {
        return Err(Error::new(400, "ValidationError", "roleSessionName is not valid"));
    }
    let found = state.world.directory.resolve(role).filter(|it| it.arn.contains(":role/"));
    let denied = || Error::denied(&caller.arn(), &format!("sts:AssumeRole on resource: {role}"));
    let lifetime = state.faults.credentials_lifetime;
    let Session { caller, credentials, .. } =
        state.sessions.issue(&found.ok_or_else(denied)?, name, lifetime);
    let lifetime = lifetime.and_then(|lifetime| SignedDuration::try_from(lifetime).ok());
    let expires = Timestamp::now().checked_add(lifetime.unwrap_or(SignedDuration::from_hours(1)));
    let credentials = fields(&[
        ("AccessKeyId", &credentials.access_key_id),
        ("SecretAccessKey", &credentials.secret_access_key),
        ("SessionToken", &credentials.session_token.unwrap_or_default()),
        ("Expiration", &format!("{:.0}", expires.unwrap_or(Timestamp::MAX))),
    ]);
    let user = fields(&[("Arn", &caller.arn()), ("AssumedRoleId", &caller.user_id())]);
    let content = element("Credentials", &credentials) + &element("AssumedRoleUser", &user);
    Ok(xml::result("AssumeRole", &content))
}
