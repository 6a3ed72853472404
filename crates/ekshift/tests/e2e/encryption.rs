//! A customer KMS key, judged by what a real API server writes to etcd.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicUsize, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use ekshift_sandbox::{Call, Faults, Flow, Moment, Sandbox, Write};
use serde_json::{Value, json};

use crate::support::{Ekshift, PlanFile, Ran, kill_at_writes, leftovers, stop_at};

/// Every Secret's value begins so. Its length is a multiple of three, so its base64 is fixed too.
const MARK: &str = "hunter2-pass-of";
const ASSOCIATE: &str = "AssociateEncryptionConfig";
const SECRETS: &str = "/api/v1/namespaces/vault/secrets";

fn secret(name: &str) -> Value {
    json!({
        "apiVersion": "v1", "kind": "Secret", "metadata": {"name": name, "namespace": "vault"},
        "stringData": {"password": format!("{MARK}-{name}")},
        "immutable": name.ends_with('7'),
    })
}

fn create_secrets(sandbox: &Sandbox, count: usize) {
    let secrets: Vec<Value> = (0..count).map(|number| secret(&format!("s{number:04}"))).collect();
    sandbox.kube_create_all(&secrets).unwrap();
}

fn plan_arguments(ekshift: &Ekshift, key: &str) -> [String; 4] {
    let target = ekshift.file("target.yaml", &format!("encryption: {{key_arn: '{key}'}}"));
    ["--only", "encryption", "--target", &target].map(str::to_owned)
}

fn plan_key(ekshift: &Ekshift, key: &str) -> PlanFile {
    ekshift.plan(&plan_arguments(ekshift, key).each_ref().map(String::as_str))
}

fn holds_a_value(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    text.contains(MARK) || text.contains(&BASE64_STANDARD.encode(MARK))
}

/// The Secrets whose values can be read in etcd.
fn in_plain_text(sandbox: &Sandbox) -> Vec<String> {
    let stored = sandbox.stored_secrets().unwrap().into_iter();
    let is_plain = |bytes: &[u8]| holds_a_value(bytes) || !bytes.starts_with(b"k8s:enc:");
    stored.filter(|(_, bytes)| is_plain(bytes)).map(|(name, _)| name).collect()
}

/// Each Secret as its users see it, apart from its version.
fn as_served(sandbox: &Sandbox) -> BTreeMap<String, Value> {
    let mut list = sandbox.kube_get(SECRETS).unwrap().unwrap();
    let by_name = |secret: &mut Value| {
        secret["metadata"]["resourceVersion"].take();
        (secret["metadata"]["name"].as_str().unwrap().to_owned(), secret.take())
    };
    list["items"].as_array_mut().unwrap().iter_mut().map(by_name).collect()
}

fn key_in_use(sandbox: &Sandbox) -> Value {
    let described = sandbox.eks("GET", "/clusters/shop", Value::Null).unwrap();
    described["cluster"]["encryptionConfig"][0]["provider"]["keyArn"].clone()
}

fn is_rewrite(call: &Call) -> bool {
    call.write && call.path.starts_with(SECRETS)
}

fn count_calls(sandbox: &Sandbox, is_counted: impl Fn(&Call) -> bool) -> usize {
    sandbox.calls().iter().filter(|call| is_counted(call)).count()
}

fn kill(_: &Sandbox, process: u32) -> Flow {
    ekshift_sandbox::kill(process);
    Flow::Drop
}

/// Returns how many files there are.
fn assert_no_value_under(folder: &Path) -> usize {
    let check = |path: &Path| {
        if path.is_dir() {
            return assert_no_value_under(path);
        }
        assert!(!holds_a_value(&fs::read(path).unwrap()), "{} holds a value", path.display());
        1
    };
    fs::read_dir(folder).unwrap().map(|entry| check(&entry.unwrap().path())).sum()
}

fn assert_no_value_in(ran: &Ran) {
    assert!(!holds_a_value(ran.to_string().as_bytes()), "{ran}");
}

