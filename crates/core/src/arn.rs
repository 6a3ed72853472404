//! Amazon Resource Names.

use std::borrow::Cow;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

/// `arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE`, exactly as it was written. Cheap to clone.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Arn(Arc<str>);

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("`{text}` is not an ARN: {cause}")]
pub struct ArnError {
    pub text: String,
    pub cause: &'static str,
}

impl Arn {
    /// A global ARN, such as IAM's, from parts of other ARNs.
    pub fn global(partition: &str, service: &str, account: &str, resource: &str) -> Self {
        Self(format!("arn:{partition}:{service}::{account}:{resource}").into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn partition(&self) -> &str {
        self.field(1)
    }

    pub fn service(&self) -> &str {
        self.field(2)
    }

    pub fn region(&self) -> &str {
        self.field(3)
    }

    pub fn account(&self) -> &str {
        self.field(4)
    }

    pub fn resource(&self) -> &str {
        self.field(5)
    }

    /// The last part of the resource: a role's name without its path, a key's id.
    pub fn name(&self) -> &str {
        self.resource().rsplit('/').next().unwrap_or_default()
    }

    fn field(&self, index: usize) -> &str {
        self.0.splitn(6, ':').nth(index).unwrap_or_default()
    }
}

impl FromStr for Arn {
    type Err = ArnError;

    fn from_str(text: &str) -> Result<Self, ArnError> {
        let arn = Self(text.into());
        let cause = if !text.starts_with("arn:") {
            "it does not begin with `arn:`"
        } else if text.chars().any(|c| c.is_whitespace() || c.is_control()) {
            "it holds white space"
        } else if [arn.partition(), arn.service(), arn.resource()].contains(&"") {
            "expected arn:PARTITION:SERVICE:REGION:ACCOUNT:RESOURCE"
        } else {
            return Ok(arn);
        };
        Err(ArnError { text: text.to_owned(), cause })
    }
}

impl TryFrom<String> for Arn {
    type Error = ArnError;

    fn try_from(text: String) -> Result<Self, ArnError> {
        text.parse()
    }
}

impl fmt::Display for Arn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Arn {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl schemars::JsonSchema for Arn {
    fn schema_name() -> Cow<'static, str> {
        "Arn".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"type": "string", "pattern": "^arn:[^:]+:[^:]+:[^:]*:[^:]*:.+$"})
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fields_are_split_at_the_first_five_colons() {
        let arn: Arn = "arn:aws-cn:kms:cn-north-1:111122223333:alias/a:b".parse().unwrap();
        assert_eq!(
            [arn.partition(), arn.service(), arn.region(), arn.account(), arn.resource()],
            ["aws-cn", "kms", "cn-north-1", "111122223333", "alias/a:b"]
        );
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", "admin", "arn:aws:iam::1", "arn:aws:iam::1:", "arn:aws:iam::1:role/a "] {
            assert!(text.parse::<Arn>().is_err(), "{text}");
        }
    }
}
