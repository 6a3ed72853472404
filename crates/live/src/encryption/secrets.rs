//! Has the API server store every Secret again.
//!
//! A write that changes nothing still reaches etcd if the stored copy was made under an earlier
//! key; Kubernetes' own storage migration works so. Nothing is added to a Secret, so immutable ones
//! take the write, and whatever manages a Secret sees no drift.

use ekshift_core::encryption::RewriteRecord;
use ekshift_core::{Arn, text::count, text::list_at_most};
use futures::future::try_join_all;
use http::Method;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::record;
use crate::kubernetes::{MERGE_PATCH, text};
use crate::{Error, Job, Kube, Result};

const PAGE_SIZE: usize = 250;
const MOST_LISTINGS: usize = 3;
const NOT_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// All that is kept of a Secret: even its annotations can hold its values.
#[derive(Debug)]
struct Secret {
    /// `NAMESPACE/NAME`.
    id: String,
    path: String,
    resource_version: String,
}

impl Secret {
    fn of(listed: &Value) -> Self {
        let [namespace, name] =
            ["/metadata/namespace", "/metadata/name"].map(|at| text(listed, at));
        let [in_namespace, named] = [namespace, name].map(|it| utf8_percent_encode(it, NOT_IN_URL));
        Self {
            id: format!("{namespace}/{name}"),
            path: format!("/api/v1/namespaces/{in_namespace}/secrets/{named}"),
            resource_version: text(listed, "/metadata/resourceVersion").to_owned(),
        }
    }

    /// Returns what to tell the user if Kubernetes refuses this one Secret.
    async fn store_again(&self, kube: &Kube) -> Result<Option<String>> {
        let patch = json!({"metadata": {"resourceVersion": self.resource_version}});
        match kube.request_metadata(Method::PATCH, &self.path, Some((MERGE_PATCH, &patch))).await {
            // One that has changed since it was listed was stored under the key then.
            Ok(_) | Err(Error::Kube { status: 404 | 409, .. }) => Ok(None),
            // The message is left out, since an admission webhook may quote the Secret in it.
            Err(Error::Kube { status, .. }) => Ok(Some(format!("{} (HTTP {status})", self.id))),
            Err(error) => Err(error),
        }
    }
}

/// The key must be in use already: what is written after the listing counts as done.
pub async fn rewrite(job: &Job<'_>, key: &Arn) -> Result<()> {
    let kube = &job.cluster.kube;
    let record = record::read(kube).await?.filter(|record| record.key == *key);
    let done_through = record.and_then(|record| record.done_through);
    let mut secrets = list(job).await?;
    let total = secrets.len();
    secrets.retain(|secret| Some(&secret.id) > done_through.as_ref());
    secrets.sort_by(|a, b| a.id.cmp(&b.id));

    let (mut tried, mut refused) = (total - secrets.len(), Vec::new());
    for page in secrets.chunks(PAGE_SIZE) {
        job.console.check()?;
        let outcomes = try_join_all(page.iter().map(|secret| secret.store_again(kube))).await?;
        let refused_before = refused.len();
        refused.extend(outcomes.into_iter().flatten());
        tried += page.len();
        job.console
            .remark(&format!("{} of {total} Secrets are stored again", tried - refused.len()));
        if refused.is_empty() && tried < total {
            let done_through = page.last().map(|last| last.id.clone());
            record::write(kube, &RewriteRecord { key: key.clone(), done_through }).await?;
        } else if refused.len() - refused_before == PAGE_SIZE {
            // Whatever refuses a whole page will refuse the next as well.
            break;
        }
    }
    if refused.is_empty() { Ok(()) } else { Err(refusal(&refused)) }
}

fn refusal(refused: &[String]) -> Error {
    Error::Refused(format!(
        "Kubernetes refused to store {} again: {}. The usual cause is an admission policy; `kubectl \
         patch secret NAME -n NAMESPACE --type merge -p '{{}}'` shows it. Then apply again",
        count(refused.len(), "Secret", "Secrets"),
        list_at_most(10, refused),
    ))
}

/// The whole list is read first, since the token for the next page lasts only minutes.
async fn list(job: &Job<'_>) -> Result<Vec<Secret>> {
    let (mut secrets, mut token, mut listings) = (Vec::new(), String::new(), 1);
    loop {
        job.console.check()?;
        let next = utf8_percent_encode(&token, NOT_IN_URL);
        let path = format!("/api/v1/secrets?limit={PAGE_SIZE}&continue={next}");
        let page = match job.cluster.kube.request_metadata(Method::GET, &path, None).await {
            Err(error) if error.status() == Some(410) && listings < MOST_LISTINGS => {
                (secrets, token, listings) = (Vec::new(), String::new(), listings + 1);
                continue;
            }
            other => other?,
        };
        let items = page.get("items").and_then(Value::as_array).into_iter().flatten();
        secrets.extend(items.map(Secret::of));
        token = text(&page, "/metadata/continue").to_owned();
        if token.is_empty() {
            return Ok(secrets);
        }
    }
}
