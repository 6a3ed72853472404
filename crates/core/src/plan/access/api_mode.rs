//! The rehearsal, the switch to API mode, and what becomes of aws-auth.

use super::Task;
use super::first_switch::FirstSwitch;
use super::goals::Goals;
use super::transition::Reached;
use crate::access::aws_auth::AwsAuth;
use crate::access::identity::Via;
use crate::action::{Action, ConfigMapData, StepId};
use crate::arn::Arn;
use crate::cluster::AuthenticationMode;
use crate::finding::{Finding, Rule, Severity};
use crate::inventory::Inventory;
use crate::plan::Draft;
use crate::target::paste;
use crate::text;

pub(super) const RULES: &[&Rule] = &[&ACCOUNT_MAPPED, &SECTION_BROKEN, &LEFT_INERT, &ROWS_OUT];

const ACCOUNT_MAPPED: Rule = Rule {
    code: "account-mapped",
    severity: Severity::Blocker,
    acceptable: true,
    title: "mapAccounts admits a whole account, which no entry can",
    manual: "Every role and user of the account can log in, under its own ARN as username. An entry for the \
             account's root admits the root user alone, so API mode shuts them all out.\n\n\
             Declare the principals that need access under `access_entry_map`, with their ARN without \
             a path as `user_name`. `--logs 30d` shows who logs in that way, and prints their \
             entries. Then accept this.",
};

const SECTION_BROKEN: Rule = Rule {
    code: "aws-auth-section-broken",
    severity: Severity::Blocker,
    acceptable: true,
    title: "A section of aws-auth does not parse",
    manual: "The authenticator takes such a section as empty, so whoever it lists is locked out \
             today. They get no entry, and API mode would make that final. Fix the section and \
             plan again, or accept that it is lost.",
};

const LEFT_INERT: Rule = Rule {
    code: "aws-auth-inert",
    severity: Severity::Note,
    acceptable: false,
    title: "aws-auth stays in the cluster, and does nothing",
    manual: "API mode ignores the ConfigMap. If Terraform or a GitOps controller manages it, \
             ekshift puts it back after the switch, so that the owner sees no change. Take it \
             out of that code when it suits you; until then, an edit to it has no effect.",
};

const ROWS_OUT: Rule = Rule {
    code: "rehearsal-unfinished",
    severity: Severity::Warning,
    acceptable: false,
    title: "An `apply` has taken the rows out of aws-auth",
    manual: "A run is rehearsing API mode, or was killed while it did. Only access entries admit anyone \
             now. Every command still counts the saved rows, since they are the access that people \
             are meant to keep.\n\n\
             If no run is under way, `apply` carries on and `ekshift rollback` puts the rows back.",
};

pub(super) fn finish(
    task: Task,
    first: &FirstSwitch,
    goals: &mut Goals,
    reached: Reached,
    draft: &mut Draft,
) {
    let now = task.now;
    let on_record = now.run.as_ref().and_then(|run| run.saved_aws_auth.clone());
    if now.mode == AuthenticationMode::Api {
        match on_record {
            Some(saved) => retire_aws_auth(now, Some(saved), None, draft),
            None => report_inert(now, draft),
        }
        return;
    }
    if now.rows_are_out {
        let message = "an apply has taken the rows out of aws-auth and has not finished, so only \
                       access entries let anyone in";
        let cluster = text::shell_word(now.cluster_name());
        let help =
            format!("apply again, or put them back with: ekshift rollback --cluster {cluster}");
        draft.report(ROWS_OUT.finding("aws-auth", message).help(help));
    }
    if let Some(aws_auth) = now.aws_auth() {
        report_what_is_lost(task, aws_auth, goals, draft);
    }
    if !task.switches_to_api() {
        return;
    }
    let with_rows = reached.aws_auth.filter(|aws_auth| !aws_auth.maps_nobody());
    let saved = with_rows.map(|aws_auth| aws_auth.data);
    let rehearsal = saved.clone().map(|saved| Action::RehearseApiMode { saved });
    let switch = Action::SwitchMode { to: AuthenticationMode::Api, expected: Vec::new() };
    let actions = rehearsal.into_iter().chain(reached.after_rehearsal).chain([switch]).collect();
    let needs = first.step.iter().cloned().chain(reached.finished).collect();
    let steps = draft.chain(actions, needs);
    // A rehearsal with no switch after it would leave the rows out.
    if let [rehearsal, .., switch] = steps.as_slice() {
        draft.only_before(rehearsal.clone(), switch.clone());
    }
    if goals.api_mode_is_held {
        draft.hold(steps.last().cloned());
    }
    retire_aws_auth(now, saved, steps.last().cloned(), draft);
}

fn report_what_is_lost(task: Task, aws_auth: &AwsAuth, goals: &mut Goals, draft: &mut Draft) {
    for (section, error) in &aws_auth.broken {
        let message =
            format!("this section does not parse ({}), so nobody in it can log in", error.cause);
        let finding =
            SECTION_BROKEN.finding(section, message).help("correct the YAML, and plan again");
        goals.report_loss_in_api_mode(
            task,
            finding.at(aws_auth.place(*section, error.line)),
            draft,
        );
    }
    if !task.ends_with_entries() {
        return;
    }
    for account in &aws_auth.accounts {
        let mut admitted: Vec<Arn> = task.now.principals().into_values().collect();
        admitted.retain(|arn| {
            arn.account() == account
                && !goals.has(arn)
                && task.now.identity_of(arn).found().is_some_and(|own| own.via == Via::Account)
        });
        let finding = account_mapped(task.now, account, &admitted);
        if goals.report_loss_in_api_mode(task, finding, draft) {
            for arn in &admitted {
                draft.intend_change(arn);
            }
        }
    }
}

