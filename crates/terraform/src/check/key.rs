//! The KMS key of a cluster, before and after an apply.

use std::fmt;

use ekshift_core::Arn;

use super::cluster::Cluster;
use crate::plan::{Kind, Resource, TerraformPlan};

const KEY_ARN: &str = "encryption_config.0.provider.0.key_arn";

#[derive(Debug)]
pub enum Key<'p> {
    Existing(Arn),
    /// This resource makes it.
    New(&'p Resource<'p>),
    Unknown,
}

impl fmt::Display for Key<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Existing(arn) => write!(f, "the key {arn}"),
            Self::New(resource) => write!(f, "the new key {resource}"),
            Self::Unknown => f.write_str("a key that is known only after the apply"),
        }
    }
}

pub fn before(cluster: &Cluster) -> Option<Arn> {
    let planned = cluster.resource.filter(|resource| !resource.is_data);
    let arn = match planned {
        Some(resource) => resource.before.arn(KEY_ARN),
        None => cluster.source.and_then(|source| source.key_arn.clone()),
    };
    let arn = arn.or_else(|| cluster.resource?.before.arn(KEY_ARN))?;
    Some(behind_alias(cluster.plan, arn))
}

/// What the configuration asks for, if the cluster is updated.
pub fn after<'p>(cluster: &Cluster<'p>) -> Option<Key<'p>> {
    let (plan, resource) = (cluster.plan, cluster.update()?);
    if !resource.is_unknown(KEY_ARN) {
        return Some(Key::Existing(behind_alias(plan, resource.after().arn(KEY_ARN)?)));
    }
    // Modules write the block as a dynamic one, of which the plan shows nothing.
    let nearby = || {
        plan.trace(resource, KEY_ARN).is_partial.then(|| plan.new_nearby(resource, &[Kind::Key]))?
    };
    let origin = plan.origin(resource, KEY_ARN, &[Kind::Key]).or_else(nearby);
    Some(origin.filter(|key| !key.is_data).map_or(Key::Unknown, Key::New))
}

pub fn is_alias(arn: &Arn) -> bool {
    arn.resource().starts_with("alias/")
}

fn behind_alias<'p>(plan: &'p TerraformPlan<'p>, arn: Arn) -> Arn {
    let mut aliases = plan.of(Kind::KeyAlias).filter(|_| is_alias(&arn));
    let alias = aliases.find(|alias| alias.before.arn("arn").as_ref() == Some(&arn));
    alias.and_then(|alias| alias.before.arn("target_key_arn")).unwrap_or(arn)
}
