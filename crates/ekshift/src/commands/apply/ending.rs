//! The last words of a run: why it ended, what state the cluster is in, and what to run next.

use anyhow::{Result, bail};
use ekshift_core::{Action, text};
use ekshift_live::{End, Error, Outcome};

use crate::render::findings;
use crate::render::page::{CAUTION, GOOD, Page};
use crate::{Status, output};

const MOST_LISTED: usize = 10;

/// `rollback` is the command that takes an `apply` back.
pub fn report(
    cluster: &str,
    result: ekshift_live::Result<Outcome>,
    rollback: Option<&str>,
) -> Result<Status> {
    let Outcome { end, steps_done, mode, rows_are_out } = match result {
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
    let Verdict { status, next } = explain(&mut page, cluster, end);
    let steps = text::count(steps_done, "step", "steps");
    page.paragraph(
        0,
        &format!("The cluster {cluster} is in {mode} mode; this run finished {steps}."),
    );
    if rows_are_out {
        page.styled(
            0,
            &[(
                CAUTION,
                "The rows of aws-auth may be out, with nobody watching. Carry on or roll back now.",
            )],
        );
    }
    let can_go_back = status != Status::Done && (steps_done > 0 || rows_are_out);
    let back = rollback
        .filter(|_| can_go_back)
        .map(|command| ("To undo the steps since the last one-way step:", command.to_owned()));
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

fn explain(page: &mut Page, cluster: &str, end: End) -> Verdict {
    let stopped = |page: &mut Page, why: &str| {
        page.styled(0, &[(CAUTION, "Stopped: "), (anstyle::Style::new(), why)])
    };
    let again = Some(("To carry on:", this_command()));
    // A plan keeps its target but not the file's name, and without one it means the default.
    let replan = |purpose| {
        Some((purpose, format!("ekshift plan --cluster {cluster} YOUR_OPTIONS --out PLAN")))
    };
    let (status, next) = match end {
        End::Finished { held_back, blockers, unread }
            if held_back.is_empty() && unread.is_empty() =>
        {
            page.styled(0, &[(GOOD, "Done.")]);
            findings::write(page, &blockers, 0);
            (if blockers.is_empty() { Status::Done } else { Status::Blocked }, None)
        }
        End::Finished { held_back, blockers, unread } => {
            stopped(
                page,
                if held_back.is_empty() {
                    "part of the cluster cannot be read"
                } else {
                    "these steps are held back"
                },
            );
            list(page, &held_back);
            findings::write(page, &blockers, 0);
            findings::write_not_evaluated(page, &unread, MOST_LISTED);
            (
                Status::Unfinished,
                replan(
                    "Once that is mended, plan again with the same --target, --only and --creator:",
                ),
            )
        }
        End::Declined => {
            stopped(page, "you did not want to go ahead");
            (Status::Unfinished, None)
        }
        End::NotAllowed(action) => {
            stopped(page, &format!("the next step cannot be undone: {}", action.describe()));
            (
                Status::Unfinished,
                Some(("To take it:", format!("{} --allow-one-way", this_command()))),
            )
        }
        End::Departed { steps, blockers } => {
            stopped(
                page,
                "the cluster has changed since the plan was made, which does not cover this",
            );
            list(page, &steps);
            findings::write(page, &blockers, 0);
            let status = if blockers.is_empty() { Status::Unfinished } else { Status::Blocked };
            (
                status,
                replan("Plan again with the same --target, --only and --creator, and apply that:"),
            )
        }
        End::RolledBack { remarks, left } => {
            if left.is_empty() {
                page.styled(0, &[(GOOD, "Rolled back as far as it goes.")]);
            } else {
                stopped(page, "these steps need access to Kubernetes");
                list(page, &left);
            }
            remarks.iter().for_each(|remark| page.paragraph(0, remark));
            if left.is_empty() { (Status::Done, None) } else { (Status::Unfinished, again) }
        }
        End::Unsafe(objections) => {
            stopped(
                page,
                "the cluster has changed since the run, and rolling back would change someone's access",
            );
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
