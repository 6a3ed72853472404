//! Terraform plans, state and code. Internal to ekshift: this is not a stable API.
