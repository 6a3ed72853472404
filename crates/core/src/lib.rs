//! Inventory, planner and prover. Internal to ekshift: this is not a stable API.
