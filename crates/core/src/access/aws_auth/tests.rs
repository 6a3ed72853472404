use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::fixture::arn;

const KIM: &str = "arn:aws:iam::111122223333:role/kim";

fn parse(sections: &[(&str, &str)]) -> AwsAuth {
    let data = sections.iter().map(|(key, text)| (key.to_string(), text.replace("KIM", KIM)));
    AwsAuth::parse(data.collect())
}

/// The username and groups of the row that wins.
fn kim(aws_auth: &AwsAuth) -> Option<(&str, Vec<&str>)> {
    let row = aws_auth.row_for(&PrincipalId::of(&arn("role/kim")))?;
    Some((&row.username, row.groups.iter().map(String::as_str).collect()))
}

#[test]
fn spellings_that_the_authenticator_takes() {
    for text in [
        "- rolearn: KIM\n  username: kim\n  groups:\n  - a\n",
        "- rolearn: KIM\r\n  username: kim\r\n  groups: [a]\r\n",
        r#"[{"roleARN": "KIM", "UserName": "kim", "Groups": ["a"], "note": 1}]"#,
        "- {rolearn: KIM, username: old, groups: [a], username: kim}",
        "- &base {username: kim, groups: [a]}\n- {<<: *base, rolearn: KIM}",
        "---\n- {rolearn: KIM, username: kim, groups: [a, 7, null]}\n---\n- {rolearn: KIM}",
    ] {
        assert_eq!(kim(&parse(&[("mapRoles", text)])), Some(("kim", vec!["a"])), "{text}");
    }
}

#[test]
fn a_field_of_the_wrong_type_is_lost_alone() {
    for username in ["123", "yes", "1e3", "0x1f", "[kim]"] {
        let text = format!("- {{rolearn: KIM, username: {username}, groups: [a]}}");
        assert_eq!(kim(&parse(&[("mapRoles", &text)])), Some(("", vec!["a"])), "{username}");
    }
    let quoted = parse(&[("mapRoles", "- {rolearn: KIM, username: '123', groups: a}")]);
    assert_eq!(kim(&quoted), Some(("123", vec![])));
}

#[test]
fn only_the_exact_keys_and_the_sections_own_field_count() {
    assert!(parse(&[("maproles", "- {rolearn: KIM}")]).maps_nobody());
    assert_eq!(kim(&parse(&[("mapUsers", "- {rolearn: KIM}")])), None);
    assert_eq!(kim(&parse(&[("mapRoles", "- {rolearn: KIM, sso: {permissionSetName: a}}")])), None);
}

#[test]
fn map_roles_comes_before_map_users() {
    let roles = ("mapRoles", "- {rolearn: KIM, username: role}");
    let users = ("mapUsers", "- {userarn: KIM, username: user}");
    assert_eq!(kim(&parse(&[roles, users])), Some(("role", vec![])));
}

#[test]
fn blank_sections_are_empty_and_not_broken() {
    for text in ["", " \n", "\"\"", "''\n", "``", "[]", "# none\n", "null"] {
        assert!(parse(&[("mapRoles", text), ("mapAccounts", text)]).maps_nobody(), "{text}");
    }
}

#[test]
fn a_syntax_error_empties_its_own_section() {
    for text in
        ["- userarn: a\n username: b\n", "userarn: a", "- username: {{SessionName}}", "- *nothing"]
    {
        let aws_auth = parse(&[("mapUsers", text), ("mapRoles", "- {rolearn: KIM}")]);
        assert_eq!(Vec::from_iter(aws_auth.broken.keys()), [&Section::Users], "{text}");
        assert!(kim(&aws_auth).is_some());
    }
}

#[test]
fn account_ids_keep_their_leading_zeros() {
    let aws_auth = parse(&[("mapAccounts", "- 012345678901\n- \"444455556666\"")]);
    assert_eq!(Vec::from_iter(&aws_auth.accounts), ["012345678901", "444455556666"]);
}

fn with_new_row(text: &str) -> Option<String> {
    let groups = ["g".to_owned()].into();
    let edited = parse(&[("mapRoles", text)]).with_row(&arn("role/p/new"), "u", &groups)?;
    Some(
        edited["mapRoles"].replace(KIM, "KIM").replace("arn:aws:iam::111122223333:role/new", "NEW"),
    )
}

fn without_kim(text: &str) -> Option<String> {
    let edited =
        parse(&[("mapRoles", text)]).without_rows_of(&PrincipalId::of(&arn("role/kim")))?;
    Some(edited["mapRoles"].clone())
}

#[test]
fn a_row_is_added_in_the_style_of_the_section() {
    let block = "- rolearn: NEW\n  username: \"u\"\n  groups:\n    - \"g\"\n";
    let indented: String = block.lines().map(|line| format!("  {line}\n")).collect();
    let flow = r#"{"groups":["g"],"rolearn":"NEW","username":"u"}"#;
    assert_eq!(with_new_row("").unwrap(), block);
    assert_eq!(
        with_new_row("# é\n  - rolearn: KIM # kept").unwrap(),
        format!("# é\n  - rolearn: KIM # kept\n{indented}")
    );
    assert_eq!(with_new_row("[]\n").unwrap(), format!("[{flow}]\n"));
    assert_eq!(
        with_new_row("[{rolearn: KIM}\n]").unwrap(),
        format!("[{{rolearn: KIM}}, {flow}\n]")
    );
    assert_eq!(with_new_row("- rolearn: KIM\n---\n- rolearn: other\n"), None);
}

#[test]
fn every_row_of_a_principal_is_taken_out_and_nothing_else() {
    let text = "# é\n- rolearn: KIM\n  groups:\n  - a # its own\n# next\n- rolearn: other\n-\n  rolearn: KIM\n";
    assert_eq!(without_kim(text).unwrap(), "# é\n# next\n- rolearn: other\n");
    assert_eq!(
        without_kim("[{rolearn: KIM}, {rolearn: b}, {rolearn: KIM}]").unwrap(),
        "[{rolearn: b}]"
    );
    assert_eq!(without_kim("- {rolearn: KIM, groups: &g [a]}\n- {rolearn: b, groups: *g}\n"), None);
}

proptest! {
    #![proptest_config(Config {
        cases: 2000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn no_text_panics_the_reader_or_the_editor(pieces in prop::collection::vec(
        prop::sample::select(&[
            "- ", "\n", "  ", "rolearn: KIM", "username: é", "groups:", "[", "]", "{", "}", ", ", "&a ",
            "*a", "<<: ", "#", "\"", "|", "\r\n", "---", "? ", "!!str ", "\t", "\u{feff}",
        ][..]),
        0..16,
    )) {
        let text = pieces.concat();
        if let Some(edited) = without_kim(&text) {
            prop_assert!(kim(&parse(&[("mapRoles", &edited)])).is_none());
        }
        with_new_row(&text);
    }
}
