//! A plan as text: what will change, who is affected, what cannot be undone, and what to run next.

use std::collections::{BTreeMap, BTreeSet};

use anstyle::Style;
use ekshift_core::action::Area;
use ekshift_core::prove::AccessChange;
use ekshift_core::{Action, Arn, Plan, Severity, text};

use super::handover::{self, Origin};
use super::page::{BOLD, DIM, GOOD, Page};
use super::{access, addons, findings, steps};

const MOST_ROWS: usize = 20;
const MOST_OF_A_KIND: usize = 5;
const MOST_PERMISSIONS: usize = 3;

#[derive(Debug, Default)]
pub struct Options<'a> {
    pub verbose: bool,
    /// Whether warnings fail the command, so that each is shown with how to accept it.
    pub fails_on_warnings: bool,
    pub origin: Origin<'a>,
}

impl Options<'_> {
    fn most(&self, limit: usize) -> usize {
        if self.verbose { usize::MAX } else { limit }
    }
}

pub fn page(plan: &Plan, options: &Options) -> Page {
    let mut page = Page::default();
    write_header(&mut page, plan);
    write_entries(&mut page, plan, options);
    write_access(&mut page, plan, options);
    addons::write(&mut page, plan, options.verbose);
    write_rolls(&mut page, plan);
    write_steps(&mut page, plan, options);
    if !plan.findings.is_empty() {
        page.heading("Findings");
        let most =
            if options.fails_on_warnings { usize::MAX } else { options.most(MOST_OF_A_KIND) };
        findings::write(&mut page, &plan.findings, most);
    }
    findings::write_not_evaluated(&mut page, &plan.not_evaluated, options.most(MOST_OF_A_KIND));
    findings::write_verdict(&mut page, plan.verdict, &plan.findings);
    write_next(&mut page, plan, options);
    page
}

fn write_header(page: &mut Page, plan: &Plan) {
    let details = plan.cluster.as_ref().map(|cluster| {
        let version = cluster.version.as_ref().map(|version| format!(", Kubernetes {version}"));
        let (account, region) = (cluster.arn.account(), cluster.arn.region());
        format!(" ({account}, {region}{})", version.unwrap_or_default())
    });
    let name = plan.cluster.as_ref().map_or("an unnamed cluster", |cluster| &cluster.name);
    page.styled(
        0,
        &[(BOLD, "Plan for "), (BOLD, name), (Style::new(), &details.unwrap_or_default())],
    );
    let (before, after) = (plan.mode_at_start(), plan.result.authentication_mode);
    if before == after {
        page.line(2, &format!("authentication mode: stays {before}"));
    } else {
        page.line(2, &format!("authentication mode: {before} -> {after}"));
    }
    if let Some(version) = plan.upgrades_to() {
        page.line(2, &format!("Kubernetes: goes to {version}"));
    }
    if let Some(key) = plan.result.key_arn.as_ref().filter(|_| plan.adds_key()) {
        page.line(2, &format!("customer KMS key: none -> {key}"));
    }
    if let Some(covered) = plan.evidence.as_ref().and_then(|evidence| evidence.covered) {
        page.line(2, &format!("logs: {covered}"));
    }
}

/// Each entry that a step touches, as `+`, `~` or `-` with what it ends as.
fn entry_rows(plan: &Plan) -> Vec<(&'static str, &Arn, String)> {
    let mut is_new = BTreeMap::new();
    let mut made_by_eks = Vec::new();
    for step in &plan.steps {
        if let Action::SwitchMode { expected, .. } = &step.action {
            is_new.extend(expected.iter().map(|entry| (&entry.principal_arn, true)));
            made_by_eks.extend(expected);
        } else if let Some(principal) = step.action.principal() {
            is_new.entry(principal).or_insert(matches!(step.action, Action::CreateEntry(_)));
        }
    }
    let mut rows = Vec::new();
    for entry in &plan.result.access_entries {
        let Some(is_new) = is_new.remove(&entry.principal_arn) else { continue };
        let origin = if made_by_eks.contains(&entry) { " (made by EKS)" } else { "" };
        let summary = format!("{}{origin}", access::entry_summary(entry));
        rows.push((if is_new { "+" } else { "~" }, &entry.principal_arn, summary));
    }
    let deleted = is_new.into_iter().filter(|(_, is_new)| !is_new);
    rows.extend(deleted.map(|(principal, _)| ("-", principal, String::new())));
    rows
}

fn write_entries(page: &mut Page, plan: &Plan, options: &Options) {
    let rows = entry_rows(plan);
    if rows.is_empty() {
        return;
    }
    page.heading("Access entries");
    let most = options.most(MOST_ROWS);
    let names: Vec<String> =
        rows.iter().take(most).map(|(_, arn, _)| access::short_name(arn, plan.account())).collect();
    // One very long name, such as an SSO role's, goes on a line of its own.
    let width = names.iter().map(String::len).filter(|length| *length <= 40).max().unwrap_or(0);
    for ((change, _, summary), name) in rows.iter().zip(&names) {
        if name.len() > width && !summary.is_empty() {
            page.line(2, &format!("{change} {name}"));
            page.line(6 + width, summary);
        } else {
            page.line(2, format!("{change} {name:width$}  {summary}").trim_end());
        }
    }
    page.more(2, rows.len(), most);
}

