//! A cluster and what belongs to it. Most of it is kept as the JSON that EKS answers with.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::entry::{Entries, EntryType};
use super::updates::Update;
use crate::auth::directory::Principal;
use crate::aws::{Error, Outcome};
use crate::json::{Loose, merge};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    ConfigMap,
    Dual,
    Api,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::ConfigMap => "CONFIG_MAP",
            Self::Dual => "API_AND_CONFIG_MAP",
            Self::Api => "API",
        }
    }

    pub fn parse(name: &str) -> Outcome<Self> {
        let found =
            [Self::ConfigMap, Self::Dual, Self::Api].into_iter().find(|it| it.name() == name);
        found.ok_or_else(|| Error::parameter(format!("Unknown authentication mode {name}")))
    }

    pub fn next(self) -> Option<Self> {
        match self {
            Self::ConfigMap => Some(Self::Dual),
            Self::Dual => Some(Self::Api),
            Self::Api => None,
        }
    }
}

#[derive(Clone, Default)]
pub struct Cluster {
    pub description: Value,
    /// As it was when it created the cluster. Nobody if it declined its rights.
    pub creator: Option<Principal>,
    pub entries: Entries,
    pub node_groups: BTreeMap<String, Value>,
    pub fargate_profiles: BTreeMap<String, Value>,
    pub addons: BTreeMap<String, Value>,
    pub pod_identities: BTreeMap<String, Value>,
    pub updates: Vec<Update>,
}

impl Cluster {
    pub fn new(description: Value) -> Self {
        Self { description, ..Self::default() }
    }

    pub fn name(&self) -> &str {
        self.description.text("/name")
    }

    pub fn version(&self) -> &str {
        self.description.text("/version")
    }

    pub fn key(&self) -> Option<&str> {
        self.description.at("/encryptionConfig/0/provider/keyArn").as_str()
    }

    pub fn mode(&self) -> Mode {
        Mode::parse(self.description.text("/accessConfig/authenticationMode")).unwrap_or_default()
    }

    pub fn set_mode(&mut self, mode: Mode) {
        self.change(&json!({"accessConfig": {"authenticationMode": mode.name()}}));
    }

    pub fn change(&mut self, patch: &Value) {
        merge(&mut self.description, patch);
    }

    pub fn running_update(&self) -> Option<&Update> {
        self.updates.iter().find(|update| update.owner.is_none() && update.is_running())
    }

    /// The roles of managed node groups and Fargate profiles, with the entry that EKS gives each.
    pub fn managed_roles(&self) -> Vec<(String, EntryType)> {
        self.node_groups.values().chain(self.fargate_profiles.values()).map(managed_role).collect()
    }

    /// The same cluster under another name.
    pub fn renamed(&self, name: &str) -> Self {
        let mut copy = self.clone();
        let arn = self.description.text("/arn").trim_end_matches(self.name());
        copy.change(&json!({"name": name, "arn": format!("{arn}{name}")}));
        let parts = [&mut copy.node_groups, &mut copy.fargate_profiles, &mut copy.addons];
        for part in parts.into_iter().flat_map(BTreeMap::values_mut) {
            merge(part, &json!({"clusterName": name}));
        }
        copy
    }
}

/// A Windows node group with a custom AMI is taken for Linux, as users report of EKS.
pub fn managed_role(compute: &Value) -> (String, EntryType) {
    if let Some(role) = compute.at("/podExecutionRoleArn").as_str() {
        return (role.into(), EntryType::FargateLinux);
    }
    let windows = compute.text("/amiType").starts_with("WINDOWS");
    let kind = if windows { EntryType::Ec2Windows } else { EntryType::Ec2Linux };
    (compute.text("/nodeRole").into(), kind)
}

/// The minor of `1.32` or of `v1.19.2-eksbuild.1`.
pub fn minor(version: &str) -> u32 {
    version.split('.').nth(1).and_then(|minor| minor.parse().ok()).unwrap_or_default()
}
