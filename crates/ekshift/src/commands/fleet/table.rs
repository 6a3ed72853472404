//! A fleet's rows as text and as CSV.

use std::path::{Path, PathBuf};

use anyhow::Result;
use ekshift_core::text;

use super::row::{Addons, Key, Row, State};
use crate::render::page::{BAD, BOLD, DIM, Page, plain};

const UNKNOWN: &str = "?";
const HEADER: [&str; 8] =
    ["CLUSTER", "STATUS", "MODE", "VERSION", "ADD-ONS", "KEY", "BLOCKERS", "NEXT STEP"];

/// `rows` are in order of account and region.
pub fn page(rows: &[Row], out: Option<&Path>) -> Page {
    let mut page = Page::default();
    if rows.is_empty() {
        page.line(0, "No cluster was found. Name other places with --profile and --region.");
        return page;
    }
    let same_place =
        |a: &Row, b: &Row| a.account == b.account && (a.account.is_none() || a.region == b.region);
    for group in rows.chunk_by(same_place) {
        page.heading(&match group.first().map(|row| (&row.account, &row.region)) {
            Some((Some(account), Some(region))) => format!("{account} {region}"),
            _ => "Account unknown".to_owned(),
        });
        page.table(HEADER, group.iter().map(cells));
        for (row, error) in group.iter().filter_map(|row| Some((row, row.error.as_ref()?))) {
            page.styled(2, &[(BAD, &label(row)), (BAD, ":")]);
            page.paragraph(4, error);
        }
    }
    write_summary(&mut page, rows, out);
    page
}

fn write_summary(page: &mut Page, rows: &[Row], out: Option<&Path>) {
    let counts = State::ALL.into_iter().filter_map(|state| {
        let number = rows.iter().filter(|row| row.state == state).count();
        (number > 0).then(|| format!("{number} {}", state.as_str()))
    });
    page.gap();
    page.styled(0, &[(BOLD, &text::list(counts))]);
    let hint = match out {
        Some(out) => format!("The plans are in {}; `ekshift apply` takes one.", out.display()),
        None => "Add --out DIR to keep each plan.".to_owned(),
    };
    if rows.iter().any(|row| row.steps.is_some_and(|steps| steps > 0)) {
        page.styled(0, &[(DIM, &hint)]);
    }
}

fn label(row: &Row) -> String {
    match (&row.name, &row.snapshot) {
        (Some(name), _) => name.clone(),
        (None, Some(file)) => file.display().to_string(),
        (None, None) => format!(
            "(all of profile {} in {})",
            row.profile.as_deref().unwrap_or("default"),
            row.region.as_deref().unwrap_or("its region")
        ),
    }
}

fn cells(row: &Row) -> [String; 8] {
    let addons = |Addons { managed, self_managed }: &Addons| {
        format!("{}/{} managed", managed.len(), managed.len() + self_managed.len())
    };
    [
        Some(label(row)),
        Some(row.state.as_str().to_owned()),
        row.mode.map(|mode| mode.to_string()),
        row.version.clone(),
        row.addons.as_ref().map(addons),
        row.key.as_ref().map(|key| key_state(key).to_owned()),
        row.blockers.as_ref().map(|blockers| blockers.len().to_string()),
        row.next_step.clone().or_else(|| Some("see below".to_owned())),
    ]
    .map(|cell| cell.unwrap_or_else(|| UNKNOWN.to_owned()))
}

fn key_state(key: &Key) -> &'static str {
    match key.arn {
        _ if key.unhealthy => "unhealthy",
        Some(_) => "customer",
        None => "none",
    }
}

/// A fact that is not known is an empty field.
fn fields(row: &Row) -> [(&'static str, Option<String>); 19] {
    let number = |number: Option<usize>| number.map(|number| number.to_string());
    let path = |path: &Option<PathBuf>| path.as_ref().map(|path| path.display().to_string());
    let (addons, key) = (row.addons.as_ref(), row.key.as_ref());
    [
        ("name", row.name.clone()),
        ("account", row.account.clone()),
        ("region", row.region.clone()),
        ("profile", row.profile.clone()),
        ("status", Some(row.state.as_str().to_owned())),
        ("mode", row.mode.map(|mode| mode.to_string())),
        ("version", row.version.clone()),
        ("managed_addons", addons.map(|addons| addons.managed.join(" "))),
        ("self_managed_addons", addons.map(|addons| addons.self_managed.join(" "))),
        ("key", key.map(|key| key_state(key).to_owned())),
        ("key_arn", key.and_then(|key| Some(key.arn.as_ref()?.to_string()))),
        ("blockers", number(row.blockers.as_ref().map(Vec::len))),
        ("blocker_codes", Some(Vec::from_iter(row.blocker_codes()).join(" "))),
        ("steps", number(row.steps)),
        ("one_way_steps", number(row.one_way_steps)),
        ("next_step", row.next_step.clone()),
        ("error", row.error.clone()),
        ("snapshot", path(&row.snapshot)),
        ("plan", path(&row.plan)),
    ]
}

pub fn csv(rows: &[Row]) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(fields(&Row::default()).map(|(name, _)| name))?;
    for row in rows {
        writer.write_record(fields(row).map(|(_, field)| inert(&field.unwrap_or_default())))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// Puts an apostrophe wherever a spreadsheet could start a formula: at the start of the field, and
/// after a semicolon, at which some locales split a line whatever its quotes.
fn inert(field: &str) -> String {
    let guard = |piece: &str| {
        let start = piece.trim_start_matches(|c: char| c.is_whitespace() || c == '"');
        let is_formula = start.starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
        if is_formula { format!("'{piece}") } else { piece.to_owned() }
    };
    plain(field).split_inclusive(';').map(guard).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_field_is_a_formula() {
        for (field, written) in [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("\t-1", "\\t-1"),
            ("a;+b; c", "a;'+b; c"),
            ("us-east-1", "us-east-1"),
        ] {
            assert_eq!(inert(field), written);
        }
    }
}