fn write_access(page: &mut Page, plan: &Plan, options: &Options) {
    let changes: Vec<&AccessChange> =
        plan.access_changes.iter().filter(|change| change.difference.is_change()).collect();
    if !changes.is_empty() {
        page.heading("Intended changes of access");
        let limits = (options.most(MOST_ROWS), options.most(MOST_PERMISSIONS));
        access::write_changes(page, &changes, plan.account(), limits);
    }
    if let Some((claim, qualification)) = access_claim(plan) {
        page.gap();
        page.styled(2, &[(GOOD, claim), (Style::new(), &qualification)]);
    }
}

/// What the proof shows, as a claim and the rest of its sentence. `None` if there is no such proof.
pub fn access_claim(plan: &Plan) -> Option<(&'static str, String)> {
    if !plan.applicable || plan.steps.iter().all(|step| step.action.area() != Area::Access) {
        return None;
    }
    let has_changes = plan.access_changes.iter().any(|change| change.difference.is_change());
    let claim =
        if has_changes { "Nobody else's access changes" } else { "Nobody's access changes" };
    let has_detour = plan.findings.iter().any(|finding| {
        (finding.accepted.is_some() && finding.severity == Severity::Warning)
            || ["creator-promoted", "windows-custom-ami"].contains(&finding.code.as_str())
    });
    let but =
        if has_detour || !plan.not_evaluated.is_empty() { ", except as noted below" } else { "" };
    Some((claim, format!(", checked after every step{but}.")))
}

fn write_rolls(page: &mut Page, plan: &Plan) {
    if !plan.rolls.is_empty() {
        page.heading("Nodes");
    }
    for roll in &plan.rolls {
        page.line(2, &format!("{}: {}", roll.pool, roll.size()));
        page.styled(4, &[(DIM, &roll.method)]);
    }
}

fn write_steps(page: &mut Page, plan: &Plan, options: &Options) {
    if !plan.steps.is_empty() {
        page.heading("Steps");
        steps::write(page, &plan.steps, plan.account(), options.verbose);
    }
    if !plan.held_back.is_empty() {
        page.heading("Held back by a blocker");
        steps::write(page, &plan.held_back, plan.account(), options.verbose);
    }
}

fn write_next(page: &mut Page, plan: &Plan, options: &Options) {
    let mut next: Vec<(&str, String)> = Vec::new();
    let gravest = plan.findings.first().filter(|finding| finding.severity != Severity::Note);
    match options.origin {
        _ if !plan.applicable => page.line(0, "This is a preview, which cannot be applied."),
        _ if plan.steps.is_empty() && !plan.has_blockers() => {
            page.line(0, "There is nothing to do.");
            if !plan.request.only.is_empty() {
                let only = text::list(plan.request.only.iter().map(Area::as_str));
                page.line(0, &format!("Because of --only, this plan looks at nothing but {only}."));
            }
        }
        _ if plan.steps.is_empty() => {
            page.line(0, "No step can go ahead until a blocker is lifted.")
        }
        Origin::Example => {
            let command = "ekshift plan --cluster NAME --out NAME.plan";
            next.push(("plan a real cluster", command.into()));
        }
        Origin::Unsaved => {
            next.push(("save it for apply", "add --out PLAN, then run ekshift apply PLAN".into()))
        }
        Origin::File(_) => {}
    }
    if let Origin::File(_) = options.origin {
        next.extend(
            handover::lines(plan, options.origin).into_iter().map(|it| (it.label, it.text)),
        );
    }
    let areas = areas(plan);
    if areas.len() > 1 {
        next.push((
            "one kind of change at a time",
            format!("add --only {}", areas.join(" or --only ")),
        ));
    }
    next.extend(
        gravest
            .map(|finding| ("read about a finding", format!("ekshift explain {}", finding.code))),
    );
    let width = next.iter().map(|(purpose, _)| purpose.len()).max().unwrap_or(0);
    let one_way = plan.steps.iter().filter(|step| step.action.is_one_way()).count();
    if plan.applicable && one_way > 0 {
        let steps = text::count(one_way, "step", "steps");
        page.line(0, &format!("{steps} cannot be undone; apply asks before each."));
    }
    for (purpose, command) in next {
        page.styled(
            2,
            &[(DIM, &format!("{:width$}  ", purpose.to_lowercase())), (Style::new(), &command)],
        );
    }
}

/// The kinds of change that have steps, as `--only` names them.
fn areas(plan: &Plan) -> Vec<&'static str> {
    let areas: BTreeSet<Area> = plan.steps.iter().map(|step| step.action.area()).collect();
    areas.iter().map(Area::as_str).collect()
}
