//! The key that a cluster encrypts with is deleted or disabled.

use ekshift_core::{Rule, Severity};

use crate::check::cluster::Cluster;
use crate::check::key::{self, Key};
use crate::check::report::Findings;
use crate::check::wording::{FORGET, why_replaced};
use crate::plan::Kind;

pub const RULE: Rule = Rule {
    code: "plan-loses-key",
    severity: Severity::Blocker,
    acceptable: false,
    title: "The plan deletes or disables the KMS key of a cluster",
    manual: "A cluster keeps serving from a cached key until an API server restarts, and then \
             cannot start. Once the key is deleted, nothing brings the cluster back. Destroying \
             or replacing the resource schedules that deletion and disables the key at once.\n\n\
             Keep the key enabled for as long as the cluster exists, whatever the cluster's \
             configuration now names.",
};

pub fn check(cluster: &Cluster, findings: &mut Findings) {
    let added = || match key::after(cluster)? {
        Key::Existing(arn) => Some(arn),
        Key::New(_) | Key::Unknown => None,
    };
    let in_use = key::before(cluster);
    let is_added = in_use.is_none();
    let Some(arn) = in_use.or_else(added) else { return };
    for key in cluster.plan.find(Kind::Key, "arn", arn.as_str()) {
        // The replica and external kinds of key spell it `enabled`.
        let flag = ["is_enabled", "enabled"]
            .into_iter()
            .find(|flag| key.alters(flag) || (is_added && key.after().flag(flag) == Some(false)));
        let (what, help) = match flag {
            _ if key.is_replaced() => (
                format!("is replaced, because {}", why_replaced(cluster.plan, key)),
                "undo that edit".to_owned(),
            ),
            _ if key.destroys() => (
                "is destroyed".to_owned(),
                format!("keep the resource, or let go of it with {FORGET}"),
            ),
            Some(flag) if key.after().flag(flag) == Some(false) => {
                (format!("is disabled ({flag} = false)"), format!("set {flag} = true"))
            }
            Some(flag) if key.is_unknown(flag) => {
                let message = format!(
                    "whether {key} stays enabled, and cluster {} encrypts with it",
                    cluster.name()
                );
                findings.cannot_tell(
                    cluster.about_arn(&RULE, &arn, key, message).help(format!("set {flag} = true")),
                );
                continue;
            }
            _ => continue,
        };
        let message = format!(
            "{key} {what}, while cluster {} encrypts with it; without its key the cluster is lost",
            cluster.name()
        );
        findings.report(cluster.about_arn(&RULE, &arn, key, message).help(help));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn the_key_in_use_must_stay_enabled() {
        case("key_deleted").blocks(&RULE, &["aws_kms_key.old is destroyed", "key/key_deleted"]);
        case("key_disabled").blocks(&RULE, &["is_enabled"]);
        case("key_replaced").blocks(&RULE, &["multi_region"]);
    }

    #[test]
    fn a_key_that_is_added_must_be_enabled() {
        case("key_added_disabled").blocks(&RULE, &["is_enabled = false"]);
    }

    #[test]
    fn a_forgotten_or_unrelated_key_is_fine() {
        case("key_forgotten").is_quiet();
        case("unrelated_changes").is_quiet();
    }

    #[test]
    fn the_source_knows_the_key_of_a_cluster_that_the_plan_lacks() {
        let key = "arn:aws:kms:us-east-1:111122223333:key/key_deleted";
        let described = json!({"encryptionConfig": [{"provider": {"keyArn": key}}]});
        let plan = case("key_deleted").without("aws_eks_");
        plan.is_quiet();
        plan.described(described).blocks(&RULE, &[key]);
    }
}
