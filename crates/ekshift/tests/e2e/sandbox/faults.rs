//! Faults and the write hook, as the real clients meet them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use ekshift_sandbox::{Faults, Flow, Injected, Moment, OpenPoint, Sandbox};
use serde_json::json;

use super::{DUAL, ENTRIES, aws, example, refusal, run};

const FOR_GOOD: Duration = Duration::from_secs(3600);
const SWITCH: &str =
    "eks update-cluster-config --name shop --access-config authenticationMode=API_AND_CONFIG_MAP";

fn kubectl(sandbox: &Sandbox, line: &str) -> Result<String, String> {
    let token = sandbox.token(&sandbox.creator()).unwrap();
    run(sandbox.command(sandbox.tools().kubectl()), &format!("--token {token} {line}"))
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn the_hook_stands_on_both_sides_of_a_write() {
    let sandbox = example().start().unwrap();
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = seen.clone();
    sandbox.on_write(move |sandbox, write| {
        let exists = sandbox.kube_get("/api/v1/namespaces/hooked").unwrap().is_some();
        log.lock().unwrap().push((write.number.unwrap(), write.moment, exists));
        if write.call.service == "eks" { Flow::Drop } else { Flow::Continue }
    });
    kubectl(&sandbox, "create namespace hooked").unwrap();
    kubectl(&sandbox, "auth can-i list pods").unwrap();
    aws(&sandbox, SWITCH).unwrap_err();
    sandbox.settle().unwrap();

    let expected =
        [(0, Moment::Before, false), (0, Moment::After, true), (1, Moment::Before, true)];
    assert_eq!(*seen.lock().unwrap(), expected);
    assert_eq!(sandbox.mode(), "CONFIG_MAP");
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
#[should_panic(expected = "seen in the hook")]
fn a_panic_in_the_hook_fails_the_test() {
    let sandbox = example().start().unwrap();
    sandbox.on_write(|_, _| panic!("seen in the hook"));
    kubectl(&sandbox, "create namespace hooked").unwrap();
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn throttled_calls_do_nothing_and_lost_replies_do() {
    let sandbox = example().faults(Faults { throttle: 1.0, ..Faults::default() }).start().unwrap();
    let errors = [SWITCH; 2].map(|line| aws(&sandbox, line).unwrap_err()).concat();
    assert!(
        errors.contains("(ThrottlingException)") && errors.contains("(TooManyRequestsException)")
    );

    sandbox.set_faults(Faults { lost_replies: 1.0, ..Faults::default() });
    aws(&sandbox, SWITCH).unwrap_err();
    sandbox.settle().unwrap();
    assert_eq!(sandbox.calls().last().unwrap().fault, Some(Injected::LostReply));
    assert_eq!(sandbox.mode(), DUAL);
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn an_update_can_fail_or_collide() {
    let sandbox =
        example().mode(DUAL).open_point(OpenPoint::EntryCallsFailWhileUpdating).start().unwrap();
    let switch = "eks update-cluster-config --name shop --access-config authenticationMode=API \
                  --query update.id --output text";
    sandbox.set_faults(Faults { failed_updates: 1, ..Faults::default() });
    let id = aws(&sandbox, switch).unwrap();
    sandbox.settle().unwrap();
    let update = sandbox.eks("GET", &format!("/clusters/shop/updates/{}", id.trim()), json!(null));
    assert_eq!(update.unwrap()["update"]["status"], "Failed");
    assert_eq!(sandbox.mode(), DUAL);

    sandbox.set_faults(Faults { platform_update: Some(FOR_GOOD), ..Faults::default() });
    assert!(aws(&sandbox, switch).unwrap_err().contains("currently has update"));
    let entry = json!({"principalArn": sandbox.role_arn("deploy").unwrap()});
    assert!(refusal(&sandbox, ENTRIES, entry).contains("currently has update"));
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn a_new_entry_can_stay_invisible() {
    let lagging = Faults { visibility_delay: FOR_GOOD, ..Faults::default() };
    let sandbox = example().mode("API").faults(lagging).start().unwrap();
    let role = sandbox.role_arn("deploy").unwrap();
    aws(&sandbox, &format!("eks create-access-entry --cluster-name shop --principal-arn {role}"))
        .unwrap();
    assert!(sandbox.eks("GET", &sandbox.entry_path(&role), json!(null)).is_err());
    assert_eq!(sandbox.whoami(&role).unwrap(), None);
    assert!(refusal(&sandbox, ENTRIES, json!({"principalArn": role})).contains("already in use"));
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn kubernetes_calls_meet_faults_unless_spared() {
    let broken = Faults { server_errors: 1.0, ..Faults::default() };
    let sandbox = example().faults(broken.clone()).start().unwrap();
    assert!(kubectl(&sandbox, "get --raw /api").unwrap_err().contains("InternalError"));
    sandbox.set_faults(Faults { aws_only: true, ..broken });
    kubectl(&sandbox, "get --raw /api").unwrap();

    sandbox.set_faults(Faults { page_size: Some(1), ..Faults::default() });
    assert!(
        kubectl(&sandbox, "get --raw /api/v1/nodes?limit=500").unwrap().contains("\"continue\"")
    );
}

#[test]
#[ignore = "needs the sandbox's tools: run `cargo xtask e2e`"]
fn short_lived_credentials_expire_and_probes_do_not() {
    let short = Faults { credentials_lifetime: Some(Duration::ZERO), ..Faults::default() };
    let sandbox = example().faults(short).start().unwrap();
    assert!(aws(&sandbox, "sts get-caller-identity").unwrap_err().contains("(ExpiredToken)"));
    assert!(sandbox.whoami(&sandbox.creator()).unwrap().is_some());
}
