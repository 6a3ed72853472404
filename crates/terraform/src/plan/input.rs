//! Finds the plan in what a pipeline hands over, or says what was handed over instead.

use std::io::Read;

use ekshift_core::syntax::stream::{self, Bounds, Failure, Fault, Stream};
use ekshift_core::syntax::{InputError, MAX_FILE_BYTES};

use super::document::Document;
use super::sieve::Sieve;
use super::{Resource, TerraformPlan};

/// Ends every complaint about the input.
pub const RIGHT_INPUT: &str = "Make the input with:\n  \
    terraform plan -out=plan.out && terraform show -json plan.out > plan.json";

const BOUNDS: Bounds = Bounds { item_bytes: 256 << 20, total_bytes: MAX_FILE_BYTES };

/// What Terraform, OpenTofu and a program that sorts the keys put first.
const FIRST_KEYS: [&str; 6] = [
    "format_version",
    "terraform_version",
    "applyable",
    "checks",
    "configuration",
    "resource_changes",
];

/// The parts of a plan's text that can bear on a cluster. A [`TerraformPlan`] borrows from it.
#[derive(Debug)]
pub struct PlanText {
    file: String,
    document: Document,
}

impl PlanText {
    pub fn read(file: &str, source: impl Read) -> Result<Self, InputError> {
        match find_plan(file, source) {
            Ok(document) => Ok(Self { file: file.to_owned(), document }),
            // serde quotes the value at fault, which may be a secret.
            Err(Failure { fault: Fault::WrongShape, error }) => {
                let cause = "this is not how a Terraform plan is laid out".to_owned();
                Err(with_advice(InputError { cause, ..error }))
            }
            Err(Failure { error, .. }) => Err(with_advice(error)),
        }
    }

    pub fn parse(&self) -> Result<TerraformPlan<'_>, InputError> {
        let document = &self.document;
        let version = document.format_version.as_ref().map_or("", |it| it.get().trim_matches('"'));
        match version.split('.').next().and_then(|major| major.parse::<u32>().ok()) {
            Some(0 | 1) => {}
            Some(major) => {
                return Err(self.error(&format!(
                    "the plan has format_version {major}.x, and this ekshift reads 0.x and 1.x; \
                     use a newer ekshift or an older Terraform"
                )));
            }
            None => return Err(self.error("the plan has no format_version that ekshift can read")),
        }
        if document.errored == Some(true) {
            return Err(self.error(
                "planning failed (the plan is marked errored), so changes are missing from it; \
                 fix the errors that Terraform printed",
            ));
        }
        let mut resources = Vec::with_capacity(document.changes.len() + document.unchanged.len());
        for change in &document.changes {
            resources.extend(Resource::read(change).map_err(|cause| self.error(&cause))?);
        }
        for resource in &mut resources {
            resource.has_vanished = document.vanished.contains(&resource.address);
        }
        resources.extend(document.unchanged.iter().filter_map(Resource::unchanged));
        Ok(TerraformPlan::new(resources, &document.configuration))
    }

    fn error(&self, cause: &str) -> InputError {
        with_advice(InputError::new(&self.file, cause))
    }
}

fn with_advice(error: InputError) -> InputError {
    InputError { cause: format!("{}\n{RIGHT_INPUT}", error.cause), ..error }
}

/// Wrappers put lines, some of them JSON, around the plan, and a prefix before it.
fn find_plan(file: &str, source: impl Read) -> stream::Result<Document> {
    let mut stream = Stream::new(file, source, BOUNDS)?;
    stream.peek()?;
    let mut instead = match stream.look_ahead(16)?.trim_ascii() {
        [b'P', b'K', 3, 4, ..] => return Err(refusal(file, "this is a binary plan, not its JSON")),
        [] => Some("it is empty; the command before ekshift may have failed"),
        [b'{'] => Some("the JSON ends early; the file is cut off"),
        _ => None,
    };
    let mut plan = None;
    while enter_next_object(&mut stream)? {
        let Some(document) = read_document(&mut stream)? else { continue };
        if !has_any(&document, &["planned_values", "resource_changes", "errored"]) {
            instead = instead.or(what_else(&document));
        } else if plan.as_ref().is_some_and(|first| *first != document) {
            return Err(refusal(file, "this holds several plans; check each by itself"));
        } else {
            plan = Some(document);
        }
    }
    plan.ok_or_else(|| refusal(file, instead.unwrap_or("there is no plan in JSON here")))
}

fn refusal(file: &str, cause: &str) -> Failure {
    InputError::new(file, cause).into()
}

