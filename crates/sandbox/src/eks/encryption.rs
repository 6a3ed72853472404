//! Associating a customer's KMS key, which moto keeps. Secrets are then really encrypted in etcd.

use std::sync::Arc;

use anyhow::Result;
use http::Method;
use serde_json::{Value, json};

use super::{Request, updates};
use crate::arn::Arn;
use crate::aws::{Error, Outcome};
use crate::host::Host;
use crate::json::{Loose, glob};
use crate::open_points::OpenPoint;

pub async fn associate(host: &Arc<Host>, request: &Request) -> Outcome {
    let role = {
        let state = host.state();
        let cluster = request.cluster(&state)?;
        if cluster.key().is_some() {
            return Err(Error::parameter("Encryption is already enabled on the cluster"));
        }
        cluster.description.text("/roleArn").to_owned()
    };
    let patch = admit_key(host, request, &role).await?;
    let parameters = [("EncryptionConfig", patch["encryptionConfig"].to_string())];
    let update =
        updates::accept(host, &mut host.state(), request, request.action, &parameters, None)?;
    let (host, name) = (host.clone(), request.cluster_name().to_owned());
    Ok(update.then(async move {
        let key = patch.text("/encryptionConfig/0/provider/keyArn");
        if let Some(issue) = health_issue(&host, key).await {
            return Err(Error::new(400, "AccessDenied", issue.text("/message")));
        }
        host.control_plane.encrypt_secrets(true).await?;
        if host.state().world.reads(OpenPoint::SecretsRewrittenByEks) {
            rewrite_secrets(&host).await?;
        }
        host.with_cluster(&name, |cluster| cluster.change(&patch));
        Ok(())
    }))
}

/// Checks the key of a request and grants it to the cluster's role. Returns what the cluster gains.
pub async fn admit_key(host: &Host, request: &Request, role: &str) -> Outcome {
    let [config] = request.body.list("/encryptionConfig") else {
        return Err(Error::parameter("encryptionConfig takes exactly one entry"));
    };
    if config.list("/resources").iter().any(|resource| resource != "secrets") {
        return Err(Error::parameter("The only resource that can be named is secrets"));
    }
    let given = config.text("/provider/keyArn");
    if given.is_empty() {
        return Err(Error::parameter("KeyArn is required"));
    }
    let unusable = |why: &str| Error::request(format!("The key {given} cannot be used: {why}"));
    let metadata = metadata(host, given).await.map_err(|error| unusable(&error.to_string()))?;
    let key = metadata.text("/Arn");
    let region = host.state().world.place.region.clone();
    if Arn::parse(key).is_none_or(|arn| arn.region != region) {
        return Err(unusable("it is in another region"));
    }
    for (field, expected) in [
        ("KeySpec", "SYMMETRIC_DEFAULT"),
        ("KeyUsage", "ENCRYPT_DECRYPT"),
        ("KeyState", "Enabled"),
        ("KeyManager", "CUSTOMER"),
    ] {
        if metadata[field] != expected {
            return Err(unusable(&format!("its {field} is {}", metadata[field])));
        }
    }
    check_caller(host, request, key).await?;
    let grant =
        json!({"KeyId": key, "GranteePrincipal": role, "Operations": ["Encrypt", "Decrypt"]});
    kms(host, "CreateGrant", &grant).await?;
    Ok(json!({"encryptionConfig": [{"resources": ["secrets"], "provider": {"keyArn": given}}]}))
}

async fn check_caller(host: &Host, request: &Request, key: &str) -> Outcome<()> {
    let Some(caller) = &request.caller else { return Ok(()) };
    let policy = kms(host, "GetKeyPolicy", &json!({"KeyId": key, "PolicyName": "default"})).await?;
    let policy: Value = serde_json::from_str(policy.text("/Policy")).unwrap_or_default();
    for action in ["kms:DescribeKey", "kms:CreateGrant"] {
        if request.require(&host.state(), action).is_err()
            || !permits(&policy, &caller.principal, action)
        {
            return Err(Error::request(format!(
                "User not authorized to perform {action} operation"
            )));
        }
    }
    Ok(())
}

