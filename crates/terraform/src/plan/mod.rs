//! The output of `terraform show -json PLAN`, read in one pass.
//!
//! A plan can run to hundreds of megabytes, of which a few resources matter. Only their text is
//! kept, and an attribute is parsed only when a rule asks for it.

pub(crate) mod address;
mod document;
mod input;
mod items;
mod principals;
mod references;
mod resource;
mod sensitive;
mod sieve;
mod values;

use std::cell::{OnceCell, RefCell};
use std::collections::{BTreeMap, HashMap};

use document::Configuration;
use ekshift_core::PrincipalId;
pub(crate) use input::next_object;
pub use input::{PlanText, RIGHT_INPUT};
pub(crate) use principals::Fate;
pub(crate) use references::is_constant;
pub(crate) use resource::{Action, Kind, Resource};
pub(crate) use sensitive::{HIDDEN, Secrets};
pub(crate) use values::{Values, is_marked};

/// The resources of a plan that bear on an EKS cluster, unchanged ones included.
#[derive(Debug)]
pub struct TerraformPlan<'a> {
    /// In the order of their addresses.
    resources: Vec<Resource<'a>>,
    by_kind: BTreeMap<Kind, Vec<usize>>,
    configuration: &'a Configuration,
    /// IAM roles and users by their names, before and after, in lower case.
    principals: OnceCell<Index>,
    /// Built when first asked for, so that the work does not grow with the square of the clusters.
    by_attribute: RefCell<BTreeMap<(Kind, &'static str), Index>>,
    callers: OnceCell<Vec<PrincipalId>>,
    /// IAM roles by the OIDC issuers that they name today.
    issuers: OnceCell<Index>,
}

/// Places in the list of resources.
type Index = HashMap<String, Vec<usize>>;

impl<'a> TerraformPlan<'a> {
    fn new(mut resources: Vec<Resource<'a>>, configuration: &'a Configuration) -> Self {
        // Sorting the addresses alone needs no second copy of the resources.
        resources.sort_by_cached_key(|resource| resource.address.clone());
        let mut by_kind = BTreeMap::<Kind, Vec<usize>>::new();
        for (at, resource) in resources.iter().enumerate() {
            by_kind.entry(resource.kind).or_default().push(at);
        }
        let (principals, by_attribute, callers, issuers) = Default::default();
        Self { resources, by_kind, configuration, principals, by_attribute, callers, issuers }
    }

    pub(crate) fn resources(&self) -> &[Resource<'a>] {
        &self.resources
    }

    /// Data sources included.
    pub(crate) fn of(&self, kind: Kind) -> impl Iterator<Item = &Resource<'a>> {
        self.at(self.by_kind.get(&kind))
    }

    /// The resources whose attribute has this value before the apply, or if they are new, after it.
    pub(crate) fn find(
        &self,
        kind: Kind,
        attribute: &'static str,
        value: &str,
    ) -> Vec<&Resource<'a>> {
        let mut indexes = self.by_attribute.borrow_mut();
        let index = indexes.entry((kind, attribute)).or_insert_with(|| {
            let mut index = Index::new();
            for at in self.by_kind.get(&kind).into_iter().flatten() {
                let text =
                    self.resources.get(*at).and_then(|resource| resource.either().text(attribute));
                text.into_iter()
                    .for_each(|text| index.entry(text.to_lowercase()).or_default().push(*at));
            }
            index
        });
        let places = index.get(&value.to_lowercase()).into_iter().flatten();
        places.filter_map(|at| self.resources.get(*at)).collect()
    }

    /// What a resource's module holds, then what that module's caller does, up to the root.
    pub(crate) fn modules_around(
        &self,
        resource: &Resource,
    ) -> impl Iterator<Item = &[Resource<'a>]> {
        let calls = address::split(&resource.address).0;
        (0..=calls.len())
            .rev()
            .filter_map(move |depth| Some(self.under(&address::prefix(calls.get(..depth)?))))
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
