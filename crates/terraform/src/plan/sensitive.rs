//! Keeps what the plan marks as sensitive out of findings.
//!
//! The JSON holds such values in the clear, and the rules judge them like any other. They are
//! taken out of the finished text, in one place, so that no rule can forget to.

use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use ekshift_core::{Arn, syntax};
use serde_json::Value;

use super::document::{Outline, ResourceChange};
use super::values::parse;
use super::{Kind, Resource, TerraformPlan, Values};

pub const HIDDEN: &str = "(sensitive)";

/// Every cluster has these, and findings cannot be told without them.
const COMMON_WORDS: &str = "system:masters system:nodes system:bootstrappers aws-auth kube-system \
                            ConfigMap v1 system:node:{{EC2PrivateDNSName}}";

/// The attributes in which a plan may show openly what a sensitive document also holds.
const NAMING: [&str; 6] =
    ["arn", "name", "principal_arn", "addon_name", "data", "yaml_body_parsed"];

/// Documents within documents, such as `mapRoles` in a manifest, are opened this deep.
const MAX_NESTING: usize = 3;

#[derive(Debug, Default)]
pub struct Secrets {
    /// The longest first.
    texts: Vec<String>,
    /// Finds all of `texts` in one pass. Without it, each is looked for by itself.
    finder: Option<AhoCorasick>,
    /// Addresses, names and ARNs that the plan shows openly. A secret that is by chance a part of
    /// one stays, since hiding it there would only give it away.
    public: BTreeSet<String>,
}

impl Secrets {
    /// A marked value is always hidden. So is each value in a marked YAML or JSON document,
    /// unless the plan shows that one unmarked elsewhere.
    pub fn of(plan: &TerraformPlan) -> Self {
        let (mut whole, mut pieces) = (BTreeSet::new(), BTreeSet::new());
        // Nothing of an instance or a launch template is shown, such as its boot script.
        for resource in plan.resources.iter().filter(|it| it.kind != Kind::Machine) {
            let mut own = BTreeSet::new();
            let ResourceChange { before, after, outline, .. } = resource.change;
            let Outline { before_sensitive, after_sensitive, .. } = &**outline;
            for (value, mask) in [(before, before_sensitive), (after, after_sensitive)] {
                if mask.as_ref().is_some_and(|mask| mask.get().contains("true")) {
                    marked(&parse(value.as_ref()), &parse(mask.as_ref()), &mut own);
                }
            }
            if !own.is_empty() && is_looked_into(resource) {
                own.iter().for_each(|text| split(text, MAX_NESTING, &mut pieces));
                whole.extend(own);
            }
        }
        if whole.is_empty() {
            return Self::default();
        }
        let mut public = public_words(plan, &whole);
        pieces.retain(|piece| !public.contains(piece));
        public.retain(|word| !whole.contains(word));
        public.extend(plan.resources.iter().map(|resource| resource.address.to_string()));
        let mut all: Vec<String> = whole.into_iter().chain(pieces).collect();
        // Quoted text is shown escaped.
        all.extend(all.clone().iter().map(|text| Value::from(&**text).to_string()));
        all.sort_by_key(|text| std::cmp::Reverse(text.len()));
        Self { finder: AhoCorasick::new(&all).ok(), texts: all, public }
    }

    pub fn hide(&self, text: &str) -> String {
        let found: BTreeSet<usize> = match &self.finder {
            Some(all) => {
                all.find_overlapping_iter(text).map(|it| it.pattern().as_usize()).collect()
            }
            None => (0..self.texts.len()).collect(),
        };
        let secrets = found.into_iter().filter_map(|at| self.texts.get(at));
        secrets.fold(text.to_owned(), |text, secret| replace_words(text, secret, &self.public))
    }
}

/// No rule reads an application's manifest, whose many words would garble findings.
fn is_looked_into(resource: &Resource) -> bool {
    match resource.kind {
        Kind::ConfigMap | Kind::ConfigMapData | Kind::Manifest | Kind::KubectlManifest => {
            let is_read =
                |side: &&Values| side.mentions("aws-auth") || side.mentions("rbac.authorization");
            [&resource.before, resource.after()].iter().any(is_read)
        }
        _ => true,
    }
}

