//! Managed node groups and Fargate profiles, and how EKS admits their roles to the cluster.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use serde_json::{Value, json};

use super::cluster::{managed_role, minor};
use super::{Cluster, Mode, Request, modes, rolling, updates};
use crate::arn;
use crate::auth::aws_auth::{self, AwsAuth};
use crate::aws::{Error, Outcome, xml};
use crate::host::{Host, State};
use crate::json::{Loose, merge, merged, now, pick};
use crate::nodes::stand_ins;
use crate::open_points::OpenPoint;

/// The field manager under which EKS edits aws-auth.
const MANAGER: &str = "vpcLambda";

/// The two kinds differ in little but their names.
#[derive(Clone, Copy)]
pub struct Kind {
    field: &'static str,
    list_field: &'static str,
    of: fn(&mut Cluster) -> &mut BTreeMap<String, Value>,
    defaults: fn(&Cluster, &Value) -> Value,
}

pub const NODE_GROUPS: Kind = Kind {
    field: "nodegroup",
    list_field: "nodegroups",
    of: |cluster| &mut cluster.node_groups,
    defaults: node_group_defaults,
};

pub const FARGATE_PROFILES: Kind = Kind {
    field: "fargateProfile",
    list_field: "fargateProfileNames",
    of: |cluster| &mut cluster.fargate_profiles,
    defaults: |cluster, _| json!({"subnets": cluster.description.at("/resourcesVpcConfig/subnetIds")}),
};

fn node_group_defaults(cluster: &Cluster, body: &Value) -> Value {
    let has_template = body.has("/launchTemplate");
    let scaling_group = format!("eks-{}", body.text("/nodegroupName"));
    let defaults = json!({
        "version": cluster.version(),
        "releaseVersion": format!("{}.0-20250101", cluster.version()),
        "amiType": "AL2023_x86_64_STANDARD",
        "capacityType": "ON_DEMAND",
        "scalingConfig": {"minSize": 1, "maxSize": 2, "desiredSize": 2},
        "updateConfig": {"maxUnavailable": (!body.has("/updateConfig")).then_some(1)},
        "instanceTypes": (!has_template).then_some(["t3.medium"]),
        "diskSize": (!has_template).then_some(20),
        "labels": {},
        "resources": {"autoScalingGroups": [{"name": scaling_group}]},
        "health": {"issues": []},
        "modifiedAt": now(),
    });
    merged(Value::Null, &defaults)
}

impl Kind {
    pub fn list(self, state: &mut State, request: &Request) -> Outcome {
        let names: Vec<_> = (self.of)(request.cluster_mut(state)?).keys().cloned().collect();
        request.names(state, self.list_field, names.iter())
    }

