//! The cluster's KMS key. Code that lacks it replaces a cluster that has one.

use ekshift_core::encryption::RewriteRecord;
use ekshift_core::text::{self, shell_word};
use ekshift_core::{Arn, Inventory};
use jiff::SignedDuration;

use super::cut::Cut;
use super::draft::Draft;
use super::home::Home;
use super::passing::{self, Passed};
use super::resources::arn_code;
use super::variables::Variable;
use super::{mode, rules};
use crate::dialect::{KeyInputs, KeyValue};
use crate::hcl::{Block, Code, quote};
use crate::root::{CodePath, Evaluated, Root};

/// Encrypting can outlast the provider's 60 minutes.
const KEY_TIMEOUT: (&str, SignedDuration) = ("3h", SignedDuration::from_hours(3));
const BLOCK: &str = "encryption_config";

const KEY: Variable = Variable {
    name: "kms_key_arn",
    description: "The cluster's KMS key. Unsetting it replaces the cluster.",
    kind: "string",
};

/// Whether the cluster has a key that this code, applied as it is, may take away.
pub(super) fn is_lacking(draft: &Draft, home: &Home, live: &Inventory) -> bool {
    let is_held = home.cluster.text("/encryption_config/0/provider/0/key_arn").is_some();
    // A state that has been refreshed holds the key whatever the code says.
    live.key_arn.is_some() && (!is_held || is_encryption_on(draft, home) == Some(false))
}

pub(super) fn write(draft: &mut Draft, home: &Home, cut: &Cut) {
    let Some(key) = &cut.wanted.key_arn else { return };
    let is_new = cut.live.key_arn.is_none();
    let is_on = is_encryption_on(draft, home);
    let is_lacking = is_new || is_lacking(draft, home, cut.live);
    let is_passed = passing::is_supplied(&draft.root, home, &home.block, &KEY);
    let mut timeout = None;
    if home.is_resource() && !(is_new && mode::ignores(draft, home, BLOCK)) {
        write_block(draft, home, key, is_lacking);
        timeout = Some(home.block.block("timeouts", &[]).key("update"));
    } else if is_lacking || is_passed {
        match home.dialect() {
            Some(dialect) if home.owns(&draft.root, &home.block) && !is_passed => {
                for (name, value) in inputs(&dialect.key, &key_code(&draft.root, home, key)) {
                    draft.ensure(&home.block.key(name), value);
                }
                timeout = timeout_input(home, &dialect.key);
            }
            Some(dialect) => {
                pass_to_inputs(draft, home, &dialect.key, key);
                timeout = timeout_input(home, &dialect.key);
            }
            None if is_lacking => ask(draft, home, key),
            None => {}
        }
    }
    if is_new && let Some(timeout) = timeout {
        lengthen_timeout(draft, home, key, &timeout);
    }
    if is_new {
        // While the record is there, no later run says that it is done.
        if cut.live.keys.unfinished.is_none() {
            let record = format!(
                "configmap {} --from-literal=key={}",
                RewriteRecord::NAME,
                shell_word(key.as_str())
            );
            draft.before_plan.push(home.kubectl(&format!("-n kube-system create {record}")));
        }
        draft.after_apply.extend(commands_to_rewrite_secrets(home, key));
    }
    if is_on.is_none() && !is_lacking && !is_passed {
        let why = "the cluster has a key, and ekshift cannot tell whether this code turns \
                   encryption on. If it does not, Terraform replaces the cluster";
        let finding = rules::CODE_DIFFERS.finding(home.cluster.address(), why);
        let finding = finding.at(draft.root.place(&home.block));
        draft.findings.push(finding.help("run `ekshift check` on every plan before it is applied"));
    }
}

/// A Secret stays as it was stored until something writes it again.
pub(super) fn commands_to_rewrite_secrets(home: &Home, key: &Arn) -> [String; 2] {
    let annotation = format!("ekshift/key={}", shell_word(key.name()));
    [
        home.kubectl(&format!("annotate secrets --all --all-namespaces --overwrite {annotation}")),
        home.kubectl(&format!("-n kube-system delete configmap {}", RewriteRecord::NAME)),
    ]
}

fn key_code(root: &Root, home: &Home, key: &Arn) -> Code {
    if home.is_direct() && !home.is_shared { arn_code(root, home, key) } else { Code::text(key) }
}

