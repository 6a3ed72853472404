//! Sorts a plan's resources by the cluster that they belong to.

use std::collections::HashMap;
use std::fmt::Display;

use ekshift_core::{Arn, AuthenticationMode, Finding, Inventory, Rule};

use super::{Given, kubernetes};
use crate::plan::{Action, Kind, Resource, TerraformPlan, shared_depth};

const MODE: &str = "access_config.0.authentication_mode";

/// One cluster's share of a plan.
#[derive(Debug)]
pub struct Cluster<'p> {
    pub plan: &'p TerraformPlan<'p>,
    pub given: Given<'p>,
    /// `None` if the plan has only Kubernetes objects, which do not say where they are.
    name: Option<String>,
    /// The `aws_eks_cluster` or its data source, if this root module has one.
    pub resource: Option<&'p Resource<'p>>,
    /// The source, if it describes this cluster.
    pub source: Option<&'p Inventory>,
    members: Vec<&'p Resource<'p>>,
    has_neighbours: bool,
}

impl<'p> Cluster<'p> {
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or("CLUSTER")
    }

    pub fn arn(&self) -> Option<Arn> {
        let described = || Some(self.source?.cluster()?.arn.clone());
        self.resource.and_then(|resource| resource.before.arn("arn")).or_else(described)
    }

    pub fn members(&self) -> impl Iterator<Item = &'p Resource<'p>> {
        self.members.iter().copied()
    }

    /// Data sources are left out.
    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &'p Resource<'p>> {
        self.members().filter(move |member| member.kind == kind && !member.is_data)
    }

    /// Whether a cluster that runs today runs after the apply. Only then is there anything to lose.
    pub fn stays(&self) -> bool {
        self.resource.is_none_or(|resource| resource.is_data || resource.stays())
    }

    /// The cluster's resource, if the apply changes it in place.
    pub fn update(&self) -> Option<&'p Resource<'p>> {
        self.resource.filter(|resource| resource.action == Action::Update)
    }

    pub fn is_alone(&self) -> bool {
        !self.has_neighbours
    }

    /// Providers before 5.33 have no `access_config`, and EKS's default is `CONFIG_MAP`.
    pub fn mode_before(&self) -> Option<AuthenticationMode> {
        let existing = self.resource.filter(|resource| resource.before.exists());
        let planned = existing.and_then(|resource| resource.before.text(MODE)?.parse().ok());
        let described = self.source.filter(|source| source.cluster().is_some());
        planned.or(described.map(|source| source.mode)).or(existing.map(|_| Default::default()))
    }

    pub fn mode_after(&self) -> Option<AuthenticationMode> {
        let Some(resource) = self.resource.filter(|r| r.writes()) else {
            return self.mode_before();
        };
        match resource.after().text(MODE) {
            Some(mode) => mode.parse().ok(),
            None if resource.is_unknown(MODE)
                && !self.plan.expression(resource, MODE).is_null() =>
            {
                None
            }
            None if resource.creates() => Some(AuthenticationMode::ConfigMap),
            None => self.mode_before(),
        }
    }

    /// A finding about a resource as a whole.
    pub fn about(&self, rule: &Rule, resource: &Resource, message: String) -> Finding {
        rule.finding(resource, message).address(&*resource.address)
    }

    /// A finding about a principal or a key, which another cluster of the plan may have too.
    pub fn about_arn(
        &self,
        rule: &Rule,
        arn: impl Display,
        at: &Resource,
        message: String,
    ) -> Finding {
        let subject =
            if self.is_alone() { arn.to_string() } else { format!("{arn} on {}", self.name()) };
        rule.finding(subject, message).address(&*at.address)
    }
}

