//! An access entry is created for whoever created the cluster.

use ekshift_core::access::entry::{AccessEntry, EntryType};
use ekshift_core::{PrincipalId, Rule, Severity, text};

use crate::check::access::{Access, id_of};
use crate::check::report::Findings;
use crate::check::wording::import_entry;
use crate::plan::Resource;

pub const RULE: Rule = Rule {
    code: "plan-creator-entry",
    severity: Severity::Warning,
    acceptable: true,
    title: "The plan is likely to create the entry that EKS makes for the cluster's creator",
    manual: "When access entries are turned on, EKS gives the principal that created the cluster \
             an administrator's entry. Creating it again fails with 409 ResourceInUseException, \
             and the policy associations that wait for it are not made, which leaves the other \
             new entries without rights. No API tells who the creator was; it is often the role \
             that runs Terraform.\n\n\
             Switch the mode in an apply of its own, and then import the creator's entry. \
             `--creator ARN` says who it is.",
};

const BOOTSTRAP: &str = "access_config.0.bootstrap_cluster_creator_admin_permissions";

pub fn check(access: &Access, findings: &mut Findings) {
    let cluster = access.cluster;
    let Some(resource) = cluster.resource.filter(|_| access.after.mode.reads_entries()) else {
        return;
    };
    let is_due = access.enables_entries()
        || (resource.after().flag(BOOTSTRAP) == Some(true)
            && !(cluster.stays() && access.entries_are_listed));
    let new = access
        .entries
        .iter()
        .filter(|planned| is_due && (planned.before.is_none() || !cluster.stays()));
    let new: Vec<(&Resource, &AccessEntry)> = new
        .filter_map(|planned| Some((planned.resource, planned.created()?)))
        .filter(|(_, entry)| entry.kind == EntryType::Standard)
        .collect();
    if new.is_empty() {
        return;
    }
    let is_suspect = |entry: &AccessEntry| match access.creator() {
        Some(creator) => PrincipalId::of(creator) == id_of(entry),
        None => cluster.plan.is_caller(&id_of(entry), resource),
    };
    let who = match access.creator() {
        Some(_) => "created the cluster",
        None => "runs Terraform and is likely the cluster's creator",
    };
    if let Some((entry, AccessEntry { principal_arn: arn, .. })) =
        new.iter().find(|(_, e)| is_suspect(e))
    {
        let message = format!("{arn} {who}, so EKS makes its entry and {entry} fails with 409");
        let help =
            format!("once the cluster takes entries, {}", import_entry(cluster.name(), entry, arn));
        findings.report(cluster.about_arn(&RULE, arn, entry, message).help(help));
    } else if access.enables_entries() && access.creator().is_none() {
        let is_admin = |entry: &AccessEntry| access.after.is_administrator(&entry.principal_arn);
        let has_admin = new.iter().any(|(_, entry)| is_admin(entry));
        let likely = new
            .iter()
            .filter(|(_, entry)| is_admin(entry) || !has_admin)
            .map(|(_, entry)| &entry.principal_arn);
        let message = format!(
            "at the switch EKS makes an entry for the creator of cluster {}; if that is any of {}, creating its entry fails with 409",
            cluster.name(),
            text::list_at_most(5, likely)
        );
        let help = "switch the mode in an apply of its own and import the creator's entry, or say who it is with --creator ARN";
        findings.report(cluster.about(&RULE, resource, message).help(help));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn any_administrator_may_be_the_creator() {
        case("mode_dual").warns(&RULE, &["409", "role/admin"]);
    }

    #[test]
    fn a_known_creator_settles_it() {
        case("mode_dual").created_by("admin").warns(&RULE, &["created the cluster", "import {"]);
        case("mode_dual").created_by("founder").passes(&RULE);
    }
}
