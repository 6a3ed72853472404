//! The AWS clients of one account and region, and the one way in which they are called.

pub(crate) mod classify;
mod ec2;
mod raw;
mod sign;

use std::sync::Arc;
use std::time::Duration;

use aws_config::profile::ProfileFileCredentialsProvider;
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_credential_types::provider::SharedCredentialsProvider;
use aws_sdk_eks::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::{Provider, rustls_provider::CryptoMode};
use aws_smithy_http_client::{Builder, Connector};
use aws_smithy_runtime_api::client::http::HttpConnectorSettings;
use ekshift_core::Arn;
use serde_json::Value;
pub(crate) use sign::{Signer, Token};
use tokio::sync::OnceCell;

use crate::backoff::Pace;
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug, Clone, Default)]
pub struct Options {
    pub profile: Option<String>,
    pub region: Option<String>,
    /// The most calls in flight.
    pub concurrency: usize,
}

/// Clones share credentials, connections, the bound on calls and the back-off.
#[derive(Debug, Clone)]
pub struct Aws {
    pub config: SdkConfig,
    pub region: String,
    pub eks: aws_sdk_eks::Client,
    pub iam: aws_sdk_iam::Client,
    pub kms: aws_sdk_kms::Client,
    pub sts: aws_sdk_sts::Client,
    pub(crate) pace: Pace,
    pub(crate) signer: Signer,
    caller: Arc<OnceCell<Arn>>,
}

/// A client that leaves retries to [`Aws::call`] and lets [`Aws::json`] see its replies.
macro_rules! client {
    ($sdk:ident, $config:expr) => {
        $sdk::Client::from_conf(
            $sdk::config::Builder::from($config)
                .retry_config(RetryConfig::disabled())
                .interceptor(raw::KeepBody)
                .build(),
        )
    };
}

impl Aws {
    /// Reads the SDK's usual environment and profiles. Calls nothing yet.
    pub async fn connect(options: &Options) -> Result<Self> {
        let config = load_config(options).await;
        let region = config.region().map(Region::to_string).ok_or_else(|| {
            Error::Refused("no AWS region is set: pass --region or set AWS_REGION".to_owned())
        })?;
        let credentials = (config.credentials_provider())
            .ok_or_else(|| Error::Credentials("none are configured".to_owned()))?;
        Ok(Self {
            eks: client!(aws_sdk_eks, &config),
            iam: client!(aws_sdk_iam, &config),
            kms: client!(aws_sdk_kms, &config),
            sts: client!(aws_sdk_sts, &config),
            pace: Pace::new(options.concurrency),
            signer: Signer::new(credentials, &region).await?,
            caller: Arc::default(),
            region,
            config,
        })
    }

    /// Makes these clients back off together with others of the same account and region.
    pub fn sharing_pace_with(self, other: &Self) -> Self {
        Self { pace: other.pace.clone(), ..self }
    }

    /// The most calls in flight.
    pub fn concurrency(&self) -> usize {
        self.pace.bound()
    }

    /// Sends a request within the bound, again while it is throttled or gets no answer. A write
    /// may therefore arrive twice. `action` is the IAM action, such as `eks:DescribeCluster`.
    pub async fn call<T, E, F>(&self, action: &str, send: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = Result<T, SdkError<E>>>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        self.pace
            .run(|| async { Box::pin(send()).await.map_err(|e| classify::sdk(action, &e)) })
            .await
    }

    /// Like [`Self::call`], for the reply of EKS or KMS as JSON, which is what the AWS CLI prints.
    pub async fn json<T, E, F>(&self, action: &str, send: impl Fn() -> F) -> Result<Value>
    where
        F: Future<Output = Result<T, SdkError<E>>>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let (sent, body) = raw::with_body(self.call(action, send)).await;
        sent?;
        serde_json::from_slice(&body).map_err(|error| Error::Aws {
            action: action.to_owned(),
            code: "UnreadableReply".to_owned(),
            message: error.to_string(),
        })
    }

    /// Every page of an EKS listing as one document, with the arrays under `key` joined. `send`
    /// gets the token of the page to ask for.
    pub async fn pages<T, E, F>(
        &self,
        action: &str,
        key: &str,
        send: impl Fn(Option<String>) -> F,
    ) -> Result<Value>
    where
        F: Future<Output = Result<T, SdkError<E>>>,
        E: ProvideErrorMetadata + std::error::Error + 'static,
    {
        let (mut items, mut token) = (Vec::new(), None);
        loop {
            let mut page = match self.json(action, || send(token.clone())).await? {
                Value::Object(fields) => fields,
                _ => serde_json::Map::new(),
            };
            if let Some(Value::Array(more)) = page.remove(key) {
                items.extend(more);
            }
            token = page.remove("nextToken").and_then(|t| t.as_str().map(str::to_owned));
            if token.as_deref().is_none_or(str::is_empty) {
                page.insert(key.to_owned(), items.into());
                return Ok(page.into());
            }
        }
    }

    /// Whose credentials these are. A role comes with its session.
    pub async fn caller(&self) -> Result<Arn> {
        self.caller.get_or_try_init(|| self.ask_caller()).await.cloned()
    }

    /// Like [`Self::caller`], but always asks, and so tells whether the credentials still work.
    pub(crate) async fn ask_caller(&self) -> Result<Arn> {
        let send = || self.sts.get_caller_identity().send();
        let identity = self.call("sts:GetCallerIdentity", send).await?;
        let arn = identity.arn().unwrap_or_default().parse::<Arn>();
        arn.map_err(|error| Error::Credentials(error.to_string()))
    }

    pub async fn list_clusters(&self) -> Result<Vec<String>> {
        let send = |token| self.eks.list_clusters().set_next_token(token).send();
        Ok(names(&self.pages("eks:ListClusters", "clusters", send).await?, "clusters"))
    }
}

async fn load_config(options: &Options) -> SdkConfig {
    let http = Builder::new().build_with_connector_fn(|settings, _| connector(settings));
    let timeouts = TimeoutConfig::builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .operation_attempt_timeout(CALL_TIMEOUT);
    let mut loader = aws_config::defaults(BehaviorVersion::latest())
        .http_client(http.clone())
        .timeout_config(timeouts.build());
    if let Some(region) = &options.region {
        loader = loader.region(Region::new(region.clone()));
    }
    let Some(profile) = &options.profile else { return loader.load().await };
    let config = loader.profile_name(profile).load().await;
    // The SDK would prefer keys in the environment. In the AWS CLI, a profile that is asked for wins.
    let context = ProviderConfig::without_region()
        .with_http_client(http)
        .with_behavior_version(config.behavior_version())
        .with_use_fips(config.use_fips())
        .with_use_dual_stack(config.use_dual_stack())
        .with_region(config.region().cloned());
    let own = ProfileFileCredentialsProvider::builder().configure(&context).profile_name(profile);
    config.into_builder().credentials_provider(SharedCredentialsProvider::new(own.build())).build()
}

/// The strings in the array under `key`.
pub fn names(listing: &Value, key: &str) -> Vec<String> {
    let items = listing.get(key).and_then(Value::as_array).into_iter().flatten();
    items.filter_map(Value::as_str).map(str::to_owned).collect()
}

/// Goes through `HTTPS_PROXY` unless `NO_PROXY` says otherwise.
fn connector(settings: Option<&HttpConnectorSettings>) -> Connector {
    Connector::builder()
        .connector_settings(settings.cloned().unwrap_or_default())
        .proxy_config(ProxyConfig::from_env())
        .tls_provider(Provider::Rustls(CryptoMode::Ring))
        .build()
}
