//! Whether a Deployment or a DaemonSet has rolled out.

use ekshift_core::addons::ObjectName;
use serde_json::Value;

use super::objects;
use crate::{Error, Job, Result};

#[derive(Debug, PartialEq, Eq)]
enum Rollout {
    Done,
    Going,
    /// Kubernetes has given up on it.
    Stuck,
}

fn count(workload: &Value, pointer: &str) -> u64 {
    workload.pointer(pointer).and_then(Value::as_u64).unwrap_or_default()
}

pub(super) fn unavailable(workload: &Value) -> u64 {
    count(workload, "/status/numberUnavailable") + count(workload, "/status/unavailableReplicas")
}

/// As many pods as were unavailable `before`, such as those of a dead node, may stay so.
fn rollout(now: &Value, before: &Value) -> Rollout {
    if count(now, "/status/observedGeneration") < count(now, "/metadata/generation") {
        return Rollout::Going;
    }
    let (wanted, updated) = match now["kind"].as_str() {
        // Old pods count among a Deployment's replicas until they are gone.
        Some("Deployment") => (
            count(now, "/spec/replicas").max(count(now, "/status/replicas")),
            count(now, "/status/updatedReplicas"),
        ),
        _ => (
            count(now, "/status/desiredNumberScheduled"),
            count(now, "/status/updatedNumberScheduled"),
        ),
    };
    // If most pods were down already, "no worse than before" would prove nothing.
    let spared = unavailable(before).min(wanted.saturating_sub(1) / 2);
    let waits_for_people = now["spec"]["updateStrategy"]["type"] == "OnDelete";
    let mut conditions = now["status"]["conditions"].as_array().into_iter().flatten();
    if (waits_for_people || updated + spared >= wanted) && unavailable(now) <= spared {
        Rollout::Done
    } else if conditions.any(|it| it["reason"] == "ProgressDeadlineExceeded") {
        Rollout::Stuck
    } else {
        Rollout::Going
    }
}

/// `before` is the workload as it was before the step.
pub(super) async fn wait(job: &Job<'_>, before: &Value) -> Result<()> {
    let name = ObjectName::of(before);
    let look = async || match objects::read_one(&job.cluster.kube, &name)
        .await?
        .map(|now| rollout(&now, before))
    {
        Some(Rollout::Done) => Ok(Some(())),
        Some(Rollout::Going) => Ok(None),
        Some(Rollout::Stuck) => {
            Err(Error::CheckFailed(format!("the rollout of the {name} is past its deadline")))
        }
        None => Err(Error::CheckFailed(format!("the {name} is gone"))),
    };
    job.poll(&format!("the {name} to roll out"), look).await
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn daemon_set(observed: u64, updated: u64, unavailable: u64) -> Value {
        json!({"kind": "DaemonSet", "metadata": {"generation": 2}, "status": {
            "observedGeneration": observed, "desiredNumberScheduled": 5,
            "updatedNumberScheduled": updated, "numberUnavailable": unavailable,
        }})
    }

    #[test]
    fn a_daemon_set_is_done_when_it_is_no_worse_off_than_before() {
        let (healthy, one_dead_node) = (daemon_set(2, 5, 0), daemon_set(2, 4, 1));
        assert_eq!(rollout(&healthy, &healthy), Rollout::Done);
        assert_eq!(rollout(&daemon_set(1, 5, 0), &healthy), Rollout::Going);
        assert_eq!(rollout(&one_dead_node, &healthy), Rollout::Going);
        assert_eq!(rollout(&one_dead_node, &one_dead_node), Rollout::Done);
        assert_eq!(rollout(&daemon_set(2, 5, 5), &daemon_set(2, 5, 5)), Rollout::Going);
    }

    #[test]
    fn a_deployment_waits_for_its_old_pods_until_its_deadline() {
        let mut now = json!({"kind": "Deployment", "spec": {"replicas": 2}, "status": {"replicas": 3, "updatedReplicas": 2}});
        assert_eq!(rollout(&now, &Value::Null), Rollout::Going);
        now["status"]["conditions"] = json!([{"reason": "ProgressDeadlineExceeded"}]);
        assert_eq!(rollout(&now, &Value::Null), Rollout::Stuck);
    }
}