    fn find<'a>(self, state: &'a mut State, request: &Request) -> Outcome<&'a mut Value> {
        let name = request.subject();
        let missing = || Error::not_found(format!("No {} found for name: {name}.", self.field));
        (self.of)(request.cluster_mut(state)?).get_mut(name).ok_or_else(missing)
    }

    pub fn describe(self, state: &mut State, request: &Request) -> Outcome {
        Ok(json!({self.field: self.find(state, request)?}))
    }

    pub fn create(self, host: &Arc<Host>, state: &mut State, request: &Request) -> Outcome {
        let (body, cluster_name) = (&request.body, request.cluster_name().to_owned());
        let name = body.text(&format!("/{}Name", self.field)).to_owned();
        request.require(state, "iam:PassRole")?;
        if name.is_empty() || state.world.directory.named(&managed_role(body).0).is_none() {
            return Err(Error::parameter("The name is missing or the role is not in IAM."));
        }
        let (kind, id) = (self.field.to_lowercase(), uuid::Uuid::new_v4());
        let made = json!({
            format!("{}Arn", self.field):
                state.world.place.eks(&format!("{kind}/{cluster_name}/{name}/{id}")),
            "clusterName": cluster_name,
            "createdAt": now(),
            "status": "CREATING",
            "clientRequestToken": null,
        });
        let cluster = request.cluster_mut(state)?;
        let compute = merged(merged((self.defaults)(cluster, body), body), &made);
        check_limits(cluster, &compute)?;
        check_template(body)?;
        if (self.of)(cluster).contains_key(&name) {
            return Err(Error::in_use(format!("A {} named {name} already exists", self.field)));
        }
        (self.of)(cluster).insert(name.clone(), compute.clone());
        let (worker, answer) = (host.clone(), json!({self.field: compute}));
        host.later(async move {
            admit(&worker, &cluster_name, &compute).await?;
            let mut ending = json!({"status": "ACTIVE"});
            let size = stand_ins::size_of(&worker.state().world, &compute);
            for _ in 0..size {
                if !stand_ins::launch_for(&worker, &cluster_name, &compute).await?.ready {
                    let issue = json!({"code": "NodeCreationFailure", "message": "Instances failed to join the kubernetes cluster"});
                    ending = json!({"status": "CREATE_FAILED", "health": {"issues": [issue]}});
                }
            }
            let template = from_launch_template(&worker, &compute).await.unwrap_or(json!({}));
            worker.with_cluster(&cluster_name, |cluster| {
                let ending = merged(template, &ending);
                (self.of)(cluster).entry(name).and_modify(|compute| merge(compute, &ending));
            });
            Ok(())
        });
        Ok(answer)
    }

    pub fn delete(self, host: &Arc<Host>, state: &mut State, request: &Request) -> Outcome {
        let found = self.find(state, request)?;
        merge(found, &json!({"status": "DELETING"}));
        let (worker, request, compute) = (host.clone(), request.clone(), found.clone());
        host.later(async move {
            let (cluster, name) = (request.cluster_name(), request.subject());
            stand_ins::retire(&worker, |machine| machine.belongs_to(cluster, &compute)).await?;
            let role = managed_role(&compute).0;
            let was_last = worker.with_cluster(cluster, |cluster| {
                let users = cluster.managed_roles().into_iter().filter(|(used, _)| *used == role);
                cluster.mode() != Mode::Api && users.count() == 1
            });
            // The role's row goes with its last user, whoever else shares it. Its entry stays.
            let role = arn::canonical(&role);
            if was_last == Some(true) && AwsAuth::fetch(&worker).await?.row(&role).is_some() {
                aws_auth::edit_roles(&worker, MANAGER, |it| aws_auth::without_row(it, &role))
                    .await?;
            }
            worker.with_cluster(cluster, |cluster| (self.of)(cluster).remove(name));
            Ok(())
        });
        Ok(json!({self.field: found}))
    }
}

/// A Fargate profile has neither sizes nor a version.
fn check_limits(cluster: &Cluster, group: &Value) -> Outcome<()> {
    let [min, desired, max] =
        ["minSize", "desiredSize", "maxSize"].map(|size| group["scalingConfig"][size].as_u64());
    if min > desired || desired > max {
        return Err(Error::parameter(
            "The desired capacity is not from the minimum to the maximum.",
        ));
    }
    if group.has("/version") && minor(group.text("/version")) > minor(cluster.version()) {
        return Err(Error::parameter("A node group's version cannot be newer than its cluster's."));
    }
    if group.has("/amiType") && !is_image_type(group.text("/amiType")) {
        return Err(Error::parameter("The AMI type is not valid."));
    }
    if group.text("/amiType").starts_with("AL2_") && minor(group.text("/version")) >= 33 {
        return Err(Error::parameter("Amazon Linux 2 is only supported up to Kubernetes 1.32."));
    }
    Ok(())
}

/// The values of `AMITypes` in the API model.
fn is_image_type(name: &str) -> bool {
    let Some((system, kind)) = name.split_once('_') else { return name == "CUSTOM" };
    match system {
        "AL2" => ["x86_64", "x86_64_GPU", "ARM_64"].contains(&kind),
        "AL2023" => [
            "x86_64_STANDARD",
            "x86_64_NVIDIA",
            "x86_64_NEURON",
            "ARM_64_STANDARD",
            "ARM_64_NVIDIA",
        ]
        .contains(&kind),
        "BOTTLEROCKET" => ["x86_64", "ARM_64"]
            .contains(&kind.trim_end_matches("_FIPS").trim_end_matches("_NVIDIA")),
        "WINDOWS" => matches!(
            kind.split('_').collect::<Vec<_>>()[..],
            ["CORE" | "FULL", "2019" | "2022" | "2025", "x86", "64"]
        ),
        _ => false,
    }
}

fn check_template(body: &Value) -> Outcome<()> {
    if body.has("/launchTemplate") && (body.has("/diskSize") || body.has("/remoteAccess")) {
        return Err(Error::parameter("Disk size and remote access belong in the launch template."));
    }
    if body.has("/launchTemplate/id") && body.has("/launchTemplate/name") {
        return Err(Error::parameter("Either the launch template's id or its name may be given."));
    }
    Ok(())
}

