//! What the old version made and the new one has no place for. Each becomes a resource beside the
//! call, written from the state, so that nothing is destroyed and nothing goes unmanaged.

use serde_json::Value;

use super::refuse;
use crate::hcl::{Block, Code, Step};
use crate::plan::address;
use crate::rewrite::draft::Draft;
use crate::rewrite::home::Home;
use crate::rewrite::resources::{identifier, numbered};
use crate::root::state::{Resource, within};
use crate::root::{CodePath, Evaluated};

const FILE: &str = "eks-retained.tf";
const GROUP: &str = "aws_security_group";
const ROLE: &str = "aws_iam_role";

/// The arguments that the module gives each kind.
fn arguments(kind: &str) -> Option<&'static [&'static str]> {
    Some(match kind {
        ROLE => &[
            "name",
            "name_prefix",
            "path",
            "description",
            "permissions_boundary",
            "force_detach_policies",
            "assume_role_policy",
            "tags",
        ],
        "aws_iam_policy" => &["name", "name_prefix", "path", "description", "policy", "tags"],
        "aws_iam_role_policy_attachment" => &["role", "policy_arn"],
        GROUP => &["name", "name_prefix", "description", "vpc_id", "tags"],
        "aws_security_group_rule" => &[
            "description",
            "security_group_id",
            "type",
            "protocol",
            "from_port",
            "to_port",
            "cidr_blocks",
            "ipv6_cidr_blocks",
            "prefix_list_ids",
            "source_security_group_id",
            "self",
        ],
        "aws_ec2_tag" => &["resource_id", "key", "value"],
        _ => return None,
    })
}

/// Each with its new name.
pub(super) struct Retained<'a>(Vec<(&'a Resource, String)>);

impl<'a> Retained<'a> {
    pub fn write(draft: &mut Draft, home: &Home<'a>, resources: Vec<&'a Resource>) -> Self {
        let mut retained = Self(Vec::new());
        for resource in resources {
            if arguments(&resource.kind).is_some() {
                let name = retained.free_name(draft, home, resource);
                retained.0.push((resource, name));
            } else {
                let why = format!("the next version has no place for {}", resource.address());
                refuse(draft, &home.block, &why);
            }
        }
        if !retained.0.is_empty() && draft.root.has(&home.block.key("count")) {
            let why = "some resources have to leave the module, and would not follow its count";
            refuse(draft, &home.block.key("count"), why);
        }
        let module = draft.root.module(home.block.module).address.clone();
        let mut blocks = Vec::new();
        for (resource, name) in &retained.0 {
            blocks.push(retained.block(draft, home, resource, name));
            let address = within(&module, &format!("{}.{name}", resource.kind));
            draft.scaffolding.move_to(resource, address);
        }
        if !blocks.is_empty() {
            draft.deeds.push(format!("move {} of its resources to {FILE}", blocks.len()));
        }
        draft.append(home.block.module, FILE, &blocks);
        retained
    }

    /// Code for an attribute of the resource that had this declaration in the module.
    pub fn attribute(&self, declaration: &str, attribute: &str) -> Option<Code> {
        let (resource, name) = self.0.iter().find(|(it, _)| it.declaration() == declaration)?;
        Some(Code::source(format!("{}.{name}.{attribute}", resource.kind)))
    }

    fn free_name(&self, draft: &Draft, home: &Home, resource: &Resource) -> String {
        let (calls, _) = address::split(&resource.module);
        let mut words = vec![home.cluster.calls().last().copied().unwrap_or_default()];
        if resource.module != home.cluster.module {
            words.extend(calls.last().and_then(|call| address::name_and_key(call).1));
        }
        if resource.name != "this" {
            words.push(&resource.name);
        }
        words.extend(resource.index.as_str());
        let wish = identifier(&words.join("_"));
        let free = numbered(&wish).find(|name| {
            let block = Step::block("resource", &[&resource.kind, name]);
            !draft.root.has(&CodePath::new(home.block.module, block))
                && !self.0.iter().any(|(it, taken)| it.kind == resource.kind && taken == name)
        });
        free.unwrap_or(wish)
    }

    fn block(&self, draft: &Draft, home: &Home, resource: &Resource, name: &str) -> Block {
        let provider = draft.root.source(&home.block.keys(&["providers", "aws"]));
        let mut block = Block::new("resource", &[&resource.kind, name])
            .set("provider", provider.filter(|it| *it != "aws").map(Code::source))
            .gap();
        for &argument in arguments(&resource.kind).unwrap_or_default() {
            let value = &resource.values[argument];
            let is_generated = argument == "name" && resource.text("/name_prefix").is_some();
            // A rule that names its own group has both in the state, and the code may have only one.
            let is_implied =
                argument == "source_security_group_id" && resource.values["self"] == true;
            if !Evaluated::from(value).is_empty() && !is_generated && !is_implied {
                block = block.set(argument, self.code(draft, home, argument, value));
            }
        }
        block
    }

    fn code(&self, draft: &Draft, home: &Home, argument: &str, value: &Value) -> Code {
        let text = value.as_str().unwrap_or_default();
        let reference = match argument {
            "security_group_id" | "source_security_group_id" | "resource_id" => {
                self.reference(GROUP, "id", text).or_else(|| output(home, text))
            }
            "role" => self.reference(ROLE, "name", text).or_else(|| output(home, text)),
            "policy_arn" => self.reference("aws_iam_policy", "arn", text),
            "vpc_id" => draft.root.code(&home.block.key("vpc_id")),
            "policy" | "assume_role_policy" => serde_json::from_str(text)
                .ok()
                .map(|policy: Value| Code::Call("jsonencode", Box::new((&policy).into()))),
            _ => None,
        };
        reference.unwrap_or_else(|| value.into())
    }

    fn reference(&self, kind: &str, attribute: &str, value: &str) -> Option<Code> {
        let mut of_kind = self.0.iter().filter(|(resource, _)| resource.kind == kind);
        let (_, name) = of_kind.find(|(resource, _)| resource.values[attribute] == value)?;
        Some(Code::source(format!("{kind}.{name}.{attribute}")))
    }
}

/// The module's output that has this value.
fn output(home: &Home, value: &str) -> Option<Code> {
    let outputs = [
        ("aws_security_group.cluster", "/id", "cluster_security_group_id"),
        ("aws_security_group.node", "/id", "node_security_group_id"),
        ("aws_iam_role.cluster", "/name", "cluster_iam_role_name"),
        ("aws_iam_role.this", "/name", "cluster_iam_role_name"),
        (
            "aws_eks_cluster.this",
            "/vpc_config/0/cluster_security_group_id",
            "cluster_primary_security_group_id",
        ),
    ];
    let (.., output) = outputs.into_iter().find(|(declaration, pointer, _)| {
        home.sibling(declaration).is_some_and(|it| it.text(pointer) == Some(value))
    })?;
    Some(Code::source(format!("{}.{output}", home.block)))
}
