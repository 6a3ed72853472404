//! An add-on is given a role that it cannot assume.

use ekshift_core::iam_policy::{
    Judgement, ServiceAccount, trusts_pod_identity, trusts_service_account,
};
use ekshift_core::{Arn, Rule, Severity, addons};
use serde_json::Value;

use crate::check::cluster::Cluster;
use crate::check::report::{Findings, GIVE_SOURCE};
use crate::plan::{Action, Kind, Resource};

pub const RULE: Rule = Rule {
    code: "plan-addon-role-untrusting",
    severity: Severity::Blocker,
    acceptable: true,
    title: "An add-on's role does not trust its service account",
    manual: "With `service_account_role_arn`, the add-on's pods assume that role through the \
             cluster's OIDC provider, and do not fall back on the node's role. EKS accepts a role \
             that they cannot assume, and the new pods never become ready. A plain node role, \
             which trusts only EC2, is the usual mistake.\n\n\
             Let the role's trust policy allow `sts:AssumeRoleWithWebIdentity` to the cluster's \
             OIDC provider for the add-on's service account. To use the node's role, leave the \
             attribute out.",
};

const ROLE: &str = "service_account_role_arn";
const TRUST: &str = "assume_role_policy";

pub fn check(cluster: &Cluster, findings: &mut Findings) {
    for addon in cluster.of(Kind::Addon).filter(|addon| addon.after().exists()) {
        let name = addon.after().text("addon_name").unwrap_or_default();
        let identities = addon.after().list("pod_identity_association");
        // Pod Identity wins where both are set.
        let uses: Vec<Use> = match identities.len() {
            0 => vec![Use { addon, name: &name, path: ROLE.to_owned(), pod_identity: None }],
            _ => (identities.iter().enumerate())
                .map(|(at, identity)| {
                    let path = format!("pod_identity_association.{at}.role_arn");
                    Use {
                        addon,
                        name: &name,
                        path,
                        pod_identity: identity["service_account"].as_str(),
                    }
                })
                .collect(),
        };
        uses.iter().for_each(|used| used.check(cluster, findings));
    }
}

/// One that is replaced, or made again at another address, is only a ripple.
fn loses_its_oidc_provider(cluster: &Cluster) -> bool {
    let providers = || cluster.plan.of(Kind::OidcProvider);
    let is_its = |provider: &Resource| {
        let url = provider.either().text("url");
        let bare = |url: String| url.trim_start_matches("https://").to_owned();
        url.map(bare).is_none_or(|url| issuer(cluster).map(bare) == Some(url))
    };
    providers().any(|provider| provider.action == Action::Delete && is_its(provider))
        && !providers().any(|provider| provider.creates() && is_its(provider))
}

fn issuer(cluster: &Cluster) -> Option<String> {
    let existing = cluster.resource.filter(|_| cluster.stays());
    let planned = existing.and_then(|resource| resource.before.text("identity.0.oidc.0.issuer"));
    planned.or_else(|| cluster.source?.cluster()?.oidc_issuer.clone())
}

/// A role that an add-on is given.
struct Use<'a, 'p> {
    addon: &'p Resource<'p>,
    name: &'a str,
    path: String,
    /// The service account of a Pod Identity association.
    pod_identity: Option<&'a str>,
}

