//! The aws-auth ConfigMap as aws-iam-authenticator reads it (`pkg/mapper/configmap`).

use anyhow::{Context, Result, bail};
use http::Method;
use serde_json::{Value, json};

use super::Identity;
use crate::host::Host;
use crate::json::{Loose, from_yaml, merge};

pub const PATH: &str = "/api/v1/namespaces/kube-system/configmaps/aws-auth";

#[derive(Debug, Default)]
pub struct AwsAuth {
    roles: Vec<(String, Identity)>,
    users: Vec<(String, Identity)>,
    accounts: Vec<String>,
}

impl AwsAuth {
    /// Read on every use, so that no answer comes from an older version.
    pub async fn fetch(host: &Host) -> Result<Self> {
        Ok(Self::parse(host.kube().get(PATH).await?.unwrap_or_default().at("/data")))
    }

    /// A section that does not parse is empty, and the others still load.
    pub fn parse(data: &Value) -> Self {
        let accounts = serde_saphyr::from_str(data.text("/mapAccounts"));
        Self {
            roles: rows(data.text("/mapRoles"), "rolearn"),
            users: rows(data.text("/mapUsers"), "userarn"),
            accounts: accounts.unwrap_or_default(),
        }
    }

    /// ARNs are compared whole and without case, in whichever section. The last row wins.
    pub fn row(&self, canonical_arn: &str) -> Option<&Identity> {
        let mut rows = self.roles.iter().rev().chain(self.users.iter().rev());
        rows.find(|(arn, _)| arn.eq_ignore_ascii_case(canonical_arn)).map(|(_, identity)| identity)
    }

    pub fn admits_account(&self, account: &str) -> bool {
        self.accounts.iter().any(|listed| listed == account)
    }

    pub fn rows(&self) -> impl Iterator<Item = &(String, Identity)> {
        self.roles.iter().chain(&self.users)
    }
}

fn rows(section: &str, arn_field: &str) -> Vec<(String, Identity)> {
    let parsed = from_yaml(section).unwrap_or_default();
    parsed.list("").iter().filter_map(|found| row(found, arn_field)).collect()
}

/// As Go decodes JSON: names match in any case, and a field of the wrong type is left empty.
fn row(row: &Value, arn_field: &str) -> Option<(String, Identity)> {
    let fields = row.as_object()?;
    let field = |name: &str| {
        let found = fields.iter().rfind(|(key, _)| key.eq_ignore_ascii_case(name));
        found.map_or(&Value::Null, |(_, value)| value)
    };
    let arn = field(arn_field).as_str().filter(|arn| !arn.is_empty())?;
    if arn_field == "rolearn" && field("sso").is_object() {
        return None;
    }
    let groups = field("groups").list("").iter().map(|group| group.text("").to_owned()).collect();
    Some((arn.to_owned(), Identity { username: field("username").text("").to_owned(), groups }))
}

pub fn empty_config_map() -> Value {
    let metadata = json!({"name": "aws-auth", "namespace": "kube-system"});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
}

fn row_text(arn: &str, identity: &Identity) -> String {
    let (username, groups) = (json!(identity.username), json!(identity.groups));
    format!("- rolearn: {arn}\n  username: {username}\n  groups: {groups}\n")
}

/// `mapRoles` with one more row. Its text is kept where it is a plain block list.
pub fn with_row(section: &str, arn: &str, identity: &Identity) -> Result<String> {
    let mut rows = parse_for_editing(section)?;
    rows.push(json!({"rolearn": arn, "username": identity.username, "groups": identity.groups}));
    let appended = format!("{}\n{}", section.trim_end(), row_text(arn, identity));
    if from_yaml(&appended).is_ok_and(|parsed| parsed.list("") == rows) {
        return Ok(appended.trim_start_matches('\n').to_owned());
    }
    Ok(serde_saphyr::to_string(&rows)?)
}

pub fn without_row(section: &str, arn: &str) -> Result<String> {
    let mut rows = parse_for_editing(section)?;
    rows.retain(|row| !row.text("/rolearn").eq_ignore_ascii_case(arn));
    Ok(serde_saphyr::to_string(&rows)?)
}

fn parse_for_editing(section: &str) -> Result<Vec<Value>> {
    Ok(from_yaml(section).context("mapRoles in aws-auth does not parse")?.list("").to_vec())
}

/// Rewrites `mapRoles` as field manager `manager`, and again if somebody else wrote meanwhile.
pub async fn edit_roles(
    host: &Host,
    manager: &str,
    edit: impl Fn(&str) -> Result<String>,
) -> Result<()> {
    for _ in 0..10 {
        let (method, path, mut object) = match host.kube().get(PATH).await? {
            Some(object) => (Method::PUT, PATH, object),
            None => (Method::POST, PATH.trim_end_matches("/aws-auth"), empty_config_map()),
        };
        let roles = edit(object.text("/data/mapRoles"))?;
        merge(&mut object, &json!({"data": {"mapRoles": roles}}));
        let path = format!("{path}?fieldManager={manager}");
        let reply = host.kube().send(method, &path, &object).await?;
        if reply.status != 409 {
            return reply.success().map(drop);
        }
    }
    bail!("aws-auth keeps changing")
}

#[cfg(test)]
mod tests {
    use super::*;

    const CI: &str = "arn:aws:iam::111122223333:role/ci";

    fn roles(text: &str) -> AwsAuth {
        AwsAuth::parse(&json!({"mapRoles": text}))
    }

    #[test]
    fn the_last_duplicate_wins_in_any_case() {
        let text = format!(
            "- {{rolearn: '{CI}', username: a, groups: [x]}}\n\
             - {{roleARN: '{}', userName: b}}\n",
            CI.to_uppercase()
        );
        assert_eq!(roles(&text).row(CI), Some(&Identity::new("b", &[])));
    }

    #[test]
    fn a_field_of_the_wrong_type_is_lost_alone() {
        let text = format!("- userarn: {CI}\n- rolearn: {CI}\n  username: 7\n  groups: admins\n");
        assert_eq!(roles(&text).rows().collect::<Vec<_>>(), [&(CI.into(), Identity::default())]);
    }

    #[test]
    fn a_broken_section_is_empty_and_the_others_load() {
        let parsed = AwsAuth::parse(&json!({
            "mapRoles": format!("- rolearn: {CI}\n  groups: [open\n"),
            "mapUsers": format!(r#"[{{"userarn": "{CI}", "username": "as-user"}}]"#),
            "mapAccounts": "- 012345670123\n- \"444455556666\"\n",
        }));
        assert_eq!(parsed.row(CI).unwrap().username, "as-user");
        assert!(parsed.admits_account("012345670123") && parsed.admits_account("444455556666"));
    }

    #[test]
    fn a_row_can_be_added_to_any_spelling_of_a_list() {
        let identity = Identity::new("{{SessionName}}", &["a"]);
        for section in ["", "[]", "# note\n- rolearn: x\n", "  - rolearn: x\n", "[{rolearn: x}]"] {
            let edited = with_row(section, CI, &identity).unwrap();
            assert_eq!(roles(&edited).row(CI), Some(&identity), "{section}");
            assert_eq!(roles(&edited).row("x").is_some(), section.contains('x'), "{section}");
            assert_eq!(roles(&without_row(&edited, CI).unwrap()).row(CI), None);
        }
    }
}
