//! One request to Kubernetes: where it goes, whose token it carries, and when it is repeated.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ekshift_core::Arn;
use http::{HeaderValue, Method, Uri, header};
use kube::config::{KubeConfigOptions, Kubeconfig};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::text;
use crate::aws::{Signer, Token, classify};
use crate::backoff::{Pace, Retry};
use crate::error::root_cause;
use crate::{Error, Result};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const READ_TIMEOUT: Duration = Duration::from_secs(70);

#[derive(Clone, Copy)]
struct Request<'a> {
    method: &'a Method,
    path: &'a str,
    /// With its content type.
    body: Option<(&'a str, &'a Value)>,
    accept: &'a str,
}

/// Clones share their connections and their token.
#[derive(Clone)]
pub struct Kube {
    /// Or why there is none: a cluster that is being created has no endpoint yet.
    client: Result<kube::Client, String>,
    server: String,
    /// What the token is signed for.
    cluster_id: String,
    /// Whose token it is.
    pub principal: Arn,
    signer: Signer,
    token: Arc<Mutex<Option<Token>>>,
    pace: Pace,
}

impl Kube {
    /// `described` is the `cluster` of DescribeCluster, the only source of the CA and the TLS name.
    /// `tunnel` changes the address alone.
    pub(crate) async fn connect(
        described: &Value,
        tunnel: Option<&Uri>,
        (principal, signer): (Arn, Signer),
        pace: Pace,
    ) -> Self {
        let endpoint = text(described, "/endpoint");
        let server = tunnel.map_or_else(|| endpoint.to_owned(), Uri::to_string);
        // A local cluster on Outposts has an id, and its tokens are signed for that.
        let is_local = described.get("outpostConfig").is_some_and(Value::is_object);
        let cluster_id = text(described, if is_local { "/id" } else { "/name" }).to_owned();
        let client = client(&server, endpoint, text(described, "/certificateAuthority/data")).await;
        Self { client, server, cluster_id, principal, signer, token: Arc::default(), pace }
    }

    /// The same server, as someone else.
    pub(crate) fn acting_as(&self, principal: Arn, signer: Signer) -> Self {
        Self { principal, signer, token: Arc::default(), ..self.clone() }
    }

    /// The API server caches who a token belongs to, so only a new one shows a change of access.
    pub async fn renew_token(&self) {
        *self.token.lock().await = None;
    }

