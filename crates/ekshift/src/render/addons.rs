//! The add-ons' part of a plan.

use ekshift_core::Plan;

use super::page::Page;

pub fn write(_page: &mut Page, _plan: &Plan) {}
