//! Sorts documents by their content and puts the inventory together.

use std::collections::BTreeSet;
use std::io::Read;
use std::sync::Arc;

use jiff::Timestamp;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::compute::ComputeDocuments;
use super::eks::EksDocuments;
use super::iam::IamDocuments;
use super::kubernetes::KubernetesDocuments;
use super::logs::LogDocuments;
use super::readiness::ReadinessDocuments;
use super::running::RunningDocuments;
use super::snapshot::{self, Snapshot};
use super::{PLAN_KIND, addons, keys};
use crate::arn::Arn;
use crate::fact::Gaps;
use crate::finding::NotEvaluated;
use crate::helm::Revision;
use crate::inventory::{Inventory, LastChanges};
use crate::syntax::{self, Document, InputError, JsonList, join, stored};

#[derive(Debug, Default)]
pub struct Reader {
    eks: EksDocuments,
    iam: IamDocuments,
    compute: ComputeDocuments,
    kubernetes: KubernetesDocuments,
    logs: LogDocuments,
    running: RunningDocuments,
    readiness: ReadinessDocuments,
    /// For the add-on and key readers: their AWS CLI output, and other Kubernetes objects.
    others: Vec<Document>,
    cluster_names: Vec<(String, Arc<str>)>,
    gaps: Gaps,
    absent: BTreeSet<String>,
    caller: Option<Arn>,
    /// How many lists were opened.
    lists: usize,
    unread: Vec<NotEvaluated>,
    skipped: Vec<String>,
}

impl Reader {
    /// A reader that passes over earlier log events.
    pub fn with_logs_since(since: Option<Timestamp>) -> Self {
        Self { logs: LogDocuments::since(since), ..Self::default() }
    }

    /// Like [`Self::add_file`], for a file of any size that [`super::is_log_file`] has recognised.
    pub fn add_log_file(&mut self, file: &str, source: impl Read) -> Result<usize, InputError> {
        let is_log = self.logs.read_stream(file, source)?;
        if !is_log {
            self.skipped.push(file.to_owned());
        }
        Ok(usize::from(is_log))
    }

    /// Returns how many of the file's documents were recognised.
    pub fn add_file(&mut self, file: &str, bytes: &[u8]) -> Result<usize, InputError> {
        let lists_before = self.lists;
        let text = syntax::decode(file, bytes)?;
        let recognised = match self.add_text(file, &text) {
            Err(_) if is_prose(file, &text) => 0,
            other => other?,
        };
        // An empty list is an answer too.
        if recognised > 0 || self.lists > lists_before {
            return Ok(recognised);
        }
        if is_of_another_kind(file, &text) {
            self.skipped.push(file.to_owned());
        } else {
            let reason = "this file gave nothing. It may be empty, be cut off or hold an error \
                          message. Save it again, or move it away";
            self.unread.push(NotEvaluated { subject: file.to_owned(), reason: reason.to_owned() });
        }
        Ok(recognised)
    }

    /// The files that gave nothing because they are about something else.
    pub fn skipped(&self) -> &[String] {
        &self.skipped
    }

    fn add_text(&mut self, file: &str, text: &str) -> Result<usize, InputError> {
        if let Some(list) = JsonList::of(text) {
            return self.add_json_list(file, list);
        }
        let values = syntax::parse_documents(file, text)?;
        let (several, file) = (values.len() > 1, Arc::<str>::from(file));
        let mut recognised = 0;
        for (index, value) in values.into_iter().enumerate() {
            let path = if several { format!("document {}", index + 1) } else { String::new() };
            recognised += self.add(Document { file: file.clone(), path, value })?;
        }
        Ok(recognised)
    }

    fn add_json_list(&mut self, file: &str, list: JsonList) -> Result<usize, InputError> {
        let JsonList { kind, api_version, metadata, items } = list;
        let head = json!({"kind": kind, "apiVersion": api_version, "metadata": metadata});
        let head = Document::new(file, head);
        self.note_list(&head);
        let mut recognised = 0;
        for (index, item) in items.into_iter().enumerate() {
            let path = format!("items[{index}]");
            let mut value = serde_json::from_str(item.get())
                .map_err(|error| head.error(&path, syntax::json_error(file, &error).cause))?;
            fill_in_kind(&head, &mut value);
            recognised += self.add(Document { file: head.file.clone(), path, value })?;
        }
        Ok(recognised)
    }

