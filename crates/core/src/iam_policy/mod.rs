//! Judges IAM policy documents: trust policies and key policies.
