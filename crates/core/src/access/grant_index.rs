//! Finds the few rules that could allow a permission, among thousands of bindings or of rules.

use std::ptr;

use super::permission::{Permission, Right};
use super::rbac::PolicyRule;
use super::rights::{Grant, Reason};
use crate::hash::HashMap;

/// The key of the rules that name a URL or have a wildcard in a resource.
const ANY_RESOURCE: &str = "*";

type RulesByResource<'a> = HashMap<&'a str, Vec<&'a PolicyRule>>;

pub(super) struct GrantIndex<'a> {
    /// Under `None` are also the grants whose namespace is a pattern.
    by_namespace: HashMap<Option<&'a str>, Vec<&'a Grant<'a>>>,
    /// Filled in for a role when it is first asked about.
    roles: HashMap<*const [PolicyRule], RulesByResource<'a>>,
}

impl<'a> GrantIndex<'a> {
    pub fn new(grants: &'a [Grant<'a>]) -> Self {
        let mut by_namespace = HashMap::<_, Vec<_>>::default();
        for grant in grants {
            by_namespace.entry(exact_namespace(grant)).or_default().push(grant);
        }
        Self { by_namespace, roles: HashMap::default() }
    }

    /// Whether there is a grant of the very same role in the same namespace.
    pub fn has(&self, grant: &Grant) -> bool {
        let mut near = self.by_namespace.get(&exact_namespace(grant)).into_iter().flatten();
        near.any(|it| it.namespace == grant.namespace && ptr::eq(it.rules, grant.rules))
    }

    /// The same answer as asking [`Grant::allows`] of each grant.
    pub fn allows(&mut self, permission: &Permission) -> bool {
        let resource = match &permission.right {
            Right::Resource { resource, .. } => resource,
            _ => ANY_RESOURCE,
        };
        for namespace in permission.namespace.as_deref().map(Some).into_iter().chain([None]) {
            let grants = self.by_namespace.get(&namespace).into_iter().flatten();
            for grant in grants.filter(|grant| grant.reaches(permission)) {
                let role =
                    self.roles.entry(grant.rules).or_insert_with(|| by_resource(grant.rules));
                let mut rules = [resource, ANY_RESOURCE].into_iter().filter_map(|it| role.get(it));
                if rules.any(|rules| rules.iter().any(|rule| rule.allows(&permission.right))) {
                    return true;
                }
            }
        }
        false
    }
}

fn exact_namespace<'a>(grant: &Grant<'a>) -> Option<&'a str> {
    if matches!(grant.reason, Reason::Policy(_)) { None } else { grant.namespace }
}

fn by_resource(rules: &[PolicyRule]) -> RulesByResource<'_> {
    let mut index = RulesByResource::default();
    for rule in rules {
        if !rule.non_resource_urls.is_empty() || rule.resources.iter().any(|it| it.contains('*')) {
            index.entry(ANY_RESOURCE).or_default().push(rule);
            continue;
        }
        for resource in &rule.resources {
            index.entry(resource).or_default().push(rule);
        }
    }
    index
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::access::policy::AssociatedPolicy;

    #[test]
    fn the_index_answers_as_each_grant_does() {
        let rule = |resource| json!({"verbs": ["get"], "apiGroups": [""], "resources": [resource]});
        let url = json!({"verbs": ["get"], "nonResourceURLs": ["/metrics*"]});
        let rules = [rule("pods"), rule("pods/log"), rule("*/log"), rule("*"), url];
        let rules: Vec<PolicyRule> = from_value(json!(rules)).unwrap();
        let policy = AssociatedPolicy::cluster_admin("aws");
        let mut grants = Vec::new();
        for rules in rules.chunks(1).chain([&rules[..2]]) {
            for namespace in [None, Some("a"), Some("a*"), Some("b")] {
                for reason in [Reason::Masters, Reason::Policy(&policy)] {
                    grants.push(Grant { namespace, rules, reason });
                }
            }
        }
        let permissions: Vec<Permission> = grants.iter().flat_map(Grant::permissions).collect();
        for held in grants.chunks(1).chain(grants.windows(3)) {
            let mut index = GrantIndex::new(held);
            for permission in &permissions {
                let expected = held.iter().any(|grant| grant.allows(permission));
                assert_eq!(index.allows(permission), expected, "{permission:?} of {held:?}");
            }
        }
    }
}
