//! The `{{...}}` templates that the authenticator expands in usernames and groups.

use crate::arn::Arn;

pub const ACCOUNT_ID: &str = "{{AccountID}}";
pub const SESSION_NAME: &str = "{{SessionName}}";
pub const SESSION_NAME_RAW: &str = "{{SessionNameRaw}}";
pub const ACCESS_KEY_ID: &str = "{{AccessKeyID}}";
pub const EC2_PRIVATE_DNS_NAME: &str = "{{EC2PrivateDNSName}}";

const PER_LOGIN: [&str; 4] = [SESSION_NAME, SESSION_NAME_RAW, ACCESS_KEY_ID, EC2_PRIVATE_DNS_NAME];
/// Stands for a value that no binding names, because none can hold it.
const UNNAMED: &str = "\0";
const MAX_SESSION_NAME: usize = 64;

/// Expands what is the same for every login of `principal`. Only roles have a session name.
pub fn settle(text: &str, principal: &Arn) -> String {
    if !text.contains('{') {
        return text.to_owned();
    }
    let text = text.replace(ACCOUNT_ID, principal.account());
    if principal.canonical().is_role() {
        text
    } else {
        text.replace(SESSION_NAME, "").replace(SESSION_NAME_RAW, "")
    }
}

/// The text in front of the first template that differs between logins, if there is one.
pub fn fixed_prefix(text: &str) -> Option<&str> {
    text.get(..first_template(text)?.0)
}

/// With `*` for whatever differs between logins.
pub fn as_pattern(text: &str) -> String {
    PER_LOGIN.iter().fold(text.to_owned(), |text, template| text.replace(template, "*"))
}

pub fn varies(text: &str) -> bool {
    first_template(text).is_some()
}

fn first_template(text: &str) -> Option<(usize, &'static str)> {
    text.find('{')?;
    PER_LOGIN.into_iter().filter_map(|template| Some((text.find(template)?, template))).min()
}

/// One login of a principal. A value that is `None` is any that no binding names.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Session {
    name: Option<String>,
    access_key_id: Option<String>,
    private_dns_name: Option<String>,
    is_instance: bool,
}

impl Session {
    pub fn named(name: &str) -> Self {
        let id = name.strip_prefix("i-").unwrap_or_default();
        let is_instance = [8, 17].contains(&id.len())
            && id.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        Self { name: Some(name.to_owned()), is_instance, ..Self::default() }
    }

    pub fn instance() -> Self {
        Self { is_instance: true, ..Self::default() }
    }

    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// `None` if the login is refused: only an EC2 instance has a private DNS name.
    pub fn expand(&self, text: &str) -> Option<String> {
        if !varies(text) {
            return Some(text.to_owned());
        }
        if text.contains(EC2_PRIVATE_DNS_NAME) && !self.is_instance {
            return None;
        }
        let name = self.name.as_deref().unwrap_or(UNNAMED);
        Some(
            text.replace(EC2_PRIVATE_DNS_NAME, self.private_dns_name.as_deref().unwrap_or(UNNAMED))
                .replace(SESSION_NAME, &name.replace('@', "-"))
                .replace(SESSION_NAME_RAW, name)
                .replace(ACCESS_KEY_ID, self.access_key_id.as_deref().unwrap_or(UNNAMED)),
        )
    }

    /// The logins for which `template` expands to `name`.
    pub fn matching(template: &str, name: &str) -> Vec<Self> {
        let mut sessions = Vec::new();
        Self::default().bind(template, name, &mut sessions);
        sessions.retain(|session| session.expand(template).as_deref() == Some(name));
        sessions
    }

    /// Tries each value for the first template and goes on with the rest of both texts.
    fn bind(self, template: &str, name: &str, found: &mut Vec<Self>) {
        let Some((at, variable)) = first_template(template) else {
            found.extend((template == name).then_some(self));
            return;
        };
        let (literal, rest) = template.split_at(at);
        let rest = rest.strip_prefix(variable).unwrap_or_default();
        let Some(name) = name.strip_prefix(literal) else { return };
        if self.has(variable) {
            let value = self.expand(variable).unwrap_or_default();
            return name.strip_prefix(&value).map_or((), |name| self.bind(rest, name, found));
        }
        let fits = |c: char| c.is_ascii_alphanumeric() || "_+=,.@-".contains(c);
        let longest = name.chars().take(MAX_SESSION_NAME).take_while(|c| fits(*c)).count();
        let next_literal = fixed_prefix(rest).unwrap_or(rest);
        for (value, after) in (1..=longest).filter_map(|length| name.split_at_checked(length)) {
            if after.starts_with(next_literal) && (after.is_empty() || !rest.is_empty()) {
                self.with(variable, value).into_iter().for_each(|s| s.bind(rest, after, found));
            }
        }
    }

    fn has(&self, variable: &str) -> bool {
        match variable {
            ACCESS_KEY_ID => self.access_key_id.is_some(),
            EC2_PRIVATE_DNS_NAME => self.private_dns_name.is_some(),
            _ => self.name.is_some(),
        }
    }

    fn with(&self, variable: &str, value: &str) -> Vec<Self> {
        let named = |name: String| Self {
            is_instance: self.is_instance || Self::named(&name).is_instance,
            name: Some(name),
            ..self.clone()
        };
        let owned = Some(value.to_owned());
        match variable {
            ACCESS_KEY_ID => vec![Self { access_key_id: owned, ..self.clone() }],
            EC2_PRIVATE_DNS_NAME => {
                vec![Self { private_dns_name: owned, is_instance: true, ..self.clone() }]
            }
            // Any dash may have been the `@` of an address, which the raw form tells apart.
            SESSION_NAME => {
                let addresses = value.match_indices('-').filter_map(|(at, _)| {
                    Some(format!("{}@{}", value.get(..at)?, value.get(at + 1..)?))
                });
                addresses.chain(owned).map(named).collect()
            }
            _ => owned.map(named).into_iter().collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(template: &str, name: &str) -> Vec<String> {
        Session::matching(template, name).into_iter().filter_map(|s| s.name).collect()
    }

    #[test]
    fn only_the_raw_session_name_keeps_its_at_sign() {
        let session = Session::named("sam@example.com");
        let expanded = session.expand("{{SessionName}} {{SessionNameRaw}} {{sessionname}}");
        assert_eq!(expanded.unwrap(), "sam-example.com sam@example.com {{sessionname}}");
    }

    #[test]
    fn a_dns_name_needs_an_instance() {
        assert_eq!(Session::named("sam").expand("n:{{EC2PrivateDNSName}}"), None);
        assert!(Session::named("i-0123456789abcdef0").expand("n:{{EC2PrivateDNSName}}").is_some());
    }

    #[test]
    fn a_user_has_an_empty_session_name() {
        let user = "arn:aws:iam::111122223333:user/kim".parse().unwrap();
        assert_eq!(settle("{{AccountID}}:{{SessionName}}", &user), "111122223333:");
    }

    #[test]
    fn sessions_are_recovered_from_a_bound_name() {
        assert_eq!(names("dev-{{SessionName}}", "dev-sam"), ["sam"]);
        assert_eq!(names("{{SessionName}}", "a-b"), ["a@b", "a-b"]);
        assert_eq!(names("{{SessionName}}/{{SessionName}}", "ab/ab"), ["ab"]);
        assert!(names("{{SessionName}}/{{SessionName}}", "ab/cd").is_empty());
        assert!(names("{{SessionName}}", "sam@example.com").is_empty());
        assert!(names("{{SessionNameRaw}}", "system:kube-proxy").is_empty());
    }
}
