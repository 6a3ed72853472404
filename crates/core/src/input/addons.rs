//! Reads what the input says about add-ons.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use super::installs::InstallReader;
use crate::addons::catalogue::Compatibility;
use crate::addons::equality::same;
use crate::addons::objects::containers;
use crate::addons::settings::flatten_one;
use crate::addons::{
    ABSENT_KEY, AddonAction, AddonFacts, Catalogue, ClusterTraits, ManagedAddon, NAMESPACE,
    ObjectName, Objects, RELEASE_KEY, ROLE_ANNOTATION, Schema, Stock, Unfinished, annotation,
    clean, fact,
};
use crate::fact::{Gaps, Listing, NOT_IN_INPUT};
use crate::inventory::Inventory;
use crate::syntax::{Answers, Document, InputError, null_as_default};

/// Top-level keys of the documents that [`read`] takes.
pub(super) const DOCUMENT_KEYS: &[&str] =
    &["addon", "addons", "configurationSchema", ABSENT_KEY, RELEASE_KEY];

const UNDESCRIBED: &str = "it is listed as managed, but not described in the input";

pub(super) fn read(
    documents: &[Document],
    gaps: &Gaps,
    inventory: &Inventory,
) -> Result<AddonFacts, InputError> {
    let mut reader = FactReader::default();
    documents.iter().try_for_each(|document| reader.add(document))?;
    let mut items: BTreeMap<_, _> = reader.described.into_pairs().collect();
    // During an update, DescribeAddon may still give the old version and values.
    for (name, addon) in items.iter_mut().filter(|(_, addon)| addon.status == "UPDATING") {
        let record = reader
            .records
            .get(name)
            .filter(|it| it.previous.as_ref().is_some_and(|it| it.is_stored_in(addon)));
        record.and_then(|it| it.action.change()).into_iter().for_each(|change| addon.store(change));
    }
    let mut undescribed = reader.unreadable;
    items.retain(|name, _| !undescribed.contains_key(name));
    for name in reader.listed.into_iter().filter(|name| !items.contains_key(name)) {
        let reason = gaps.get(&fact::addon(&name)).map_or(UNDESCRIBED, String::as_str).to_owned();
        undescribed.entry(name).or_insert(reason);
    }
    let unlisted = (!reader.is_fully_listed).then(|| NOT_IN_INPUT.to_owned());
    let described = inventory.cluster().map_or(&Value::Null, |cluster| &cluster.described);
    let traits = ClusterTraits {
        is_ipv6: described["kubernetesNetworkConfig"]["ipFamily"] == "ipv6",
        endpoint: described["endpoint"].as_str().map(Value::from),
    };
    // A workload that is being replaced may be gone, and counts as it was until the step is done.
    for record in reader.records.values().filter(|it| matches!(it.action, AddonAction::Replace(_)))
    {
        reader.objects.extend(record.objects.iter().map(|it| (ObjectName::of(it), it.clone())));
    }
    let mut facts = AddonFacts {
        managed: Listing { items, gap: gaps.get(fact::ADDONS).cloned().or(unlisted) },
        undescribed,
        records: reader.records,
        catalogue: Arc::new(reader.catalogue),
        objects: reader.objects,
        absent: reader.absent,
        gaps: gaps.clone(),
        traits,
        is_from_a_live_read: documents.iter().any(|document| document.has(ABSENT_KEY)),
        ..AddonFacts::default()
    };
    reader.installs.finish(&mut facts);
    Ok(facts)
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
    /// The add-ons whose description could not be read, each with the error.
    unreadable: BTreeMap<String, String>,
    catalogue: Catalogue,
    /// Most versions share their schema with others.
    schemas: HashMap<&'a str, Option<Arc<Schema>>>,
    contents: Answers<ObjectName, Value>,
    objects: BTreeMap<ObjectName, Arc<Value>>,
    absent: BTreeSet<ObjectName>,
    installs: InstallReader<'a>,
    records: BTreeMap<String, Arc<Unfinished>>,
}

impl<'a> FactReader<'a> {
    fn add(&mut self, document: &'a Document) -> Result<(), InputError> {
        if let Some(record) = Unfinished::from_config_map(&document.value) {
            let damaged = |error| {
                document.error(
                    "data",
                    format!(
                        "the record of an unfinished step is damaged: {error}. {}",
                        crate::syntax::stored::IF_DAMAGED
                    ),
                )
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
        } else if document.has(RELEASE_KEY) {
            self.installs.add_release(document)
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

    /// One that cannot be read costs only itself, as long as it says which it is.
    fn add_described(&mut self, document: &Document) -> Result<(), InputError> {
        match ManagedAddon::read(document) {
            Ok((name, addon)) => {
                let what = format!("the add-on {name}");
                self.described.insert(name, addon, document, what)
            }
            Err(error) => {
                let Some(name) = document.value["addon"]["addonName"].as_str() else {
                    return Err(error);
                };
                self.unreadable.insert(name.to_owned(), error.to_string());
                Ok(())
            }
        }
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
        let version = document.field::<&str>("addonVersion")?.parse();
        let schema = self.schemas.entry(text).or_insert_with(|| Schema::parse(text).map(Arc::new));
        // A plan that needs a schema which is left out here says that there is no usable one.
        if let (Ok(version), Some(schema)) = (version, schema) {
            self.catalogue.schemas.insert((document.field("addonName")?, version), schema.clone());
        }
        Ok(())
    }

    fn add_object(&mut self, document: &'a Document) -> Result<(), InputError> {
        let name = ObjectName::of(&document.value);
        let is_in_namespace = document.namespace().is_none_or(|it| it == NAMESPACE);
        let stock = Stock::all().iter().find(|stock| is_in_namespace && stock.has(&name));
        if stock.is_none_or(|stock| !stock.is_core) {
            self.installs.add_object(document);
        }
        let Some(stock) = stock else { return Ok(()) };
        if name.is_workload() && containers(&document.value).next().is_none() {
            // A snapshot may hold just the outline of any but a core add-on's.
            if !stock.is_core {
                return Ok(());
            }
            let cause = format!("{name} has no containers");
            return Err(document.error("spec.template.spec.containers", cause));
        }
        let mut object = document.value.clone();
        clean(stock, &mut object);
        let object = Arc::new(object);
        // Two copies may differ in their status and in what the server fills in.
        let content = if name.is_workload() {
            let mut settings = flatten_one(stock, &name, &object);
            settings.retain(|name, it| !stock.ignores(name) && !same(name, Some(it), None));
            let version = Objects::pick(stock, [object.clone()]).and_then(|it| it.version());
            serde_json::json!([settings, version])
        } else {
            serde_json::json!([object.get("data"), annotation(&object, ROLE_ANNOTATION)])
        };
        self.contents.insert(name.clone(), content, document, &name)?;
        self.objects.insert(name, object);
        Ok(())
    }
}
