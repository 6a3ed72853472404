//! EKS tokens: a presigned call of STS GetCallerIdentity that also signs the cluster's name.
//!
//! The checks are those of aws-iam-authenticator's `pkg/token`. The URL is never fetched.

use anyhow::{Context, Result, ensure};
use base64::prelude::*;
use jiff::{SignedDuration, Timestamp};
use url::{Position, Url};

use super::directory::Credentials;
use super::sigv4::{self, ALGORITHM, TIME_FORMAT};
use crate::world::Place;

const PREFIX: &str = "k8s-aws-v1.";
const SIGNED_HEADERS: &str = "host;x-k8s-aws-id";
const LIFETIME: SignedDuration = SignedDuration::from_mins(15);
const PARAMETERS: &[&str] = &[
    "Action",
    "Version",
    "X-Amz-Algorithm",
    "X-Amz-Credential",
    "X-Amz-Date",
    "X-Amz-Expires",
    "X-Amz-Security-Token",
    "X-Amz-Signature",
    "X-Amz-SignedHeaders",
];

pub struct Token {
    origin: String,
    host: String,
    query: Vec<(String, String)>,
}

impl Token {
    pub fn mint(credentials: &Credentials, place: &Place, cluster: &str, now: Timestamp) -> String {
        let host = format!("sts.{}.{}", place.region, place.domain());
        let scope = format!("{}/{}/sts/aws4_request", now.strftime("%Y%m%d"), place.region);
        let mut query = vec![
            ("Action", "GetCallerIdentity".into()),
            ("Version", "2011-06-15".into()),
            ("X-Amz-Algorithm", ALGORITHM.into()),
            ("X-Amz-Credential", format!("{}/{scope}", credentials.access_key_id)),
            ("X-Amz-Date", now.strftime(TIME_FORMAT).to_string()),
            ("X-Amz-Expires", "60".into()),
            ("X-Amz-SignedHeaders", SIGNED_HEADERS.into()),
        ];
        query.extend(credentials.session_token.clone().map(|it| ("X-Amz-Security-Token", it)));
        let query = query.into_iter().map(|(name, value)| (name.into(), value)).collect();
        let token = Self { origin: format!("https://{host}"), host, query };
        let signature = token.signature(&credentials.secret_access_key, cluster);
        let query = sigv4::query_string(&token.query);
        let url = format!("{}/?{query}&X-Amz-Signature={signature}", token.origin);
        format!("{PREFIX}{}", BASE64_URL_SAFE_NO_PAD.encode(url))
    }

    pub fn parse(text: &str) -> Result<Self> {
        ensure!(text.len() <= 4096, "the token is too long");
        let encoded = text.strip_prefix(PREFIX).context("not an EKS token")?;
        let url = Url::parse(&String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(encoded)?)?)?;
        ensure!(url.path() == "/", "the token's URL has a path");
        Ok(Self {
            origin: url[..Position::AfterPort].to_owned(),
            host: url[Position::BeforeHost..Position::AfterPort].to_owned(),
            query: url.query_pairs().into_owned().collect(),
        })
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.query.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The access key and the scope.
    pub fn credential(&self) -> (&str, &str) {
        self.get("X-Amz-Credential").and_then(|text| text.split_once('/')).unwrap_or_default()
    }

