//! Finds out, before anything changes, whether the caller will be allowed to finish.

use std::collections::BTreeMap;

use aws_sdk_iam::types::PolicyEvaluationDecisionType;
use ekshift_core::access::entry::EntryType;
use ekshift_core::action::without_sections;
use ekshift_core::plan::Planned;
use ekshift_core::{Action, Arn, Inventory, text};
use futures::future::try_join_all;
use http::Method;

use crate::kubernetes::JSON;
use crate::steps::{aws_auth, bindings};
use crate::{Cluster, Console, Error, Result, Rights, addons, encryption, nodes};

const SYSTEM: Option<&str> = Some("kube-system");

/// Policies seldom tell one entry from another, and IAM's simulator is slow.
const MOST_SIMULATED_ENTRIES: usize = 10;

pub async fn check(cluster: &Cluster, console: &Console, planned: &Planned) -> Result<()> {
    let actions = || planned.plan.steps.iter().map(|step| &step.action);
    let mut rights = Rights::default();
    rights.kube(&["get", "list", "create", "update", "delete"], "configmaps", SYSTEM);
    actions().for_each(|action| add_rights(cluster, action, &mut rights));
    let (iam, kube, admission) = futures::try_join!(
        missing_in_iam(cluster, console, &planned.before, &rights),
        missing_in_kubernetes(cluster, &rights),
        try_join_all(actions().map(|action| dry_run(cluster, action))),
    )?;
    let refused = admission.into_iter().flatten().filter(|_| kube.is_empty());
    let mut missing: Vec<String> = iam.iter().chain(&kube).cloned().chain(refused).collect();
    missing.extend(loses_own_rights(planned));
    missing.dedup();
    if missing.is_empty() {
        return Ok(());
    }
    Err(Error::Refused(format!(
        "the caller could not finish this plan:\n  {}\nGrant what is missing, or use --profile \
         to act as someone else. If this check is mistaken, pass --skip-permission-check",
        missing.join("\n  ")
    )))
}

/// What the action needs, and what its inverse does.
fn add_rights(cluster: &Cluster, action: &Action, rights: &mut Rights) {
    let on_cluster = cluster.arn.as_str();
    let on_entry = action.principal().map(|it| entry_arn(&cluster.arn, it)).unwrap_or_default();
    if action.principal().is_some() {
        rights.iam(&["eks:DescribeAccessEntry", "eks:ListAssociatedAccessPolicies"], &on_entry);
    }
    match action {
        Action::SwitchMode { .. } => {
            let updating = ["eks:UpdateClusterConfig", "eks:ListUpdates", "eks:DescribeUpdate"];
            rights.iam(&updating, on_cluster);
            rights.iam(&["eks:ListAccessEntries"], on_cluster);
        }
        Action::CreateEntry(entry) => {
            rights.iam(&["eks:CreateAccessEntry"], on_cluster);
            rights.iam(&["eks:DeleteAccessEntry"], &on_entry);
            if matches!(entry.kind, EntryType::Ec2Linux | EntryType::Ec2Windows) {
                rights.iam(&["iam:PassRole"], entry.principal_arn.as_str());
            }
        }
        Action::UpdateEntry { .. } => rights.iam(&["eks:UpdateAccessEntry"], &on_entry),
        Action::DeleteEntry { .. } => rights.iam(&["eks:DeleteAccessEntry"], &on_entry),
        Action::AssociatePolicy { .. } | Action::DisassociatePolicy { .. } => {
            rights.iam(&["eks:AssociateAccessPolicy", "eks:DisassociateAccessPolicy"], &on_entry);
        }
        Action::CreateBinding(binding) | Action::DeleteBinding(binding) => {
            let resource = format!("{}s.rbac.authorization.k8s.io", binding.kind().to_lowercase());
            rights.kube(&["get", "create", "delete"], &resource, binding.key.namespace.as_deref());
            if binding.is_bridge() {
                rights.kube(&["create"], "subjectaccessreviews.authorization.k8s.io", None);
            }
        }
        Action::RehearseApiMode { .. } => {
            rights.kube(&["list"], "nodes", None);
            rights.kube(&["list"], "leases.coordination.k8s.io", Some("kube-node-lease"));
        }
        Action::EditAwsAuth { .. } | Action::DeleteAwsAuth | Action::RestoreAwsAuth { .. } => {}
        Action::Addon(action) => addons::rights(cluster, action, rights),
        Action::Key(action) => encryption::rights(cluster, action, rights),
        Action::Nodes(action) => nodes::rights(cluster, action, rights),
        Action::UpgradeControlPlane { .. } => {
            let updating = ["eks:UpdateClusterVersion", "eks:ListUpdates", "eks:DescribeUpdate"];
            rights.iam(&updating, on_cluster);
        }
    }
}

/// Calls on an entry are authorised against this, not against the cluster. It ends in an id that
/// EKS has yet to choose.
fn entry_arn(cluster: &Arn, principal: &Arn) -> String {
    let (start, kind) =
        (cluster.as_str(), principal.resource().split('/').next().unwrap_or_default());
    let start = start.replacen(":cluster/", ":access-entry/", 1);
    format!("{start}/{kind}/{}/{}/*", principal.account(), principal.name())
}

async fn missing_in_kubernetes(cluster: &Cluster, rights: &Rights) -> Result<Vec<String>> {
    let answers = try_join_all(rights.kube.iter().map(|right| cluster.kube.may(right))).await?;
    let denied = rights.kube.iter().zip(answers).filter(|(_, is_allowed)| !is_allowed);
    Ok(denied.map(|(right, _)| format!("Kubernetes does not let it {right}")).collect())
}

