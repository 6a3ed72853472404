//! An access entry is created for a principal that has one.

use std::collections::BTreeMap;

use ekshift_core::access::entry::AccessEntry;
use ekshift_core::{Arn, Rule, Severity};

use crate::check::access::Access;
use crate::check::grants::Planned;
use crate::check::nodes::is_same;
use crate::check::report::Findings;
use crate::check::wording::{import_entry, moved_block};
use crate::plan::{Action, Resource};

pub const RULE: Rule = Rule {
    code: "plan-entry-exists",
    severity: Severity::Blocker,
    acceptable: false,
    title: "The plan creates an access entry that exists",
    manual: "A principal has one entry at most, and creating never adopts: the second gets 409 \
             ResourceInUseException, which also holds back the policy associations that wait for \
             it. EKS itself makes the entries of managed node groups and Fargate profiles.\n\n\
             Keep one resource for each principal. Import an entry that exists, and give one that \
             changes its address a `moved` block.",
};

pub fn check(access: &Access, findings: &mut Findings) {
    let key = |entry: &AccessEntry| entry.principal_arn.as_str().to_lowercase();
    let mut holders = BTreeMap::<String, &Resource>::new();
    for planned in access.entries.iter().filter(|_| access.cluster.stays()) {
        holders.extend(planned.before.as_ref().map(|entry| (key(entry), planned.resource)));
    }
    let mut made = BTreeMap::new();
    for planned in &access.entries {
        let Some(entry) = planned.created() else { continue };
        let (resource, arn) = (planned.resource, &entry.principal_arn);
        let twin = made.insert(key(entry), resource);
        let conflict = match (twin, holders.get(&key(entry))) {
            (Some(twin), _) => Some((
                Severity::Blocker,
                format!("{twin} creates it too"),
                "keep one of the two".to_owned(),
            )),
            (None, Some(holder)) => with_holder(access, planned, holder, arn),
            (None, None) => with_unmanaged(access, resource, arn),
        };
        if let Some((severity, why, help)) = conflict {
            let message = format!("creating the access entry of {arn} runs into a 409: {why}");
            findings.report(
                access.cluster.about(&RULE, resource, message).severity(severity).help(help),
            );
            findings.explain(arn);
        }
    }
}

type Conflict = Option<(Severity, String, String)>;

fn with_holder(
    access: &Access,
    new: &Planned<AccessEntry>,
    holder: &Resource,
    arn: &Arn,
) -> Conflict {
    let (why, help) = match holder.action {
        Action::DeleteThenCreate if std::ptr::eq(holder, new.resource) => return None,
        Action::CreateThenDelete if std::ptr::eq(holder, new.resource) => (
            "create_before_destroy deletes the old one last".to_owned(),
            "take create_before_destroy off it and off what depends on it".to_owned(),
        ),
        Action::Delete => (
            format!("nothing makes Terraform destroy {holder} first"),
            moved_block(holder, new.resource),
        ),
        Action::DeleteThenCreate | Action::CreateThenDelete => (
            format!("{holder} holds it until that is replaced"),
            "key the entries by principal with for_each, and give each a moved block".to_owned(),
        ),
        Action::Forget => (
            format!("forgetting {holder} leaves it in place"),
            import_entry(access.cluster.name(), new.resource, arn),
        ),
        _ => (format!("{holder} holds it already"), "keep one of the two".to_owned()),
    };
    Some((Severity::Blocker, why, help))
}

fn with_unmanaged(access: &Access, resource: &Resource, arn: &Arn) -> Conflict {
    let cluster = access.cluster;
    let import = || import_entry(cluster.name(), resource, arn);
    if cluster.stays() && cluster.source.is_some_and(|source| source.entries.get(arn).is_some()) {
        return Some((Severity::Blocker, "the cluster has it already".to_owned(), import()));
    }
    let nodes = access
        .managed
        .iter()
        .find(|nodes| cluster.stays() && is_same(nodes.before.as_ref(), arn))?;
    if access.enables_entries() {
        let why = format!("EKS is likely to make it for {} at the switch of mode", nodes.label);
        return Some((
            Severity::Warning,
            why,
            "leave the entry to EKS, or import it after the switch".to_owned(),
        ));
    }
    let is_made = access.before.mode.reads_entries() && !access.entries_are_listed;
    is_made.then(|| (Severity::Blocker, format!("EKS made it for {}", nodes.label), import()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn a_principal_has_one_entry() {
        case("entry_duplicated")
            .blocks(&RULE, &["role/ops", "creates it too"])
            .blocks(&RULE, &["holds it already"]);
        case("entry_readdressed").blocks(&RULE, &["moved {"]);
        case("entry_for_managed_group").blocks(&RULE, &["EKS made it", "import {"]);
    }

    #[test]
    fn the_source_shows_entries_that_terraform_lacks() {
        let arn = "arn:aws:iam::111122223333:user/ci";
        let entry = json!({"accessEntry": {"clusterName": "entries_added", "principalArn": arn, "type": "STANDARD", "username": arn, "kubernetesGroups": []}});
        let policies = json!({"clusterName": "entries_added", "principalArn": arn, "associatedAccessPolicies": []});
        case("entries_added").with_source(entry).with_source(policies).blocks(
            &RULE,
            &["the cluster has it", "entries_added:arn:aws:iam::111122223333:user/ci"],
        );
    }

    #[test]
    fn a_moved_or_imported_entry_is_not_created() {
        case("entry_moved").is_quiet();
        case("entry_for_managed_group").imported("aws_eks_access_entry.nodes").is_quiet();
    }
}
