//! Kubernetes objects that decide access: aws-auth, RBAC and admission.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;

use super::snapshot::fact;
use crate::access::admission::{self, Mention};
use crate::access::aws_auth::{self, AwsAuth};
use crate::access::rbac::{Binding, ObjectKey, Rbac, Role, aggregate};
use crate::fact::{Fact, Gaps};
use crate::inventory::{Inventory, RunRecord};
use crate::syntax::{Answers, Document, InputError, null_as_default, time};

const SYSTEM_NAMESPACE: &str = "kube-system";

#[derive(Debug, Default)]
pub(super) struct KubernetesDocuments {
    aws_auth: Answers<(), BTreeMap<String, String>>,
    owner: Option<String>,
    pub aws_auth_changed: Option<Timestamp>,
    run: Answers<(), RunRecord>,
    roles: Answers<ObjectKey, Role>,
    bindings: Answers<ObjectKey, Binding>,
    mentions: Option<BTreeSet<Mention>>,
    /// A file that holds one page of a list of objects.
    truncated: Option<Arc<str>>,
}

#[derive(serde::Deserialize)]
struct ConfigMap {
    #[serde(default, deserialize_with = "null_as_default")]
    data: BTreeMap<String, Option<String>>,
}

impl KubernetesDocuments {
    pub fn read(&mut self, document: &Document) -> Result<bool, InputError> {
        let (kind, name) = (document.kind().unwrap_or_default(), document.name());
        let api_version = document.value.get("apiVersion").and_then(|v| v.as_str());
        let is_rbac = api_version.is_none_or(|v| v.starts_with("rbac.authorization.k8s.io/"));
        // A manifest may leave the namespace to `kubectl apply -n`.
        let in_system = document.namespace().is_none_or(|namespace| namespace == SYSTEM_NAMESPACE);
        match kind {
            "ConfigMap" if in_system && name == Some(aws_auth::NAME) => {
                self.aws_auth.insert((), config_map_data(document)?, document, "aws-auth")?;
                let owner = crate::owner::Owner::of(&document.value).map(|it| it.to_string());
                self.owner = self.owner.take().or(owner);
                self.aws_auth_changed = self.aws_auth_changed.max(last_written(document));
            }
            "ConfigMap" if in_system && name == Some(RunRecord::NAME) => self.read_run(document)?,
            "Role" | "ClusterRole" if is_rbac => {
                let role = Role::read(document)?;
                let key = role.key.clone();
                self.roles.insert(key.clone(), role, document, format_args!("{kind} {key}"))?;
            }
            "RoleBinding" | "ClusterRoleBinding" if is_rbac => {
                let binding = Binding::read(document)?;
                let key = binding.key.clone();
                self.bindings.insert(
                    key.clone(),
                    binding,
                    document,
                    format_args!("{kind} {key}"),
                )?;
            }
            _ if admission::KINDS.contains(&kind) => {
                self.mentions.get_or_insert_default().extend(Mention::read(document));
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn read_run(&mut self, document: &Document) -> Result<(), InputError> {
        let Some(text) = config_map_data(document)?.remove(RunRecord::KEY) else { return Ok(()) };
        let record = serde_json::from_str(&text).map_err(|error| {
            document.error(
                "data",
                format!(
                    "the record of an unfinished run is damaged: {error}. {}",
                    crate::syntax::stored::IF_DAMAGED
                ),
            )
        })?;
        self.run.insert((), record, document, "the record of an unfinished run")
    }

    pub fn note_list(&mut self, list: &Document) {
        let kind = list.kind().unwrap_or_default();
        let token = list.value.pointer("/metadata/continue").and_then(|token| token.as_str());
        if token.is_some_and(|token| !token.is_empty()) && (kind.contains("Role") || kind == "List")
        {
            self.truncated = Some(list.file.clone());
        }
        if kind.strip_suffix("List").is_some_and(|kind| admission::KINDS.contains(&kind)) {
            self.mentions.get_or_insert_default();
        }
    }

    pub fn finish(self, inventory: &mut Inventory, gaps: &Gaps, absent: &BTreeSet<String>) {
        let rbac_gap = gaps.get(fact::RBAC).cloned().or_else(|| self.rbac_gap());
        let file = self.aws_auth.file_of(&()).unwrap_or_default().to_owned();
        let owner = self.owner;
        inventory.aws_auth = match (self.aws_auth.into_pairs().next(), gaps.get(fact::AWS_AUTH)) {
            (Some(((), data)), _) => {
                Fact::Known(Some(Arc::new(AwsAuth::parse(data).kept_by(owner).read_from(&file))))
            }
            (None, _) if absent.contains(fact::AWS_AUTH) => Fact::Known(None),
            (None, Some(reason)) => Fact::NotCollected(reason.as_str().into()),
            (None, None) => Fact::default(),
        };
        inventory.admission = match (self.mentions, gaps.get(fact::ADMISSION)) {
            (_, Some(reason)) => Fact::NotCollected(reason.as_str().into()),
            (Some(mentions), None) => Fact::Known(mentions.into_iter().collect()),
            (None, None) => Fact::default(),
        };
        if let Some(((), record)) = self.run.into_pairs().next() {
            inventory.add_record(record);
        }
        let roles = aggregate(self.roles.into_pairs().map(|(_, role)| role).collect());
        let bindings = self.bindings.into_pairs().map(|(_, binding)| binding);
        inventory.rbac = Rbac::new(roles, bindings, rbac_gap);
    }

    /// The API server makes objects of all four kinds itself, the namespaced ones in
    /// `kube-system`. Input without them left out a kind, or `--all-namespaces`.
    fn rbac_gap(&self) -> Option<String> {
        if let Some(file) = &self.truncated {
            return Some(format!("{file} holds one page of a longer list"));
        }
        let cluster_wide = |key: &ObjectKey| key.namespace.is_none();
        let in_system = |key: &ObjectKey| key.namespace.as_deref() == Some(SYSTEM_NAMESPACE);
        let present = [
            ("ClusterRoles", self.roles.get(&ObjectKey::cluster_admin()).is_some()),
            ("ClusterRoleBindings", self.bindings.keys().any(cluster_wide)),
            ("Roles of all namespaces", self.roles.keys().any(in_system)),
            ("RoleBindings of all namespaces", self.bindings.keys().any(in_system)),
        ];
        let missing: Vec<&str> =
            present.iter().filter(|(_, is)| !is).map(|(kind, _)| *kind).collect();
        match missing.len() {
            0 => None,
            4 if self.bindings.keys().next().is_none() => Some("not in the input".to_owned()),
            _ => Some(format!("the input lacks the cluster's {}", missing.join(", "))),
        }
    }
}

/// `None` without `--show-managed-fields`.
fn last_written(object: &Document) -> Option<Timestamp> {
    let managers = object.value.pointer("/metadata/managedFields")?.as_array()?;
    managers.iter().filter_map(|manager| time::timestamp(manager.get("time")?)).max()
}

fn config_map_data(document: &Document) -> Result<BTreeMap<String, String>, InputError> {
    let data = document.parse::<ConfigMap>()?.data;
    Ok(data.into_iter().map(|(key, text)| (key, text.unwrap_or_default())).collect())
}
