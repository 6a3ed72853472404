//! Finds the resources that belong to the cluster, and begins new ones.

use std::collections::HashMap;

use super::evaluate::evaluate;
use super::hcl::{Block, Code, Node, Step};
use super::home::Kind;
use super::state::Resource;
use super::versions::Version;
use super::writer::Writer;
use super::{Root, State};

impl<'a> Writer<'a> {
    /// The block of the root that an address lies in.
    pub fn declaration_of(&self, address: &str) -> Vec<Step> {
        match address.split(['.', '[']).collect::<Vec<_>>().as_slice() {
            ["module", name, ..] => vec![Step::block("module", &[name])],
            [kind, name, ..] => vec![Step::block("resource", &[kind, name])],
            _ => Vec::new(),
        }
    }

    /// The state's resources of one kind that belong to this cluster.
    pub fn held(&self, kind: &'static str) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let (name, region) = (self.home.name, self.home.cluster.text("/region"));
        let is_ours = move |r: &&Resource| {
            r.text("/cluster_name") == Some(name)
                && r.text("/region").zip(region).is_none_or(|(a, b)| a == b)
        };
        self.state.of_kind(kind).filter(is_ours)
    }

    /// The root's blocks that declare one resource of this kind for this cluster, by address.
    pub fn declared(&self, kind: &str) -> Vec<(String, Vec<Step>)> {
        let blocks = self.root.blocks("resource").filter(|block| block.has_labels(&[kind]));
        let single =
            blocks.filter(|b| !b.body.has_attribute("count") && !b.body.has_attribute("for_each"));
        let ours = single.filter(|block| {
            let Some(name) = block.body.get_attribute("cluster_name") else { return false };
            let references = self.root.reach([Node::Value(&name.value, None)]);
            match evaluate(&self.root, self.state, &name.value).as_str() {
                Some(name) => name == self.home.name,
                None => references.iter().any(|reference| reference.starts_with(&self.home.names)),
            }
        });
        let names = ours.filter_map(|block| block.labels.get(1).map(|label| label.as_str()));
        names
            .map(|name| (format!("{kind}.{name}"), vec![Step::block("resource", &[kind, name])]))
            .collect()
    }

    /// A resource name that neither the code nor the state has yet.
    pub fn new_name(&mut self, kind: &'static str, wish: &str) -> String {
        let wish = identifier(&self.home.prefixed("", wish));
        let is_free = |name: &String| {
            !self.new_names.contains(&(kind, name.clone()))
                && !self.has(&[Step::block("resource", &[kind, name])])
                && self.state.instances(&format!("{kind}.{name}")).next().is_none()
        };
        let name = numbered(&wish).find(is_free).unwrap_or(wish);
        self.new_names.insert((kind, name.clone()));
        name
    }

    /// A resource of the root that the state shows to have this ARN.
    pub fn reference_to(&self, arn: &str) -> Option<Code> {
        self.references.get(arn).map(Code::source)
    }

    pub fn arn(&self, arn: &ekshift_core::Arn) -> Code {
        self.reference_to(arn.as_str()).unwrap_or_else(|| Code::text(arn))
    }

    /// The AWS provider of the cluster, if it is not the default one.
    pub fn aws_provider(&self) -> Option<Code> {
        let given = [&["provider"][..], &["providers", "aws"]]
            .map(|keys| self.root.source(&self.home.path(keys)));
        given.into_iter().flatten().find(|provider| *provider != "aws").map(Code::source)
    }

    /// Provider 6 lets a resource name a region of its own.
    pub fn region(&self) -> Option<Code> {
        let is_resource_setting = self.home.kind != Kind::CloudPosse;
        self.root
            .source(&self.home.path(&["region"]))
            .filter(|_| is_resource_setting)
            .map(Code::source)
    }

    /// The beginning of a resource that belongs to the cluster.
    pub fn resource(&mut self, kind: &str, name: &str, for_each: Option<Code>) -> Block {
        if !self.tool.has_provider(Version(5, 34, 0)) {
            self.report_old_provider("Access entries and managed add-ons", "5.34 or later");
        }
        let cluster_name = match self.home.obstacle {
            None => Code::source(&self.home.outputs()[0]),
            Some(_) if self.home.is_shared => self.cluster_name_variable(),
            Some(_) => Code::text(self.home.name),
        };
        let block = Block::new("resource", &[kind, name]).set("for_each", for_each);
        block
            .set("provider", self.aws_provider())
            .gap()
            .set("region", self.region())
            .set("cluster_name", cluster_name)
    }
}

pub(super) fn references<'a>(root: &Root, state: &'a State) -> HashMap<&'a str, String> {
    let kinds = ["aws_iam_role", "aws_iam_user", "aws_kms_key"];
    let mut own: Vec<&Resource> = state
        .resources
        .iter()
        .filter(|r| r.module.is_empty() && kinds.contains(&r.kind.as_str()))
        .collect();
    own.retain(|r| {
        root.get(&[Step::block(if r.is_data { "data" } else { "resource" }, &[&r.kind, &r.name])])
            .is_some()
    });
    // The last one wins, and a resource is a better source than a data source.
    own.sort_by_key(|resource| !resource.is_data);
    own.iter().filter_map(|r| Some((r.text("/arn")?, format!("{}.arn", r.address())))).collect()
}

pub(super) fn identifier(name: &str) -> String {
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = words.collect::<Vec<_>>().join("_").to_ascii_lowercase();
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name } else { format!("_{name}") }
}

/// `name`, `name_2`, `name_3` and so on.
pub(super) fn numbered(name: &str) -> impl Iterator<Item = String> + use<> {
    let name = name.to_owned();
    [name.clone()].into_iter().chain((2..).map(move |number: usize| format!("{name}_{number}")))
}