    pub fn add_snapshot(&mut self, file: &str, snapshot: Snapshot) -> Result<usize, InputError> {
        self.gaps.extend(snapshot.not_collected);
        self.absent.extend(snapshot.absent);
        self.caller = snapshot.caller;
        self.add_all(&file.into(), "documents", snapshot.documents)
    }

    /// Returns how many documents were recognised: a list holds many.
    pub fn add(&mut self, mut document: Document) -> Result<usize, InputError> {
        if document.kind() == Some(snapshot::KIND) {
            return self.add_snapshot_document(document);
        }
        // A saved plan also has a `cluster`, but holds no facts about it.
        if document.kind() == Some(PLAN_KIND) {
            return Ok(0);
        }
        if let Some((key, items)) = take_items(&mut document) {
            if document.kind().is_some() || items.is_empty() {
                self.note_list(&document);
            }
            return self.add_all(&document.file, &join(&document.path, key), items);
        }
        if document.kind() == Some("ConfigMap") && is_kept_by_a_run(&document) {
            stored::refuse_other_formats(&document)?;
        }
        let is_object = document.kind().is_some() && document.has("metadata");
        let taken = if is_object {
            self.readiness.read_object(&document);
            // Of all Secrets, only Helm's records are of use.
            document.kind() == Some("Secret") && Revision::of(&document.value).is_none()
                || self.running.read_object(&document)
                || self.kubernetes.read(&document)?
        } else {
            self.running.read_answer(&document)
                || self.readiness.read_answer(&document)?
                || self.eks.read(&document)?
                || self.iam.read(&document)?
                || self.compute.read(&document)?
                || self.logs.read(&document)?
        };
        let mut keys = addons::DOCUMENT_KEYS.iter().chain(keys::DOCUMENT_KEYS);
        let for_others = !taken && (is_object || keys.any(|key| document.has(key)));
        if taken || for_others {
            self.note_cluster_name(&document);
        }
        if for_others {
            self.others.push(document);
        }
        Ok(usize::from(taken || for_others))
    }

    fn add_all(
        &mut self,
        file: &Arc<str>,
        path: &str,
        values: Vec<Value>,
    ) -> Result<usize, InputError> {
        let mut recognised = 0;
        for (index, value) in values.into_iter().enumerate() {
            let path = format!("{path}[{index}]");
            recognised += self.add(Document { file: file.clone(), path, value })?;
        }
        Ok(recognised)
    }

    fn add_snapshot_document(&mut self, mut document: Document) -> Result<usize, InputError> {
        let version: u32 = document.field("format_version")?;
        if version != snapshot::FORMAT_VERSION {
            let cause = format!("snapshot format {version} needs a newer ekshift than this one");
            return Err(document.error("format_version", cause));
        }
        let documents = document.value.get_mut("documents").and_then(Value::as_array_mut);
        let documents = documents.map(std::mem::take).unwrap_or_default();
        self.add_snapshot(&document.file, Snapshot { documents, ..document.parse()? })
    }

    fn note_list(&mut self, list: &Document) {
        self.lists += 1;
        self.kubernetes.note_list(list);
        self.running.note_list(list);
        self.readiness.note_list(list);
        if let Some(key) = stray_key(list) {
            let reason = format!(
                "the line that begins with `{key}` is no part of the list, which may therefore be \
                 incomplete. Save it again without 2>&1"
            );
            self.unread.push(NotEvaluated { subject: list.file.to_string(), reason });
        }
    }

    fn note_cluster_name(&mut self, document: &Document) {
        let inner = ["nodegroup", "fargateProfile", "accessEntry", "addon"]
            .into_iter()
            .find_map(|key| document.value.get(key));
        if let Some(name) =
            inner.unwrap_or(&document.value).get("clusterName").and_then(Value::as_str)
        {
            self.cluster_names.push((name.to_owned(), document.file.clone()));
        }
    }

