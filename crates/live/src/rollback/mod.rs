//! Takes back the steps since the last one-way step, newest first, under the same proof as a plan.

mod inverse;

use std::path::Path;

use ekshift_core::prove::prove;
use ekshift_core::snapshot::fact;
use ekshift_core::{Action, Inventory, PrincipalId, Target};
use inverse::{Inverse, Reversal};

use crate::collect::RUN_RECORD;
use crate::journal::{Era, Undoable};
use crate::lock::Lock;
use crate::rehearsal::rows;
use crate::steps::entries::Entries;
use crate::{
    Cluster, Console, End, Error, Event, Outcome, Question, Result, Runner, Settings, collect,
    store,
};

/// An error means that nothing was begun.
pub async fn rollback(
    cluster: &Cluster,
    journals: &Path,
    settings: Settings,
    console: &Console,
) -> Result<Outcome> {
    let journal = cluster.open_journal(journals).await?;
    let runner = Runner::new(cluster, console, &journal, settings);
    let mut run = Rollback { runner, lock: None, has_begun: false };
    let kept_out = run.take_lock().await?;
    let end = match Box::pin(run.all_steps(kept_out)).await {
        Ok(end) => end,
        Err(error) => End::Failed(cluster.explain(error).await),
    };
    if let Some(lock) = run.lock {
        lock.release().await;
    }
    let Runner { state, done: steps_done, .. } = run.runner;
    let saved = state.run.as_ref().is_some_and(|run| run.saved_aws_auth.is_some());
    let rows_are_out =
        saved && state.mode.reads_aws_auth() && state.aws_auth().is_none_or(|it| it.maps_nobody());
    Ok(Outcome { end, steps_done, mode: state.mode, rows_are_out })
}

struct Rollback<'a> {
    runner: Runner<'a>,
    lock: Option<Lock>,
    has_begun: bool,
}

