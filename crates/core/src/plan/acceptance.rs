//! Acceptances in the target file that lift nothing.

use super::Draft;
use crate::finding::{Rule, Severity};
use crate::target::{Acceptance, Unused};
use crate::text;

pub const ACCEPT_UNUSED: Rule = Rule {
    code: "accept-unused",
    severity: Severity::Warning,
    acceptable: false,
    title: "An entry of `accept` lifts nothing",
    manual: "Each entry of `accept` lifts the one blocker or warning with that code and subject. \
             This one matches neither, or a blocker that cannot be accepted: what AWS would refuse anyway, an \
             unusable key, missing input, or a cluster left without an administrator.\n\n\
             Copy the code and the subject from the finding, or remove the entry, so that it does \
             not lift a later blocker unnoticed.",
};

/// The target file also serves `ekshift check`, whose own codes begin with this.
const OF_CHECK: &str = "plan-";

pub(super) fn report_unused(acceptances: &[Acceptance], draft: &mut Draft) {
    for acceptance in acceptances {
        let Acceptance { code, subject, .. } = acceptance;
        let of_code = draft.findings.iter().filter(|f| f.code == *code && f.acceptable);
        let subjects = text::list_at_most(3, of_code.map(|finding| &finding.subject));
        let (message, help) = match acceptance.why_unused(&draft.findings) {
            None => continue,
            Some(_) if code.starts_with(OF_CHECK) => continue,
            Some(Unused::NotAcceptable) => ("cannot lift this blocker", "remove it".into()),
            Some(Unused::Needless) => ("matches a note, which stops nothing", "remove it".into()),
            Some(Unused::NoFinding) if subjects.is_empty() => {
                let codes = draft.findings.iter().map(|finding| finding.code.as_str());
                let help = match text::near_miss(code, codes).filter(|meant| meant != code) {
                    Some(meant) => format!("did you mean {meant}?"),
                    None => "remove it".into(),
                };
                ("matches no blocker or warning", help)
            }
            Some(Unused::NoFinding) => {
                ("matches no blocker or warning", format!("findings with this code: {subjects}"))
            }
        };
        let subject = format!("{code} {subject}");
        let message = format!("this entry of accept {message}");
        draft.report(ACCEPT_UNUSED.finding(subject, message).help(help));
    }
}
