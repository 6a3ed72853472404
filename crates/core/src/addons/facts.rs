//! What the input says about add-ons.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::catalogue::{Catalogue, Compatibility, Schema};
use super::objects::{NAMESPACE, ObjectName, Objects};
use super::settings::flatten;
use super::stock::{Companion, Need};
use super::{
    AddonAction, AddonChange, AddonVersion, Comparison, Stock, Unfinished, Values, parse_values,
    patched,
};
use crate::input::{Answers, Document, Gaps, InputError, null_as_default};
use crate::inventory::{Listing, Lookup, NOT_IN_INPUT};
use crate::{Arn, Inventory};

/// Top-level keys of the documents that [`AddonFacts::read`] takes.
pub(crate) const DOCUMENT_KEYS: &[&str] = &["addon", "addons", "configurationSchema", ABSENT_KEY];

/// A snapshot's list of the [`ObjectName`]s that were asked for and do not exist.
pub const ABSENT_KEY: &str = "absentAddonObjects";

/// Keys of a snapshot's `not_collected`.
pub mod fact {
    pub const ADDONS: &str = "addons";
    pub const CATALOGUE: &str = "addon-catalogue";
    pub const OBJECTS: &str = "addon-objects";
}

/// An add-on that EKS manages, as DescribeAddon tells it.
#[derive(Debug, Clone, PartialEq)]
pub struct ManagedAddon {
    pub version: AddonVersion,
    pub status: String,
    /// Exactly as EKS stores them, which is what Terraform compares.
    pub raw_values: Option<String>,
    pub values: Values,
    pub role: Option<Arn>,
    pub has_pod_identity: bool,
}

impl ManagedAddon {
    /// Reads the reply of DescribeAddon, and returns the add-on with its name.
    pub fn read(document: &Document) -> Result<(String, Self), InputError> {
        let described: Described = document.field("addon")?;
        let raw_values = described.configuration_values.filter(|text| !text.trim().is_empty());
        let values = parse_values(&document.file, raw_values.as_deref().unwrap_or_default())
            .map_err(|error| document.error("addon.configurationValues", error.cause))?;
        let addon = Self {
            version: described.addon_version,
            status: described.status.unwrap_or_else(|| "ACTIVE".to_owned()),
            raw_values,
            values,
            role: described.service_account_role_arn,
            has_pod_identity: !described.pod_identity_associations.is_empty(),
        };
        Ok((described.addon_name, addon))
    }

    /// Takes on what EKS is told by `change`.
    pub(super) fn store(&mut self, change: &AddonChange) {
        (self.version, self.raw_values) = (change.version.clone(), change.values_text());
        (self.values, self.role) = (change.values.clone(), change.role.clone());
    }
}

#[derive(Debug, Clone, Default)]
pub struct AddonFacts {
    /// An add-on that is listed but not described is in `undescribed` instead.
    pub managed: Listing<String, ManagedAddon>,
    pub(super) undescribed: BTreeSet<String>,
    pub(super) records: BTreeMap<String, Arc<Unfinished>>,
    pub catalogue: Arc<Catalogue>,
    /// Those of the three core add-ons.
    pub(super) objects: BTreeMap<ObjectName, Arc<Value>>,
    pub(super) absent: BTreeSet<ObjectName>,
    /// The kind and metadata of every other Deployment and DaemonSet.
    pub(super) workloads: Arc<[Value]>,
    pub(super) gaps: Gaps,
    is_ipv6: bool,
}

