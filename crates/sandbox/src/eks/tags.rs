//! Tags on anything of EKS's that has an ARN.

use serde_json::{Value, json};

use super::{Cluster, Request};
use crate::aws::{Error, Outcome};
use crate::host::State;
use crate::json::{Loose, merge};

pub fn perform(state: &mut State, request: &Request) -> Outcome {
    let arn = request.variable(0);
    let tags = state.world.clusters.values_mut().find_map(|cluster| tags_of(cluster, arn));
    let tags =
        tags.ok_or_else(|| Error::new(404, "NotFoundException", format!("{arn} not found")))?;
    let removed = request.query.iter().filter(|(name, _)| name == "tagKeys");
    let mut changes = request.body.fields("/tags");
    changes.extend(removed.map(|(_, key)| (key.clone(), Value::Null)));
    merge(tags, &changes.into());
    Ok(if request.action == "ListTagsForResource" { json!({"tags": tags}) } else { json!({}) })
}

fn tags_of<'a>(cluster: &'a mut Cluster, arn: &str) -> Option<&'a mut Value> {
    let mut entries = cluster.entries.edit(Default::default()).values_mut();
    if let Some(entry) = entries.find(|entry| entry.arn == arn) {
        return Some(&mut entry.tags);
    }
    let parts = [&mut cluster.node_groups, &mut cluster.fargate_profiles, &mut cluster.addons];
    let mut all =
        parts.into_iter().flat_map(|it| it.values_mut()).chain([&mut cluster.description]);
    let fields = ["/arn", "/nodegroupArn", "/fargateProfileArn", "/addonArn"];
    let found = all.find(|it| fields.iter().any(|field| it.at(field) == arn))?;
    Some(found.as_object_mut()?.entry("tags").or_insert(json!({})))
}
