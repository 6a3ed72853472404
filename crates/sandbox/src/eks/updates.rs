//! Asynchronous updates. A cluster runs one at a time; node groups and add-ons have their own.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::{Cluster, Request};
use crate::aws::{Error, Outcome};
use crate::host::{Host, State};
use crate::json::{Loose, merge, now};

/// The query parameter that names a node group or an add-on, and its value.
pub type Owner = (&'static str, String);

#[derive(Clone)]
pub struct Update {
    pub owner: Option<Owner>,
    description: Value,
}

impl Update {
    fn new(kind: &str, parameters: &[(&str, String)], owner: Option<Owner>) -> Self {
        let parameters =
            parameters.iter().map(|(kind, value)| json!({"type": kind, "value": value}));
        let description = json!({
            "id": uuid::Uuid::new_v4().to_string(),
            "status": "InProgress",
            "type": kind,
            "params": parameters.collect::<Vec<_>>(),
            "createdAt": now(),
            "errors": [],
        });
        Self { owner, description }
    }

    fn id(&self) -> &str {
        self.description.text("/id")
    }

    pub fn is_running(&self) -> bool {
        self.description.text("/status") == "InProgress"
    }

    pub fn collision(&self, attempt: &str, cluster: &str) -> Error {
        let id = self.id();
        Error::in_use(format!(
            "Cannot {attempt} because cluster {cluster} currently has update {id} in progress"
        ))
    }

    /// An update of a node group or an add-on is found only by naming that too.
    fn is_in_view_of(&self, request: &Request) -> bool {
        match &self.owner {
            Some((parameter, name)) => request.parameter(parameter) == Some(name),
            None => ["nodegroupName", "addonName"].iter().all(|it| request.parameter(it).is_none()),
        }
    }
}

impl Host {
    /// Does nothing if the cluster has been deleted meanwhile.
    pub fn with_cluster<T>(&self, name: &str, change: impl FnOnce(&mut Cluster) -> T) -> Option<T> {
        self.state().world.clusters.get_mut(name).map(change)
    }
}

/// An update that has been accepted and has yet to be carried out.
pub struct Accepted {
    host: Arc<Host>,
    cluster: String,
    update: Update,
    duration: Duration,
    doomed: bool,
    stuck: bool,
}

pub fn accept(
    host: &Arc<Host>,
    state: &mut State,
    request: &Request,
    kind: &str,
    parameters: &[(&str, String)],
    owner: Option<Owner>,
) -> Outcome<Accepted> {
    if owner.is_none() {
        start_platform_update(host, state, request)?;
        let cluster = request.cluster(state)?;
        if let Some(running) = cluster.running_update() {
            return Err(running.collision(kind, cluster.name()));
        }
    }
    let update = Update::new(kind, parameters, owner);
    request.cluster_mut(state)?.updates.push(update.clone());
    Ok(Accepted {
        host: host.clone(),
        cluster: request.cluster_name().into(),
        update,
        duration: state.world.settings.update_duration,
        doomed: take_doom(state, request),
        stuck: false,
    })
}

/// Whether this is one of the updates that are to fail.
pub fn take_doom(state: &mut State, request: &Request) -> bool {
    let doomed = request.caller.is_some() && state.faults.failed_updates > 0;
    state.faults.failed_updates -= u32::from(doomed);
    doomed
}

pub fn injected_failure() -> Error {
    Error::new(500, "Unknown", "The update failed, as the sandbox was told it should.")
}

/// EKS's own patching, during which the cluster's status stays ACTIVE.
fn start_platform_update(host: &Arc<Host>, state: &mut State, request: &Request) -> Outcome<()> {
    let Some(duration) = state.faults.platform_update.take_if(|_| request.caller.is_some()) else {
        return Ok(());
    };
    let update = Update::new("PlatformVersionUpdate", &[], None);
    request.cluster_mut(state)?.updates.push(update.clone());
    let (worker, cluster) = (host.clone(), request.cluster_name().to_owned());
    host.later(async move {
        tokio::time::sleep(duration).await;
        worker.with_cluster(&cluster, |cluster| finish(cluster, update.id(), Ok(())));
        Ok(())
    });
    Ok(())
}

impl Accepted {
    /// A stuck update has its effect and then stays in progress.
    pub fn stuck_if(self, stuck: bool) -> Self {
        Self { stuck, ..self }
    }

    /// Carries it out in the background, and returns the answer to the call.
    pub fn then(self, effect: impl Future<Output = Outcome<()>> + Send + 'static) -> Value {
        self.then_or(effect, async {})
    }

    /// As [`Self::then`]; `instead` runs if the update is one that is to fail.
    pub fn then_or(
        self,
        effect: impl Future<Output = Outcome<()>> + Send + 'static,
        instead: impl Future<Output = ()> + Send + 'static,
    ) -> Value {
        let Self { host, cluster, update, duration, doomed, stuck } = self;
        let answer = json!({"update": update.description});
        host.clone().later(async move {
            let show = |cluster: &mut Cluster, status| {
                if update.owner.is_none() {
                    cluster.change(&json!({"status": status}));
                }
            };
            // The status turns late, and returns to ACTIVE after a failure too.
            tokio::time::sleep(duration / 2).await;
            host.with_cluster(&cluster, |cluster| show(cluster, "UPDATING"));
            tokio::time::sleep(duration / 2).await;
            let outcome = if doomed {
                instead.await;
                Err(injected_failure())
            } else {
                effect.await
            };
            host.with_cluster(&cluster, |cluster| {
                show(cluster, "ACTIVE");
                if !stuck || outcome.is_err() {
                    finish(cluster, update.id(), outcome);
                }
            });
            Ok(())
        });
        answer
    }
}

fn finish(cluster: &mut Cluster, id: &str, outcome: Outcome<()>) {
    let ending = match outcome {
        Ok(()) => json!({"status": "Successful"}),
        Err(Error { code, message, .. }) => {
            json!({"status": "Failed", "errors": [{"errorCode": code, "errorMessage": message}]})
        }
    };
    if let Some(update) = cluster.updates.iter_mut().find(|it| it.id() == id && it.is_running()) {
        merge(&mut update.description, &ending);
    }
}

pub fn cancel_all_of(cluster: &mut Cluster, owner: &Owner) {
    let owned = cluster.updates.iter_mut().filter(|update| update.owner.as_ref() == Some(owner));
    for update in owned.filter(|update| update.is_running()) {
        merge(&mut update.description, &json!({"status": "Cancelled"}));
    }
}

pub fn list(state: &State, request: &Request) -> Outcome {
    let updates = request.cluster(state)?.updates.iter().filter(|it| it.is_in_view_of(request));
    request.page(state, "updateIds", updates.map(|it| (it.id().into(), it.id().into())))
}

pub fn describe(state: &State, request: &Request) -> Outcome {
    let mut updates = request.cluster(state)?.updates.iter();
    let found = updates.find(|it| it.id() == request.subject() && it.is_in_view_of(request));
    let missing = || Error::not_found(format!("No update found for ID: {}", request.subject()));
    Ok(json!({"update": found.ok_or_else(missing)?.description}))
}