    /// Sends any request, again while it is throttled or gets no answer. A write may therefore
    /// arrive twice. The body comes with its content type.
    pub async fn request(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value> {
        self.exchange(Request { method: &method, path, body, accept: super::JSON }).await
    }

    /// Like [`Self::request`], with a reply that holds metadata only, so that the data of a Secret
    /// never leaves the cluster. A `GET` must be of a collection.
    pub async fn request_metadata(
        &self,
        method: Method,
        path: &str,
        body: Option<(&str, &Value)>,
    ) -> Result<Value> {
        let list = if method == Method::GET { "List" } else { "" };
        let accept = format!("application/json;as=PartialObjectMetadata{list};g=meta.k8s.io;v=v1");
        self.exchange(Request { method: &method, path, body, accept: &accept }).await
    }

    async fn exchange(&self, request: Request<'_>) -> Result<Value> {
        let send = || self.pace.run(|| self.send(request));
        match send().await {
            // The credentials may have been renewed, or the caller mapped, since the token was made.
            Err(Error::Unauthenticated(_)) => {
                self.signer.forget_credentials().await;
                self.renew_token().await;
                send().await
            }
            other => other,
        }
    }

    async fn send(&self, request: Request<'_>) -> Result<Value, (Error, Retry)> {
        let Request { method, path, .. } = request;
        let what = format!("Kubernetes at {}", self.server);
        let client = self.client.as_ref().map_err(|cause| {
            (
                Error::Unreachable { what: "Kubernetes".to_owned(), cause: cause.clone() },
                Retry::Never,
            )
        })?;
        let request = self.build(request).await.map_err(|e| (e, Retry::Never))?;
        let lost = |error: kube::Error| classify::no_reply(&what, &error);
        let response = client.send(request).await.map_err(lost)?;
        let status = response.status().as_u16();
        let bytes = response.into_body().collect_bytes().await.map_err(lost)?;
        match (status, serde_json::from_slice::<Value>(&bytes)) {
            (200..300, Ok(value)) => Ok(value),
            (_, reply) => Err(self.refusal(method, path, status, &reply.unwrap_or_default())),
        }
    }

    async fn build(&self, request: Request<'_>) -> Result<http::Request<kube::client::Body>> {
        let Request { method, path, body, accept } = request;
        let invalid =
            |error: http::Error| Error::Refused(format!("cannot ask for {path}: {error}"));
        let bearer = HeaderValue::try_from(format!("Bearer {}", self.bearer().await?));
        let mut bearer = bearer.map_err(|error| invalid(error.into()))?;
        bearer.set_sensitive(true);
        let mut request = http::Request::builder()
            .method(method)
            .uri(path)
            .header(header::AUTHORIZATION, bearer)
            .header(header::ACCEPT, accept)
            // Its first part is also the field manager of what ekshift writes.
            .header(header::USER_AGENT, concat!("ekshift/", env!("CARGO_PKG_VERSION")));
        if let Some((content_type, _)) = body {
            request = request.header(header::CONTENT_TYPE, content_type);
        }
        let bytes = body.map(|(_, value)| value.to_string().into_bytes()).unwrap_or_default();
        request.body(bytes.into()).map_err(invalid)
    }

    async fn bearer(&self) -> Result<String> {
        let mut token = self.token.lock().await;
        if let Some(good) = token.as_ref().filter(|token| token.good_until > SystemTime::now()) {
            return Ok(good.bearer.clone());
        }
        Ok(token.insert(self.signer.token(&self.cluster_id).await?).bearer.clone())
    }

    fn refusal(&self, method: &Method, path: &str, status: u16, reply: &Value) -> (Error, Retry) {
        let message = text(reply, "/message");
        let retry = match status {
            401 => return (Error::Unauthenticated(self.principal.to_string()), Retry::Never),
            429 => Retry::Throttled,
            408 | 500.. => Retry::Transient,
            _ => Retry::Never,
        };
        // Admission refuses with 403 too, and its message is the only clue.
        if let (403, Some((_, right))) = (status, message.split_once("\" cannot ")) {
            let right = right.split(": ").next().unwrap_or(right).replace(" in API group \"\"", "");
            let permission = format!("the Kubernetes right to {}", right.replace("resource ", ""));
            return (Error::Denied { permission }, retry);
        }
        let request = format!("{method} {}", path.split('?').next().unwrap_or(path));
        (Error::Kube { request, status, message: message.to_owned() }, retry)
    }
}

async fn client(server: &str, endpoint: &str, authority: &str) -> Result<kube::Client, String> {
    let endpoint: Option<Uri> = endpoint.parse().ok();
    let Some(host) = endpoint.as_ref().and_then(Uri::host).filter(|_| !authority.is_empty()) else {
        return Err("EKS names no endpoint and certificate authority for the cluster".to_owned());
    };
    // Going through a kubeconfig brings kube's handling of HTTPS_PROXY and NO_PROXY.
    let kubeconfig = json!({
        "clusters": [{"name": "eks", "cluster": {
            "server": server,
            "certificate-authority-data": authority,
            "tls-server-name": host.trim_matches(['[', ']']),
        }}],
        "users": [{"name": "eks", "user": {}}],
        "contexts": [{"name": "eks", "context": {"cluster": "eks", "user": "eks"}}],
        "current-context": "eks",
    });
    let kubeconfig: Kubeconfig = serde_json::from_value(kubeconfig).map_err(|e| e.to_string())?;
    let options = KubeConfigOptions::default();
    let config = kube::Config::from_custom_kubeconfig(kubeconfig, &options).await;
    let mut config = config.map_err(|error| root_cause(&error))?;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    config.read_timeout = Some(READ_TIMEOUT);
    config.default_retry = false;
    kube::Client::try_from(config).map_err(|error| root_cause(&error))
}
