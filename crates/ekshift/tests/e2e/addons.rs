//! End-to-end tests: addons.
