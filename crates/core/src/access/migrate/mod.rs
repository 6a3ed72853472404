//! Plans access.
use crate::plan::Draft;
use crate::{Arn, Inventory, Rule, Target};
pub(crate) const RULES: &[&[&Rule]] = &[];
pub fn with_creator(inventory: &Inventory, _: Option<&Arn>) -> Inventory {
    inventory.clone()
}
pub(crate) fn plan(_: &Inventory, _: &Target, _: &mut Draft) {}
