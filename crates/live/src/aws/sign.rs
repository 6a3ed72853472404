//! Signs what the SDK has no call for: the token for Kubernetes, and reads of EC2.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, SystemTime};

use aws_credential_types::Credentials;
use aws_credential_types::provider::{ProvideCredentials, SharedCredentialsProvider};
use aws_sdk_sts::config::endpoint::{DefaultResolver, Params, ResolveEndpoint};
use aws_sigv4::http_request::{
    SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use tokio::sync::Mutex;

use super::classify::no_credentials;
use crate::{Error, Result};

/// EKS accepts a token for 15 minutes from its signing, if its credentials last that long.
const TOKEN_USE: Duration = Duration::from_secs(10 * 60);
const EXPIRY_MARGIN: Duration = Duration::from_secs(30);

/// Has no `Debug` or `Display`, so that it cannot reach a message.
#[derive(Clone)]
pub struct Token {
    pub bearer: String,
    pub good_until: SystemTime,
}

#[derive(Debug, Clone)]
pub struct Signer {
    provider: SharedCredentialsProvider,
    cached: Arc<Mutex<Option<Credentials>>>,
    region: String,
    /// STS as the partition has it, whatever `AWS_ENDPOINT_URL` says: EKS accepts no other host.
    pub(super) sts_url: String,
    minted: Arc<AtomicU64>,
}

impl Signer {
    pub async fn new(provider: SharedCredentialsProvider, region: &str) -> Result<Self> {
        let unknown = |cause: String| Error::Refused(format!("`{region}` is no region: {cause}"));
        let params =
            Params::builder().region(region).build().map_err(|e| unknown(e.to_string()))?;
        let resolver = DefaultResolver::new();
        let sts = resolver.resolve_endpoint(&params).await.map_err(|e| unknown(e.to_string()))?;
        Ok(Self {
            provider,
            cached: Arc::default(),
            region: region.to_owned(),
            sts_url: sts.url().to_owned(),
            minted: Arc::default(),
        })
    }

    pub fn with_provider(&self, provider: impl ProvideCredentials + 'static) -> Self {
        let provider = SharedCredentialsProvider::new(provider);
        Self { provider, cached: Arc::default(), ..self.clone() }
    }

    /// Makes the next signature ask the provider again.
    pub async fn forget_credentials(&self) {
        *self.cached.lock().await = None;
    }

    async fn credentials(&self) -> Result<Credentials> {
        let mut cached = self.cached.lock().await;
        let soon = SystemTime::now() + EXPIRY_MARGIN;
        if let Some(valid) = cached.as_ref().filter(|c| c.expiry().is_none_or(|end| end > soon)) {
            return Ok(valid.clone());
        }
        let provided = self.provider.provide_credentials().await;
        Ok(cached.insert(provided.map_err(|error| no_credentials(&error))?).clone())
    }

    /// A presigned GetCallerIdentity, as aws-iam-authenticator's `pkg/token` verifies it.
    ///
    /// Every token differs from those before, so that no cache in the API server answers for it.
    pub async fn token(&self, cluster: &str) -> Result<Token> {
        let mut settings = SigningSettings::default();
        settings.signature_location = SignatureLocation::QueryParams;
        // EKS ignores this value as long as it is at most 900.
        let seconds = 60 + self.minted.fetch_add(1, Ordering::Relaxed) % 840;
        settings.expires_in = Some(Duration::from_secs(seconds));
        let url = format!("{}/?Action=GetCallerIdentity&Version=2011-06-15", self.sts_url);
        let request = http::Request::get(url).header("x-k8s-aws-id", cluster).body(Vec::new());
        let request = self.sign("sts", request.map_err(unsignable)?, settings).await?;
        let expiry = self.credentials().await?.expiry();
        let end_of_use = SystemTime::now() + TOKEN_USE;
        Ok(Token {
            bearer: format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(request.uri().to_string())),
            good_until: expiry.map_or(end_of_use, |end| end_of_use.min(end - EXPIRY_MARGIN)),
        })
    }

    pub(super) async fn sign(
        &self,
        service: &str,
        mut request: http::Request<Vec<u8>>,
        settings: SigningSettings,
    ) -> Result<http::Request<Vec<u8>>> {
        let identity = self.credentials().await?.into();
        let params = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(service)
            .time(SystemTime::now())
            .settings(settings)
            .build()
            .map_err(unsignable)?;
        let headers = request.headers().iter();
        let headers =
            headers.filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let (method, url) = (request.method().as_str(), request.uri().to_string());
        let signable =
            SignableRequest::new(method, url, headers, SignableBody::Bytes(request.body()));
        let signed = sign(signable.map_err(unsignable)?, &params.into()).map_err(unsignable)?;
        signed.into_parts().0.apply_to_request_http1x(&mut request);
        Ok(request)
    }
}

pub(super) fn unsignable(error: impl std::fmt::Display) -> Error {
    Error::Refused(format!("cannot sign a request: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    async fn signer(region: &str) -> Signer {
        let keys = Credentials::new("AKID", "secret", Some("session".into()), None, "test");
        Signer::new(SharedCredentialsProvider::new(keys), region).await.unwrap()
    }

    async fn signed_url(signer: &Signer) -> String {
        let bearer = signer.token("shop").await.unwrap().bearer;
        let encoded = bearer.strip_prefix("k8s-aws-v1.").unwrap();
        String::from_utf8(URL_SAFE_NO_PAD.decode(encoded).unwrap()).unwrap()
    }

    #[tokio::test]
    async fn a_token_names_the_partitions_sts_and_signs_the_cluster() {
        let url = signed_url(&signer("cn-north-1").await).await;
        assert!(
            url.starts_with("https://sts.cn-north-1.amazonaws.com.cn/?Action=GetCaller"),
            "{url}"
        );
        assert!(url.contains("X-Amz-SignedHeaders=host%3Bx-k8s-aws-id"), "{url}");
        assert!(url.contains("X-Amz-Security-Token=session") && !url.contains("shop"), "{url}");
    }

    #[tokio::test]
    async fn two_tokens_of_the_same_second_differ() {
        let signer = signer("us-east-1").await;
        assert_ne!(signed_url(&signer).await, signed_url(&signer).await);
    }
}
