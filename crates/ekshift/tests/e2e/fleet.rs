//! `ekshift fleet` against several clusters, profiles and regions.

use std::path::Path;

use ekshift_sandbox::{Faults, Sandbox};
use serde_json::{Value, json};
use tempfile::TempDir;

const STRANGER: &str = "arn:aws:iam::111122223333:role/shop-cluster";
const OTHER_ACCOUNT: &str = "444455556666";

/// `admin` created the clusters, Kubernetes does not know `stranger`, AWS refuses `expired`, and
/// `other` is in another account.
fn write_profiles(sandbox: &Sandbox, folder: &Path) {
    let profile = |name: &str, principal: &str| {
        let keys = sandbox.credentials(principal).unwrap();
        format!(
            "[profile {name}]\naws_access_key_id = {}\naws_secret_access_key = {}\n\
             aws_session_token = {}\n",
            keys.access_key_id,
            keys.secret_access_key,
            keys.session_token.unwrap()
        )
    };
    let expired = profile("expired", &sandbox.creator());
    sandbox.expire_credentials();
    let profiles = [
        expired,
        profile("admin", &sandbox.creator()),
        profile("stranger", STRANGER),
        profile("other", &format!("arn:aws:iam::{OTHER_ACCOUNT}:role/auditor")),
    ];
    std::fs::write(folder.join("config"), profiles.concat()).unwrap();
}

/// The exit status and the rows.
fn fleet(sandbox: &Sandbox, folder: &Path, arguments: &str) -> (i32, Vec<Value>) {
    let mut command = sandbox.command(env!("CARGO_BIN_EXE_ekshift"));
    command.env("AWS_CONFIG_FILE", folder.join("config"));
    command.args(["fleet", "--format", "json"]).args(arguments.split(' ')).current_dir(folder);
    let output = command.output().unwrap();
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    let printed: Value = serde_json::from_slice(&output.stdout).unwrap();
    (output.status.code().unwrap(), printed["clusters"].as_array().unwrap().clone())
}

fn column(rows: &[Value], key: &str) -> Value {
    rows.iter().map(|row| row[key].clone()).collect()
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn every_cluster_is_found_once_under_throttling_and_its_files_give_the_same_rows() {
    let faults = Faults { throttle: 0.15, page_size: Some(2), aws_only: true, ..Faults::default() };
    let sandbox = Sandbox::builder().clones(2).faults(faults).start().unwrap();
    let mode = json!({"accessConfig": {"authenticationMode": "API_AND_CONFIG_MAP"}});
    sandbox.eks("POST", "/clusters/shop-2/update-config", mode).unwrap();
    sandbox.settle().unwrap();
    let folder = TempDir::new().unwrap();
    write_profiles(&sandbox, folder.path());

    let places = "--profile stranger --profile admin --region us-east-1,eu-west-1";
    let (status, rows) = fleet(&sandbox, folder.path(), &format!("{places} --out kept"));

    assert_eq!(column(&rows, "name"), json!(["shop", "shop-1", "shop-2"]));
    assert_eq!(column(&rows, "profile"), json!(["admin", "admin", "admin"]), "{rows:#?}");
    assert_eq!(column(&rows, "mode"), json!(["CONFIG_MAP", "CONFIG_MAP", "API_AND_CONFIG_MAP"]));
    assert_eq!(rows[0]["addons"]["self_managed"].as_array().unwrap().len(), 3);
    assert!(status < 2 && rows[0]["steps"].as_u64().unwrap() > 10, "{rows:#?}");
    let calls = sandbox.calls();
    assert!(calls.iter().any(|call| call.fault.is_some()));
    assert!(!calls.iter().any(|call| call.write && !call.is_lease()));

    let (saved_status, saved) = fleet(&sandbox, folder.path(), "--from kept");
    assert_eq!(saved_status, status);
    for key in
        ["name", "status", "mode", "addons", "key", "blockers", "steps", "next_step", "snapshot"]
    {
        assert_eq!(column(&saved, key), column(&rows, key), "{key}");
    }
    let plan = std::fs::read(folder.path().join(rows[1]["plan"].as_str().unwrap())).unwrap();
    let plan = ekshift_core::Plan::read("plan", &plan).unwrap();
    assert!(plan.applicable && plan.cluster.unwrap().name == "shop-1");
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_throttled_account_holds_up_no_other() {
    let faults = Faults { throttled_account: Some(OTHER_ACCOUNT.into()), ..Faults::default() };
    let sandbox = Sandbox::builder().skip("addons").faults(faults).start().unwrap();
    let folder = TempDir::new().unwrap();
    write_profiles(&sandbox, folder.path());
    let kept = folder.path().join("kept/111122223333_us-east-1_shop.plan.json");

    let (_, rows) = std::thread::scope(|threads| {
        let places = "--profile other --profile admin --out kept";
        let run = threads.spawn(|| fleet(&sandbox, folder.path(), places));
        sandbox.wait_until("the first account's plan", || Ok(kept.exists())).unwrap();
        sandbox.set_faults(Faults::default());
        run.join().unwrap()
    });

    // Had the first account waited for the other, the other would have given up on its listing.
    // The sandbox shows its one cluster to both.
    assert_eq!(column(&rows, "name"), json!(["shop", "shop"]), "{rows:#?}");
    assert!(rows.iter().any(|row| row["profile"] == "other"), "{rows:#?}");
    assert!(sandbox.calls().iter().any(|call| call.fault.is_some()));
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn what_cannot_be_reached_is_a_row_beside_the_rest() {
    let sandbox = Sandbox::builder().skip("addons").start().unwrap();
    let folder = TempDir::new().unwrap();
    write_profiles(&sandbox, folder.path());
    let error = |row: &Value| row["error"].as_str().unwrap().to_owned();

    let (status, rows) =
        fleet(&sandbox, folder.path(), "--profile expired --profile admin --profile missing");
    assert_eq!((status, column(&rows, "profile")), (2, json!(["admin", "expired", "missing"])));
    assert_eq!((&rows[0]["name"], &rows[0]["error"]), (&json!("shop"), &Value::Null));
    assert_eq!(column(&rows[1..], "status"), json!(["unreachable", "unreachable"]));
    assert!(error(&rows[1]).contains("credentials"), "{}", rows[1]);

    let (status, rows) = fleet(&sandbox, folder.path(), "--profile stranger");
    assert_eq!((status, &rows[0]["status"]), (2, &json!("unreachable")));
    assert_eq!((&rows[0]["version"], &rows[0]["blockers"]), (&json!("1.32"), &Value::Null));
    assert!(error(&rows[0]).contains("does not accept the token"), "{}", rows[0]);

    sandbox.deny("eks:DescribeCluster");
    let (status, rows) = fleet(&sandbox, folder.path(), "--profile admin");
    assert_eq!((status, &rows[0]["name"]), (2, &json!("shop")));
    assert!(error(&rows[0]).contains("eks:DescribeCluster was denied"), "{}", rows[0]);
}
