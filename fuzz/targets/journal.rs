//! Any bytes as a journal. One that is read is still read when it is cut off anywhere.
#![no_main]

// Compiled in from their source, since their crate would bring the whole AWS SDK with it.
#[allow(dead_code)]
#[path = "../../crates/live/src/journal/format.rs"]
mod format;
#[allow(dead_code)]
#[path = "../../crates/live/src/journal/history.rs"]
mod history;

use serde_json::value::RawValue;

/// No fuzzer guesses a checksum.
fn with_right_checksums(bytes: &[u8]) -> Vec<u8> {
    let (mut journal, mut checksum) = (String::new(), String::new());
    for line in String::from_utf8_lossy(bytes).lines() {
        let json = line.split_once(' ').and_then(|(_, json)| serde_json::from_str(json).ok());
        let Some::<&RawValue>(json) = json else { continue };
        let (line, next) = format::line(&json, &checksum).expect("JSON can be written");
        (journal, checksum) = (journal + &line, next);
    }
    journal.into_bytes()
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for journal in [bytes, &with_right_checksums(bytes)] {
        let Ok(whole) = format::read(journal) else { continue };
        let cut = &journal[..whole.length * 3 / 4];
        let kept = format::read(cut).expect("a journal that is cut off is read").length;
        assert!(!cut[kept..].contains(&b'\n'), "a whole line is lost");
        let Ok(history) = history::History::of(whole.records) else { continue };
        for step in history.standing() {
            assert!(!history.attempts_at(&step.action).is_empty());
            _ = (step.action.describe(), history.unfinished(&step.action, false));
        }
    }
});
