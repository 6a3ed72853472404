//! A plan as a file: reading it, and the digest that ties a report to it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::{FORMAT_VERSION, Plan, Planned, principals};
use crate::input::PLAN_KIND;
use crate::syntax::{self, Document, InputError};

/// When a plan was saved, and the options that it would take to make it again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Saved {
    #[schemars(with = "String")]
    pub at: Timestamp,
    pub target_file: Option<String>,
    /// The value of `--logs`, if CloudWatch was read.
    pub logs: Option<String>,
}

impl Planned {
    /// Adds what only a report or a file needs, which takes time on a large cluster.
    pub fn seal(&mut self, saved: Option<Saved>) {
        self.plan.principals = principals::table(&self.before, &self.after);
        self.plan.saved = saved;
        self.plan.digest = digest(json!(self.plan));
    }
}

impl Plan {
    /// Reads a file that `plan --out` wrote. The digest is that of the content, whatever it claims.
    pub fn read(file: &str, bytes: &[u8]) -> Result<Self, InputError> {
        let text = syntax::decode(file, bytes);
        let values =
            text.and_then(|text| syntax::parse_documents(file, &text)).map_err(|error| {
                let cause = format!(
                    "{}\nA plan is the JSON that `ekshift plan --out FILE` writes.",
                    error.cause
                );
                InputError { cause, ..error }
            })?;
        let mut plans =
            values.into_iter().filter(|value| value.get("kind") == Some(&PLAN_KIND.into()));
        let document = Document::new(file, plans.next().unwrap_or_default());
        if plans.any(|other| other != document.value) {
            return Err(document.error("", "this holds several plans; keep the one to apply"));
        }
        if document.kind() != Some(PLAN_KIND) {
            return Err(
                document.error("", "this is not a plan; `ekshift plan --out FILE` writes one")
            );
        }
        let version: u32 = document.field("format_version")?;
        if version != FORMAT_VERSION {
            let cause = format!("plan format {version} needs a newer ekshift than this one");
            return Err(document.error("format_version", cause));
        }
        let plan: Self = document.parse()?;
        Ok(Self { digest: digest(document.value), ..plan })
    }
}

/// SHA-256 of the JSON with sorted keys and no white space. It leaves out when the plan was saved,
/// and the steps' descriptions, which are never read and which a release may word anew.
fn digest(mut plan: Value) -> String {
    if let Some(fields) = plan.as_object_mut() {
        fields.remove("digest");
        fields.remove("saved");
    }
    for list in ["steps", "held_back"] {
        let steps = plan.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten();
        for step in steps.filter_map(Value::as_object_mut) {
            step.remove("description");
        }
    }
    plan.sort_all_objects();
    hex::encode(Sha256::digest(plan.to_string()))
}