fn marked(value: &Value, mask: &Value, found: &mut BTreeSet<String>) {
    match mask {
        Value::Bool(true) => leaves(value, found),
        Value::Array(masks) => {
            masks.iter().enumerate().for_each(|(at, mask)| marked(&value[at], mask, found));
        }
        Value::Object(masks) => {
            masks.iter().for_each(|(key, mask)| marked(&value[key], mask, found))
        }
        _ => {}
    }
}

fn leaves(value: &Value, found: &mut BTreeSet<String>) {
    match value {
        Value::String(text) if !text.trim().is_empty() => _ = found.insert(text.clone()),
        Value::Number(number) => _ = found.insert(number.to_string()),
        Value::Array(items) => items.iter().for_each(|item| leaves(item, found)),
        Value::Object(fields) => fields.values().for_each(|field| leaves(field, found)),
        _ => {}
    }
}

/// The parts of `text` that a finding could show without the rest.
fn split(text: &str, depth: usize, found: &mut BTreeSet<String>) {
    if let Ok(arn) = text.parse::<Arn>() {
        found.extend([arn.canonical().as_str(), arn.name(), arn.account()].map(str::to_owned));
        found.remove("");
    } else if let Some((fixed, _)) = text.split_once("{{").filter(|_| !text.contains('\n')) {
        found.extend(Some(fixed.to_owned()).filter(|fixed| fixed.len() > 3));
    }
    if depth == 0 || !(text.contains('\n') || text.contains(": ") || text.starts_with(['{', '['])) {
        return;
    }
    let mut inner = BTreeSet::new();
    match syntax::parse_documents("", text) {
        Ok(documents) if !documents.iter().any(Value::is_string) => {
            documents.iter().for_each(|document| leaves(document, &mut inner));
        }
        _ => {
            let words = text.split(|c: char| c.is_whitespace() || "\"',[]".contains(c));
            inner.extend(words.filter(|w| w.len() > 3 && !w.ends_with(':')).map(str::to_owned));
        }
    }
    inner.iter().for_each(|text| split(text, depth - 1, found));
    found.extend(inner);
}

fn public_words(plan: &TerraformPlan, secret: &BTreeSet<String>) -> BTreeSet<String> {
    let mut shown: BTreeSet<String> = COMMON_WORDS.split_whitespace().map(str::to_owned).collect();
    for values in plan.resources.iter().flat_map(|resource| [&resource.before, resource.after()]) {
        NAMING.iter().for_each(|name| leaves(&values.get(name), &mut shown));
    }
    shown.retain(|text| !secret.contains(text));
    let mut public = shown.clone();
    shown.iter().for_each(|text| split(text, MAX_NESTING, &mut public));
    public
}

/// Replaces `secret` where it is not just a part of a longer word.
fn replace_words(text: String, secret: &str, public: &BTreeSet<String>) -> String {
    if !text.contains(secret) {
        return text;
    }
    let (mut result, mut done) = (String::new(), 0);
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    for (at, _) in text.match_indices(secret) {
        let end = at + secret.len();
        let joined = (text[..at].ends_with(is_word) && secret.starts_with(is_word))
            || (text[end..].starts_with(is_word) && secret.ends_with(is_word));
        // A long secret is no chance part of a word, and an account id may fill a template.
        let is_filled = text[end..].bytes().take_while(u8::is_ascii_digit).count() >= 12;
        let is_secret = !joined || secret.len() >= 12 || is_filled;
        if is_secret && !public.contains(word_around(&text, at..end)) {
            result.extend([&text[done..at], HIDDEN]);
            done = end;
        }
    }
    result + &text[done..]
}

fn word_around(text: &str, part: Range<usize>) -> &str {
    let before = text[..part.start].rsplit(char::is_whitespace).next().unwrap_or_default();
    let after = text[part.end..].split(char::is_whitespace).next().unwrap_or_default();
    text[part.start - before.len()..part.end + after.len()].trim_matches([',', ';', ':', '(', ')'])
}
