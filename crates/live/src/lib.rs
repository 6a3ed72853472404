//! Reads and changes a live cluster. Internal to ekshift: this is not a stable API.
