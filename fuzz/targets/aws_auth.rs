//! Any text can be read as aws-auth, and an edit that is made changes one principal only.
#![no_main]

use std::collections::{BTreeMap, BTreeSet};

use ekshift_core::access::aws_auth::{AwsAuth, Section};
use ekshift_core::{Arn, PrincipalId};

/// What the authenticator makes of everyone but `apart`.
fn mappings(aws_auth: &AwsAuth, apart: &PrincipalId) -> Vec<(String, BTreeSet<String>)> {
    let others = aws_auth.principals().map(PrincipalId::of).filter(|id| id != apart);
    let rows = others.map(|id| aws_auth.row_for(&id).expect("a mapped principal has a row"));
    rows.map(|row| (row.username.clone(), row.groups.clone())).collect()
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    let sections = Section::ALL.iter().zip(text.split('\u{c}'));
    let data: BTreeMap<_, _> = sections.map(|(key, text)| (key.to_string(), text.into())).collect();
    let aws_auth = AwsAuth::parse(data);

    let role = Arn::global("aws", "iam", "111122223333", "role/added");
    let added = aws_auth.with_row(&role, "added", &["group".to_owned()].into());
    let first = aws_auth.principals().next().map(PrincipalId::of);
    let removed = first.and_then(|id| Some((aws_auth.without_rows_of(&id)?, id, false)));
    let added = added.map(|data| (data, PrincipalId::of(&role), true));
    for (data, id, is_mapped) in added.into_iter().chain(removed) {
        let edited = aws_auth.with_data(data);
        assert_eq!(edited.row_for(&id).is_some(), is_mapped);
        assert_eq!(mappings(&edited, &id), mappings(&aws_auth, &id));
        assert_eq!(edited.accounts, aws_auth.accounts);
    }
});
