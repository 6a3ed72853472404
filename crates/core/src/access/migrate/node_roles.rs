//! Admitting a node role, and retiring one only when nothing uses it.

use super::{End, Planner, first_switch, translate};
use crate::access::BOOTSTRAPPERS;
use crate::access::entry::{AccessEntry, EntryType};
use crate::access::identity::{Identity, Via};
use crate::inventory::Lookup;
use crate::{Arn, PrincipalId, Rule, Severity, text};

pub(super) const RULES: &[&Rule] = &[&NOT_ADMITTED, &KEPT, &IN_USE, &NOT_A_NODE_ROLE];

const NOT_ADMITTED: Rule = Rule {
    code: "node-role-not-admitted",
    severity: Severity::Warning,
    acceptable: false,
    title: "A node group or Fargate profile uses a role that the cluster does not admit",
    manual: "Its nodes cannot join, and those that did go NotReady. This is what happens when a role is \
             renamed and aws-auth keeps the old ARN. If the role has no other access, the plan admits \
             it as a node role. Otherwise, declare it under `access_entries_for_nodes`.",
};

const KEPT: Rule = Rule {
    code: "old-node-role-kept",
    severity: Severity::Warning,
    acceptable: false,
    title: "A replaced node role keeps its access for now",
    manual: "The new role is admitted first. The old one stays while a managed node group, a Fargate \
             profile or a running instance uses it, and also when that cannot be established. \
             Moving the nodes is up to you; a later run with the same target retires the role.\n\n\
             Instances are found by their instance profile, in the cluster's region. A group that is \
             scaled to zero has none, so update its launch template before that later run.",
};

const IN_USE: Rule = Rule {
    code: "node-role-in-use",
    severity: Severity::Blocker,
    acceptable: true,
    title: "The target takes a node role's access while nodes may use it",
    manual: "Those nodes would go NotReady within minutes, and their pods would be evicted. Use \
             `replace_node_roles`, which keeps the role until nothing uses it.",
};

const NOT_A_NODE_ROLE: Rule = Rule {
    code: "not-a-node-role",
    severity: Severity::Blocker,
    acceptable: true,
    title: "A role under `replace_node_roles` has other access",
    manual: "A principal has one identity. Making it a node role, or retiring it as one, would take the \
             access that it has now. Check the ARN; to take access away on purpose, use \
             `remove_access`.",
};

impl Planner<'_, '_> {
    /// `like` is a row to copy, for a cluster that stays in `CONFIG_MAP` mode.
    pub(super) fn admit_nodes(&mut self, role: &Arn, kind: EntryType, like: Option<Identity>) {
        let is_usable = role.is_role() && !self.is_foreign(role);
        let problem =
            (!is_usable).then(|| "nodes need a role in the cluster's own account".to_owned());
        let held = self.refuse(role, problem.into_iter().collect());
        let entry = AccessEntry::new(role.clone(), kind);
        let present = self.now.identity_of(role).found();
        // Its row is then carried over like any other, extra groups and all.
        if present.as_ref().and_then(translate::node_type).as_ref() == Some(&entry.kind) && !held {
            return;
        }
        let end = if self.ends_with_entries() {
            End::Entry(entry, Vec::new())
        } else {
            let mut standard = Identity::of_entry(&entry);
            standard.groups.insert(BOOTSTRAPPERS.to_owned());
            End::Row(like.unwrap_or(standard))
        };
        self.draft.intend_change(role);
        self.set_goal(role, end, held);
    }

    pub(super) fn replace_node_roles(&mut self) {
        let (now, managed) = (self.now, first_switch::managed_roles(self.now));
        for (old, new) in &self.target.replace_node_roles {
            let [old, new] = [old, new].map(|role| now.iam.real_arn(&role.0));
            if self.has_other_access(&old) | self.has_other_access(&new) {
                continue;
            }
            let like = now.identity_of(&old).found().filter(Identity::is_node);
            let own = now.identity_of(&new).found();
            let as_managed =
                |role| managed.get(&PrincipalId::of(role)).map(|(_, kind)| kind.clone());
            let kind = ([&own, &like].into_iter().flatten().find_map(translate::node_type))
                .or_else(|| as_managed(&new).or_else(|| as_managed(&old)))
                .unwrap_or(EntryType::Ec2Linux);
            if !self.goals.contains_key(&PrincipalId::of(&new)) {
                self.admit_nodes(&new, kind.clone(), like);
            }
            if !self.goals.get(&PrincipalId::of(&new)).is_some_and(|goal| goal.held) {
                self.retire(&old, &new, &kind);
            }
        }
    }

    fn has_other_access(&mut self, role: &Arn) -> bool {
        let own = self.now.identity_of(role).found();
        let Some(own) = own.filter(|own| !own.is_node() && own.via != Via::Account) else {
            return false;
        };
        let message = format!("it is not a node role: {} gives it {own}", own.via);
        self.draft.report(NOT_A_NODE_ROLE.finding(role, message).help("check the ARN"))
    }

    fn retire(&mut self, old: &Arn, new: &Arn, kind: &EntryType) {
        let (now, id) = (self.now, PrincipalId::of(old));
        if now.identity_of(old) == Lookup::Absent && now.entries.of(&id).is_empty() {
            return;
        }
        let (users, mut gaps) = (now.compute.users_of(&id), now.compute.gaps());
        if *kind == EntryType::HybridLinux {
            gaps.push("hybrid nodes are not EC2 instances".to_owned());
        }
        let (message, help) = if !users.is_empty() {
            let help = format!("move them to {}, then plan again", new.name());
            (format!("it stays, because it is used by {}", text::list_at_most(10, users)), help)
        } else if !gaps.is_empty() {
            let gaps = text::list_at_most(3, gaps);
            let help =
                "collect what is missing and plan again, or put it under remove_access".to_owned();
            (format!("it stays, because it may be in use; not known: {gaps}"), help)
        } else {
            self.draft.intend_change(old);
            return self.set_goal(old, End::NoAccess, false);
        };
        self.draft.report(KEPT.finding(old, message).help(help));
    }

