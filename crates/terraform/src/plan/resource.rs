//! One resource of a plan, and what the apply does to it.

use std::fmt;
use std::rc::Rc;

use serde_json::Value;

use super::document::{Raw, ResourceChange};
use super::values::{Values, is_marked, parse};

/// The types of resource that are read. Every other is skipped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Cluster,
    Entry,
    Association,
    Addon,
    NodeGroup,
    FargateProfile,
    PodIdentity,
    IdentityProvider,
    /// Any other `aws_eks_*` type, those of later providers too.
    OtherOfEks,
    Role,
    User,
    InstanceProfile,
    Policy,
    /// Attaches one managed policy to one role.
    Attachment,
    InlinePolicy,
    /// Holds all the policies of a role, or all the roles of a policy.
    PolicyList,
    OidcProvider,
    /// Tells who runs Terraform.
    Caller,
    Key,
    KeyAlias,
    /// A key's policy or one of its grants.
    KeyAccess,
    Subnet,
    RouteTableAssociation,
    /// A route table, a route or a gateway.
    Routing,
    /// A VPC, or its association with DHCP options.
    Vpc,
    VpcEndpoint,
    /// A network ACL, one of its rules, or its association with a subnet.
    NetworkAcl,
    /// One tag of something in EC2.
    Tag,
    LogGroup,
    SecurityGroup,
    GroupRule,
    /// An instance, or what instances are launched from.
    Machine,
    ScalingGroup,
    ConfigMap,
    /// Owns some keys of a ConfigMap that something else made.
    ConfigMapData,
    Manifest,
    KubectlManifest,
    /// With its Kubernetes kind.
    Rbac(&'static str),
}

impl Kind {
    pub(super) fn of(type_name: &str) -> Option<Self> {
        Some(match type_name.strip_suffix("_v1").unwrap_or(type_name) {
            "aws_eks_cluster" => Self::Cluster,
            "aws_eks_access_entry" => Self::Entry,
            "aws_eks_access_policy_association" => Self::Association,
            "aws_eks_addon" => Self::Addon,
            "aws_eks_node_group" => Self::NodeGroup,
            "aws_eks_fargate_profile" => Self::FargateProfile,
            "aws_eks_pod_identity_association" => Self::PodIdentity,
            "aws_eks_identity_provider_config" => Self::IdentityProvider,
            other if other.starts_with("aws_eks_") => Self::OtherOfEks,
            "aws_iam_policy" => Self::Policy,
            "aws_iam_role_policy_attachment" => Self::Attachment,
            "aws_iam_role_policy" => Self::InlinePolicy,
            "aws_iam_policy_attachment"
            | "aws_iam_role_policy_attachments_exclusive"
            | "aws_iam_role_policies_exclusive" => Self::PolicyList,
            "aws_kms_key_policy" | "aws_kms_grant" => Self::KeyAccess,
            "aws_subnet" => Self::Subnet,
            "aws_route_table_association" => Self::RouteTableAssociation,
            "aws_route_table" | "aws_route" | "aws_nat_gateway" => Self::Routing,
            "aws_internet_gateway" | "aws_vpc_endpoint_route_table_association" => Self::Routing,
            "aws_vpc" | "aws_vpc_dhcp_options_association" => Self::Vpc,
            "aws_vpc_endpoint" => Self::VpcEndpoint,
            "aws_network_acl" | "aws_default_network_acl" => Self::NetworkAcl,
            "aws_network_acl_rule" | "aws_network_acl_association" => Self::NetworkAcl,
            "aws_ec2_tag" => Self::Tag,
            "aws_cloudwatch_log_group" => Self::LogGroup,
            "aws_autoscaling_group" => Self::ScalingGroup,
            "aws_iam_role" => Self::Role,
            "aws_iam_user" => Self::User,
            "aws_iam_instance_profile" => Self::InstanceProfile,
            "aws_iam_openid_connect_provider" => Self::OidcProvider,
            "aws_caller_identity" | "aws_iam_session_context" => Self::Caller,
            "aws_kms_key" | "aws_kms_external_key" | "aws_kms_replica_key" => Self::Key,
            "aws_kms_replica_external_key" => Self::Key,
            "aws_kms_alias" => Self::KeyAlias,
            "aws_security_group" => Self::SecurityGroup,
            "aws_security_group_rule" => Self::GroupRule,
            "aws_vpc_security_group_ingress_rule" => Self::GroupRule,
            "aws_vpc_security_group_egress_rule" => Self::GroupRule,
            "aws_launch_template" | "aws_launch_configuration" | "aws_instance" => Self::Machine,
            "kubernetes_config_map" => Self::ConfigMap,
            "kubernetes_config_map_v1_data" => Self::ConfigMapData,
            "kubernetes_manifest" => Self::Manifest,
            "kubectl_manifest" => Self::KubectlManifest,
            "kubernetes_role" => Self::Rbac("Role"),
            "kubernetes_cluster_role" => Self::Rbac("ClusterRole"),
            "kubernetes_role_binding" => Self::Rbac("RoleBinding"),
            "kubernetes_cluster_role_binding" => Self::Rbac("ClusterRoleBinding"),
            _ => return None,
        })
    }