    fn refuse_other_clusters(&self) -> Result<(), InputError> {
        let first = self.cluster_names.first().map(|(name, file)| (name.as_str(), &**file));
        let Some((ours, our_file)) = self.eks.cluster_name().or(first) else { return Ok(()) };
        match self.cluster_names.iter().find(|(name, _)| name != ours) {
            None => Ok(()),
            Some((name, file)) => Err(InputError::new(
                file,
                format!(
                    "this is about the cluster {name}, but {our_file} is about {ours}; give one \
                     cluster's files, or use `ekshift fleet` for several"
                ),
            )),
        }
    }

    pub fn finish(mut self) -> Result<Inventory, InputError> {
        self.refuse_other_clusters()?;
        let changes = LastChanges {
            entries: std::mem::take(&mut self.eks.entries_changed),
            aws_auth: self.kubernetes.aws_auth_changed,
        };
        let mut inventory = Inventory {
            caller: self.caller,
            unread_files: self.unread.into(),
            ..Inventory::default()
        };
        self.eks.finish(&mut inventory, &self.gaps)?;
        self.iam.finish(&mut inventory, &self.gaps, &self.absent);
        self.compute.finish(&mut inventory, &self.gaps);
        self.kubernetes.finish(&mut inventory, &self.gaps, &self.absent);
        inventory.addons = Arc::new(addons::read(&self.others, &self.gaps, &inventory)?);
        inventory.keys = Arc::new(keys::read(&self.others, &self.gaps)?);
        inventory.running = Arc::new(self.running.finish(&inventory, &self.gaps));
        inventory.readiness = Arc::new(self.readiness.finish(&self.gaps));
        self.logs.finish(&mut inventory, &changes)?;
        Ok(inventory)
    }
}

fn is_kept_by_a_run(object: &Document) -> bool {
    object.namespace() == Some("kube-system")
        && object.name().is_some_and(|name| name.starts_with("ekshift-"))
}

/// Text that does not parse and has no structure either, as an error message has none.
fn is_prose(file: &str, text: &str) -> bool {
    !text.lines().any(has_structure) && syntax::parse_documents(file, text).is_err()
}

/// One bracket after a key does not count, since the AWS CLI begins a complaint with `aws: [ERROR]`.
fn has_structure(line: &str) -> bool {
    let value = line.split_once(": ").map_or("", |(_, value)| value);
    line.starts_with([' ', '\t', '-', '{', '['])
        || ["{", "&", "[["].iter().any(|opening| value.starts_with(opening))
}

/// JSON that parses is whole. As YAML, an error message is only strings, and a list that is cut
/// off has `items` but no `kind`, which kubectl prints last.
fn is_of_another_kind(file: &str, text: &str) -> bool {
    if serde_json::from_str::<IgnoredAny>(text).is_ok() {
        return true;
    }
    let documents = syntax::parse_documents(file, text).unwrap_or_default();
    documents.iter().filter_map(Value::as_object).any(|fields| {
        !fields.contains_key("items") && fields.values().any(|it| !it.is_string() && !it.is_null())
    })
}

/// With `2>&1`, a command's complaint lands beside its list, and is often sound YAML.
fn stray_key(list: &Document) -> Option<&String> {
    let mut keys = list.value.as_object()?.keys();
    keys.find(|key| !["apiVersion", "kind", "metadata", "items"].contains(&key.as_str()))
}

/// Opens a Kubernetes list or a bare array, such as `jq --slurp` makes.
fn take_items(document: &mut Document) -> Option<(&'static str, Vec<Value>)> {
    if let Value::Array(items) = &mut document.value {
        return Some(("", std::mem::take(items)));
    }
    document.kind()?.strip_suffix("List")?;
    let mut items = std::mem::take(document.value.get_mut("items")?.as_array_mut()?);
    items.iter_mut().for_each(|item| fill_in_kind(document, item));
    Some(("items", items))
}

/// The API's own typed lists leave the kind off their items.
fn fill_in_kind(list: &Document, item: &mut Value) {
    let kind = list.kind().and_then(|kind| kind.strip_suffix("List")).filter(|it| !it.is_empty());
    if let (Some(kind), Some(item)) = (kind, item.as_object_mut()) {
        item.entry("kind").or_insert_with(|| kind.into());
        item.entry("apiVersion").or_insert_with(|| list.value["apiVersion"].clone());
    }
}
