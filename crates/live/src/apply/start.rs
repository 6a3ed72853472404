//! What comes before a run's steps: the checks, the question, and what is put on record.

use ekshift_core::inventory::RunRecord;
use ekshift_core::plan::Planned;
use ekshift_core::plan::rollback::Undoable;
use ekshift_core::{Action, PrincipalId};

use crate::rehearsal::logins;
use crate::{Error, Event, LogWatch, Question, Result, Runner, preflight, store};

/// Shows what the fresh plan will and will not do, and asks whether to go ahead.
pub async fn is_agreed(runner: &mut Runner<'_>, fresh: &Planned) -> Result<bool> {
    runner.console.tell(Event::Verdict(&fresh.plan));
    let notes = check(runner, fresh).await?;
    let actions: Vec<&Action> = fresh.plan.steps.iter().map(|step| &step.action).collect();
    Ok(runner.console.agrees(Question::Begin { actions: &actions, notes: &notes }))
}

/// Finds out whether the run could finish, and returns what else the user should know.
pub async fn check(runner: &mut Runner<'_>, fresh: &Planned) -> Result<Vec<String>> {
    let Runner { cluster, console, journal, settings, .. } = *runner;
    let mut notes = Vec::new();
    if journal.is_mid_run() || fresh.before.run.is_some() {
        notes.push("This carries on a run that did not finish.".to_owned());
        runner.unsettle();
    }
    if fresh.before.rows_are_out {
        notes.push("That run left the rows of aws-auth out. They go back in first.".to_owned());
    }
    if settings.checks_rights {
        let _waiting = console.waiting("the caller's permissions to be checked");
        Box::pin(preflight::check(cluster, console, fresh)).await?;
    }
    let mut actions = fresh.plan.steps.iter().map(|step| &step.action);
    let rehearses = actions.any(|it| matches!(it, Action::RehearseApiMode { .. }));
    if rehearses && settings.log_watch != LogWatch::No {
        notes.push(check_logs(runner).await?);
    }
    if rehearses && settings.may_assume_roles {
        let note = "The rehearsal tests the mapped roles that trust the caller's account by \
                    assuming them. --no-assume-roles turns that off.";
        notes.push(note.to_owned());
    }
    notes.push(format!("Journal: {}", journal.path().display()));
    Ok(notes)
}

/// Comes before the first switch, after which it would be too late to refuse.
async fn check_logs(runner: &mut Runner<'_>) -> Result<String> {
    let Runner { cluster, console, settings, .. } = *runner;
    match logins::check(cluster, console, &runner.state, settings.may_query_logs).await {
        Ok(()) => {
            Ok("The rehearsal watches the authenticator's log, so anyone who logs in during \
                      it is tested."
                .to_owned())
        }
        Err(error @ (Error::Denied { .. } | Error::Refused(_)))
            if settings.log_watch == LogWatch::IfPossible =>
        {
            runner.settings.log_watch = LogWatch::No;
            Ok(format!("The rehearsal cannot watch who logs in: {error}"))
        }
        Err(error) => Err(error),
    }
}

/// The last step of an unfinished run, on this machine or another.
pub async fn last_step(runner: &Runner<'_>) -> Result<Option<Undoable>> {
    if runner.journal.is_mid_run() {
        return Ok(runner.journal.steps().pop());
    }
    Ok(store::steps(&runner.cluster.kube).await?.pop())
}

/// The planner recognises the creator's entry only while it is as EKS made it.
pub async fn record_creator(runner: &mut Runner<'_>) -> Result<()> {
    let state = &mut runner.state;
    let is_unrecorded = state.run.as_ref().is_some_and(|run| run.creator.is_none());
    if !is_unrecorded || !state.mode.reads_entries() {
        return Ok(());
    }
    let Some(creator) = state.creator.clone() else { return Ok(()) };
    state.run = Some(RunRecord { creator: Some(creator.clone()), ..state.record() }.into());
    store::keep_record(&runner.cluster.kube, state).await?;
    let id = PrincipalId::of(&creator);
    let fate = if state.entries.of(&id).is_empty() {
        "EKS made no entry for it"
    } else if state.aws_auth().is_some_and(|aws_auth| aws_auth.row_for(&id).is_some()) {
        "EKS gave it an admin entry, which the next steps correct"
    } else {
        "it has no row, and EKS gave it an admin entry"
    };
    runner.console.remark(&format!("The cluster's creator is {creator}: {fate}."));
    Ok(())
}
