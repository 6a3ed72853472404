//! Any bytes as the input of `check`.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| ekshift_fuzz::check_terraform_plan(bytes));