    /// Whether it has a `cluster_name`.
    pub fn names_its_cluster(self) -> bool {
        matches!(
            self,
            Self::Entry
                | Self::Association
                | Self::Addon
                | Self::NodeGroup
                | Self::FargateProfile
                | Self::PodIdentity
                | Self::IdentityProvider
                | Self::OtherOfEks
        )
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    /// Nothing happens to the real object: it is unchanged, moved, imported as it is, or data.
    Keep,
    /// It leaves the state and stays in the world.
    Forget,
    /// A data source that is read during the apply.
    Read,
    Create,
    Update,
    Delete,
    DeleteThenCreate,
    CreateThenDelete,
}

#[derive(Debug)]
pub struct Resource<'a> {
    pub address: Rc<str>,
    pub type_name: &'a str,
    pub kind: Kind,
    pub action: Action,
    pub is_data: bool,
    /// The refresh found that someone had deleted it.
    pub has_vanished: bool,
    pub before: Values<'a>,
    after: Values<'a>,
    unknown: Values<'a>,
    pub(super) change: &'a ResourceChange,
}

impl<'a> Resource<'a> {
    /// None for a type that is not read, and two for a change that concerns two objects.
    pub(super) fn read(raw: &'a ResourceChange) -> Result<Vec<Self>, String> {
        let Some(kind) = Kind::of(&raw.outline.type_name) else { return Ok(Vec::new()) };
        let with = |action| Self::new(raw, kind, action);
        let actions =
            raw.outline.actions.as_ref().and_then(|raw| serde_json::from_str(raw.get()).ok());
        let actions: Vec<&str> = actions.unwrap_or_default();
        let resource = with(match actions.as_slice() {
            ["no-op"] => Action::Keep,
            ["forget"] => Action::Forget,
            ["read"] => Action::Read,
            ["create"] => Action::Create,
            ["update"] => Action::Update,
            ["delete"] => Action::Delete,
            ["delete", "create"] => Action::DeleteThenCreate,
            ["create", "delete"] => Action::CreateThenDelete,
            ["forget", "create"] | ["create", "forget"] => {
                return Ok(vec![with(Action::Forget), with(Action::Create)]);
            }
            _ => return Err(format!("{} has actions that ekshift does not know", raw.address)),
        });
        let is_object = |raw: Raw| raw.is_some_and(|r| r.get().starts_with('{'));
        let needs_before = resource.destroys() || resource.action == Action::Update;
        if (needs_before && !is_object(raw.before.as_ref()))
            || (resource.writes() && !is_object(raw.after.as_ref()))
        {
            return Err(format!("{} lacks its values before or after the change", raw.address));
        }
        if resource.moves_to_another_cluster() {
            return Ok(vec![with(Action::Delete), with(Action::Create)]);
        }
        Ok(vec![resource])
    }

    /// A data source, or a resource that `-target` left out of the changes.
    pub(super) fn unchanged(raw: &'a ResourceChange) -> Option<Self> {
        Some(Self::new(raw, Kind::of(&raw.outline.type_name)?, Action::Keep))
    }