fn is_declared(root: &Root, block: &CodePath) -> bool {
    root.has(block) || root.override_of(block).is_some()
}

/// `None` if the code does not show it.
fn is_encryption_on(draft: &Draft, home: &Home) -> Option<bool> {
    if !home.is_in_sight {
        return None;
    }
    let evaluator = draft.evaluator();
    let evaluator = if home.is_shared { evaluator } else { evaluator.with_defaults() };
    if home.module.is_none() {
        let generated = home.block.block("dynamic", &[BLOCK]);
        return if is_declared(&draft.root, &home.block.block(BLOCK, &[])) {
            Some(true)
        } else if draft.root.has(&generated) {
            is_on(&evaluator.value(&generated.key("for_each")), false)
        } else {
            draft.root.override_of(&generated).is_none().then_some(false)
        };
    }
    let inputs = &home.written_dialect()?.key;
    let switch = home.block.key(inputs.switch);
    match evaluator.value(&switch) {
        _ if draft.root.may_be_inherited(&switch) => None,
        Evaluated::Missing => Some(inputs.is_on_by_default),
        value => is_on(&value, inputs.is_on_when_empty),
    }
}

fn is_on(switch: &Evaluated, is_on_when_empty: bool) -> Option<bool> {
    match switch {
        Evaluated::List(items) => Some(!items.is_empty()),
        Evaluated::Object(items) => Some(is_on_when_empty || !items.is_empty()),
        Evaluated::Scalar(value) if value.is_null() => Some(false),
        _ => switch.as_bool(),
    }
}

fn with_settings(block: Block, key: Code) -> Block {
    block
        .set("resources", Code::texts(["secrets"]))
        .nest(Block::new("provider", &[]).set("key_arn", key))
}

fn write_block(draft: &mut Draft, home: &Home, key: &Arn, is_lacking: bool) {
    let literal = with_settings(Block::new(BLOCK, &[]), key_code(&draft.root, home, key));
    let fixed = home.block.block(BLOCK, &[]);
    let generated = home.block.block("dynamic", &[BLOCK]);
    let key_path = fixed.block("provider", &[]).key("key_arn");
    if !is_declared(&draft.root, &fixed) && !is_declared(&draft.root, &generated) {
        add_block(draft, home, key, &literal);
    } else if passing::is_supplied(&draft.root, home, &home.block, &KEY) {
        supply(draft, home, key);
    } else if draft.value(&key_path).as_str().is_some_and(|written| written != key.as_str()) {
        let message = format!("the cluster's key is {key}, and a key cannot be changed");
        let finding = rules::CODE_DIFFERS.finding(home.cluster.address(), message);
        let finding = finding.at(draft.root.place(&key_path));
        draft.findings.push(finding.help("set key_arn to the cluster's key"));
    } else if is_lacking && !draft.root.has(&fixed) {
        if draft.root.override_of(&fixed).or(draft.root.override_of(&generated)).is_some() {
            let why = "an override file decides encryption_config. Without that block, Terraform \
                       replaces a cluster that has a key";
            return draft.ask(&home.block, why, &literal.to_string());
        }
        turn_off(draft, home, key, &generated);
        add_block(draft, home, key, &literal);
    }
}

fn add_block(draft: &mut Draft, home: &Home, key: &Arn, literal: &Block) {
    if home.owns(&draft.root, &home.block) {
        return draft.add_block(&home.block, literal);
    }
    let key = supply(draft, home, key);
    let content =
        with_settings(Block::new("content", &[]), Code::source("encryption_config.value"));
    let generated = Block::new("dynamic", &[BLOCK]).source("for_each", format!("{key}[*]"));
    draft.add_block(&home.block, &generated.nest(content));
}

/// A cluster takes one block, so the code's own must give this cluster none. Setting its switch
/// instead could do more, such as make a key.
fn turn_off(draft: &mut Draft, home: &Home, key: &Arn, generated: &CodePath) {
    if home.owns(&draft.root, &home.block) {
        return draft.remove(generated);
    }
    let key = supply(draft, home, key);
    draft.wrap(&generated.key("for_each"), |old| either(&key, old, "[]"));
}

/// `new` if a key is passed. The two sides of a condition must have one type, and the items of a
/// tuple need not.
fn either(key: &str, old: &str, new: &str) -> String {
    format!("[{old}, {new}][{key} == null ? 0 : 1]")
}

