//! Rows of aws-auth that do not do what they seem to. One that grants nothing gets no entry.

use super::Task;
use crate::access::aws_auth::{AwsAuth, Row, Section};
use crate::access::identity::Identity;
use crate::arn::{Arn, PrincipalKind};
use crate::fact::Lookup;
use crate::finding::{Finding, Rule, Severity};
use crate::inventory::Inventory;
use crate::plan::Draft;
use crate::target::paste;
use crate::text;

pub(super) const RULES: &[&Rule] =
    &[&NEVER_MATCHES, &PRINCIPAL_GONE, &SHADOWED, &FIELD_IGNORED, &KEY_IGNORED, &ROOT_ONLY];

const NEVER_MATCHES: Rule = Rule {
    code: "row-never-matches",
    severity: Severity::Warning,
    acceptable: false,
    title: "A row of aws-auth can match no caller",
    manual: "The authenticator takes the path and the session off a calling role's ARN, and compares \
             the result with each row as it is written. A row with a role's path, a session, a \
             wildcard, or its ARN in the other section's field therefore never matches. A user is \
             the reverse: its row must have the path.\n\n\
             The row grants nothing today, and an entry would, so it gets none. If the principal \
             should have access, declare it under `access_entry_map`.",
};

const PRINCIPAL_GONE: Rule = Rule {
    code: "row-principal-gone",
    severity: Severity::Warning,
    acceptable: false,
    title: "A row of aws-auth names a role or user that does not exist",
    manual: "IAM does not have it, and EKS refuses an entry for it, so it gets none. \
             aws-auth would admit a new principal of that name; after the migration, that one needs \
             an entry of its own.",
};

const SHADOWED: Rule = Rule {
    code: "row-shadowed",
    severity: Severity::Warning,
    acceptable: false,
    title: "Another row for the same principal wins",
    manual: "Of several rows for one principal the authenticator uses the last, and looks at mapRoles \
             before mapUsers. Groups are not combined. The entry is made from the row that wins. \
             Where both say the same, this is a note.",
};

const FIELD_IGNORED: Rule = Rule {
    code: "row-field-ignored",
    severity: Severity::Warning,
    acceptable: false,
    title: "The authenticator ignores a field of a row",
    manual: "A misspelt field, `groups` that is not a list, or a name that YAML reads as a number or a \
             boolean is lost, and the rest of the row still works. The entry keeps what works \
             today, not what was meant.",
};

const KEY_IGNORED: Rule = Rule {
    code: "aws-auth-key-ignored",
    severity: Severity::Warning,
    acceptable: false,
    title: "A key of aws-auth is misspelt",
    manual: "The authenticator reads `mapRoles`, `mapUsers` and `mapAccounts`, in exactly that letter \
             case. Rows under any other key grant nothing today, and get no entry.",
};

const ROOT_ONLY: Rule = Rule {
    code: "row-root-only",
    severity: Severity::Warning,
    acceptable: false,
    title: "A row names an account's root",
    manual: "In a trust policy `:root` means the whole account. In aws-auth and in an access entry it \
             means the root user alone. The row is carried over as that.",
};

pub(super) fn report(task: Task, draft: &mut Draft) {
    let now = task.now;
    let Some(aws_auth) = now.aws_auth() else { return };
    if !now.mode.reads_aws_auth() {
        return;
    }
    for key in aws_auth.data.keys() {
        let meant = text::nearest(key, Section::ALL.map(Section::key));
        if let Some(meant) = meant.filter(|meant| meant != key) {
            let message =
                format!("the authenticator reads {meant}, not {key}, so nobody in it has access");
            let help = "if they should have access, declare them under access_entry_map";
            draft.report(KEY_IGNORED.finding(key, message).help(help));
        }
    }
    for row in &aws_auth.rows {
        if let Some(finding) = judge(now, aws_auth, row).and_then(|it| with_remedy(task, row, it)) {
            draft.report(finding.at(aws_auth.place(row.section, row.line)));
        }
        // aws-auth ignores letter case. That GetRole and GetUser do is likely, and not documented.
        if let Some(principal) = &row.principal
            && task.switches_to_api()
            && now.iam.find(principal) == Lookup::Absent
            && !now.iam.has_listed_all_like(principal)
        {
            let reason = "IAM has nobody of exactly this name, and could not be listed. If the \
                          name exists in another letter case, API mode locks that principal out. \
                          Allow iam:ListRoles and iam:ListUsers, or take the row out";
            draft.not_evaluated(principal, reason);
        }
        if row.sso.is_some() && row.arn.is_none() && task.switches_to_api() {
            let reason = "an sso row works only under a feature gate that EKS seems to leave off";
            draft.not_evaluated(row.label(), reason);
        }
    }
}

