//! Any bytes as a dump, as a target file and as a saved plan.
#![no_main]

use ekshift_core::input::Reader;
use ekshift_core::{Plan, Target};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    _ = Plan::read("plan", bytes);
    let target = Target::read("target", bytes).unwrap_or_default();
    let mut reader = Reader::default();
    _ = reader.add_file("dump", bytes);
    if let Ok(inventory) = reader.finish() {
        ekshift_fuzz::plan_and_reopen(&inventory, target);
    }
});