/// Only a trial shows what admission, or RBAC's guard against escalation, will refuse.
async fn dry_run(cluster: &Cluster, action: &Action) -> Result<Option<String>> {
    let kube = &cluster.kube;
    let (method, path, object) = match action {
        Action::CreateBinding(binding) => {
            (Method::POST, bindings::collection(binding), binding.manifest())
        }
        Action::RehearseApiMode { saved } => {
            let Some(object) = kube.get(aws_auth::PATH).await? else { return Ok(None) };
            let emptied = aws_auth::with_data(Some(&object), &without_sections(saved));
            (Method::PUT, aws_auth::PATH.to_owned(), emptied)
        }
        _ => return Ok(None),
    };
    match kube.request(method, &format!("{path}?dryRun=All"), Some((JSON, &object))).await {
        Ok(_) => Ok(None),
        Err(error) if error.is_conflict() => Ok(None),
        Err(error @ (Error::Kube { status: 400..500, .. } | Error::Denied { .. })) => {
            Ok(Some(format!("a trial of \"{}\" failed: {error}", action.describe())))
        }
        Err(error) => Err(error),
    }
}

fn loses_own_rights(planned: &Planned) -> Option<String> {
    let caller = planned.before.caller.as_ref()?;
    // A demoted creator is an administrator only between the first switch and its repair.
    let is_repair = planned.before.is_creator(&ekshift_core::PrincipalId::of(caller))
        && planned.before.run.is_some();
    let loses = planned.before.is_administrator(caller) && !planned.after.is_administrator(caller);
    (loses && !is_repair).then(|| {
        format!(
            "the plan takes away the administrator's rights of {caller} itself; apply it as another"
        )
    })
}

/// As far as IAM's simulator can tell. It knows no session policies, and a verdict that hangs on a
/// condition is only a warning.
async fn missing_in_iam(
    cluster: &Cluster,
    console: &Console,
    inventory: &Inventory,
    rights: &Rights,
) -> Result<Vec<String>> {
    let caller = inventory.iam.real_arn(&cluster.aws.caller().await?);
    let simulations =
        by_resource(rights).into_iter().map(|(on, all)| simulate(cluster, &caller, on, all));
    let refusals = match try_join_all(simulations).await {
        Err(error @ (Error::Denied { .. } | Error::Aws { .. } | Error::Unreachable { .. })) => {
            console.warn(&format!("the caller's IAM rights are not checked beforehand: {error}"));
            return Ok(Vec::new());
        }
        other => other?.into_iter().flatten(),
    };
    let (mut certain, mut doubtful) = (BTreeMap::new(), BTreeMap::new());
    for Refusal { action, resource, is_certain } in refusals {
        if is_certain { &mut certain } else { &mut doubtful }.entry(action).or_insert(resource);
    }
    if !doubtful.is_empty() {
        let actions = text::list(doubtful.keys());
        console.warn(&format!("IAM's simulator cannot tell whether conditions allow {actions}"));
    }
    Ok(certain.iter().map(|(action, on)| format!("IAM does not allow {action} on {on}")).collect())
}

fn by_resource(rights: &Rights) -> BTreeMap<&str, Vec<String>> {
    let mut entries_of_action = BTreeMap::<&str, usize>::new();
    let mut actions = BTreeMap::<&str, Vec<String>>::new();
    // A key's own policy can allow what IAM's do not.
    for right in rights.iam.iter().filter(|right| !right.action.starts_with("kms:")) {
        let seen = entries_of_action.entry(right.action).or_default();
        *seen += usize::from(right.resource.contains(":access-entry/"));
        if *seen <= MOST_SIMULATED_ENTRIES {
            actions.entry(&right.resource).or_default().push(right.action.to_owned());
        }
    }
    actions
}

struct Refusal<'a> {
    action: String,
    resource: &'a str,
    is_certain: bool,
}

async fn simulate<'a>(
    cluster: &Cluster,
    caller: &Arn,
    resource: &'a str,
    actions: Vec<String>,
) -> Result<Vec<Refusal<'a>>> {
    let request = (cluster.aws.iam.simulate_principal_policy().policy_source_arn(caller.as_str()))
        .set_action_names(Some(actions))
        .resource_arns(resource);
    let reply = cluster.aws.call("iam:SimulatePrincipalPolicy", || request.clone().send()).await?;
    let results = reply.evaluation_results().iter();
    let refused = results.filter(|it| it.eval_decision != PolicyEvaluationDecisionType::Allowed);
    let refusals = refused.map(|result| {
        // The simulator does not say which keys an organisation's policy asked for.
        let organisation = result.organizations_decision_detail();
        let is_certain = result.missing_context_values().is_empty()
            && organisation.is_none_or(|detail| detail.allowed_by_organizations);
        Refusal { action: result.eval_action_name.clone(), resource, is_certain }
    });
    Ok(refusals.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_entry_has_an_arn_of_its_own() {
        let cluster = "arn:aws:eks:us-east-1:111122223333:cluster/shop".parse().unwrap();
        let role = "arn:aws:iam::444455556666:role/teams/ci".parse().unwrap();
        assert_eq!(
            entry_arn(&cluster, &role),
            "arn:aws:eks:us-east-1:111122223333:access-entry/shop/role/444455556666/ci/*"
        );
    }
}