fn judge(now: &Inventory, aws_auth: &AwsAuth, row: &Row) -> Option<Finding> {
    let never_matches = |cause: String| {
        let message = format!("{cause}, so the row grants nothing and is not carried over");
        let help = "if it should have access, declare it under access_entry_map";
        Some(NEVER_MATCHES.finding(row.label(), message).help(help))
    };
    let Some(principal) = &row.principal else { return never_matches(why_unmatched(row)) };
    if !now.may_exist(principal) {
        return match now.iam.find(principal) {
            _ if principal.partition() != now.partition() => {
                never_matches(format!("the cluster is in the partition {}", now.partition()))
            }
            Lookup::Found(real) => {
                never_matches(format!("a user's row needs its path, as in {}", real.arn))
            }
            _ => {
                let message = "this role or user does not exist in IAM, so it gets no access entry";
                Some(PRINCIPAL_GONE.finding(principal, message))
            }
        };
    }
    if let Some(winner) = aws_auth.row_that_shadows(row) {
        return Some(shadowed(principal, row, winner));
    }
    if !principal.is_role() && Identity::of_row(row, principal).is_for_instances_only() {
        return never_matches("only an instance's role has an {{EC2PrivateDNSName}}".to_owned());
    }
    if !row.lost_fields.is_empty() {
        let (lost, left) = (text::list(&row.lost_fields), Identity::of_row(row, principal));
        return Some(
            FIELD_IGNORED.finding(principal, format!("{lost}, so it logs in with {left}")),
        );
    }
    (principal.principal_kind() == Some(PrincipalKind::Root)).then(|| {
        ROOT_ONLY.finding(principal, "this admits the root user alone, not the whole account")
    })
}

/// Adds what would give a dead row's principal its access. `None` if the target has settled that.
fn with_remedy(task: Task, row: &Row, finding: Finding) -> Option<Finding> {
    let iam = &task.now.iam;
    let is_dead = [NEVER_MATCHES.code, PRINCIPAL_GONE.code].contains(&finding.code.as_str());
    let Some(written) = row.written_arn().filter(|_| is_dead) else { return Some(finding) };
    let in_iam = iam.find(&written);
    let successor = if in_iam == Lookup::Absent { iam.successor_of(&written) } else { None };
    let meant = in_iam.found().map(|real| &real.arn).or(successor);
    if task.target.names(&written) || meant.is_some_and(|meant| task.target.names(meant)) {
        return None;
    }
    let Some(meant) = meant.filter(|meant| task.now.identity_of(meant) == Lookup::Absent) else {
        return Some(finding);
    };
    let finding = finding.settled_by(paste::declaring(meant, &Identity::of_row(row, meant)));
    Some(match successor {
        Some(role) => {
            finding.help(format!("Identity Center has recreated it as {role}; declare that"))
        }
        None => finding,
    })
}

fn shadowed(principal: &Arn, row: &Row, winner: &Row) -> Finding {
    let [lost, used] = [row, winner].map(|row| Identity::of_row(row, principal));
    let place = format!("line {} of {}", winner.line, winner.section);
    if lost.is_same_as(&used) {
        SHADOWED.finding(principal, format!("{place} repeats this row")).severity(Severity::Note)
    } else {
        SHADOWED.finding(
            principal,
            format!(
                "this principal is listed more than once. Only {place} counts, which gives it \
                 {used}. This row ({lost}) has no effect"
            ),
        )
    }
}

