//! End-to-end tests: target.
