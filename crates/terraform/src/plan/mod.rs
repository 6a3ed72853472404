//! The output of `terraform show -json PLAN`, read in one pass.
//!
//! A plan can run to hundreds of megabytes, of which a few resources matter. Everything here
//! borrows from the text, and an attribute is parsed only when a rule asks for it.

mod address;
mod document;
mod input;
mod principals;
mod references;
mod resource;
mod sensitive;
mod values;

use std::cell::OnceCell;
use std::collections::{BTreeMap, HashMap};

pub(crate) use address::shared_depth;
use document::Configuration;
pub use input::{PlanText, RIGHT_INPUT};
pub(crate) use principals::Fate;
pub(crate) use resource::{Action, Kind, Resource};
pub(crate) use sensitive::{HIDDEN, Secrets};
pub(crate) use values::Values;

/// The resources of a plan that bear on an EKS cluster, unchanged ones included.
#[derive(Debug)]
pub struct TerraformPlan<'a> {
    /// In the order of their addresses.
    resources: Vec<Resource<'a>>,
    by_kind: BTreeMap<Kind, Vec<usize>>,
    configuration: Configuration<'a>,
    /// IAM roles and users by their names, before and after, in lower case.
    principals: OnceCell<HashMap<String, Vec<usize>>>,
}

impl<'a> TerraformPlan<'a> {
    fn new(mut resources: Vec<Resource<'a>>, configuration: Configuration<'a>) -> Self {
        resources.sort_by(|a, b| a.address.cmp(&b.address));
        let mut by_kind = BTreeMap::<Kind, Vec<usize>>::new();
        for (at, resource) in resources.iter().enumerate() {
            by_kind.entry(resource.kind).or_default().push(at);
        }
        Self { resources, by_kind, configuration, principals: OnceCell::new() }
    }

    pub(crate) fn resources(&self) -> &[Resource<'a>] {
        &self.resources
    }

    /// Data sources included.
    pub(crate) fn of(&self, kind: Kind) -> impl Iterator<Item = &Resource<'a>> {
        self.at(self.by_kind.get(&kind))
    }

    fn at<'p>(&'p self, places: Option<&'p Vec<usize>>) -> impl Iterator<Item = &'p Resource<'a>> {
        places.into_iter().flatten().filter_map(|at| self.resources.get(*at))
    }

    /// The resources whose address begins with `prefix`.
    fn under(&self, prefix: &str) -> &[Resource<'a>] {
        let start = self.resources.partition_point(|resource| *resource.address < *prefix);
        let rest = self.resources.get(start..).unwrap_or_default();
        let end = rest.partition_point(|resource| resource.address.starts_with(prefix));
        rest.get(..end).unwrap_or_default()
    }
}
