use std::fs;

use ekshift_core::Inventory;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tempfile::TempDir;

use super::*;

/// Written by a migration of the example that was killed in its rehearsal. It must never be
/// edited: people have such files, and every later version has to open them.
const FORMAT_1: &[u8] = include_bytes!("format-1.journal");

/// Likewise. Runs to their ends on access, add-ons and a key, and a rollback.
const WHOLE_RUNS: &[u8] = include_bytes!("format-1-whole-runs.journal");

fn open(folder: &TempDir) -> Result<Journal> {
    let cluster = "arn:aws:eks:us-east-1:111122223333:cluster/shop".parse().unwrap();
    Journal::open(folder.path(), &cluster, "2021-03-09T14:20:11Z".parse().ok())
}

/// A folder whose journal holds these bytes, and that file.
fn holding(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("shop.111122223333.us-east-1.1615299611.journal");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

fn step(name: &str) -> Undoable {
    let principal = format!("arn:aws:iam::111122223333:role/{name}").parse().unwrap();
    Undoable::new(&Action::DeleteEntry { principal }, &Inventory::default())
}

#[test]
fn a_journal_of_format_1_opens_and_is_carried_on() {
    let (folder, path) = holding(FORMAT_1);
    let journal = open(&folder).unwrap();
    let steps = journal.steps();
    assert!(journal.is_mid_run());
    assert_eq!(steps.first().unwrap().action.name(), "switch-mode");
    let last = steps.last().unwrap();
    assert!(
        matches!(&last.action, Action::RehearseApiMode { saved } if saved.contains_key("mapRoles"))
    );

    journal.begin(last.clone(), false).unwrap();
    assert_eq!(
        fs::read(&path).unwrap(),
        FORMAT_1,
        "an unfinished step is taken up, not begun anew"
    );
    journal.begin(step("a"), false).unwrap();
    assert!(fs::read(&path).unwrap().starts_with(FORMAT_1));
}

#[test]
fn every_record_of_format_1_is_read_whole() {
    let contents = format::read(WHOLE_RUNS).unwrap();
    let lines = std::str::from_utf8(WHOLE_RUNS).unwrap().lines().skip(1);
    assert_eq!(contents.records.len(), lines.clone().count());
    for (record, line) in contents.records.iter().zip(lines) {
        let stored: Value = serde_json::from_str(line.split_once(' ').unwrap().1).unwrap();
        assert_eq!(json!(record), stored["record"]);
    }
    let journal = open(&holding(WHOLE_RUNS).0).unwrap();
    let last_run: Vec<_> = journal.steps().iter().map(|step| step.action.name()).collect();
    assert_eq!(last_run, ["associate-key", "rewrite-secrets"]);
}

#[test]
fn an_unfinished_step_keeps_its_token_and_notes_and_a_failed_one_does_not() {
    let folder = TempDir::new().unwrap();
    let journal = open(&folder).unwrap();
    let number = journal.begin(step("a"), false).unwrap();
    journal.note(number, "update", json!("u-1")).unwrap();
    let (token, id) = (journal.token(number), journal.id().to_owned());
    drop(journal);

    let journal = open(&folder).unwrap();
    let resumed = journal.begin(step("a"), false).unwrap();
    assert_eq!((journal.token(resumed), journal.id()), (token.clone(), &*id));
    assert_eq!(journal.recall(resumed, "update"), Some(json!("u-1")));
    journal.end(resumed, Ending::Failed).unwrap();
    assert_ne!(journal.token(journal.begin(step("a"), false).unwrap()), token);
}

#[test]
fn only_the_standing_steps_of_the_latest_run_are_rolled_back() {
    let folder = TempDir::new().unwrap();
    let journal = open(&folder).unwrap();
    let run = |name| journal.end(journal.begin(step(name), false).unwrap(), Ending::Done).unwrap();
    run("a");
    journal.finish_run().unwrap();
    assert_eq!(journal.steps(), [step("a")]);
    run("b");
    run("c");
    journal.mark_undone(&step("b").action).unwrap();
    assert_eq!(journal.steps(), [step("c")]);
    journal.finish_rollback().unwrap();
    assert_eq!(journal.steps(), []);
}

#[test]
fn only_its_owner_can_read_it_and_only_one_run_can_open_it() {
    let (folder, path) = holding(FORMAT_1);
    fs::set_permissions(&path, PermissionsExt::from_mode(0o644)).unwrap();
    let _first = open(&folder).unwrap();
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert!(matches!(open(&folder), Err(JournalError::InUse(_))));
}

#[test]
fn a_last_line_cut_short_is_dropped_and_written_over() {
    let steps = open(&holding(FORMAT_1).0).unwrap().steps().len();
    let zeroed = [&FORMAT_1[..FORMAT_1.len() - 40], &[0; 40]].concat();
    for cut in [&FORMAT_1[..FORMAT_1.len() - 1], &FORMAT_1[..FORMAT_1.len() - 200], &zeroed] {
        let (folder, _) = holding(cut);
        open(&folder).unwrap().begin(step("a"), false).unwrap();
        let reopened = open(&folder).unwrap().steps();
        assert_eq!((reopened.len(), reopened.last()), (steps, Some(&step("a"))));
    }
}

#[test]
fn line_ends_and_a_mark_from_windows_are_no_damage() {
    let steps = open(&holding(FORMAT_1).0).unwrap().steps();
    let text = std::str::from_utf8(FORMAT_1).unwrap();
    let (folder, _) = holding(format!("\u{feff}{}", text.replace('\n', "\r\n")).as_bytes());
    open(&folder).unwrap().begin(step("a"), false).unwrap();
    assert_eq!(open(&folder).unwrap().steps(), [steps, vec![step("a")]].concat());

    let wide: Vec<u8> =
        format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert!(open(&holding(&wide).0).unwrap_err().to_string().contains("save it as UTF-8"));
}

/// Found by fuzzing.
#[test]
fn a_first_line_cut_short_after_a_mark_is_dropped() {
    let marked = ["\u{feff}".as_bytes(), FORMAT_1].concat();
    for length in [2, 3, 40] {
        assert_eq!(read(&marked[..length]), Some(0), "{length}");
    }
}

#[test]
fn other_damage_is_refused_and_left_as_it_is() {
    let text = std::str::from_utf8(FORMAT_1).unwrap();
    let mut lines: Vec<&str> = text.split_inclusive('\n').collect();
    lines.remove(3);
    let arn = "arn:aws:eks:us-east-1:444455556666:cluster/shop".parse().unwrap();
    let (foreign, _) = format::line(&Header::new(arn, None), "").unwrap();
    for (damaged, cause) in [
        (lines.concat(), ":4: the checksum is wrong"),
        (text.replacen("API_AND_CONFIG_MAP", "API", 1), ":2: the checksum is wrong"),
        (text.replacen("\"format_version\":1", "\"format_version\":2", 1), "needs a newer ekshift"),
        ("my notes".to_owned(), ":1: this is not a line of a journal"),
        (foreign, "this is about another cluster"),
    ] {
        let (folder, path) = holding(damaged.as_bytes());
        let refusal = open(&folder).unwrap_err().to_string();
        assert!(refusal.contains(cause), "{refusal}");
        assert_eq!(fs::read_to_string(path).unwrap(), damaged);
    }
}

fn read(bytes: &[u8]) -> Option<usize> {
    let contents = format::read(bytes).ok()?;
    let records = contents.records.len();
    History::of(contents.records).ok().map(|_| records)
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_beginning_of_a_journal_is_read(length in 0..FORMAT_1.len()) {
        let lines = FORMAT_1[..length].iter().filter(|&&byte| byte == b'\n').count();
        prop_assert_eq!(read(&FORMAT_1[..length]), Some(lines.saturating_sub(1)));
    }

    #[test]
    fn bytes_put_anywhere_before_the_end_are_noticed(
        at in 0..FORMAT_1.len() - 1,
        bytes in prop::collection::vec(any::<u8>(), 1..20),
    ) {
        prop_assert_eq!(read(&[&FORMAT_1[..at], &bytes, &FORMAT_1[at..]].concat()), None);
    }

    /// With checksums that are right, so that the records themselves get read.
    #[test]
    fn records_in_any_order_cause_no_panic(order in prop::collection::vec(any::<prop::sample::Index>(), 0..30)) {
        let lines: Vec<Value> = (std::str::from_utf8(FORMAT_1).unwrap().lines())
            .map(|line| serde_json::from_str(line.split_once(' ').unwrap().1).unwrap())
            .collect();
        let (mut text, mut checksum) = format::line(&lines[0], "").unwrap();
        for index in &order {
            let line;
            (line, checksum) = format::line(index.get(&lines), &checksum).unwrap();
            text += &line;
        }
        prop_assert!(read(text.as_bytes()).is_none_or(|records| records == order.len()));
    }
}
