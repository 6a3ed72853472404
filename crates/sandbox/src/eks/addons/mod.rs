//! The add-on API.

use std::sync::Arc;

use serde_json::{Value, json};

use super::Request;
use crate::aws::{Error, Outcome};
use crate::host::{Host, State};

#[derive(Clone, Default)]
pub struct Catalogue;

impl Catalogue {
    pub fn from_dump(_: &[Value]) -> Self {
        Self
    }
}

pub fn perform(_: &Arc<Host>, state: &mut State, request: &Request) -> Outcome {
    let cluster = request.cluster(state)?;
    match request.action {
        "ListAddons" => request.names(state, "addons", cluster.addons.keys()),
        "ListPodIdentityAssociations" => Ok(json!({"associations": []})),
        action => Err(Error::request(format!("The sandbox does not serve {action}"))),
    }
}

pub fn stalls(_: &State, _: &Value) -> bool {
    false
}

pub async fn install_self_managed(_: &Host, _: &str) -> anyhow::Result<()> {
    Ok(())
}