impl AddonFacts {
    pub fn read(
        documents: &[Document],
        gaps: &Gaps,
        inventory: &Inventory,
    ) -> Result<Self, InputError> {
        let mut reader = FactReader::default();
        documents.iter().try_for_each(|document| reader.add(document))?;
        let mut items: BTreeMap<_, _> = reader.described.into_pairs().collect();
        // During an update, DescribeAddon may still give the old version and values.
        for (name, addon) in items.iter_mut().filter(|(_, addon)| addon.status == "UPDATING") {
            let record = reader
                .records
                .get(name)
                .filter(|it| it.previous.as_ref().is_some_and(|it| it.is_stored_in(addon)));
            record
                .and_then(|it| it.action.change())
                .into_iter()
                .for_each(|change| addon.store(change));
        }
        let undescribed =
            reader.listed.into_iter().filter(|name| !items.contains_key(name)).collect();
        let unlisted = (!reader.is_fully_listed).then(|| NOT_IN_INPUT.to_owned());
        let family = inventory
            .cluster()
            .and_then(|it| it.described.pointer("/kubernetesNetworkConfig/ipFamily"));
        Ok(Self {
            managed: Listing { items, gap: gaps.get(fact::ADDONS).cloned().or(unlisted) },
            undescribed,
            records: reader.records,
            catalogue: Arc::new(reader.catalogue),
            objects: reader.objects,
            absent: reader.absent,
            workloads: reader.workloads.into(),
            gaps: gaps.clone(),
            is_ipv6: family.is_some_and(|family| family == "ipv6"),
        })
    }