    fn new(raw: &'a ResourceChange, kind: Kind, action: Action) -> Self {
        Self {
            address: raw.address.clone(),
            type_name: &raw.outline.type_name,
            kind,
            action,
            is_data: raw.outline.is_data,
            has_vanished: false,
            before: Values::new(raw.before.as_ref().filter(|_| action != Action::Create)),
            after: Values::new(raw.after.as_ref().filter(|_| action != Action::Delete)),
            unknown: Values::new(raw.outline.after_unknown.as_ref()),
            change: raw,
        }
    }

    fn moves_to_another_cluster(&self) -> bool {
        self.is_replaced()
            && self.kind.names_its_cluster()
            && (self.after.text("cluster_name"))
                .is_some_and(|name| Some(name) != self.before.text("cluster_name"))
    }

    /// The real object after the apply.
    pub fn after(&self) -> &Values<'a> {
        if self.changes() || self.action == Action::Read { &self.after } else { &self.before }
    }

    /// The values before, or for something new, after.
    pub fn either(&self) -> &Values<'a> {
        if self.before.exists() { &self.before } else { &self.after }
    }

    /// Whether the value at `path` is known only after the apply.
    pub fn is_unknown(&self, path: &str) -> bool {
        self.action != Action::Keep && self.unknown.marks(path)
    }

    /// The mask of what is known only after the apply.
    pub fn unknowns(&self) -> &Values<'a> {
        &self.unknown
    }

    /// Whether that is so of the value at `path` or of anything in it.
    pub fn has_unknown(&self, path: &str) -> bool {
        self.is_unknown(path) || is_marked(&self.unknown.get(path))
    }

    /// Whether the apply sets or may set the value at `path` to something else.
    pub fn alters(&self, path: &str) -> bool {
        self.writes() && (self.is_unknown(path) || self.before.get(path) != self.after.get(path))
    }

    pub fn changes(&self) -> bool {
        self.writes() || self.destroys()
    }

    pub fn writes(&self) -> bool {
        self.creates() || self.action == Action::Update
    }

    pub fn creates(&self) -> bool {
        self.action == Action::Create || self.is_replaced()
    }

    pub fn destroys(&self) -> bool {
        !self.is_data && (self.action == Action::Delete || self.is_replaced())
    }

    pub fn is_replaced(&self) -> bool {
        matches!(self.action, Action::DeleteThenCreate | Action::CreateThenDelete)
    }

    /// Whether the object that exists now exists afterwards.
    pub fn stays(&self) -> bool {
        self.before.exists() && !self.destroys()
    }

    /// `kubernetes` for a `kubernetes_config_map`.
    pub fn provider_name(&self) -> &str {
        self.type_name.split('_').next().unwrap_or_default()
    }

    /// Whether the value at `path` is marked sensitive after the apply.
    pub fn is_sensitive(&self, path: &str) -> bool {
        Values::new(self.change.outline.after_sensitive.as_ref()).marks(path)
    }

    pub fn is_imported(&self) -> bool {
        self.change.outline.importing.is_some()
    }

    /// Terraform's `action_reason`, such as `replace_because_tainted`.
    pub fn reason(&self) -> &str {
        self.change.outline.action_reason.as_ref().map_or("", |raw| raw.get().trim_matches('"'))
    }

    /// The paths of the attributes that force the replacement.
    pub fn replace_paths(&self) -> Vec<String> {
        let step = |step: &Value| step.as_str().map_or_else(|| step.to_string(), str::to_owned);
        let path = |path: &Value| Some(path.as_array()?.iter().map(step).collect::<Vec<_>>());
        let paths = parse(self.change.outline.replace_paths.as_ref());
        paths.as_array().into_iter().flatten().filter_map(path).map(|p| p.join(".")).collect()
    }

    /// "destroyed" or "replaced".
    pub fn how_it_goes(&self) -> &'static str {
        if self.is_replaced() { "replaced" } else { "destroyed" }
    }
}

impl fmt::Display for Resource<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.address)
    }
}
