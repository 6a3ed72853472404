use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use super::Reader;
use super::snapshot::Snapshot;
use crate::fact::Lookup;
use crate::fixture::{Fixture, arn, read};
use crate::inventory::Inventory;
use crate::plan::{Plan, Request, plan};
use crate::syntax::InputError;

fn read_files(files: &[(&str, Value)]) -> Result<Inventory, InputError> {
    let mut reader = Reader::default();
    for (name, value) in files {
        reader.add_file(name, value.to_string().as_bytes())?;
    }
    reader.finish()
}

fn cluster(mode: &str) -> Value {
    json!({"cluster": Fixture::in_mode(mode).cluster})
}

#[test]
fn the_same_answer_may_come_twice_and_a_different_one_names_both_files() {
    assert!(read_files(&[("a.json", cluster("API")), ("b.json", cluster("API"))]).is_ok());
    let error = read_files(&[("a.json", cluster("API")), ("b.json", cluster("CONFIG_MAP"))]);
    assert_eq!(
        error.unwrap_err().to_string(),
        "b.json: the cluster is different in a.json; keep only the one that is current"
    );
}

#[test]
fn answers_that_differ_in_health_or_in_which_entries_exist_are_refused() {
    let mut ill = cluster("API");
    ill["cluster"]["health"] = json!({"issues": [{"code": "KmsGrantRevoked"}]});
    let error = read_files(&[("a.json", ill), ("b.json", cluster("API"))]).unwrap_err();
    assert!(error.cause.contains("different in a.json"));

    let entry = json!({"accessEntry": {"principalArn": arn("role/a")}});
    let error = read_files(&[("a.json", json!({"accessEntries": []})), ("b.json", entry)]);
    assert!(error.unwrap_err().to_string().starts_with("b.json: this is the entry of"));
}

#[test]
fn a_file_that_gives_nothing_or_has_stray_text_makes_the_plan_unproven() {
    let mut fixture = Fixture::new();
    fixture.creator = Some(arn("role/admin"));
    let unread = |text: &str| {
        let mut reader = Reader::default();
        reader.add_file("all.json", json!(fixture.all_documents()).to_string().as_bytes()).unwrap();
        reader.add_file("a.yaml", text.as_bytes()).unwrap();
        let planned = plan(&reader.finish().unwrap(), &fixture.request());
        planned.plan.not_evaluated.iter().any(|gap| gap.subject == "a.yaml")
    };
    for text in [
        "",
        "error: context \"prod\" does not exist\n",
        "\naws: [ERROR] An error occurred (AccessDenied)\n",
        "apiVersion: v1\nitems:\n- kind: RoleBinding\n",
        "kind: List\nitems: []\nError from server (Forbidden): no\n",
    ] {
        assert!(unread(text), "{text}");
    }
    for text in ["kind: List\nitems: []\n", "[]", "remove_access: []", r#"{"name": "app"}"#] {
        assert!(!unread(text), "{text}");
    }
}

#[test]
fn a_charts_values_are_no_document_about_a_cluster() {
    let values = json!({"clusterName": "blog", "nodegroups": {"a": 1}, "Users": ["kim"]});
    assert!(read_files(&[("a.json", cluster("API")), ("values.yaml", values)]).is_ok());
}

#[test]
fn documents_of_another_cluster_are_refused() {
    let group = json!({"nodegroup": {"clusterName": "blog", "nodegroupName": "a", "nodeRole": arn("role/n")}});
    let error = read_files(&[("a.json", cluster("API")), ("b.json", group)]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "b.json: this is about the cluster blog, but a.json is about shop; give one cluster's \
         files, or use `ekshift fleet` for several"
    );
}

#[test]
fn an_error_names_the_field() {
    let binding = json!({
        "kind": "ClusterRoleBinding", "metadata": {"name": "a"},
        "roleRef": {"kind": "ClusterRole", "name": "a"}, "subjects": [{"kind": "Team", "name": "a"}],
    });
    let error =
        read_files(&[("rbac.json", json!({"kind": "List", "items": [binding]}))]).unwrap_err();
    assert_eq!(error.place.to_string(), "rbac.json, items[0].subjects[0].kind");
}