impl<'p> Use<'_, 'p> {
    fn check(&self, cluster: &Cluster<'p>, findings: &mut Findings) {
        let (addon, name, path, plan) = (self.addon, self.name, &self.path, cluster.plan);
        let is_new = addon.creates() || addon.alters(path);
        let Some(arn) = plan.planned_principal(addon, path) else {
            if addon.is_unknown(path) {
                let message = format!(
                    "whether {name} can assume its role: {path} is known only after the apply"
                );
                findings.cannot_tell(
                    cluster
                        .about(&RULE, addon, message)
                        .help("create the role first, with -target"),
                );
            }
            return;
        };
        let role = plan.principal_after(&arn).map(|(role, _)| role);
        let judgement = match role {
            None if plan.fate(&arn).is_some() => {
                Judgement::No("this plan destroys the role".to_owned())
            }
            _ if self.pod_identity.is_none() && loses_its_oidc_provider(cluster) => {
                Judgement::No("this plan destroys the cluster's IAM OIDC provider".to_owned())
            }
            // A change to the cluster makes its OIDC provider, and so every trust policy, unknown.
            Some(role)
                if role.is_unknown(TRUST)
                    && (!is_new || addon.before.arn(path).as_ref() == Some(&arn)) =>
            {
                return;
            }
            Some(role) if role.is_unknown(TRUST) => {
                Judgement::CannotTell("its trust policy is known only after the apply".to_owned())
            }
            _ if !is_new && !role.is_some_and(|role| role.alters(TRUST)) => return,
            _ => self.judge(cluster, &arn, role),
        };
        let about =
            |message| RULE.finding(format!("{addon}/{path}"), message).address(&*addon.address);
        match judgement {
            Judgement::Yes => {}
            Judgement::No(why) => {
                let help = match self.pod_identity {
                    Some(_) => {
                        "let the role's trust policy allow sts:AssumeRole and sts:TagSession to pods.eks.amazonaws.com"
                    }
                    None => {
                        "use a role that trusts the cluster's OIDC provider for this service account, or leave the attribute out to use the node's role"
                    }
                };
                findings.report(
                    about(format!("{name} cannot assume {arn}, so its pods will not start: {why}"))
                        .help(help),
                );
            }
            Judgement::CannotTell(why) => {
                let help = if role.is_some() {
                    "create the role first, with -target, and read its trust policy"
                } else {
                    GIVE_SOURCE
                };
                findings.cannot_tell(
                    about(format!("whether {name} can assume {arn}: {why}")).help(help),
                );
            }
        }
    }

    fn judge(&self, cluster: &Cluster, arn: &Arn, role: Option<&Resource>) -> Judgement {
        let planned =
            role.and_then(|role| serde_json::from_str::<Value>(&role.after().text(TRUST)?).ok());
        let collected = || cluster.source?.iam.find(arn).found()?.trust_policy.clone();
        let Some(policy) = planned.or_else(collected) else {
            return Judgement::CannotTell("its trust policy is not in the plan".to_owned());
        };
        let known = addons::service_account(self.name);
        let (namespace, name) = known
            .as_deref()
            .and_then(|both| both.split_once(':'))
            .unwrap_or((addons::NAMESPACE, "unknown"));
        let account = ServiceAccount { namespace, name: self.pod_identity.unwrap_or(name) };
        if self.pod_identity.is_some() {
            return trusts_pod_identity(&policy, cluster.arn().as_ref(), account);
        }
        match trusts_service_account(&policy, issuer(cluster).as_deref(), account) {
            Judgement::No(_) if known.is_none() && policy.to_string().contains("Federated") => {
                Judgement::CannotTell(
                    "ekshift does not know this add-on's service account".to_owned(),
                )
            }
            Judgement::No(why) => Judgement::No(format!("in its trust policy, {why}")),
            other => other,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn the_trust_policy_must_name_the_service_account() {
        case("cni_with_node_role")
            .blocks(&RULE, &["role/cni_with_node_role-node", "AssumeRoleWithWebIdentity"]);
        case("cni_with_wrong_subject").blocks(&RULE, &["kube-system:aws-node"]);
        case("cni_role_deleted").blocks(&RULE, &["destroys the role"]);
    }

    #[test]
    fn the_policy_counts_and_not_the_kind_of_role() {
        case("cni_with_trusting_node_role").is_quiet();
    }

    #[test]
    fn a_ripple_through_the_oidc_provider_is_harmless() {
        case("oidc_ripple").is_quiet();
    }

    #[test]
    fn the_oidc_provider_must_not_go_for_good() {
        case("oidc_provider_deleted").blocks(&RULE, &["destroys the cluster's IAM OIDC provider"]);
        case("oidc_provider_readdressed").is_quiet();
    }

    #[test]
    fn a_role_from_elsewhere_cannot_be_told() {
        case("cni_with_node_role").without("aws_iam_role").cannot_tell(&RULE, &["not in the plan"]);
    }
}
