//! etcd, reached through its JSON gateway to save and restore everything that Kubernetes stores.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use base64::prelude::*;
use serde_json::{Value, json};

use super::process::{Process, free_port};
use crate::json::Loose;
use crate::tools::Tools;

/// Keys and values, both left in the gateway's base64.
pub type Contents = BTreeMap<String, String>;

/// etcd's default limit on one transaction is 128.
const OPERATIONS_AT_ONCE: usize = 64;

pub struct Etcd {
    pub url: String,
    client: reqwest::Client,
    _process: Process,
}

impl Etcd {
    pub async fn start(tools: &Tools, folder: &Path) -> Result<Self> {
        let url = format!("http://127.0.0.1:{}", free_port()?);
        let peer = format!("http://127.0.0.1:{}", free_port()?);
        let mut command = ekshift_loopback::command(tools.kubernetes("etcd"));
        command
            .args(["--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap", "--log-level=error"])
            .args(["--listen-client-urls", &url, "--advertise-client-urls", &url])
            .args(["--listen-peer-urls", &peer, "--initial-advertise-peer-urls", &peer])
            .arg(format!("--initial-cluster=default={peer}"))
            .arg("--max-request-bytes=33554432");
        let process = Process::start("etcd", &mut command, folder)?;
        let client = super::client().build()?;
        process.ready(|| client.get(format!("{url}/health"))).await?;
        Ok(Self { url, client, _process: process })
    }

    pub async fn save(&self) -> Result<Contents> {
        self.range("/registry/").await
    }

    /// Writes only what differs. The API server follows by its watches.
    pub async fn restore(&self, saved: &Contents) -> Result<()> {
        let current = self.save().await?;
        let extra = current.keys().filter(|key| !saved.contains_key(*key));
        let changed = saved.iter().filter(|(key, value)| current.get(*key) != Some(value));
        let operations: Vec<Value> = extra
            .map(|key| json!({"request_delete_range": {"key": key}}))
            .chain(changed.map(|(key, value)| json!({"request_put": {"key": key, "value": value}})))
            .collect();
        for batch in operations.chunks(OPERATIONS_AT_ONCE) {
            self.call("txn", json!({"success": batch})).await?;
        }
        Ok(())
    }

    /// The stored bytes under a prefix that ends in `/`, by the rest of their key.
    pub async fn read(&self, prefix: &str) -> Result<Vec<(String, Vec<u8>)>> {
        let mut found = Vec::new();
        for (key, value) in self.range(prefix).await? {
            let key = String::from_utf8(BASE64_STANDARD.decode(key)?)?;
            found.push((key.replacen(prefix, "", 1), BASE64_STANDARD.decode(value)?));
        }
        found.sort();
        Ok(found)
    }

    async fn range(&self, prefix: &str) -> Result<Contents> {
        // `0` is the character after `/`.
        let end = format!("{}0", prefix.trim_end_matches('/'));
        let (key, end) = (BASE64_STANDARD.encode(prefix), BASE64_STANDARD.encode(end));
        let reply = self.call("range", json!({"key": key, "range_end": end})).await?;
        let pair = |pair: &Value| (pair.text("/key").into(), pair.text("/value").into());
        Ok(reply.list("/kvs").iter().map(pair).collect())
    }

    async fn call(&self, method: &str, body: Value) -> Result<Value> {
        let request = self.client.post(format!("{}/v3/kv/{method}", self.url)).json(&body);
        Ok(request.send().await?.error_for_status()?.json().await?)
    }
}