fn inputs(table: &KeyInputs, key: &Code) -> Vec<(&'static str, Code)> {
    let config =
        Code::object([("provider_key_arn", key.clone()), ("resources", Code::texts(["secrets"]))]);
    let inputs = table.inputs.iter().map(|&(name, value, _)| match value {
        KeyValue::Flag(flag) => (name, Code::source(flag.to_string())),
        KeyValue::Arn => (name, key.clone()),
        KeyValue::Config => (name, config.clone()),
        KeyValue::ListOfConfig => (name, Code::List(vec![config.clone()])),
    });
    inputs.collect()
}

/// Code that gives this cluster its key, and the others null.
fn supply(draft: &mut Draft, home: &Home, key: &Arn) -> String {
    let passed = Passed { variable: &KEY, value: key.as_str(), is_required: false };
    passing::supply(draft, home, &home.block, passed, Some("null")).inline()
}

/// In a call that serves other clusters, each input stays what it was unless a key is passed.
fn pass_to_inputs(draft: &mut Draft, home: &Home, table: &KeyInputs, key: &Arn) {
    let key = supply(draft, home, key);
    for ((name, new), &(_, kind, default)) in
        inputs(table, &Code::source(&key)).into_iter().zip(table.inputs)
    {
        let path = home.block.key(name);
        let new = new.inline();
        let old = draft.root.source(&path).unwrap_or(default);
        if old.contains(&key) || old == new {
            continue;
        }
        draft.set_default(&path, default);
        draft.wrap(&path, |old| match kind {
            KeyValue::Flag(_) | KeyValue::Arn => format!("{key} != null ? {new} : {old}"),
            KeyValue::Config | KeyValue::ListOfConfig => either(&key, old, &new),
        });
    }
}

fn text_of(table: &KeyInputs, key: &Code) -> String {
    let inputs = inputs(table, key).into_iter();
    inputs.map(|(name, value)| format!("{name} = {}\n", value.render(""))).collect()
}

fn ask(draft: &mut Draft, home: &Home, key: &Arn) {
    let key = key_code(&draft.root, home, key);
    let paste = match (&home.module, home.written_dialect()) {
        (None, _) => with_settings(Block::new(BLOCK, &[]), key).to_string(),
        (_, Some(dialect)) => text_of(&dialect.key, &key),
        // Each spelling is an error in the other versions.
        (Some(module), None) => {
            let dialects = module.upstream.dialects;
            let alike = dialects.chunk_by(|a, b| text_of(&a.key, &key) == text_of(&b.key, &key));
            let texts = alike.map(|alike| {
                let majors = text::list(alike.iter().flat_map(|dialect| dialect.majors));
                let inputs = text_of(&alike[0].key, &key);
                format!("# only in version {majors} of {}\n{inputs}", module.upstream.registry)
            });
            texts.collect()
        }
    };
    let why = "ekshift cannot set this cluster's key here. Without it, Terraform replaces a cluster \
               that has one. Apply the edit, so that the state shows it";
    draft.ask(&home.block, why, &paste);
}

/// An input that the release lacks would make the code invalid.
fn timeout_input(home: &Home, table: &KeyInputs) -> Option<CodePath> {
    let version = home.module.as_ref()?.version;
    if table.timeout_from.is_some_and(|first| version.is_none_or(|version| version < first)) {
        return None;
    }
    Some(home.block.keys(table.timeout?))
}

fn lengthen_timeout(draft: &mut Draft, home: &Home, key: &Arn, path: &CodePath) {
    let given = draft.value(path).as_str().and_then(|text| text.parse::<SignedDuration>().ok());
    let long = quote(KEY_TIMEOUT.0);
    let is_written = draft
        .root
        .source(&path.prefix(2))
        .is_some_and(|code| code.contains(&format!("? {long} :")));
    if is_written || given.is_some_and(|given| given >= KEY_TIMEOUT.1) {
        return;
    }
    if !passing::is_supplied(&draft.root, home, &home.block, &KEY) {
        return draft.overlay(path, Code::source(long));
    }
    let old = match (draft.root.source(path), draft.root.source(&path.parent())) {
        (Some(old), _) => old.to_owned(),
        (None, Some(object)) if draft.value(path) != Evaluated::Missing => {
            format!("try({object}.update, null)")
        }
        (None, _) => "null".to_owned(),
    };
    let key = supply(draft, home, key);
    draft.overlay(path, Code::source(format!("{key} != null ? {long} : {old}")));
}
