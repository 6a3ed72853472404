//! The format version of the ConfigMaps that an unfinished run keeps in the cluster.

use serde_json::{Value, json};

use super::{Document, InputError};

const KEY: &str = "format_version";
const FORMAT_VERSION: &str = "1";

/// A ConfigMap of `kube-system` with this `data`, and the version beside it.
pub fn config_map(name: &str, mut data: Value) -> Value {
    data[KEY] = FORMAT_VERSION.into();
    json!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": name, "namespace": "kube-system"},
        "data": data,
    })
}

/// Ends the error about one that does not parse.
pub const IF_DAMAGED: &str =
    "Correct it with `kubectl edit`. Do not delete it, since it may hold what a rollback needs";

/// The first release wrote format 1, and did not say so.
pub fn refuse_other_formats(config_map: &Document) -> Result<(), InputError> {
    match config_map.value["data"][KEY].as_str() {
        None | Some(FORMAT_VERSION) => Ok(()),
        Some(other) => {
            let name = config_map.name().unwrap_or_default();
            let cause =
                format!("{name} has format {other}, which needs a newer ekshift than this one");
            Err(config_map.error("data", cause))
        }
    }
}