pub fn sort<'p>(plan: &'p TerraformPlan<'p>, given: Given<'p>) -> Vec<Cluster<'p>> {
    let mut sorter = Sorter { plan, given, clusters: Vec::new(), by_name: HashMap::new() };
    for resource in plan.of(Kind::Cluster).filter(|resource| !resource.is_data) {
        sorter.add(resource.either().text("name"), Some(resource));
    }
    for data in plan.of(Kind::Cluster).filter(|resource| resource.is_data) {
        let name = data.either().text("name");
        if name.as_ref().is_some_and(|name| sorter.named(name, data).is_none()) {
            sorter.add(name, Some(data));
        }
    }
    for member in plan.resources().iter().filter(|r| r.kind.names_its_cluster() && !r.is_data) {
        sorter.place_by_name(member);
    }
    let mut by_provider = HashMap::new();
    for object in plan.resources().iter().filter(|resource| kubernetes::bears_on_access(resource)) {
        let at = sorter.place_by_provider(object, &mut by_provider);
        sorter.join(at, object);
    }
    sorter.attach_source();
    let has_neighbours = sorter.clusters.len() > 1;
    sorter.clusters.into_iter().map(|cluster| Cluster { has_neighbours, ..cluster }).collect()
}

struct Sorter<'p> {
    plan: &'p TerraformPlan<'p>,
    given: Given<'p>,
    clusters: Vec<Cluster<'p>>,
    by_name: HashMap<String, Vec<usize>>,
}

impl<'p> Sorter<'p> {
    fn add(&mut self, name: Option<String>, resource: Option<&'p Resource<'p>>) -> usize {
        let at = self.clusters.len();
        let new_name = resource.and_then(|resource| resource.after().text("name"));
        for name in [name.clone(), new_name.filter(|new| Some(new) != name.as_ref())] {
            name.into_iter().for_each(|name| self.by_name.entry(name).or_default().push(at));
        }
        let (plan, given, members) = (self.plan, self.given, Vec::new());
        let cluster =
            Cluster { plan, given, name, resource, source: None, members, has_neighbours: false };
        self.clusters.push(cluster);
        at
    }

    fn join(&mut self, at: usize, member: &'p Resource<'p>) {
        if let Some(cluster) = self.clusters.get_mut(at) {
            cluster.members.push(member);
        }
    }

    fn resource(&self, at: usize) -> Option<&'p Resource<'p>> {
        self.clusters.get(at)?.resource
    }

    /// Clusters in different regions or accounts can have the same name.
    fn named(&self, name: &str, member: &'p Resource<'p>) -> Option<usize> {
        let namesakes = self.by_name.get(name)?.iter().copied();
        let here = location(member);
        let is_elsewhere = |at: &usize| {
            let there = self.resource(*at).map(location).unwrap_or_default();
            here.iter().zip(&there).any(|pair| matches!(pair, (Some(a), Some(b)) if a != b))
        };
        let candidates: Vec<usize> = namesakes.filter(|at| !is_elsewhere(at)).collect();
        if let [only] = candidates.as_slice() {
            return Some(*only);
        }
        let referred = self.plan.trace(member, "cluster_name").resources;
        candidates.into_iter().max_by_key(|at| {
            self.resource(*at).map(|cluster| {
                (
                    referred.iter().any(|other| std::ptr::eq(*other, cluster)),
                    self.plan.provider_key(cluster) == self.plan.provider_key(member),
                    shared_depth(&cluster.address, &member.address),
                )
            })
        })
    }

    fn place_by_name(&mut self, member: &'p Resource<'p>) {
        let at = match member.either().text("cluster_name") {
            Some(name) => self.named(&name, member).unwrap_or_else(|| self.add(Some(name), None)),
            None => {
                let referred = self.plan.trace(member, "cluster_name").resources;
                let found = self.referred_to(&referred).or_else(|| self.nearest(member));
                found.unwrap_or_else(|| self.add(None, None))
            }
        };
        self.join(at, member);
    }

