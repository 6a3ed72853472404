//! What the input says about KMS keys.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;

use super::policy_owner::{self, SavedPolicy};
use super::{RewriteRecord, key_reference};
use crate::input::{Answers, Document, Gaps, InputError, time};
use crate::{Arn, Inventory};

/// Keys of a snapshot's `not_collected`.
pub mod gap {
    use crate::Arn;

    pub const REWRITE_RECORD: &str = "kms-rewrite-record";

    /// For a key or an alias.
    pub fn key(key: &Arn) -> String {
        format!("kms-key {key}")
    }

    pub fn policy(key: &Arn) -> String {
        format!("kms-policy {key}")
    }
}

#[derive(Debug, Clone, Default)]
pub struct KeyFacts {
    pub(super) keys: BTreeMap<Arn, Key>,
    pub(super) policies: BTreeMap<Arn, Value>,
    /// Files with a key policy that could be any key's.
    pub(super) stray_policies: Vec<String>,
    aliases: BTreeMap<Arn, Arn>,
    /// Who calls AWS, which need not be who calls Kubernetes.
    pub(super) caller: Option<Arn>,
    pub(super) unfinished: Option<RewriteRecord>,
    pub(super) gaps: Gaps,
}

/// `KeyMetadata`. A field that is missing is not known, and is never taken to be fine.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(rename_all = "PascalCase")]
pub(super) struct Key {
    pub arn: Arn,
    pub enabled: Option<bool>,
    pub key_state: Option<String>,
    pub key_usage: Option<String>,
    pub key_spec: Option<String>,
    /// What older CLIs print in place of `KeySpec`.
    pub customer_master_key_spec: Option<String>,
    pub key_manager: Option<String>,
    pub origin: Option<String>,
    #[serde(default, deserialize_with = "time::optional")]
    pub deletion_date: Option<Timestamp>,
    #[serde(default, deserialize_with = "time::optional")]
    pub valid_to: Option<Timestamp>,
}

impl Key {
    pub fn state(&self) -> Option<&str> {
        match (self.key_state.as_deref(), self.enabled) {
            (None | Some("Enabled"), Some(false)) => Some("Disabled"),
            (None, Some(true)) => Some("Enabled"),
            (state, _) => state,
        }
    }

    pub fn is_due_for_deletion(&self) -> bool {
        self.state().is_some_and(|state| state.ends_with("Deletion"))
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Alias {
    alias_arn: Arn,
    target_key_id: Option<String>,
}

impl KeyFacts {
    pub fn read(documents: &[Document], gaps: &Gaps, _: &Inventory) -> Result<Self, InputError> {
        let (mut keys, mut aliases) = (Answers::default(), Answers::default());
        let (mut caller, mut record) = (Answers::default(), Answers::default());
        let mut policies = Vec::new();
        for document in documents {
            if is_rewrite_record(document) {
                record.insert((), document.field("data")?, document, RewriteRecord::NAME)?;
            } else if document.has("KeyMetadata") {
                let key: Key = document.field("KeyMetadata")?;
                let arn = key.arn.clone();
                keys.insert(arn.clone(), key, document, format_args!("the key {arn}"))?;
            } else if document.has("Aliases") {
                read_aliases(document, &mut aliases)?;
            } else if document.has("UserId") && document.has("Account") {
                let arn = document.field::<Arn>("Arn")?.canonical();
                caller.insert((), arn, document, "the caller's identity")?;
            }
            policies.extend(SavedPolicy::read(document));
        }
        let aliases = aliases.into_pairs().collect();
        let (policies, stray_policies) = policy_owner::assign(policies, &keys)?;
        let gaps = gaps.iter().filter(|(fact, _)| fact.starts_with("kms-"));
        Ok(Self {
            keys: keys.into_pairs().collect(),
            policies,
            stray_policies,
            aliases,
            caller: caller.into_pairs().next().map(|((), arn)| arn),
            unfinished: record.into_pairs().next().map(|((), record)| record),
            gaps: gaps.map(|(fact, reason)| (fact.clone(), reason.clone())).collect(),
        })
    }

    /// The key that an alias is known to name. Anything else stays as it is.
    pub fn resolve(&self, key_or_alias: &Arn) -> Arn {
        self.aliases.get(key_or_alias).unwrap_or(key_or_alias).clone()
    }
}

impl Inventory {
    /// DescribeCluster repeats an alias if it was given one.
    pub(super) fn key_in_use(&self) -> Option<Arn> {
        self.key_arn.as_ref().map(|key| self.keys.resolve(key))
    }
}

fn is_rewrite_record(document: &Document) -> bool {
    (document.kind(), document.namespace(), document.name())
        == (Some("ConfigMap"), Some("kube-system"), Some(RewriteRecord::NAME))
}

fn read_aliases(document: &Document, aliases: &mut Answers<Arn, Arn>) -> Result<(), InputError> {
    // Other services list aliases under the same key.
    let listed = document.value.pointer("/Aliases/0/AliasArn").and_then(Value::as_str);
    if !listed.is_some_and(|arn| arn.contains(":kms:")) {
        return Ok(());
    }
    for Alias { alias_arn, target_key_id } in document.field::<Vec<Alias>>("Aliases")? {
        if let Some(key) = target_key_id.and_then(|id| key_reference(&id, &alias_arn)) {
            aliases.insert(alias_arn.clone(), key, document, alias_arn)?;
        }
    }
    Ok(())
}
