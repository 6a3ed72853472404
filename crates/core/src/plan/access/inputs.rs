//! Facts without which a change of access cannot be planned, or cannot be proven.

use std::collections::BTreeMap;

use super::Task;
use super::goals::{End, Goals};
use crate::arn::{Arn, PrincipalKind};
use crate::fact::Lookup;
use crate::finding::{Rule, Severity};
use crate::inventory::Inventory;
use crate::plan::Draft;
use crate::prove::mode::{self, Refusal};
use crate::text::{self, shell_word};

pub(super) const RULES: &[&Rule] = &[&INPUT_MISSING, &MODE_ASSUMED, &MODE_GOES_BACK];

const INPUT_MISSING: Rule = Rule {
    code: "input-missing",
    severity: Severity::Blocker,
    acceptable: false,
    title: "A fact that the proof needs was not collected",
    manual: "Without RBAC, nobody can tell what a username or a group grants. Without IAM, a role's \
             path is unknown, and so is whether it still exists. The plan is then a preview: it \
             shows the entries and stops at API_AND_CONFIG_MAP, and `apply` refuses it.\n\n\
             Plan with `--cluster`, or run the commands in the finding and give their output to \
             `--from` as well.",
};

const MODE_ASSUMED: Rule = Rule {
    code: "mode-assumed",
    severity: Severity::Note,
    acceptable: false,
    title: "The cluster's description has no authentication mode",
    manual: "Older AWS CLIs leave `accessConfig` out of `describe-cluster`. The cluster is taken to \
             be in CONFIG_MAP mode. `apply` reads the real mode before it changes anything.",
};

const MODE_GOES_BACK: Rule = Rule {
    code: "target-mode-behind",
    severity: Severity::Blocker,
    acceptable: false,
    title: "The target asks for an earlier authentication mode",
    manual: "EKS moves a cluster from CONFIG_MAP to API_AND_CONFIG_MAP to API and never back. No \
             change of access is planned until `authentication_mode` is the present mode or a \
             later one.",
};

/// False if there is nothing to plan, or nothing to plan from.
pub(super) fn can_start(task: Task, draft: &mut Draft) -> bool {
    let now = task.now;
    let wanted = task.target.mode();
    if now.mode_assumed && now.cluster().is_some() {
        let message =
            "the cluster's description has no accessConfig, so ekshift assumes CONFIG_MAP mode";
        let help = "describe it again with a current AWS CLI";
        draft.report(MODE_ASSUMED.finding(now.cluster_name(), message).help(help));
    }
    if mode::refusal(now.mode, wanted) == Some(Refusal::GoesBack) {
        let message = format!("the target asks for {wanted}, but the cluster is in {}", now.mode);
        let help = format!("set authentication_mode to {}, or leave it out", now.mode);
        draft.report(MODE_GOES_BACK.finding("authentication_mode", message).help(help));
        return false;
    }
    let aws_auth = if now.mode.reads_aws_auth() { now.aws_auth.gap() } else { None };
    let entries = if now.mode.reads_entries() { now.entries.gap.as_deref() } else { None };
    if aws_auth.is_none() && entries.is_none() {
        return true;
    }
    if wanted == now.mode && !task.target.declares_access() {
        for (what, gap) in [("aws-auth", aws_auth), ("access entries", entries)] {
            if let Some(gap) = gap {
                draft.not_evaluated(what, gap);
            }
        }
        return false;
    }
    if let Some(gap) = aws_auth {
        let command = "kubectl -n kube-system get configmap aws-auth -o yaml \
                       --show-managed-fields > aws-auth.yaml";
        missing(now, "aws-auth", gap, "ekshift cannot tell who has access", command, draft);
    }
    if let Some(gap) = entries {
        let cluster = format!("--cluster-name {}", shell_word(now.cluster_name()));
        let commands = format!(
            "aws eks list-access-entries {cluster}\n\
             aws eks describe-access-entry {cluster} --principal-arn EACH\n\
             aws eks list-associated-access-policies {cluster} --principal-arn EACH"
        );
        missing(
            now,
            "access entries",
            gap,
            "ekshift cannot tell which rows of aws-auth are overridden",
            &commands,
            draft,
        );
    }
    report_missing(task, &mut Goals::default(), &[], draft);
    false
}

/// `administrators` are those that the plan relies on, and that IAM must therefore show.
pub(super) fn report_missing(
    task: Task,
    goals: &mut Goals,
    administrators: &[Arn],
    draft: &mut Draft,
) {
    let now = task.now;
    if let Some(gap) = &now.rbac.gap {
        let command = "kubectl get clusterroles,clusterrolebindings,roles,rolebindings -A \
                       -o json > rbac.json";
        missing(
            now,
            "RBAC",
            gap,
            "ekshift cannot tell what usernames and groups grant",
            command,
            draft,
        );
    }
    let mut principals: Vec<&Arn> = administrators.iter().collect();
    if now.mode.reads_aws_auth() {
        principals.extend(now.aws_auth().into_iter().flat_map(|aws_auth| aws_auth.principals()));
    }
    let admitted = goals.iter().filter(|goal| !matches!(goal.end, End::NoAccess));
    principals.extend(admitted.map(|goal| &goal.principal));
    report_missing_iam(now, &principals, PrincipalKind::Role, "roles", draft);
    report_missing_iam(now, &principals, PrincipalKind::User, "users", draft);
    if let Some(gap) = now.cluster.gap() {
        let command = "aws eks describe-cluster --name CLUSTER > cluster.json";
        let effect = format!("ekshift assumes the mode {}", now.mode);
        missing(now, "cluster description", gap, &effect, command, draft);
    }
    goals.api_mode_is_held |= draft.is_preview;
}

