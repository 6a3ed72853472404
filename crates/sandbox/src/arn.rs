//! Amazon Resource Names.

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Arn<'a> {
    pub partition: &'a str,
    pub service: &'a str,
    pub region: &'a str,
    pub account: &'a str,
    pub resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut parts = text.strip_prefix("arn:")?.splitn(5, ':');
        Some(Self {
            partition: parts.next()?,
            service: parts.next()?,
            region: parts.next()?,
            account: parts.next()?,
            resource: parts.next()?,
        })
    }

    /// `role` in `role/teams/ci`.
    pub fn kind(&self) -> &'a str {
        self.resource.split('/').next().unwrap_or_default()
    }

    /// `ci` in `role/teams/ci`.
    pub fn name(&self) -> &'a str {
        name_of(self.resource)
    }

    /// Another IAM resource of the same account.
    pub fn sibling(&self, resource: &str) -> String {
        format!("arn:{}:iam::{}:{resource}", self.partition, self.account)
    }
}

pub fn name_of(arn: &str) -> &str {
    arn.rsplit('/').next().unwrap_or_default()
}

/// A role as the authenticator sees it, without its path. Users keep theirs.
pub fn canonical(principal: &str) -> String {
    match Arn::parse(principal) {
        Some(arn) if arn.kind() == "role" => arn.sibling(&format!("role/{}", arn.name())),
        _ => principal.to_owned(),
    }
}

/// The STS ARN of a role's session. Any other principal has no sessions and is itself.
pub fn session(principal: &str, name: &str) -> String {
    match Arn::parse(principal) {
        Some(arn) if arn.kind() == "role" => {
            format!("arn:{}:sts::{}:assumed-role/{}/{name}", arn.partition, arn.account, arn.name())
        }
        _ => principal.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_roles_lose_their_path() {
        let role = "arn:aws-cn:iam::111122223333:role/teams/ci";
        assert_eq!(canonical(role), "arn:aws-cn:iam::111122223333:role/ci");
        assert_eq!(session(role, "a"), "arn:aws-cn:sts::111122223333:assumed-role/ci/a");
        let user = "arn:aws:iam::111122223333:user/teams/ci";
        assert_eq!(canonical(user), user);
    }
}