    pub(super) fn repair_node_roles(&mut self) {
        let now = self.now;
        for (id, (role, kind)) in first_switch::managed_roles(now) {
            let own = now.identity_of(&role).found().filter(|own| own.via != Via::Account);
            if own.as_ref().is_some_and(Identity::is_node) {
                continue;
            }
            let outcome = match (self.goals.get(&id), own) {
                (Some(goal), _) if matches!(goal.end, End::NoAccess) => continue,
                (Some(_), _) => "the target declares its access".to_owned(),
                (None, Some(own)) => format!("it has {own}, which is not a node's"),
                (None, None) if !now.may_exist(&role) => "it is not in IAM".to_owned(),
                (None, None) => {
                    self.admit_nodes(&role, kind, None);
                    "the plan admits it".to_owned()
                }
            };
            let users = text::list(now.compute.managed_users_of(&id));
            let message =
                format!("it is the role of {users}, whose nodes cannot log in; {outcome}");
            self.draft.report(NOT_ADMITTED.finding(&role, message));
        }
    }

    /// Reports that nodes may go down if this principal stops being a node role, and says whether
    /// that stands as a blocker.
    pub(super) fn cuts_off_nodes(&mut self, role: &Arn) -> bool {
        if !self.now.identity_of(role).found().is_some_and(|own| own.is_node()) {
            return false;
        }
        let compute = &self.now.compute;
        let (users, gaps) = (compute.users_of(&PrincipalId::of(role)), compute.gaps());
        let message = match (users.is_empty(), gaps.is_empty()) {
            (true, true) => return false,
            (true, false) => {
                format!("nodes may still use it; not known: {}", text::list_at_most(3, gaps))
            }
            (false, _) => format!("it is used by {}", text::list_at_most(10, users)),
        };
        let help = "use replace_node_roles, and move the nodes first";
        self.draft.report(IN_USE.finding(role, message).help(help))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::fixture::{Fixture, arn};

    fn replacing(mode: &str) -> Fixture {
        let mut fixture =
            if mode == "CONFIG_MAP" { Fixture::new() } else { Fixture::in_mode(mode) };
        fixture.role("eks/fresh");
        fixture.target = format!(
            "authentication_mode: {mode}\nreplace_node_roles: {{'IAM:role/nodes': 'IAM:role/fresh'}}"
        );
        fixture
    }

    fn admitted(fixture: &Fixture) -> [bool; 2] {
        let planned = fixture.plan();
        assert!(!planned.plan.has_blockers(), "{:#?}", planned.plan.findings);
        ["role/nodes", "role/fresh"].map(|role| {
            planned.after.identity_of(&arn(role)).found().is_some_and(|own| own.is_node())
        })
    }

    fn instance(state: &str) -> serde_json::Value {
        json!({"Reservations": [{"Instances": [{
            "InstanceId": format!("i-{state}"), "State": {"Name": state},
            "IamInstanceProfile": {"Arn": arn("instance-profile/p")},
        }]}]})
    }

    #[test]
    fn the_old_role_goes_only_when_nothing_is_known_to_use_it() {
        for mode in ["CONFIG_MAP", "API_AND_CONFIG_MAP", "API"] {
            let mut fixture = replacing(mode);
            assert_eq!(admitted(&fixture), [true, true]);
            assert!(
                fixture.plan().finding("old-node-role-kept").message.contains("node group main")
            );

            fixture.node_group("main", "eks/fresh", "AL2_x86_64");
            assert_eq!(admitted(&fixture), [true, true], "instances are not collected");

            fixture.documents.push(instance("terminated"));
            assert_eq!(admitted(&fixture), [false, true], "{mode}");

            fixture.documents.push(instance("running"));
            assert_eq!(admitted(&fixture), [true, true], "the profile's role is not known");

            let profile =
                json!({"Arn": arn("instance-profile/p"), "Roles": [{"Arn": arn("role/nodes")}]});
            fixture.documents.push(json!({"InstanceProfile": profile}));
            assert!(
                fixture.plan().finding("old-node-role-kept").message.contains("instance i-running")
            );
        }
    }

    #[test]
    fn a_role_in_use_that_is_not_admitted_is_repaired() {
        let mut fixture = Fixture::new();
        fixture.role("fresh");
        fixture.node_group("main", "fresh", "AL2_x86_64");
        assert_eq!(admitted(&fixture), [true, true]);
        assert!(fixture.plan().has_finding("node-role-not-admitted"));
    }

    #[test]
    fn a_role_in_use_is_not_removed() {
        let fixture = Fixture {
            target: "remove_access: ['IAM:role/nodes']".into(),
            ..Fixture::in_mode("API")
        };
        let planned = fixture.plan();
        assert!(planned.finding("node-role-in-use").is_blocker());
        assert!(planned.plan.steps.is_empty());
    }

    #[test]
    fn an_administrator_is_not_turned_into_a_node() {
        let mut fixture = replacing("API");
        fixture.target = fixture.target.replace("fresh", "admin");
        let planned = fixture.plan();
        assert!(planned.finding("not-a-node-role").is_blocker());
        assert!(planned.plan.steps.is_empty());
    }
}
