//! The last words of a run: why it ended, what state the cluster is in, and what to run next.

use anyhow::{Result, bail};
use ekshift_core::plan::Departures;
use ekshift_core::{Action, text};
use ekshift_live::{Console, End, Error, Outcome};

use super::terminal::step_line;
use crate::render::findings;
use crate::render::page::{CAUTION, GOOD, Page};
use crate::{Status, output};

const MOST_LISTED: usize = 10;

pub const ROWS_ARE_OUT: &str =
    "The rows of aws-auth may be out, with nobody watching. Carry on or roll back now.";

/// What may come after an `apply`, with the options that the user gave.
pub struct Commands {
    pub rollback: String,
    pub replan: String,
}

pub fn report(
    cluster: &str,
    console: &Console,
    result: ekshift_live::Result<Outcome>,
    commands: Option<&Commands>,
) -> Result<Status> {
    let rows_are_out = console.rows_are_out();
    if rows_are_out && result.is_err() {
        output::remark(ROWS_ARE_OUT);
    }
    let Outcome { end, steps_done, mode } = match result {
        Ok(outcome) => outcome,
        Err(locked @ Error::Locked(_)) => {
            output::remark(&format!("Stopped: {locked}. Nothing was changed."));
            return Ok(Status::Unfinished);
        }
        Err(error @ Error::Unauthenticated(_)) => {
            bail!(
                "{error}\nIf a run has locked it out, `ekshift rollback --cluster {cluster}` needs only IAM rights"
            )
        }
        Err(error) => return Err(error.into()),
    };
    let mut page = Page::default();
    let is_dry_run = matches!(end, End::Checked { .. });
    let Verdict { mut status, next } = explain(&mut page, commands, end);
    if rows_are_out && status == Status::Done && !is_dry_run {
        status = Status::Unfinished;
    }
    let steps = text::count(steps_done, "step", "steps");
    page.paragraph(
        0,
        &format!("The cluster {cluster} is in {mode} mode; this run finished {steps}."),
    );
    if rows_are_out {
        page.styled(0, &[(CAUTION, ROWS_ARE_OUT)]);
    }
    let can_go_back = status != Status::Done && (steps_done > 0 || rows_are_out);
    let back = commands
        .filter(|_| can_go_back)
        .map(|it| ("To undo the steps since the last one-way step:", it.rollback.clone()));
    for (purpose, command) in next.into_iter().chain(back) {
        page.line(0, purpose);
        page.line(2, &command);
    }
    output::page(&page)?;
    Ok(status)
}

struct Verdict {
    status: Status,
    /// What it is for, and the command.
    next: Option<(&'static str, String)>,
}

fn explain(page: &mut Page, commands: Option<&Commands>, end: End) -> Verdict {
    let stopped = |page: &mut Page, why: &str| {
        page.styled(0, &[(CAUTION, "Stopped: "), (anstyle::Style::new(), why)])
    };
    let again = Some(("To carry on:", this_command()));
    let replan = |purpose| commands.map(|commands| (purpose, commands.replan.clone()));
    let (status, next) = match end {
        End::Finished { held_back, blockers } if held_back.is_empty() => {
            page.styled(0, &[(GOOD, "Done.")]);
            findings::write(page, &blockers, 0);
            (if blockers.is_empty() { Status::Done } else { Status::Blocked }, None)
        }
        End::Finished { held_back, blockers } => {
            stopped(page, "these steps are held back");
            list(page, &held_back);
            findings::write(page, &blockers, 0);
            (Status::Unfinished, replan("Once that is fixed, plan again:"))
        }
        End::Unread(unread) => {
            stopped(page, "part of the cluster cannot be read, so the result cannot be checked");
            findings::write_not_evaluated(page, &unread, MOST_LISTED);
            (Status::Unfinished, again)
        }
        End::NoRun(journal) => {
            page.paragraph(0, &format!(
                "Nothing was undone: the cluster has no record of an unfinished run, and there is \
                 no run in the journal {}. Pass --journal with the folder that apply used.",
                journal.display()
            ));
            (Status::Failed, None)
        }
        End::Checked { actions, notes, has_blockers } => {
            write_dry_run(page, &actions, &notes);
            (if has_blockers { Status::Blocked } else { Status::Done }, None)
        }
        End::Declined => {
            stopped(page, "you did not want to go ahead");
            (Status::Unfinished, None)
        }
        End::NotAllowed(action) => {
            stopped(page, &format!("the next step cannot be undone: {}", action.describe()));
            (
                Status::Unfinished,
                Some((
                    "To take it, unless Terraform is to make this change:",
                    format!("{} --allow-one-way", this_command()),
                )),
            )
        }
        End::Departed(Departures { steps, blockers, ends }) => {
            stopped(
                page,
                "the cluster has changed since the plan was made, and the plan does not cover \
                 the change",
            );
            for end in &ends {
                page.line(2, &end.subject);
                page.paragraph(4, &end.message);
            }
            if !steps.is_empty() {
                page.line(2, "These steps would be needed, and were not approved:");
            }
            list(page, &steps);
            findings::write(page, &blockers, 0);
            let status = if blockers.is_empty() { Status::Unfinished } else { Status::Blocked };
            (
                status,
                replan(
                    "If that change was a mistake, undo it and apply again. Otherwise, plan again:",
                ),
            )
        }
        End::RolledBack { remarks, left } => {
            if left.is_empty() {
                page.styled(0, &[(GOOD, "Everything that can be undone is undone.")]);
            } else {
                stopped(page, "these steps need access to Kubernetes");
                list(page, &left);
            }
            remarks.iter().for_each(|remark| page.paragraph(0, remark));
            if left.is_empty() { (Status::Done, None) } else { (Status::Unfinished, again) }
        }
        End::Unsafe(objections) => {
            stopped(page, "the cluster has changed since the run, and rolling back would do harm");
            objections.iter().for_each(|objection| page.paragraph(2, objection));
            (
                Status::Blocked,
                Some((
                    "Put back what was changed, such as a row of aws-auth, and then:",
                    this_command(),
                )),
            )
        }
        End::Failed(
            error @ (Error::Interrupted
            | Error::Locked(_)
            | Error::Disturbed(_)
            | Error::Changed(_)),
        ) => {
            page.paragraph(0, &format!("Stopped: {error}."));
            (Status::Unfinished, again)
        }
        End::Failed(error) => {
            output::error(&error.into());
            (Status::Failed, again)
        }
    };
    Verdict { status, next }
}

fn write_dry_run(page: &mut Page, actions: &[Action], notes: &[String]) {
    let steps = text::count(actions.len(), "step", "steps");
    page.heading(&format!("A real run would take {steps}"));
    for (number, action) in (1..).zip(actions) {
        step_line(page, &format!("{number:>4}."), action);
    }
    for note in notes {
        page.paragraph(2, note);
    }
    page.gap();
    page.line(0, "This was a dry run, and nothing was changed.");
}

fn list(page: &mut Page, actions: &[Action]) {
    actions.iter().take(MOST_LISTED).for_each(|action| page.line(2, &action.describe()));
    if actions.len() > MOST_LISTED {
        page.line(2, &format!("... and {} more", actions.len() - MOST_LISTED));
    }
}

/// The command line that is running, to be pasted into a shell.
pub fn this_command() -> String {
    let words = std::env::args_os()
        .skip(1)
        .map(|word| format!(" {}", text::shell_word(&word.to_string_lossy())));
    format!("ekshift{}", words.collect::<String>())
}