    /// A Kubernetes object is in the cluster that its provider points at.
    fn place_by_provider(
        &mut self,
        object: &'p Resource<'p>,
        known: &mut HashMap<&'p str, Option<usize>>,
    ) -> usize {
        if self.clusters.len() == 1 {
            return 0;
        }
        let pointed_at = *known.entry(self.plan.provider_key(object)).or_insert_with(|| {
            let (settings, trace) = self.plan.provider_of(object);
            let host = settings.pointer("/host/constant_value").and_then(|host| host.as_str());
            let has_host = |at: &usize| {
                self.resource(*at).is_some_and(|r| r.before.text("endpoint").as_deref() == host)
            };
            let mut serving = (0..self.clusters.len()).filter(|at| host.is_some() && has_host(at));
            self.referred_to(&trace.resources)
                .or(serving.next().filter(|_| serving.next().is_none()))
        });
        let unnamed =
            || self.clusters.iter().position(|c| c.name.is_none() && c.resource.is_none());
        let found =
            pointed_at.or_else(|| self.nearest(object)).or_else(|| self.by_node_role(object));
        found.or_else(unnamed).unwrap_or_else(|| self.add(None, None))
    }

    fn referred_to(&self, resources: &[&'p Resource<'p>]) -> Option<usize> {
        let place = |cluster: &&'p Resource<'p>| {
            let is_it = |other: &Cluster| other.resource.is_some_and(|r| std::ptr::eq(r, *cluster));
            let named = || self.named(&cluster.either().text("name")?, cluster);
            self.clusters.iter().position(is_it).or_else(named)
        };
        let mut places = resources.iter().filter(|r| r.kind == Kind::Cluster).filter_map(place);
        let first = places.next()?;
        places.all(|other| other == first).then_some(first)
    }

    /// The one cluster that shares the most modules with a resource.
    fn nearest(&self, member: &Resource) -> Option<usize> {
        self.best(|cluster| {
            cluster.resource.map_or(0, |r| 1 + shared_depth(&r.address, &member.address))
        })
    }

    /// The one cluster whose entries and node groups name the most roles that aws-auth names too.
    fn by_node_role(&self, object: &Resource) -> Option<usize> {
        let is_named = |member: &&Resource| {
            let role =
                ["principal_arn", "node_role_arn"].iter().find_map(|a| member.either().arn(a));
            role.is_some_and(|role| object.either().mentions(role.canonical().as_str()))
        };
        self.best(|cluster| cluster.members().filter(is_named).count())
    }

    fn best(&self, score: impl Fn(&Cluster) -> usize) -> Option<usize> {
        let scores: Vec<usize> = self.clusters.iter().map(score).collect();
        let top = scores.iter().max().filter(|top| **top > 0)?;
        let mut best = scores.iter().enumerate().filter(|(_, score)| *score == top);
        best.next().filter(|_| best.next().is_none()).map(|(at, _)| at)
    }

    /// A plan with no cluster in it can still delete the source's node role or key.
    fn attach_source(&mut self) {
        let Some(source) = self.given.source else { return };
        let described = source.cluster();
        let is_it = |cluster: &Cluster| match (described, cluster.arn()) {
            (Some(described), Some(arn)) => described.arn == arn,
            (Some(described), None) if cluster.name.is_some() => cluster.name() == described.name,
            _ => self.clusters.len() == 1,
        };
        let name = described.map(|cluster| cluster.name.clone());
        let at = match self.clusters.iter().position(is_it) {
            Some(at) => at,
            None if name.is_some() || self.clusters.is_empty() => self.add(name.clone(), None),
            None => return,
        };
        if let Some(cluster) = self.clusters.get_mut(at) {
            cluster.source = Some(source);
            cluster.name = cluster.name.take().or(name);
        }
    }
}

/// The region and the account, as far as a resource shows them.
fn location(resource: &Resource) -> [Option<String>; 2] {
    match ["arn", "access_entry_arn"].iter().find_map(|name| resource.before.arn(name)) {
        Some(arn) => [Some(arn.region().to_owned()), Some(arn.account().to_owned())],
        None => [resource.either().text("region"), None],
    }
}
