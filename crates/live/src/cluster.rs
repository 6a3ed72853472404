//! One cluster, with the clients that reach it.

use aws_config::sts::AssumeRoleProvider;
use ekshift_core::Arn;
use ekshift_core::input::time;
use http::Uri;
use jiff::Timestamp;
use serde_json::Value;

use crate::error::optional;
use crate::kubernetes::text;
use crate::{Aws, Error, Kube, Result};

/// How ekshift's sessions show in CloudTrail and in the cluster's audit log.
pub(crate) const SESSION_NAME: &str = "ekshift";

#[derive(Debug, Clone, Default)]
pub struct KubeOptions {
    /// A tunnel to the API server.
    pub server: Option<Uri>,
    /// The role to assume for Kubernetes, if that is not the one that calls AWS.
    pub role_arn: Option<Arn>,
}

#[derive(Clone)]
pub struct Cluster {
    pub name: String,
    pub arn: Arn,
    pub created_at: Option<Timestamp>,
    pub aws: Aws,
    pub kube: Kube,
}

impl Cluster {
    pub async fn connect(aws: &Aws, name: &str, options: &KubeOptions) -> Result<Self> {
        let (described, caller) = futures::try_join!(describe(aws, name), aws.caller())?;
        let login = match &options.role_arn {
            None => (caller, aws.signer.clone()),
            Some(role) => {
                let assumed = AssumeRoleProvider::builder(role.as_str()).session_name(SESSION_NAME);
                let provider = assumed.configure(&aws.config).build().await;
                (session_of(role), aws.signer.with_provider(provider))
            }
        };
        let pace = aws.pace.for_another_server();
        let arn = text(&described, "/arn").parse::<Arn>();
        Ok(Self {
            name: name.to_owned(),
            arn: arn.map_err(|error| Error::Refused(format!("the cluster {name}: {error}")))?,
            created_at: described.get("createdAt").and_then(time::timestamp),
            aws: aws.clone(),
            kube: Kube::connect(&described, options.server.as_ref(), login, pace).await,
        })
    }

    /// The `cluster` object of DescribeCluster, as it is now.
    pub async fn describe(&self) -> Result<Value> {
        describe(&self.aws, &self.name).await
    }
}

async fn describe(aws: &Aws, name: &str) -> Result<Value> {
    let send = || aws.eks.describe_cluster().name(name).send();
    let reply = optional(aws.json("eks:DescribeCluster", send).await)?;
    reply.and_then(|mut reply| reply.get_mut("cluster").map(Value::take)).ok_or_else(|| {
        Error::Refused(format!(
            "there is no cluster {name} in {}; check --region and --profile",
            aws.region
        ))
    })
}

/// The ARN that a role has while ekshift has assumed it.
pub(crate) fn session_of(role: &Arn) -> Arn {
    let resource = format!("assumed-role/{}/{SESSION_NAME}", role.name());
    Arn::global(role.partition(), "sts", role.account(), &resource)
}