    /// `Absent` if EKS does not manage it.
    pub fn find(&self, name: &str) -> Lookup<'_, &ManagedAddon> {
        if self.undescribed.contains(name) {
            return Lookup::Unknown("it is listed as managed, but not described in the input");
        }
        self.managed.get(name)
    }

    /// `None` unless this is a core add-on whose workload is in the input.
    pub fn objects_of(&self, name: &str) -> Option<Objects> {
        Objects::pick(Stock::of(name)?, self.objects.values().cloned())
    }

    /// `None` unless this is a core add-on whose workload is in the input.
    pub fn compare(&self, name: &str) -> Option<Comparison> {
        let stored = self.find(name).found().map(|addon| &addon.values);
        Some(Comparison::new(self.objects_of(name)?, self.is_ipv6, stored))
    }

    /// The objects that may hold edits, and are neither in the input nor known to be absent.
    pub fn uncollected(&self, objects: &Objects) -> Vec<&'static ObjectName> {
        self.uncollected_companions(objects).map(|companion| &companion.object).collect()
    }

    pub(super) fn uncollected_companions(
        &self,
        objects: &Objects,
    ) -> impl Iterator<Item = &'static Companion> {
        let is_too_new = |since| objects.version().is_some_and(|version| version < since);
        objects.stock.companions.iter().filter(move |companion| {
            let name = &companion.object;
            !(objects.companions.contains_key(name) || self.absent.contains(name))
                && companion.need != Need::Optional
                && !companion.since.clone().is_some_and(is_too_new)
        })
    }

    /// The step that was begun on this add-on and took effect, but was not checked.
    pub fn unfinished(&self, name: &str) -> Option<&Unfinished> {
        let record = self.records.get(name)?;
        let took_effect = match (&record.action, self.find(name).found()) {
            (AddonAction::Patch { patch, .. }, None) => {
                patched(&self.objects_of(name)?.workload, patch) == Ok(None)
            }
            (action, addon) => action.change()?.is_stored_in(addon?),
        };
        took_effect.then_some(record)
    }

    pub fn is_ipv6(&self) -> bool {
        self.is_ipv6
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Described {
    addon_name: String,
    addon_version: AddonVersion,
    status: Option<String>,
    configuration_values: Option<String>,
    service_account_role_arn: Option<Arn>,
    #[serde(default, deserialize_with = "null_as_default")]
    pod_identity_associations: Vec<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Offered {
    addon_name: String,
    #[serde(default, deserialize_with = "null_as_default")]
    addon_versions: Vec<OfferedVersion>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct OfferedVersion {
    addon_version: String,
    #[serde(default, deserialize_with = "null_as_default")]
    compatibilities: Vec<Compatibility>,
}

#[derive(Default)]
struct FactReader<'a> {
    listings: Answers<(), BTreeSet<String>>,
    listed: BTreeSet<String>,
    is_fully_listed: bool,
    described: Answers<String, ManagedAddon>,
    catalogue: Catalogue,
    /// Most versions share their schema with others.
    schemas: HashMap<&'a str, Arc<Schema>>,
    contents: Answers<ObjectName, Value>,
    objects: BTreeMap<ObjectName, Arc<Value>>,
    absent: BTreeSet<ObjectName>,
    workloads: Vec<Value>,
    records: BTreeMap<String, Arc<Unfinished>>,
}

impl<'a> FactReader<'a> {
    fn add(&mut self, document: &'a Document) -> Result<(), InputError> {
        if let Some(record) = Unfinished::from_config_map(&document.value) {
            let damaged = |error| {
                document
                    .error("data", format!("the record of an unfinished step is damaged: {error}"))
            };
            let record = record.map_err(damaged)?;
            self.records.insert(record.action.addon().to_owned(), record.into());
            Ok(())
        } else if document.kind().is_some() {
            self.add_object(document)
        } else if document.has("addon") {
            self.add_described(document)
        } else if document.has("configurationSchema") {
            self.add_schema(document)
        } else if document.has(ABSENT_KEY) {
            document.field(ABSENT_KEY).map(|names: Vec<ObjectName>| self.absent.extend(names))
        } else if document.value["addons"].get(0).is_some_and(Value::is_object) {
            self.add_offers(document)
        } else if document.value["addons"].is_array() {
            self.add_listing(document)
        } else {
            // A target file has a map under `addons`, and may lie in the same folder.
            Ok(())
        }
    }

    fn add_listing(&mut self, document: &Document) -> Result<(), InputError> {
        let names: BTreeSet<String> = document.field("addons")?;
        self.listed.extend(names.iter().cloned());
        // DescribeAddonVersions prints an empty list in the same way, for an unknown add-on.
        if !document.is_truncated() && !names.is_empty() {
            self.listings.insert((), names, document, "the list of add-ons")?;
        }
        self.is_fully_listed |= !document.is_truncated();
        Ok(())
    }

    fn add_described(&mut self, document: &Document) -> Result<(), InputError> {
        let (name, addon) = ManagedAddon::read(document)?;
        self.described.insert(name.clone(), addon, document, format_args!("the add-on {name}"))
    }

    fn add_offers(&mut self, document: &Document) -> Result<(), InputError> {
        for addon in document.field::<Vec<Offered>>("addons")? {
            let versions = self.catalogue.versions.entry(addon.addon_name).or_default();
            for offered in addon.addon_versions {
                // Marketplace add-ons number their versions in many ways.
                if let Ok(version) = offered.addon_version.parse() {
                    versions.entry(version).or_default().extend(offered.compatibilities);
                }
            }
        }
        Ok(())
    }

    fn add_schema(&mut self, document: &'a Document) -> Result<(), InputError> {
        let text = document.field::<Option<&str>>("configurationSchema")?.unwrap_or_default();
        let schema = match self.schemas.get(text) {
            Some(schema) => schema.clone(),
            None => Arc::new(Schema::parse(text).map_err(|error| {
                document.error("configurationSchema", format!("this is not JSON: {error}"))
            })?),
        };
        self.schemas.insert(text, schema.clone());
        let key = (document.field("addonName")?, document.field("addonVersion")?);
        self.catalogue.schemas.insert(key, schema);
        Ok(())
    }

    fn add_object(&mut self, document: &Document) -> Result<(), InputError> {
        let (name, object) = (ObjectName::of(&document.value), &document.value);
        let stock = Stock::all().iter().find(|stock| stock.object_names().any(|it| *it == name));
        let Some(stock) = stock.filter(|_| document.namespace().is_none_or(|it| it == NAMESPACE))
        else {
            if matches!(name.kind.as_str(), "Deployment" | "DaemonSet") {
                self.workloads
                    .push(serde_json::json!({"kind": name.kind, "metadata": object["metadata"]}));
            }
            return Ok(());
        };
        let shared = Arc::new(object.clone());
        // Two copies may differ in their status and in what the server fills in.
        let content = match Objects::pick(stock, [shared.clone()]) {
            Some(objects) if super::objects::containers(object).next().is_some() => {
                let mut settings = flatten(&objects);
                settings.retain(|name, it| !super::equality::same(name, Some(it), None));
                serde_json::json!([settings, objects.version()])
            }
            Some(_) => {
                return Err(document
                    .error("spec.template.spec.containers", format!("{name} has no containers")));
            }
            None => serde_json::json!([
                object.get("data"),
                super::annotation(object, super::ROLE_ANNOTATION)
            ]),
        };
        self.contents.insert(name.clone(), content, document, &name)?;
        self.objects.insert(name, shared);
        Ok(())
    }
}