    /// Everything but the signature. Clients that honour `AWS_ENDPOINT_URL` presign for the
    /// sandbox's own endpoint, so that counts as STS too.
    pub fn check(&self, place: &Place, own_endpoint: &str, now: Timestamp) -> Result<()> {
        ensure!(self.origin == own_endpoint || self.is_for_sts(place), "the host is not STS");
        for (name, _) in &self.query {
            ensure!(PARAMETERS.contains(&name.as_str()), "unexpected parameter {name}");
            ensure!(
                self.query.iter().filter(|(key, _)| key == name).count() == 1,
                "{name} repeats"
            );
        }
        for (name, expected) in [
            ("Action", "GetCallerIdentity"),
            ("Version", "2011-06-15"),
            ("X-Amz-Algorithm", ALGORITHM),
            ("X-Amz-SignedHeaders", SIGNED_HEADERS),
        ] {
            ensure!(self.get(name) == Some(expected), "{name} is not {expected}");
        }
        ensure!(self.credential().1.ends_with("/sts/aws4_request"), "not signed for STS");
        let expires = self.get("X-Amz-Expires").and_then(|text| text.parse::<u16>().ok());
        ensure!(expires.is_some_and(|seconds| seconds <= 900), "X-Amz-Expires is not 0 to 900");
        let date = self.get("X-Amz-Date").unwrap_or_default();
        let signed = jiff::civil::DateTime::strptime(TIME_FORMAT, date)?;
        let age = now.duration_since(signed.to_zoned(jiff::tz::TimeZone::UTC)?.timestamp());
        ensure!(age.abs() <= LIFETIME, "the token has expired");
        Ok(())
    }

    fn is_for_sts(&self, place: &Place) -> bool {
        let Some(host) = self.origin.strip_prefix("https://") else { return false };
        let regional = host.strip_prefix("sts.").or_else(|| host.strip_prefix("sts-fips."));
        match regional.and_then(|rest| rest.strip_suffix(place.domain())) {
            Some("") => place.partition == "aws",
            Some(region) => region.strip_suffix('.').is_some_and(|region| {
                let gov = place.partition == "aws-us-gov";
                !region.contains('.') && region.starts_with("us-gov-") == gov
            }),
            None => false,
        }
    }

    pub fn is_signed_for(&self, secret: &str, cluster: &str) -> bool {
        self.get("X-Amz-Signature") == Some(&self.signature(secret, cluster))
    }

    fn signature(&self, secret: &str, cluster: &str) -> String {
        let mut query = self.query.clone();
        query.retain(|(name, _)| name != "X-Amz-Signature");
        sigv4::Request {
            method: "GET",
            path: "/",
            query: &query,
            headers: &[("host", self.host.clone()), ("x-k8s-aws-id", cluster.into())],
            body: b"",
            time: self.get("X-Amz-Date").unwrap_or_default(),
            scope: self.credential().1,
        }
        .signature(secret)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OWN: &str = "http://127.0.0.1:9";
    const NOW: Timestamp = Timestamp::constant(1_700_000_000, 0);

    fn minted() -> Token {
        let credentials = Credentials {
            access_key_id: "ASIA1".into(),
            secret_access_key: "secret".into(),
            session_token: Some("a+b/c=".into()),
        };
        Token::parse(&Token::mint(&credentials, &Place::default(), "shop", NOW)).unwrap()
    }

    #[test]
    fn the_signature_covers_the_secret_and_the_cluster() {
        assert!(minted().is_signed_for("secret", "shop"));
        assert!(!minted().is_signed_for("secret", "other"));
        assert!(!minted().is_signed_for("other", "shop"));
    }

    #[test]
    fn a_token_lasts_fifteen_minutes_whatever_it_says() {
        let after = |minutes| NOW + SignedDuration::from_mins(minutes);
        assert!(minted().check(&Place::default(), OWN, after(14)).is_ok());
        assert!(minted().check(&Place::default(), OWN, after(16)).is_err());
    }

    #[test]
    fn only_the_partitions_sts_and_known_parameters_pass() {
        let passes = |token: Token| token.check(&Place::default(), OWN, NOW).is_ok();
        let at = |origin: &str| passes(Token { origin: origin.into(), ..minted() });
        assert!(at(OWN) && at("https://sts.amazonaws.com"));
        assert!(!at("http://sts.amazonaws.com") && !at("https://sts.example.invalid"));
        assert!(!at("https://sts.cn-north-1.amazonaws.com.cn"));
        for extra in ["Action", "RoleArn"] {
            let mut token = minted();
            token.query.push((extra.into(), "GetCallerIdentity".into()));
            assert!(!passes(token), "{extra}");
        }
    }
}