#[test]
fn only_a_whole_iam_listing_shows_that_a_role_is_gone() {
    let role = |name: &str| json!({"Arn": arn(&format!("role/{name}"))});
    let is_gone = |listings: &[Value]| {
        let inventory = read([cluster("API")].into_iter().chain(listings.iter().cloned()));
        inventory.iam.find(&arn("role/gone")) == Lookup::Absent
    };
    let first_page = json!({"Roles": [role("a")], "NextToken": "more"});
    assert!(is_gone(&[json!({"Roles": [role("cluster")]})]));
    assert!(is_gone(&[first_page.clone(), json!({"Roles": [role("a"), role("cluster")]})]));
    assert!(!is_gone(&[json!({"Roles": [role("cluster")], "IsTruncated": true})]));
    assert!(!is_gone(&[first_page, json!({"Roles": [role("cluster")]})]), "pages may be missing");
    assert!(!is_gone(&[json!({"Roles": [role("a")]})]), "the cluster's own role is missing");
    assert!(!is_gone(&[json!({"Role": role("cluster")})]));
}

#[test]
fn an_entry_without_its_policies_is_a_gap() {
    let documents = Fixture::in_mode("API").all_documents();
    assert_eq!(read(documents.clone()).entries.gap, None);
    let without =
        read(documents.into_iter().filter(|d| d.get("associatedAccessPolicies").is_none()));
    assert!(without.entries.gap.unwrap().contains("role/admin"));
}

#[test]
fn a_snapshot_plans_as_its_documents_do_and_a_plan_reads_back() {
    let fixture = Fixture::new();
    let snapshot = Snapshot {
        documents: fixture.all_documents(),
        ..Snapshot::new(jiff::Timestamp::UNIX_EPOCH)
    };
    let stored = serde_json::to_value(&snapshot).unwrap();
    let planned =
        plan(&read_files(&[("snapshot.json", stored)]).unwrap(), &Request::default()).plan;
    assert_eq!(planned, fixture.plan().plan);
    let read = Plan::read("plan.json", &serde_json::to_vec(&planned).unwrap()).unwrap();
    assert_eq!(Plan { digest: String::new(), ..read }, planned);
}

#[test]
fn of_two_different_plans_in_one_file_neither_is_taken() {
    let [one, other] = [Fixture::new(), Fixture::in_mode("API")]
        .map(|fixture| serde_json::to_string(&fixture.plan().plan).unwrap());
    assert!(Plan::read("p", [&*one, &one].concat().as_bytes()).is_ok());
    let refusal = Plan::read("p", [one, other].concat().as_bytes()).unwrap_err();
    assert!(refusal.cause.contains("several plans"));
}

#[test]
fn a_later_format_is_refused() {
    let snapshot = json!({"kind": "ekshift-snapshot", "format_version": 2});
    assert!(read_files(&[("s.json", snapshot)]).unwrap_err().cause.contains("newer ekshift"));
}

/// The JSON pointer of every value in a document.
fn pointers(value: &Value, at: String, found: &mut Vec<String>) {
    match value {
        Value::Array(items) => {
            items
                .iter()
                .enumerate()
                .for_each(|(i, item)| pointers(item, format!("{at}/{i}"), found));
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(k, field)| pointers(field, format!("{at}/{k}"), found))
        }
        _ => {}
    }
    found.push(at);
}

#[test]
fn yaml_past_a_limit_is_refused_also_without_indentation() {
    for opening in ["{a: ", "[", "&a ["] {
        let text = format!("a: {}", opening.repeat(1000));
        assert!(Reader::default().add_file("f", text.as_bytes()).is_err(), "{opening}");
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 600, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn no_damaged_dump_panics(
        changes in prop::collection::vec((any::<Index>(), any::<Index>()), 1..4),
        mode in prop::sample::select(&["API", "API_AND_CONFIG_MAP"][..]),
    ) {
        let odd = [json!(null), json!(""), json!(-1e300), json!([]), json!({}), json!("arn:a:b:::é"), json!("{{")];
        let mut dump = Value::Array(Fixture::in_mode(mode).all_documents());
        let mut all = Vec::new();
        pointers(&dump, String::new(), &mut all);
        for (place, value) in changes {
            if let Some(slot) = dump.pointer_mut(place.get(&all).as_str()) {
                *slot = value.get(&odd).clone();
            }
        }
        match read_files(&[("dump.json", dump)]) {
            Ok(inventory) => _ = plan(&inventory, &Request::default()),
            Err(error) => prop_assert_eq!(error.place.file, "dump.json"),
        }
    }

    #[test]
    fn an_arn_that_parses_has_a_canonical_form(text in "arn:[a-zé]{0,3}:(iam|sts)::[0-9]{12}:[a-zé/:*-]{0,20}") {
        if let Ok(arn) = text.parse::<crate::arn::Arn>() {
            prop_assert_eq!(arn.canonical().canonical(), arn.canonical());
        }
    }
}
