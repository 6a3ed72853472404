//! An access entry or a row that does not grant what it seems to.

use ekshift_core::access::MASTERS;
use ekshift_core::access::entry::{AccessEntry, EntryType};
use ekshift_core::access::rbac::Subject;
use ekshift_core::{PrincipalId, Rule, Severity};

use crate::check::access::{Access, id_of};
use crate::check::grants::Planned;
use crate::check::report::Findings;

pub const RULE: Rule = Rule {
    code: "plan-entry-grants-nothing",
    severity: Severity::Warning,
    acceptable: true,
    title: "An access entry has no group and no policy, or a misspelt group",
    manual: "An entry by itself lets a principal log in and do nothing, and it overrides that \
             principal's row in aws-auth. EKS does not check that any binding names an entry's \
             groups, so a slip such as `systems:masters` passes and grants nothing.\n\n\
             Give the entry a group that RBAC binds, or associate a policy. For an administrator \
             that is AmazonEKSClusterAdminPolicy.",
};

pub fn check(access: &Access, findings: &mut Findings) {
    for planned in access
        .entries
        .iter()
        .filter(|planned| planned.resource.writes() && planned.before != planned.after)
    {
        let entry =
            planned.after.as_ref().and_then(|entry| access.after.entries.get(&entry.principal_arn));
        let Some(entry) = entry.filter(|entry| entry.kind == EntryType::Standard) else { continue };
        let arn = &entry.principal_arn;
        let (message, help) = match near_miss(access, planned, entry) {
            _ if findings.is_explained(arn) => continue,
            Some((group, meant)) => (
                format!(
                    "the group {group} of {arn} looks like {meant}, and does not get its rights"
                ),
                match meant.as_str() {
                    MASTERS => {
                        "drop the group and associate AmazonEKSClusterAdminPolicy".to_owned()
                    }
                    _ => format!("write {meant}"),
                },
            ),
            None if is_bare(access, planned, entry) => (
                format!(
                    "the entry of {arn} has neither a group nor a policy, so it can log in and do nothing"
                ),
                "give it kubernetes_groups or an aws_eks_access_policy_association".to_owned(),
            ),
            None => continue,
        };
        findings.report(access.cluster.about_arn(&RULE, arn, planned.resource, message).help(help));
    }
    report_rows(access, findings);
}

fn report_rows(access: &Access, findings: &mut Findings) {
    let aws_auth = &access.aws_auth;
    let Some(writer) = aws_auth.writer() else { return };
    let is_old = |group: &String| aws_auth.before.rows.iter().any(|row| row.groups.contains(group));
    let is_slip = |group: &&String| {
        *group != MASTERS
            && is_close(group, MASTERS)
            && !is_old(group)
            && !access.after.rbac.names(&Subject::group(group))
    };
    for arn in aws_auth.after.principals() {
        let row = aws_auth.after.row_for(&PrincipalId::of(arn));
        if let Some(group) = row.and_then(|row| row.groups.iter().find(is_slip)) {
            let message = format!(
                "the group {group} in the row of {arn} looks like {MASTERS}, and does not get its rights"
            );
            let finding = access.cluster.about_arn(&RULE, arn, writer, message);
            findings.report(finding.help(format!("write {MASTERS}")));
        }
    }
}

fn is_close(group: &str, meant: &str) -> bool {
    let allowed = if meant == MASTERS { 2 } else { 1 };
    strsim::damerau_levenshtein(&group.to_lowercase(), &meant.to_lowercase()) <= allowed
}

fn is_bare(access: &Access, planned: &Planned<AccessEntry>, entry: &AccessEntry) -> bool {
    entry.kubernetes_groups.is_empty()
        && entry.access_policies.is_empty()
        && !access.after.rbac.names(&Subject::user(&entry.username))
        && !access.associations.iter().any(Planned::is_unresolved)
        && !access.cluster.plan.is_computed_from_resources(planned.resource, "kubernetes_groups")
}

/// A new group that nothing is known to bind, and the name that it is close to.
fn near_miss(
    access: &Access,
    planned: &Planned<AccessEntry>,
    entry: &AccessEntry,
) -> Option<(String, String)> {
    let earlier = access
        .before
        .aws_auth()
        .and_then(|aws_auth| aws_auth.row_for(&id_of(entry)))
        .map(|row| &row.groups);
    let earlier = earlier
        .into_iter()
        .chain(planned.before.iter().map(|old| &old.kubernetes_groups))
        .flatten();
    let earlier: Vec<&str> = earlier.map(String::as_str).collect();
    let is_new = |group: &&String| {
        !earlier.contains(&group.as_str()) && !access.after.rbac.names(&Subject::group(group))
    };
    entry.kubernetes_groups.iter().filter(is_new).find_map(|group| {
        let dropped = earlier.iter().copied().filter(|old| !entry.kubernetes_groups.contains(*old));
        let meant = [MASTERS].into_iter().chain(dropped).find(|meant| is_close(group, meant))?;
        Some((group.clone(), meant.to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn a_bare_entry_and_a_near_miss_grant_nothing() {
        case("entry_bare").warns(&RULE, &["role/ops", "neither a group nor a policy"]);
        case("entry_near_miss").warns(&RULE, &["systems:masters", "AmazonEKSClusterAdminPolicy"]);
    }

    #[test]
    fn a_new_row_can_have_a_near_miss_too() {
        case("row_near_miss").warns(&RULE, &["systems:masters in the row of"]);
    }

    #[test]
    fn a_group_or_a_policy_is_enough() {
        case("entries_added").is_quiet();
    }
}
