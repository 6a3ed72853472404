//! Compares the rows of aws-auth that the code lists with the live ones, before that code goes.

use std::collections::{BTreeMap, BTreeSet};

use ekshift_core::access::aws_auth::AwsAuth;
use ekshift_core::text;

use super::cut::Cut;
use super::draft::Draft;
use super::home::Home;
use super::rules;
use crate::dialect::Access;
use crate::root::state::Resource;
use crate::root::{CodePath, Evaluated};

/// A username and groups.
type Identity = (String, BTreeSet<String>);
type Rows = BTreeMap<String, Identity>;

fn rows_of(aws_auth: &AwsAuth) -> Rows {
    let rows = aws_auth.rows.iter();
    rows.filter_map(|row| Some((row.arn.clone()?, (row.username.clone(), row.groups.clone()))))
        .collect()
}

fn read_row(row: &Evaluated) -> Option<(String, Identity)> {
    let arn = row.get("rolearn").or(row.get("userarn")).to_text()?;
    let groups = serde_json::from_value(row.get("groups").known()?).ok()?;
    Some((arn, (row.get("username").to_text()?, groups)))
}

fn show((username, groups): &Identity) -> String {
    format!("{username} in [{}]", text::list(groups))
}

pub(super) fn report_from_state(draft: &mut Draft, cut: &Cut, resource: &Resource, at: &CodePath) {
    if let Ok(data) = serde_json::from_value(resource.values["data"].clone()) {
        report(draft, cut, &rows_of(&AwsAuth::parse(data)), true, at);
    }
}

pub(super) fn report_from_inputs(draft: &mut Draft, home: &Home, cut: &Cut) {
    let Some(Access::AwsAuth { rows: inputs, .. }) = home.written_dialect().map(|it| &it.access)
    else {
        return;
    };
    let mut paths: Vec<CodePath> = inputs.iter().map(|name| home.block.key(name)).collect();
    paths.retain(|path| draft.root.has(path));
    let mut rows = Vec::new();
    for path in &paths {
        let value = draft.value(path);
        rows.extend(value.as_list().unwrap_or(&[Evaluated::Unknown]).iter().map(read_row));
    }
    if let Some(first) = paths.first() {
        let is_complete = rows.iter().all(Option::is_some);
        report(draft, cut, &rows.into_iter().flatten().collect(), is_complete, first);
    }
}

/// Rows of nodes are left out: EKS and the modules add those themselves.
fn report(draft: &mut Draft, cut: &Cut, written: &Rows, is_complete: bool, at: &CodePath) {
    if !cut.live.mode.reads_aws_auth() {
        return;
    }
    let Some(live) = cut.live.aws_auth().map(rows_of) else { return };
    for arn in written.keys().chain(live.keys()).collect::<BTreeSet<_>>() {
        let message = match (written.get(arn), live.get(arn)) {
            (Some(code), None) => format!(
                "the code maps it to {}, but aws-auth has no such row. It gains no access",
                show(code)
            ),
            (Some(code), Some(live)) if code != live => format!(
                "the code maps it to {}, and aws-auth to {}, which is kept",
                show(code),
                show(live)
            ),
            (None, Some(live)) if is_complete && !live.1.contains("system:nodes") => format!(
                "aws-auth maps it to {}, and the code does not. Its access is kept",
                show(live)
            ),
            _ => continue,
        };
        let finding = rules::CODE_DIFFERS.finding(arn, message).at(draft.root.place(at));
        draft.findings.push(finding.help("if the code is right, say so in the target file"));
    }
}