fn account_mapped(now: &Inventory, account: &str, admitted: &[Arn]) -> Finding {
    let named: Vec<&Arn> = admitted.iter().filter(|arn| arn.principal_kind().is_some()).collect();
    let (active, bound): (Vec<&Arn>, Vec<&Arn>) = (named.iter())
        .partition(|arn| now.evidence.as_ref().is_some_and(|it| it.active.contains_key(**arn)));
    let mut message =
        "mapAccounts lets in every role and user of this account. No access entry can do that, \
         so API mode would lock them out"
            .to_owned();
    if let Some(covered) = now.evidence.as_ref().and_then(|evidence| evidence.covered) {
        let who = if active.is_empty() { "nobody".to_owned() } else { text::list(active) };
        message += &format!("; {covered}, {who} logged in that way");
    }
    if !bound.is_empty() {
        message += &format!("; bindings name {}", text::list_at_most(5, bound));
    }
    let entries =
        named.into_iter().filter_map(|arn| paste::declaring(arn, &now.identity_of(arn).found()?));
    let help = "declare those who need access under access_entry_map, then accept this";
    let finding = ACCOUNT_MAPPED.finding(account, message).help(help);
    // The entries alone do not lift it, since others may come in through the account too.
    let settled = paste::joined(entries).map(|entries| [Some(entries), paste::accepting(&finding)]);
    finding.settled_by(paste::joined(settled.into_iter().flatten().flatten()))
}

fn retire_aws_auth(
    now: &Inventory,
    saved: Option<ConfigMapData>,
    switch: Option<StepId>,
    draft: &mut Draft,
) {
    let Some(aws_auth) = now.aws_auth() else { return };
    match (&aws_auth.owner, saved) {
        (None, _) => _ = draft.step(Action::DeleteAwsAuth, switch),
        (Some(owner), Some(data)) => {
            draft.step(Action::RestoreAwsAuth { data, owner: owner.clone() }, switch);
            let message = format!(
                "{owner} wrote this ConfigMap and may still manage it, so ekshift puts it back \
                 after the switch. In API mode it has no effect"
            );
            draft.report(LEFT_INERT.finding("aws-auth", message));
        }
        (Some(_), None) => {}
    }
}

fn report_inert(now: &Inventory, draft: &mut Draft) {
    if now.aws_auth().is_some_and(|aws_auth| !aws_auth.maps_nobody()) {
        let message = "this ConfigMap still has rows, which API mode ignores";
        let help = "once no code manages it, delete the ConfigMap kube-system/aws-auth";
        draft.report(LEFT_INERT.finding("aws-auth", message).help(help));
    }
}

#[cfg(test)]
mod tests {
    use crate::cluster::AuthenticationMode::{Api, ApiAndConfigMap};
    use crate::fixture::Fixture;

    #[test]
    fn each_mapped_account_is_accepted_by_itself() {
        let mut fixture = Fixture::new();
        fixture.aws_auth.insert("mapAccounts".into(), "- 044455556666\n- '777788889999'\n".into());
        fixture.bind("one", None, &["user:arn:aws:iam::777788889999:role/audit"], "get", "pods");
        fixture.target =
            "accept:\n- {code: account-mapped, subject: 044455556666, reason: r}\n".into();
        let planned = fixture.plan();
        let blockers: Vec<_> = planned.plan.findings.iter().filter(|f| f.is_blocker()).collect();
        assert!(
            matches!(blockers[..], [only] if only.message.ends_with("role/audit")),
            "{blockers:#?}"
        );
        assert_eq!(blockers[0].code, "account-mapped");
        assert_eq!(planned.after.mode, ApiAndConfigMap);

        fixture.target += "- {code: account-mapped, subject: 777788889999, reason: r}";
        let planned = fixture.plan();
        assert_eq!((planned.after.mode, planned.plan.access_changes.len()), (Api, 3));
    }

    #[test]
    fn a_broken_section_is_not_read_as_empty() {
        let mut fixture = Fixture::new();
        fixture
            .aws_auth
            .insert("mapUsers".into(), "- userarn: a\n  username: {{SessionName}}\n".into());
        let planned = fixture.plan();
        assert_eq!(planned.finding("aws-auth-section-broken").subject, "mapUsers");
        assert_eq!(planned.after.mode, ApiAndConfigMap);
    }

    #[test]
    fn an_owned_config_map_is_put_back_and_then_left_alone() {
        let fixture = Fixture { aws_auth_manager: "argocd-controller", ..Fixture::new() };
        let planned = fixture.plan();
        assert_eq!(planned.after.aws_auth().unwrap().data, fixture.aws_auth);
        assert!(planned.finding("aws-auth-inert").message.contains("Argo CD"));
        assert!(crate::plan::plan(&planned.after, &fixture.request()).plan.steps.is_empty());
    }

    #[test]
    fn a_target_may_stop_at_dual_mode() {
        let planned =
            Fixture { target: "authentication_mode: API_AND_CONFIG_MAP".into(), ..Fixture::new() }
                .plan();
        assert_eq!((planned.after.mode, planned.plan.held_back.len()), (ApiAndConfigMap, 0));
        assert_eq!(planned.after.aws_auth().unwrap().rows.len(), 2);
    }
}
