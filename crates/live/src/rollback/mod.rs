//! Takes back the steps since the last one-way step, newest first, under the same proof as a plan.

mod locked_out;

use std::collections::BTreeSet;
use std::path::Path;

use ekshift_core::action::Area;
use ekshift_core::input::snapshot::fact;
use ekshift_core::inventory::with_creator;
use ekshift_core::plan::rollback::{Inverse, LatestRun, Reversal, Undoable};
use ekshift_core::prove::{Hazard, Violation, hazards, prove};
use ekshift_core::target::RollNodes;
use ekshift_core::{Action, Inventory, PrincipalId, Target};

use crate::collect::RUN_RECORD;
use crate::lock::Lock;
use crate::rehearsal::rows;
use crate::{
    Cluster, Console, End, Error, Event, Outcome, Question, Result, Runner, Settings, collect,
    store,
};

const ROWS_GO_BACK: &str = "First, the rows of aws-auth are put back.";
const EARLIER_RUN_STAYS: &str = "An earlier run, of another plan, did not finish, and its steps \
                                 stay. To undo those too, run this command again.";

/// An error means that nothing was begun.
pub async fn rollback(
    cluster: &Cluster,
    journals: &Path,
    settings: Settings,
    console: &Console,
) -> Result<Outcome> {
    let journal = cluster.open_journal(journals, settings).await?;
    console.note_rows_out(journal.saved_rows().is_some());
    let runner = Runner::new(cluster, console, &journal, settings);
    let mut run = Rollback { runner, lock: None, checked: None };
    let kept_out = run.take_lock().await?;
    let end = match Box::pin(run.all_steps(kept_out)).await {
        Ok(End::Declined) => run.checked.unwrap_or(End::Declined),
        Ok(end) => end,
        Err(error) => End::Failed(cluster.explain(error).await),
    };
    if let Some(lock) = run.lock {
        lock.release().await;
    }
    Ok(Outcome { end, steps_done: run.runner.done, mode: run.runner.state.mode })
}

struct Rollback<'a> {
    runner: Runner<'a>,
    lock: Option<Lock>,
    /// What a dry run would have begun with.
    checked: Option<End>,
}