/// Naming the account leaves it to IAM, which allows. Of conditions, only the one that EKS is
/// known not to meet is understood; any other is taken to be in the caller's favour.
fn permits(policy: &Value, caller: &str, action: &str) -> bool {
    let one_or_many = |it: &Value| it.as_array().cloned().unwrap_or_else(|| vec![it.clone()]);
    let Some(arn) = Arn::parse(caller) else { return false };
    let names = ["*", caller, arn.account, &arn.sibling("root")].map(|name| json!(name));
    let applies = |statement: &Value| {
        let principals = statement.pointer("/Principal/AWS").unwrap_or(statement.at("/Principal"));
        let fits = |it: &Value| glob(&it.text("").to_lowercase(), &action.to_lowercase());
        one_or_many(principals).iter().any(|principal| names.contains(principal))
            && one_or_many(statement.at("/Action")).iter().any(fits)
    };
    let statements: Vec<_> =
        one_or_many(policy.at("/Statement")).into_iter().filter(applies).collect();
    let is_met = |it: &Value| !it.at("/Condition").to_string().contains("GrantIsForAWSResource");
    statements.iter().any(|it| it.text("/Effect") == "Allow" && is_met(it))
        && !statements.iter().any(|it| it.text("/Effect") == "Deny" && !it.has("/Condition"))
}

/// Calls KMS where the body's `KeyId` lives, or else in the cluster's account and region.
pub async fn kms(host: &Host, action: &str, body: &Value) -> Result<Value> {
    let place = host.state().world.place.clone();
    host.moto.kms(Arn::parse(body.text("/KeyId")).unwrap_or(place.as_arn()), action, body).await
}

async fn metadata(host: &Host, key: &str) -> Result<Value> {
    Ok(kms(host, "DescribeKey", &json!({"KeyId": key})).await?.at("/KeyMetadata").clone())
}

/// A cluster whose key is unusable is marked at once, and serves on from its cached data key.
pub async fn health_issue(host: &Host, key: &str) -> Option<Value> {
    let (code, state) = match metadata(host, key).await {
        Ok(metadata) => match metadata.text("/KeyState") {
            "Enabled" => return None,
            "PendingDeletion" => ("KmsKeyMarkedForDeletion", "marked for deletion"),
            _ => ("KmsKeyDisabled", "disabled"),
        },
        Err(error) if error.to_string().contains("NotFound") => ("KmsKeyNotFound", "not found"),
        Err(_) => return None,
    };
    let message = format!("The KMS key associated with the cluster is {state}.");
    Some(json!({"code": code, "message": message, "resourceIds": [key]}))
}

/// The API server stores an unchanged object again if it was read under an older provider.
async fn rewrite_secrets(host: &Host) -> Result<()> {
    for secret in host.kube().list("/api/v1/secrets").await? {
        let (namespace, name) = (secret.text("/metadata/namespace"), secret.text("/metadata/name"));
        let path = format!("/api/v1/namespaces/{namespace}/secrets/{name}");
        host.kube().send(Method::PUT, &path, &secret).await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_policy_must_let_the_caller_make_the_grant() {
        let caller = "arn:aws:iam::111122223333:role/ci";
        let may =
            |statements| permits(&json!({"Statement": statements}), caller, "kms:CreateGrant");
        let allow = |who| json!({"Effect": "Allow", "Principal": {"AWS": who}, "Action": "kms:*"});
        assert!(may(allow("arn:aws:iam::111122223333:root")));
        assert!(!may(allow("arn:aws:iam::111122223333:role/other")));
        let deny = json!({"Effect": "Deny", "Principal": "*", "Action": ["kms:Create*"]});
        assert!(!may(json!([allow(caller), deny])));
        let mut conditional = allow(caller);
        conditional["Condition"] = json!({"Bool": {"kms:GrantIsForAWSResource": "true"}});
        assert!(!may(conditional));
    }
}