fn report_missing_iam(
    now: &Inventory,
    principals: &[&Arn],
    kind: PrincipalKind,
    plural: &str,
    draft: &mut Draft,
) {
    let mut unknown = BTreeMap::new();
    for arn in principals {
        if let Lookup::Unknown(gap) = now.iam.find(arn)
            && arn.principal_kind() == Some(kind)
            && arn.partition() == now.partition()
            && !now.is_foreign(arn)
        {
            unknown.insert(arn.name(), gap);
        }
    }
    if let Some(gap) = unknown.values().next() {
        let names = text::list_at_most(5, unknown.keys());
        let effect =
            format!("ekshift cannot look up {names} to learn the path, or whether it still exists");
        let command = format!("aws iam list-{plural} > {plural}.json");
        missing(now, &format!("IAM {plural}"), gap, &effect, &command, draft);
    }
}

fn missing(
    now: &Inventory,
    what: &str,
    gap: &str,
    effect: &str,
    commands: &str,
    draft: &mut Draft,
) {
    let commands: Vec<String> = commands.lines().map(|command| format!("  {command}")).collect();
    let lead = match now.caller {
        Some(_) => {
            "if the read was denied, act as someone else with --profile or --kube-role-arn. If \
                    there was no answer, check the proxy or the tunnel of --kube-server. Plan again"
        }
        None => "plan with --cluster",
    };
    let help = format!("{lead}, or add to --from:\n{}", commands.join("\n"));
    let message = format!("this was not collected ({gap}), so {effect}");
    draft.report(INPUT_MISSING.finding(what, message).help(help));
    draft.not_evaluated(what, gap);
    draft.make_preview();
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use crate::cluster::AuthenticationMode::ApiAndConfigMap;
    use crate::fixture::{Fixture, read};
    use crate::plan::{Planned, plan};

    fn plan_without(fixture: &Fixture, left_out: impl Fn(&Value) -> bool) -> Planned {
        let documents = fixture.all_documents().into_iter().filter(|d| !left_out(d));
        plan(&read(documents), &fixture.request())
    }

    fn is_rbac(document: &Value) -> bool {
        document["kind"].as_str().is_some_and(|kind| kind.contains("Role"))
    }

    #[test]
    fn aws_auth_alone_gives_a_preview_that_stops_at_dual_mode() {
        let plan = plan_without(&Fixture::new(), |d| d["kind"] != "ConfigMap").plan;
        let blockers: Vec<_> =
            plan.findings.iter().filter(|f| f.is_blocker()).map(|f| &f.subject).collect();
        assert_eq!(blockers, ["RBAC", "IAM roles", "cluster description"]);
        assert!(!plan.applicable);
        assert_eq!(plan.result.authentication_mode, ApiAndConfigMap);
        assert_eq!(plan.result.access_entries.len(), 2);
    }

    #[test]
    fn rbac_without_its_namespaced_kinds_is_not_taken_as_whole() {
        let planned = plan_without(&Fixture::new(), |d| d["kind"] == "RoleBinding");
        assert!(planned.finding("input-missing").message.contains("RoleBindings"));
    }

    #[test]
    fn a_page_of_iam_does_not_show_that_a_role_is_gone() {
        let mut fixture = Fixture::new();
        fixture.row("rolearn", "arn:aws:iam::111122223333:role/later-page", "later", &[]);
        fixture.documents.push(json!({"Roles": fixture.roles, "IsTruncated": true}));
        let planned =
            plan_without(&fixture, |d| d.get("Roles").is_some() && d.get("IsTruncated").is_none());
        assert!(planned.finding("input-missing").message.contains("later-page"));
        assert!(!planned.has_finding("row-principal-gone"));
    }

    #[test]
    fn unlisted_entries_are_not_read_as_none() {
        let planned = plan_without(&Fixture::in_mode("API_AND_CONFIG_MAP"), |d| {
            d.get("accessEntries").is_some()
        });
        assert_eq!(planned.finding("input-missing").subject, "access entries");
        assert!(planned.plan.steps.is_empty());
    }

    #[test]
    fn nothing_is_asked_for_when_nothing_changes() {
        let planned = plan_without(&Fixture::in_mode("API"), is_rbac);
        assert!(!planned.plan.has_blockers() && planned.plan.applicable);
    }

    #[test]
    fn with_nothing_to_change_unlisted_entries_are_still_not_evaluated() {
        let plan =
            plan_without(&Fixture::in_mode("API"), |d| d.get("accessEntries").is_some()).plan;
        assert!(!plan.has_blockers());
        assert!(plan.not_evaluated.iter().any(|gap| gap.subject == "access entries"));
    }

    #[test]
    fn a_description_without_a_mode_gets_a_note() {
        let mut fixture = Fixture::new();
        fixture.cluster["accessConfig"] = Value::Null;
        assert!(!fixture.plan().finding("mode-assumed").is_blocker());
    }

    #[test]
    fn the_mode_never_goes_back() {
        let fixture =
            Fixture { target: "authentication_mode: CONFIG_MAP".into(), ..Fixture::in_mode("API") };
        assert!(fixture.plan().finding("target-mode-behind").is_blocker());
    }
}