/// `None` for a wrapper's text that only began like JSON.
fn read_document(stream: &mut Stream) -> stream::Result<Option<Document>> {
    let mut sieve = Sieve::default();
    let mut opens_like_a_plan = None;
    let read = stream.fields(|stream, key| {
        opens_like_a_plan.get_or_insert(FIRST_KEYS.contains(&key));
        sieve.read(stream, key)
    });
    match read {
        Ok(()) => Ok(Some(sieve.finish())),
        Err(it) if it.fault == Fault::Final || opens_like_a_plan == Some(true) => Err(it),
        Err(Failure { error, .. }) => {
            if error.place.column != Some(0) {
                stream.pass([b'\n'; 2])?;
            }
            Ok(None)
        }
    }
}

/// Does to a stream what [`next_object`] does to a text, and reads the brace.
fn enter_next_object(stream: &mut Stream) -> stream::Result<bool> {
    loop {
        let is_command = stream.look_ahead(2)?.starts_with(b"::");
        match stream.pass(if is_command { [b'\n'; 2] } else { [b'\n', b'{'] })? {
            None => return Ok(false),
            Some(b'{') if stream.peek()? == Some(b'"') => return Ok(true),
            Some(_) => {}
        }
    }
}

/// Where the next JSON object may begin. GitHub's `::debug::` lines repeat the plan, escaped.
pub(crate) fn next_object(text: &str, mut at: usize) -> Option<usize> {
    loop {
        let rest = text.get(at..)?;
        if rest.starts_with("::") {
            at += rest.find('\n')?;
            continue;
        }
        let found = rest.find(['{', '\n'])?;
        at += found + 1;
        if rest[found..].strip_prefix('{').is_some_and(|body| body.trim_start().starts_with('"')) {
            return Some(at - 1);
        }
    }
}

fn has_any(document: &Document, keys: &[&str]) -> bool {
    keys.iter().any(|key| document.keys.contains(key))
}

/// What a document that is no plan is, if that is known.
fn what_else(document: &Document) -> Option<&'static str> {
    let kinds = [
        ("encrypted_data", "this is an encrypted OpenTofu file, not a plan's JSON"),
        ("held_back", "this is a plan for `ekshift apply`, not one of Terraform's"),
        ("lineage", "this is a state file, not a plan"),
        (
            "format_version",
            "this is a state, which `show -json` prints when it is given no plan file",
        ),
        ("@level", "these are the log lines of `plan -json`, which hold no values"),
    ];
    kinds.into_iter().find(|(key, _)| document.keys.contains(key)).map(|(_, what)| what)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn resource(kind: &str, name: &str) -> Value {
        let change = json!({"actions": ["no-op"], "before": {"name": name}});
        json!({"address": format!("{kind}.{name}"), "type": kind, "change": change})
    }

    #[test]
    fn only_what_is_read_is_kept_and_only_once_in_either_order() {
        let changes = json!([resource("aws_iam_role", "a"), resource("aws_s3_bucket", "b")]);
        let stored = json!([changes[0], changes[1], resource("aws_iam_role", "left_out")]);
        let changes = format!(r#""resource_changes":{changes}"#);
        let state =
            format!(r#""prior_state":{{"values":{{"root_module":{{"resources":{stored}}}}}}}"#);
        for keys in [format!("{changes},{state}"), format!("{state},{changes}")] {
            let json = format!(r#"{{"format_version":"1.2",{keys}}}"#);
            let text = PlanText::read("plan", json.as_bytes()).unwrap();
            let plan = text.parse().unwrap();
            let kept: Vec<&str> = plan.resources().iter().map(|it| &*it.address).collect();
            assert_eq!(kept, ["aws_iam_role.a", "aws_iam_role.left_out"]);
        }
    }

    #[test]
    fn damage_is_refused_also_in_a_part_that_is_not_kept() {
        for rest in [
            r#""planned_values":{"root_module":{"resources":[{"a" 1}]}}"#,
            r#""variables":{"a":}"#,
            r#""resource_changes":[]"#,
            r#""resource_drift":[{"address":"aws_eks_cluster.a","change":{}}]"#,
            r#""resource_drift":[{"address":"aws_eks_cluster.a","type":"aws_eks_cluster"}]"#,
            r#""resource_drift":[{"address":"a.a","type":"a","change":{},"address":"a.b"}]"#,
            r#""resource_drift":[{"address":"a.a","change":{"after":null,"after":{}},"type":"a"}]"#,
            r#""resource_drift":[{"address":"a.a","mode":"","type":"a","change":{},"mode":""}]"#,
            r#""resource_drift":[{"type":"aws_s3_bucket","change":{"a" 1}}]"#,
        ] {
            let json = format!(r#"{{"format_version":"1.2","resource_changes":[],{rest}}}"#);
            assert!(PlanText::read("plan", json.as_bytes()).is_err(), "{rest}");
        }
    }
}