fn why_unmatched(row: &Row) -> String {
    let field = row.section.arn_field();
    let other = if row.section == Section::Users { "rolearn" } else { "userarn" };
    let arn = row.written_arn();
    match (&row.arn, arn.as_ref().and_then(Arn::principal_kind)) {
        (None, _) if row.sso.is_some() => "EKS is not known to read sso rows".to_owned(),
        (None, _) if row.misplaced_arn.is_some() => {
            format!("{} reads {field}, not {other}", row.section)
        }
        (None, _) if row.lost_fields.is_empty() => format!("it has no {field}"),
        (None, _) => format!("it has no {field} ({})", text::list(&row.lost_fields)),
        (Some(_), _) if row.sso.is_some() => {
            "a row with both sso and rolearn is dropped".to_owned()
        }
        (Some(text), _) if text.contains('*') => "aws-auth has no wildcards".to_owned(),
        (Some(text), _) if text.trim() != text => "the ARN has white space around it".to_owned(),
        (_, Some(PrincipalKind::Session)) => "this is a session's ARN, not its role's".to_owned(),
        (_, Some(PrincipalKind::Role)) if arn.is_some_and(|arn| arn.has_path()) => {
            "aws-auth matches a role only by its ARN without the path".to_owned()
        }
        _ => "this is not the ARN of a role or a user".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use crate::fixture::Fixture;

    fn plan_with_row(field: &str, arn: &str) -> crate::plan::Planned {
        let mut fixture = Fixture::new();
        fixture.role("teams/kim");
        fixture.user("staff/kim");
        fixture.row(field, arn, "kim", &["system:masters"]);
        fixture.plan()
    }

    #[test]
    fn dead_rows_get_no_entry_and_the_reason() {
        for (field, arn, reason) in [
            ("rolearn", "arn:aws:iam::111122223333:role/teams/kim", "without the path"),
            ("rolearn", "arn:aws:sts::111122223333:assumed-role/kim/a", "session"),
            ("rolearn", "arn:aws:iam::111122223333:role/*", "wildcards"),
            ("rolearn", "\"arn:aws:iam::111122223333:role/kim \"", "white space"),
            ("rolearn", "arn:aws:iam::111122223333:instance-profile/kim", "not the ARN"),
            ("rolearn", "arn:aws-cn:iam::111122223333:role/kim", "partition"),
            ("userarn", "arn:aws:iam::111122223333:user/kim", "user/staff/kim"),
        ] {
            let planned = plan_with_row(field, arn);
            assert!(planned.finding("row-never-matches").message.contains(reason), "{arn}");
            assert_eq!(planned.plan.result.access_entries.len(), 2, "{arn}");
            assert!(!planned.plan.has_blockers(), "{arn}");
        }
    }

    #[test]
    fn odd_rows_that_work_get_the_arn_that_iam_has() {
        for (field, arn, real) in [
            ("rolearn", "ARN:AWS:IAM::111122223333:ROLE/KIM", "role/teams/kim"),
            ("userarn", "arn:aws:iam::111122223333:role/kim", "role/teams/kim"),
            ("rolearn", "arn:aws:iam::111122223333:user/staff/kim", "user/staff/kim"),
        ] {
            let planned = plan_with_row(field, arn);
            assert!(planned.entry(real).has_cluster_admin(), "{arn}");
            assert!(!planned.has_finding("row-never-matches"), "{arn}");
        }
    }

    #[test]
    fn a_deleted_role_is_left_behind() {
        let planned = plan_with_row("rolearn", "arn:aws:iam::111122223333:role/gone");
        assert!(planned.finding("row-principal-gone").subject.ends_with("role/gone"));
        assert_eq!(planned.plan.result.access_entries.len(), 2);
    }

    #[test]
    fn the_last_duplicate_wins() {
        let mut fixture = Fixture::new();
        let role = fixture.mapped_role("kim", "kim", &["system:masters"]);
        fixture.row("rolearn", role.as_str(), "kim", &["viewers"]);
        let planned = fixture.plan();
        assert!(!planned.entry("role/kim").has_cluster_admin());
        assert_eq!(planned.finding("row-shadowed").place.as_ref().unwrap().line, Some(7));
    }

    #[test]
    fn a_scalar_for_groups_grants_none() {
        let mut fixture = Fixture::new();
        let user = fixture.user("kim");
        let row = format!("- {{userarn: {user}, username: kim, groups: system:masters}}");
        fixture.aws_auth.insert("mapUsers".into(), row);
        let planned = fixture.plan();
        assert!(!planned.entry("user/kim").has_cluster_admin());
        assert!(planned.finding("row-field-ignored").message.contains("not a list"));
    }

    #[test]
    fn root_is_carried_over_as_the_root_user() {
        let planned = plan_with_row("userarn", "arn:aws:iam::111122223333:root");
        assert!(planned.entry("root").has_cluster_admin());
        assert!(planned.has_finding("row-root-only"));
    }

    #[test]
    fn rows_under_a_misspelt_key_are_reported_and_not_revived() {
        let mut fixture = Fixture::new();
        let row = format!("- {{userarn: {}, groups: [system:masters]}}", fixture.user("kim"));
        fixture.aws_auth.insert("mapusers".into(), row);
        let planned = fixture.plan();
        assert_eq!(planned.finding("aws-auth-key-ignored").subject, "mapusers");
        assert_eq!(planned.plan.result.access_entries.len(), 2);
    }

    #[test]
    fn a_user_with_a_nodes_username_could_never_log_in() {
        let mut fixture = Fixture::new();
        let user = fixture.user("kim");
        fixture.row("userarn", user.as_str(), crate::fixture::NODE_NAME, &["system:masters"]);
        let planned = fixture.plan();
        planned.assert_migrates();
        assert!(planned.has_finding("row-never-matches"));
    }

    #[test]
    fn a_name_that_was_only_asked_about_may_exist_in_another_case() {
        let mut fixture = Fixture::new();
        let gone = crate::fixture::arn("role/breakglass");
        fixture.row("rolearn", gone.as_str(), "glass", &["system:masters"]);
        let doubts_it =
            |plan: crate::Plan| plan.not_evaluated.iter().any(|it| it.subject == gone.as_str());
        assert!(!doubts_it(fixture.plan().plan));

        let listed = fixture.inventory();
        let mut asked = listed.clone();
        asked.iam = Default::default();
        for principal in listed.principals().values() {
            match listed.iam.find(principal).found() {
                Some(found) => asked.iam.insert(found.clone()),
                None => asked.iam.mark_absent(principal),
            }
        }
        assert!(doubts_it(crate::plan::plan(&asked, &fixture.request()).plan));
    }
}