/// EKS describes a launch template by both its id and its name, and its own image as `CUSTOM`.
async fn from_launch_template(host: &Host, compute: &Value) -> Option<Value> {
    let template = compute.get("launchTemplate")?;
    let given = match template.text("/id") {
        "" => ("LaunchTemplateName", template.text("/name")),
        id => ("LaunchTemplateId", id),
    };
    let place = host.state().world.place.clone();
    let form = [("Action", "DescribeLaunchTemplateVersions"), given];
    let answer = host.moto.ec2(place.as_arn(), &form).await.ok()?;
    let [id, name] = ["launchTemplateId", "launchTemplateName"].map(|it| xml::find(&answer, it));
    let mut found = json!({"launchTemplate": {"id": id?, "name": name?}});
    if xml::find(&answer, "imageId").is_some() {
        found["amiType"] = json!("CUSTOM");
    }
    Some(found)
}

async fn admit(host: &Host, name: &str, compute: &Value) -> Result<()> {
    let (role, kind) = managed_role(compute);
    let mode = host.with_cluster(name, |cluster| cluster.mode()).unwrap_or(Mode::Api);
    if mode != Mode::ConfigMap {
        modes::add(&mut host.state().world, name, |world, cluster| {
            modes::node_entry(world, cluster, &role, kind).into_iter().collect()
        });
    }
    let also_a_row = mode == Mode::Dual && host.state().world.reads(OpenPoint::DualModeWritesRows);
    let role = arn::canonical(&role);
    if (mode == Mode::ConfigMap || also_a_row) && AwsAuth::fetch(host).await?.row(&role).is_none() {
        aws_auth::edit_roles(host, MANAGER, |it| aws_auth::with_row(it, &role, &kind.row()))
            .await?;
    }
    Ok(())
}

pub fn update(host: &Arc<Host>, state: &mut State, request: &Request) -> Outcome {
    let group = NODE_GROUPS.find(state, request)?.clone();
    let patch = changes(&group, &request.body);
    let updated = merged(group.clone(), &patch);
    check_limits(request.cluster(state)?, &updated)?;
    if group["status"] == "UPDATING" {
        return Err(Error::in_use(
            "Nodegroup cannot be updated as it is currently not in Active State",
        ));
    }
    let is_config = request.action == "UpdateNodegroupConfig";
    let kind = if is_config { "ConfigUpdate" } else { "VersionUpdate" };
    let owner = Some(("nodegroupName", request.subject().to_owned()));
    let update = updates::accept(host, state, request, kind, &[], owner)?;
    let (host, request) = (host.clone(), request.clone());
    Ok(update.then(async move {
        let change = |patch: &Value| {
            NODE_GROUPS.find(&mut host.state(), &request).map(|it| merge(it, patch))
        };
        if !is_config {
            change(&json!({"status": "UPDATING"}))?;
            let rolled = rolling::replace_nodes(&host, request.cluster_name(), &updated).await;
            change(&json!({"status": "ACTIVE"}))?;
            rolled?;
        }
        change(&patch)
    }))
}

fn changes(group: &Value, body: &Value) -> Value {
    let mut labels = body.fields("/labels/addOrUpdateLabels");
    labels.extend(body.texts("/labels/removeLabels").into_iter().map(|key| (key, Value::Null)));
    let (added, removed) =
        (body.list("/taints/addOrUpdateTaints"), body.list("/taints/removeTaints"));
    let is_untouched = |old: &&Value| {
        let identity = |taint| pick(taint, &["key", "effect"]);
        added.iter().chain(removed).all(|taint| identity(taint) != identity(old))
    };
    let taints: Vec<_> = group.list("/taints").iter().filter(is_untouched).chain(added).collect();
    let fields = ["scalingConfig", "updateConfig", "nodeRepairConfig"];
    let fields = [fields, ["version", "releaseVersion", "launchTemplate"]].concat();
    let mut changes = json!({"labels": labels, "taints": taints, "modifiedAt": now()});
    if let Some(version) = body["version"].as_str().filter(|version| group["version"] != *version) {
        changes["releaseVersion"] = json!(format!("{version}.0-20250101"));
    }
    merged(changes, &pick(body, &fields))
}
