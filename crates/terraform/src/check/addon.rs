//! An add-on's `configuration_values`.

use ekshift_core::addons::{Values, parse_values};

use super::cluster::Cluster;
use crate::plan::Resource;

pub const VALUES: &str = "configuration_values";

/// `None` if they are not yet known or do not parse.
pub fn values_after<'p>(cluster: &Cluster<'p>, addon: &'p Resource<'p>) -> Option<Values> {
    match addon.after().text(VALUES) {
        Some(text) => parse_values(VALUES, &text).ok(),
        None if cluster.plan.is_computed_from_resources(addon, VALUES) => None,
        None => Some(Values::new()),
    }
}

pub fn values_before(addon: &Resource) -> Values {
    let text = addon.before.text(VALUES);
    text.and_then(|text| parse_values(VALUES, &text).ok()).unwrap_or_default()
}