/// `kubectl apply` copies each value into an annotation, which a list of metadata includes.
fn apply_secrets_with_kubectl(sandbox: &Sandbox, count: usize) {
    let owner = Ekshift::new(sandbox);
    let items: Vec<Value> = (0..count).map(|number| secret(&format!("applied-{number}"))).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    let mut kubectl = owner.program("kubectl");
    kubectl.args(["apply", "--validate=false", "-f", &owner.file("all.json", &list.to_string())]);
    Ran::of(kubectl).succeeds();
    let annotations = &as_served(sandbox)["applied-0"]["metadata"]["annotations"];
    assert!(holds_a_value(annotations.to_string().as_bytes()));
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn no_secret_of_2000_stays_in_plain_text_or_leaks_although_the_run_is_killed() {
    let sandbox = Sandbox::builder().start().unwrap();
    create_secrets(&sandbox, 1990);
    apply_secrets_with_kubectl(&sandbox, 10);
    assert_eq!(in_plain_text(&sandbox).len(), 2000);
    let mut expected = as_served(&sandbox);
    let key = sandbox.create_key().unwrap();
    sandbox.kms("CreateAlias", json!({"AliasName": "alias/shop", "TargetKeyId": key})).unwrap();

    let laptop = Ekshift::new(&sandbox);
    let plan = plan_key(&laptop, "alias/shop");
    assert_eq!(plan.actions(), ["associate-key", "rewrite-secrets"]);
    let is_accepted =
        |write: &Write| write.call.action == ASSOCIATE && write.moment == Moment::After;
    let first = stop_at(&sandbox, laptop.apply_command(&plan, &[]), is_accepted, kill);
    let rewritten = AtomicUsize::new(0);
    let is_half_way = move |write: &Write| {
        write.moment == Moment::After
            && is_rewrite(&write.call)
            && rewritten.fetch_add(1, Ordering::SeqCst) == 1100
    };
    let second = stop_at(&sandbox, laptop.apply_command(&plan, &[]), is_half_way, kill);
    sandbox.settle().unwrap();
    assert!((750..900).contains(&in_plain_text(&sandbox).len()));

    // Another machine, without the journal, while others delete one Secret and change another.
    // The dead run's lock goes by hand, to save waiting for it to run out.
    sandbox
        .kube_delete("/apis/coordination.k8s.io/v1/namespaces/kube-system/leases/ekshift")
        .unwrap();
    let runner = Ekshift::new(&sandbox);
    let rest = plan_key(&runner, "alias/shop");
    assert_eq!(rest.actions(), ["rewrite-secrets"]);
    let rewrites_so_far = count_calls(&sandbox, is_rewrite);
    let meddle = |sandbox: &Sandbox, _| {
        sandbox.kube_delete(&format!("{SECRETS}/s1989")).unwrap();
        sandbox.kube_patch(&format!("{SECRETS}/s1988"), &json!({"data": {"more": ""}})).unwrap();
        Flow::Continue
    };
    let third =
        stop_at(&sandbox, runner.apply_command(&rest, &[]), |w| is_rewrite(&w.call), meddle);
    let third = third.succeeds().says("2000 of 2000");

    assert_eq!(in_plain_text(&sandbox), [""; 0]);
    assert_eq!(count_calls(&sandbox, is_rewrite) - rewrites_so_far, 1000);
    assert_eq!(count_calls(&sandbox, |call| call.action == ASSOCIATE), 1);
    assert_eq!(key_in_use(&sandbox), key);
    let mut served = as_served(&sandbox);
    assert_eq!(served.remove("s1988").unwrap()["data"]["more"], "");
    expected.retain(|name, _| name.as_str() < "s1988");
    assert!(served == expected, "the rewrite changed a Secret");
    assert_eq!(plan_key(&runner, "alias/shop").actions(), [""; 0]);
    assert_eq!(leftovers(&sandbox), [""; 0]);

    let snapshot =
        runner.run(&["snapshot", "--cluster", "shop", "--out", &runner.path("snapshot")]);
    [first, second, third, snapshot.succeeds()].iter().for_each(assert_no_value_in);
    for machine in [laptop, runner] {
        assert!(assert_no_value_under(Path::new(&machine.path(""))) >= 3);
    }
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_kill_at_a_write_of_the_key_s_steps_changes_nothing_in_the_end() {
    let sandbox = Sandbox::builder().start().unwrap();
    let prepare = |ekshift: &Ekshift| {
        create_secrets(&sandbox, 2);
        plan_arguments(ekshift, &sandbox.create_key().unwrap()).to_vec()
    };
    let end_state = || {
        assert_eq!([in_plain_text(&sandbox), leftovers(&sandbox)], [[""; 0]; 2]);
        let associations = count_calls(&sandbox, |c| c.action == ASSOCIATE && c.status == 200);
        assert!(associations <= 1 && key_in_use(&sandbox).is_string());
        as_served(&sandbox).into_values().map(|secret| secret["data"].clone()).collect::<Vec<_>>()
    };
    let secrets_are_served = || {
        sandbox.settle().unwrap();
        assert_eq!(as_served(&sandbox).len(), 2);
    };
    kill_at_writes(&sandbox, 1, prepare, secrets_are_served, end_state);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn the_key_is_not_associated_unless_everything_says_yes() {
    let sandbox = Sandbox::builder().start().unwrap();
    let (ekshift, key) = (Ekshift::new(&sandbox), sandbox.create_key().unwrap());
    let plan = plan_key(&ekshift, &key);

    let declined = ekshift.on_a_terminal("y\nshop\nn\n", &["apply", &plan.path]);
    declined.exits(3).says("encryption_config {").says("is its pipeline paused?");

    sandbox.disable_key(&key).unwrap();
    let refused = ekshift.apply(&plan, &[]).says("key-unusable");
    assert_ne!(refused.code, Some(0));
    assert_eq!(count_calls(&sandbox, |call| call.action == ASSOCIATE), 0);
    sandbox.enable_key(&key).unwrap();

    sandbox.set_faults(Faults { failed_updates: 1, ..Faults::default() });
    ekshift.apply(&plan, &[]).exits(2).says("Failed");
    assert_eq!(key_in_use(&sandbox), Value::Null);
    assert!(!leftovers(&sandbox).contains(&"ekshift-secrets-rewrite".to_owned()));

    sandbox.deny("kms:GetKeyPolicy");
    let findings = plan_key(&ekshift, &key).json["findings"].to_string();
    assert!(findings.contains("was not collected (kms:GetKeyPolicy was denied)"), "{findings}");
}

/// Refuses updates of one Secret, with a message that quotes its value.
fn guard_secret(sandbox: &Sandbox, name: &str) {
    let object = |kind: &str, spec: Value| {
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind,
               "metadata": {"name": "frozen"}, "spec": spec})
    };
    let policy = json!({
        "matchConstraints": {"resourceRules": [{
            "apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"],
            "resources": ["secrets"], "resourceNames": [name],
        }]},
        "validations": [{"expression": "false", "message": format!("{MARK} must stay")}],
    });
    let binding = json!({"policyName": "frozen", "validationActions": ["Deny"]});
    sandbox.kube_apply(&object("ValidatingAdmissionPolicy", policy)).unwrap();
    sandbox.kube_apply(&object("ValidatingAdmissionPolicyBinding", binding)).unwrap();
    let is_guarded = || Ok(sandbox.kube_patch(&format!("{SECRETS}/{name}"), &json!({})).is_err());
    sandbox.wait_until("the policy to take effect", is_guarded).unwrap();
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_refused_secret_stays_planned_and_a_disabled_key_is_reported() {
    let sandbox = Sandbox::builder().start().unwrap();
    create_secrets(&sandbox, 3);
    guard_secret(&sandbox, "s0001");
    let (ekshift, key) = (Ekshift::new(&sandbox), sandbox.create_key().unwrap());
    let ran = ekshift.apply(&plan_key(&ekshift, &key), &[]).exits(2).says("vault/s0001");
    assert_no_value_in(&ran);
    assert_eq!(in_plain_text(&sandbox), ["vault/s0001"]);
    assert_eq!(plan_key(&ekshift, &key).actions(), ["rewrite-secrets"]);

    sandbox.disable_key(&key).unwrap();
    let plan = ["plan", "--cluster", "shop", "--only", "access"];
    ekshift.run(&plan).exits(1).says("key-in-use-unhealthy").says("aws kms enable-key");
    sandbox.deny("kms:DescribeKey");
    ekshift.run(&plan).exits(1).says("KmsKeyDisabled");
}
