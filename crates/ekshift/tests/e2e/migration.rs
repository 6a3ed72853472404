//! End-to-end tests: migration.