impl Rollback<'_> {
    /// Returns why the caller is kept out of Kubernetes, if it is.
    async fn take_lock(&mut self) -> Result<Option<Error>> {
        let Runner { cluster, journal, settings, .. } = self.runner;
        cluster.kube.renew_token().await;
        match Lock::acquire(&cluster.kube, journal.id(), settings.timing.lease).await {
            Ok(lock) => self.lock = Some(lock),
            Err(error) if error.is_no_access() => return Ok(Some(error)),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    async fn all_steps(&mut self, kept_out: Option<Error>) -> Result<End> {
        let Runner { cluster, console, settings, .. } = self.runner;
        cluster.await_mode_switch(console, settings.timing.patience).await?;
        if let Some(cause) = kept_out
            && let Some(end) = self.with_iam_alone(cause).await?
        {
            return Ok(end);
        }
        self.read(&[fact::ACCESS_ENTRIES, fact::AWS_AUTH, fact::RBAC, RUN_RECORD]).await?;
        // The cluster's list also holds the steps of other machines.
        let mut steps = self.of_this_era(store::steps(&cluster.kube).await?);
        if steps.is_empty() {
            steps = self.of_this_era(self.runner.journal.steps());
        }
        let mut inverse = Inverse::of(&steps, &self.runner.state)?;
        let proof =
            prove(&self.runner.state, inverse.actions.iter().map(|it| &it.action), &inverse.intent);
        if !proof.violations.is_empty() {
            let objections = proof.violations.iter().map(|violation| {
                let step = inverse.actions.get(violation.index).map(|it| it.action.describe());
                let (who, what) =
                    (&violation.change.principal, violation.change.difference.summary());
                format!("at the step \"{}\", {who} {what}", step.unwrap_or_default())
            });
            return Ok(End::Unsafe(objections.collect()));
        }
        let changes = proof.changes.iter().filter(|change| change.difference.is_change());
        let notes = changes
            .map(|it| format!("{} {}, as before the run.", it.principal, it.difference.summary()));
        if !self.begin(&inverse.actions, notes.collect()) {
            return console.check().map(|()| End::Declined);
        }
        self.carry_out(&inverse).await?;
        inverse.remarks.extend(one_way_remarks(&self.runner.state));
        Ok(End::RolledBack { remarks: inverse.remarks, left: Vec::new() })
    }

    async fn carry_out(&mut self, inverse: &Inverse) -> Result<()> {
        let Runner { cluster, journal, .. } = self.runner;
        if let Some(saved) = &inverse.saved {
            // At once, since someone may be locked out. Its step then only reads it back.
            rows::put_back(&cluster.kube, saved, &self.runner.state).await?;
        }
        self.run(&inverse.actions).await?;
        // In API mode the record still says what is to become of aws-auth.
        let state = &self.runner.state;
        let saved = state.run.as_ref().is_some_and(|run| run.saved_aws_auth.is_some());
        if state.mode.reads_aws_auth() || !saved {
            let has_creator_to_repair = state.creator.iter().any(|it| {
                !state.entries.of(&PrincipalId::of(it)).is_empty()
                    && state
                        .aws_auth()
                        .is_some_and(|rows| rows.row_for(&PrincipalId::of(it)).is_some())
            });
            store::remove_copies(&cluster.kube).await?;
            if !has_creator_to_repair {
                store::remove_record(&cluster.kube).await?;
            }
        }
        if !journal.steps().is_empty() {
            journal.finish_rollback()?;
        }
        Ok(())
    }

    /// Entries need no Kubernetes. Returns `None` as soon as the caller is back in, so that the
    /// rest is done under the lock and the proof.
    async fn with_iam_alone(&mut self, cause: Error) -> Result<Option<End>> {
        let Runner { cluster, console, journal, .. } = self.runner;
        self.read(&[fact::ACCESS_ENTRIES]).await?;
        let steps = self.of_this_era(journal.steps());
        if steps.is_empty() {
            return Err(Error::Refused(format!(
                "{cause}, and the journal has nothing to take back\n{}",
                cluster.recipe_to_get_back_in(&self.runner.state)
            )));
        }
        console
            .warn(&format!("{cause}; going on with IAM rights alone, without the lock or a proof"));
        let Inverse { saved, actions, mut remarks, .. } = Inverse::of(&steps, &self.runner.state)?;
        let caller = Some(PrincipalId::of(&cluster.kube.principal));
        let (own, others): (Vec<_>, Vec<_>) = actions
            .into_iter()
            .partition(|it| it.action.principal().map(PrincipalId::of) == caller);
        let (entries, mut left): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|it| it.action.principal().is_some());
        if saved.is_some() || self.edits_rows(&left) {
            // Deleting an entry whose row may be out would lock its principal out too.
            if saved.is_some() && !matches!(cause, Error::Unreachable { .. }) {
                if !self.begin(
                    own.iter().chain(&entries),
                    vec!["First, the caller's own entry is made anew.".to_owned()],
                ) {
                    return console.check().map(|()| Some(End::Declined));
                }
                self.readmit(&steps).await?;
            }
            left.extend(own.into_iter().chain(entries));
            remarks.push("The rows of aws-auth may be out, so no entry was deleted.".to_owned());
        } else {
            if !self.begin(own.iter().chain(&entries), Vec::new()) {
                return console.check().map(|()| Some(End::Declined));
            }
            self.run(&own).await?;
            console.pause(self.runner.settings.timing.settle).await?;
            match self.take_lock().await? {
                None => return Ok(None),
                Some(Error::Unauthenticated(_)) if self.runner.state.mode.reads_aws_auth() => {
                    left.extend(entries);
                    remarks.push("aws-auth does not admit the caller and may be broken, so the other entries stay.".to_owned());
                }
                Some(_) => self.run(&entries).await?,
            }
        }
        if self.take_lock().await?.is_none() {
            return Ok(None);
        }
        remarks.push(cluster.recipe_to_get_back_in(&self.runner.state));
        Ok(Some(End::RolledBack { remarks, left: left.into_iter().map(|it| it.action).collect() }))
    }

    fn edits_rows(&self, actions: &[Reversal]) -> bool {
        self.runner.state.mode.reads_aws_auth()
            && actions.iter().any(|it| matches!(it.action, Action::EditAwsAuth { .. }))
    }

    /// Gives the caller the entry that the run left it with, even if that has been deleted since.
    async fn readmit(&self, steps: &[Undoable]) -> Result<()> {
        let Runner { cluster, console, .. } = self.runner;
        let mut before = self.runner.state.clone();
        steps.iter().for_each(|step| step.action.apply(&mut before));
        match rows::readmit_caller(&Entries { cluster, console, before: &before }).await {
            Err(Error::Unauthenticated(_) | Error::TimedOut(_)) => Ok(()),
            other => other,
        }
    }

    async fn read(&mut self, needed: &[&str]) -> Result<()> {
        let Runner { cluster, console, .. } = self.runner;
        let _waiting = console.waiting("the cluster to be read");
        let snapshot = Box::pin(collect(cluster, &Target::default(), None)).await?;
        if let Some((fact, why)) =
            needed.iter().find_map(|it| snapshot.not_collected.get_key_value(*it))
        {
            return Err(Error::Refused(format!("cannot read {fact}: {why}")));
        }
        self.runner.state = snapshot.into_inventory(&format!("cluster {}", cluster.name))?;
        Ok(())
    }

    fn of_this_era(&self, mut steps: Vec<Undoable>) -> Vec<Undoable> {
        let era = Era::of(&self.runner.state);
        steps.retain(|step| step.era == era && !step.action.is_one_way());
        steps
    }

    /// Asks once, and only if there is something to do.
    fn begin<'a>(
        &mut self,
        actions: impl IntoIterator<Item = &'a Reversal>,
        notes: Vec<String>,
    ) -> bool {
        let actions: Vec<&Action> = actions.into_iter().map(|it| &it.action).collect();
        if self.has_begun || (actions.is_empty() && notes.is_empty()) {
            return true;
        }
        self.runner.unsettle();
        self.has_begun =
            self.runner.console.agrees(Question::Begin { actions: &actions, notes: &notes });
        self.has_begun
    }

    async fn run(&mut self, actions: &[Reversal]) -> Result<()> {
        let total = self.runner.done + actions.len();
        for Reversal { action, completes } in actions {
            // The caller's own entry may be half way, and the steps on entries must go on.
            if let Some(lock) = &self.lock
                && let Err(error) = lock.check().await
                && !(error.is_no_access() && action.principal().is_some())
            {
                return Err(error);
            }
            self.runner.console.tell(Event::Step { number: self.runner.done + 1, total, action });
            self.runner.run_undo(action).await?;
            if let Some(step) = completes {
                self.runner.mark_undone(step).await?;
            }
        }
        Ok(())
    }
}

fn one_way_remarks(state: &Inventory) -> impl Iterator<Item = String> {
    let mode = state.mode.reads_entries().then(|| {
        format!("The switch to {} mode cannot be undone, nor can what came before it.", state.mode)
    });
    let key =
        state.key_arn.as_ref().map(|key| format!("The key {key} cannot be taken off the cluster."));
    mode.into_iter().chain(key)
}
