//! End-to-end tests: encryption.