impl Rollback<'_> {
    /// Returns why the caller is kept out of Kubernetes, if it is.
    async fn take_lock(&mut self) -> Result<Option<Error>> {
        let Runner { cluster, journal, settings, .. } = self.runner;
        cluster.kube.renew_token().await;
        let taken = if settings.is_dry_run {
            Lock::check_is_free(&cluster.kube, journal.id()).await.map(|()| None)
        } else {
            Lock::acquire(&cluster.kube, journal.id(), settings.timing.lease).await.map(Some)
        };
        match taken {
            Ok(lock) => self.lock = lock,
            Err(error) if error.is_no_access() => return Ok(Some(error)),
            Err(error) => return Err(error),
        }
        Ok(None)
    }

    async fn all_steps(&mut self, kept_out: Option<Error>) -> Result<End> {
        let Runner { cluster, console, journal, settings, .. } = self.runner;
        cluster.await_mode_switch(console, settings.timing.patience).await?;
        if let Some(cause) = kept_out
            && let Some(end) = self.with_iam_alone(cause).await?
        {
            return Ok(end);
        }
        // The cluster's list also holds the steps of other machines.
        let stored = store::steps(&cluster.kube).await?;
        let known = [stored.clone(), journal.steps()].concat();
        let rolls = known.iter().any(|step| step.action.area() == Area::Nodes);
        let target =
            Target { roll_nodes: rolls.then_some(RollNodes::All(true)), ..Target::default() };
        self.read(&[fact::ACCESS_ENTRIES, fact::AWS_AUTH, fact::RBAC, RUN_RECORD], &target).await?;
        let has_run = !stored.is_empty() || self.runner.state.run.is_some() || !journal.is_empty();
        let mut steps = self.latest_run(stored);
        if steps.own.is_empty() {
            steps = self.latest_run(journal.steps());
        }
        let mut inverse = Inverse::of(&steps.own, &self.runner.state);
        if !has_run && inverse.actions.is_empty() {
            return Ok(End::NoRun(journal.path().to_owned()));
        }
        let actions = inverse.actions.iter().map(|it| &it.action);
        let proof = prove(&self.runner.state, actions, &inverse.intent);
        let mut objections: Vec<String> =
            proof.violations.iter().map(|it| objection(it, &inverse.actions)).collect();
        let mut notes = Vec::new();
        for Hazard { finding, doubt, .. } in hazards(&self.runner.state, &proof.end) {
            let text = format!("{}: {}", finding.subject, finding.message);
            // Nothing can be accepted here, so only a certain outage closes the way back.
            if finding.is_blocker() && doubt.is_none() {
                objections.push(text);
            } else {
                notes.push(format!("After the rollback, {text}."));
            }
        }
        if !objections.is_empty() {
            // Whatever else stays, nobody should go without the rows.
            if self.runner.state.rows_are_out && self.begin([], vec![ROWS_GO_BACK.to_owned()]) {
                rows::put_back(&mut self.runner).await?;
            }
            return Ok(End::Unsafe(objections));
        }
        if self.runner.state.rows_are_out {
            notes.push(ROWS_GO_BACK.to_owned());
        }
        for change in proof.changes.iter().filter(|change| change.difference.is_change()) {
            let summary = change.difference.summary();
            notes.push(format!("As before the run, {} {summary}.", change.principal));
        }
        if !self.begin(&inverse.actions, notes) {
            return console.check().map(|()| End::Declined);
        }
        rows::put_back(&mut self.runner).await?;
        self.run(&inverse.actions).await?;
        self.forget(&steps).await?;
        if steps.has_earlier {
            inverse.remarks.push(EARLIER_RUN_STAYS.to_owned());
        }
        inverse.remarks.extend(lasting_steps(&known, &self.runner.state));
        inverse.remarks.extend(one_way_remarks(&self.runner.state));
        Ok(End::RolledBack { remarks: inverse.remarks, left: Vec::new() })
    }

    /// Takes the steps that were rolled back out of the cluster's list and the journal.
    async fn forget(&self, steps: &LatestRun) -> Result<()> {
        let Runner { cluster, journal, .. } = self.runner;
        if steps.has_earlier {
            store::drop_steps(&cluster.kube, |step| steps.own.contains(step)).await?;
            for step in &steps.own {
                journal.mark_undone(&step.action)?;
            }
            return Ok(());
        }
        // In API mode the record still says what is to become of aws-auth.
        let state = &self.runner.state;
        if state.record().saved_aws_auth.is_none() {
            store::remove_copies(&cluster.kube).await?;
            if !has_creator_to_repair(state) {
                store::remove_record(&cluster.kube).await?;
            }
        }
        if !journal.steps().is_empty() {
            journal.finish_rollback()?;
        }
        Ok(())
    }

    async fn read(&mut self, needed: &[&str], target: &Target) -> Result<()> {
        let Runner { cluster, console, .. } = self.runner;
        let _waiting = console.waiting("the cluster to be read");
        let snapshot = Box::pin(collect(cluster, target, None)).await?;
        if let Some((fact, why)) =
            needed.iter().find_map(|it| snapshot.not_collected.get_key_value(*it))
        {
            return Err(Error::Refused(format!("cannot read {fact}: {why}")));
        }
        let mut inventory = snapshot.into_inventory(&format!("cluster {}", cluster.name))?;
        rows::recall(&mut inventory, self.runner.journal);
        let may_be_out = inventory.aws_auth.known().is_none() && inventory.saved_rows().is_some();
        console.note_rows_out(inventory.rows_are_out || may_be_out);
        self.runner.state = with_creator(&inventory, None);
        Ok(())
    }

    fn latest_run(&self, steps: Vec<Undoable>) -> LatestRun {
        LatestRun::of(steps, &self.runner.state)
    }

    /// Asks only if there is something to do. Every write comes after a yes, so a dry run says no.
    fn begin<'a>(
        &mut self,
        actions: impl IntoIterator<Item = &'a Reversal>,
        notes: Vec<String>,
    ) -> bool {
        let actions: Vec<&Action> = actions.into_iter().map(|it| &it.action).collect();
        if self.runner.settings.is_dry_run {
            let actions = actions.into_iter().cloned().collect();
            self.checked = Some(End::Checked { actions, notes, has_blockers: false });
            return false;
        }
        self.runner.unsettle();
        (actions.is_empty() && notes.is_empty())
            || self.runner.console.agrees(Question::Begin { actions: &actions, notes: &notes })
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

fn objection(violation: &Violation, actions: &[Reversal]) -> String {
    let step = actions.get(violation.index).map(|it| it.action.describe()).unwrap_or_default();
    let change = &violation.change;
    format!("at the step \"{step}\", {} {}", change.principal, change.difference.summary())
}

/// Only the record tells a later plan that EKS made this entry, and that the row should count.
fn has_creator_to_repair(state: &Inventory) -> bool {
    let Some(creator) = state.creator.as_ref().map(PrincipalId::of) else {
        return state.mode.reads_entries()
            && state.run.as_ref().is_some_and(|run| !run.started_in.reads_entries());
    };
    state.live_entry(&creator).is_some()
        && state.aws_auth().is_some_and(|it| it.row_for(&creator).is_some())
}

/// The run's hops and changes of nodes that stay. The cluster alone does not show them.
fn lasting_steps(known: &[Undoable], state: &Inventory) -> BTreeSet<String> {
    let mut remarks = BTreeSet::new();
    for Undoable { action, era, .. } in known {
        if [Area::Upgrade, Area::Nodes].contains(&action.area())
            && action.is_one_way()
            && !era.includes(state)
        {
            let step = action.describe();
            remarks.insert(format!("The step \"{step}\" stays, and so does what came before it."));
        }
    }
    remarks
}

fn one_way_remarks(state: &Inventory) -> impl Iterator<Item = String> {
    let mode = state.mode.reads_entries().then(|| {
        format!("The switch to {} mode cannot be undone, nor can what came before it.", state.mode)
    });
    let key =
        state.key_arn.as_ref().map(|key| format!("The key {key} cannot be taken off the cluster."));
    mode.into_iter().chain(key)
}
