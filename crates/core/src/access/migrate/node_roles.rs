//! Admitting a node role, and retiring one only when nothing uses it.

use super::{End, Planner, first_switch, translate};
use crate::access::BOOTSTRAPPERS;
use crate::access::entry::{AccessEntry, EntryType};
use crate::access::identity::{Identity, Via};
use crate::access::rights::Rights;
use crate::access::template::Session;
use crate::inventory::Lookup;
use crate::{Arn, PrincipalId, Rule, Severity, text};

pub(super) const RULES: &[&Rule] =
    &[&NOT_ADMITTED, &KEPT, &IN_USE, &NOT_A_NODE_ROLE, &TYPES_DIFFER, &OLD_UNKNOWN];

const NOT_ADMITTED: Rule = Rule {
    code: "node-role-not-admitted",
    severity: Severity::Blocker,
    acceptable: true,
    title: "Nodes use a role that the cluster does not admit",
    manual: "Its nodes cannot join, and those that did go NotReady. This is what happens when a role is \
             renamed and aws-auth keeps the old ARN. The plan admits the role, with a warning. If that \
             would take other rights from it, this holds back API mode until the role is declared \
             under `access_entries_for_nodes`.\n\n\
             Self-managed nodes are known only by a tag, which anyone with EC2 rights can set, so \
             their role is reported and is admitted only when it is declared.",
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

const TYPES_DIFFER: Rule = Rule {
    code: "node-role-type-differs",
    severity: Severity::Blocker,
    acceptable: true,
    title: "A new node role would not serve the old one's nodes",
    manual: "A role has one entry, and its type decides the username and groups of its nodes. Linux, \
             Windows and Fargate nodes differ in those. Give each its own new role. For Auto Mode \
             and HyperPod, make the new role's entry by hand first.",
};

const OLD_UNKNOWN: Rule = Rule {
    code: "old-node-role-unmapped",
    severity: Severity::Warning,
    acceptable: false,
    title: "The old role under `replace_node_roles` has no access",
    manual: "Either an earlier run retired it, or its ARN is misspelt and the role that was meant is \
             never retired. If IAM has the role, this is a note.",
};

impl Planner<'_, '_> {
    /// `like` is a row to copy, for a cluster that stays in `CONFIG_MAP` mode.
    pub(super) fn admit_nodes(&mut self, role: &Arn, kind: EntryType, like: Option<Identity>) {
        let is_usable = role.is_role() && !self.is_foreign(role);
        let problem =
            (!is_usable).then(|| "nodes need a role in the cluster's own account".to_owned());
        let held = self.refuse(role, problem.into_iter().collect());
        let entry = AccessEntry::new(role.clone(), kind);
        let present = self.node_type(role).filter(|_| self.is_admitted(role));
        // Its row is then carried over like any other, extra groups and all.
        if present.as_ref() == Some(&entry.kind) && !held {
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
        let now = self.now;
        for (old, new) in &self.target.replace_node_roles {
            let [old, new] = [old, new].map(|role| now.iam.real_arn(&role.0));
            if self.has_other_access(&old) | self.has_other_access(&new) {
                continue;
            }
            let (old_kind, new_kind) = (self.node_type(&old), self.node_type(&new));
            let kind = old_kind.or(new_kind.clone()).unwrap_or(EntryType::Ec2Linux);
            if self.types_differ(&old, &new, &kind, new_kind.as_ref()) {
                continue;
            }
            let id = PrincipalId::of(&new);
            if !self.goals.contains_key(&id) && !self.is_admitted(&new) {
                self.admit_nodes(
                    &new,
                    kind.clone(),
                    now.identity_of(&old).found().filter(Identity::is_node),
                );
            }
            if !self.goals.get(&id).is_some_and(|goal| goal.held) {
                self.retire(&old, &new, &kind);
            }
        }
    }

    fn is_admitted(&self, role: &Arn) -> bool {
        self.now.identity_of(role).found().is_some_and(|own| own.is_node())
    }

    /// The type that the role is to get, or has, or would get from EKS.
    fn node_type(&self, role: &Arn) -> Option<EntryType> {
        let (now, id) = (self.now, PrincipalId::of(role));
        match (self.goals.get(&id).map(|goal| &goal.end), now.live_entry(&id)) {
            (Some(End::Entry(entry, _)), _) | (None, Some(entry))
                if entry.kind != EntryType::Standard =>
            {
                Some(entry.kind.clone())
            }
            (Some(End::Row(row)), _) => translate::node_type(row),
            _ => (now.identity_of(role).found().as_ref().and_then(translate::node_type))
                .or_else(|| Some(first_switch::managed_roles(now).remove(&id)?.1)),
        }
    }

    /// Whether a blocker stands because the old role's nodes would not work under the new one.
    fn types_differ(
        &mut self,
        old: &Arn,
        new: &Arn,
        kind: &EntryType,
        new_kind: Option<&EntryType>,
    ) -> bool {
        let is_settled = self.is_admitted(new) || self.goals.contains_key(&PrincipalId::of(new));
        let message = match (kind, new_kind.filter(|_| is_settled)) {
            (_, Some(same)) if same == kind => return false,

            (_, Some(other)) => format!("its type is {kind}, but that of {new} is {other}"),
            (EntryType::Other(_), None) => {
                format!("ekshift cannot make an entry of type {kind} for {new}")
            }
            (_, None) => return false,
        };
        let finding =
            TYPES_DIFFER.finding(old, message).help("give each type of node a role of its own");
        // Accepting it cannot make an entry of a type that ekshift does not know.
        self.draft.report(finding) || !is_settled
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
            let finding = OLD_UNKNOWN
                .finding(old, "it has no row and no entry, so there is nothing to retire");
            let exists = now.iam.find(old).found().is_some();
            self.draft.report(if exists {
                finding.severity(Severity::Note)
            } else {
                finding.help("check the ARN")
            });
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
            let goal = self.goals.get(&id).map(|goal| &goal.end);
            if self.is_admitted(&role) || matches!(goal, Some(End::NoAccess)) {
                continue;
            }
            let users = text::list(now.compute.managed_users_of(&id));
            let finding = |outcome: &str| {
                NOT_ADMITTED.finding(
                    &role,
                    format!("it is the role of {users}, whose nodes cannot log in; {outcome}"),
                )
            };
            let (own, entry) =
                (now.identity_of(&role).found(), AccessEntry::new(role.clone(), kind));
            let node = Identity::of_entry(&entry);
            let at_stake = own.filter(|own| {
                let [old, new] =
                    [own, &node].map(|it| Rights::of(Some(it), &Session::instance(), &now.rbac));
                !old.beyond(&new).is_empty()
            });
            let outcome = match (goal, at_stake) {
                (Some(_), _) => "the target declares its access",
                (None, None) if !now.may_exist(&role) => "it is not in IAM",
                (None, None) => {
                    self.admit_nodes(&role, entry.kind, None);
                    "a step admits it"
                }
                (None, Some(own)) => {
                    let outcome =
                        format!("{} gives it {own}, which admitting it would take away", own.via);
                    self.report_loss_in_api_mode(
                        finding(&outcome).help("declare it under access_entries_for_nodes"),
                    );
                    continue;
                }
            };
            self.draft.report(finding(outcome).severity(Severity::Warning));
        }
    }

    /// Anyone who can tag an instance could claim to be a node, so these are not admitted unasked.
    pub(super) fn report_tagged_nodes(&mut self) {
        let now = self.now;
        for (role, instances) in now.compute.tagged_nodes(now.cluster_name()) {
            let id = PrincipalId::of(role);
            let is_dealt_with =
                self.goals.contains_key(&id) || !now.compute.managed_users_of(&id).is_empty();
            if now.identity_of(role) == Lookup::Absent && !is_dealt_with {
                let instances = text::list_at_most(10, instances);
                let message = format!(
                    "it is the role of {instances}, tagged as nodes of this cluster, which cannot log in"
                );
                let finding = NOT_ADMITTED.finding(role, message).severity(Severity::Warning);
                self.draft.report(
                    finding.help("to admit them, declare it under access_entries_for_nodes"),
                );
            }
        }
    }

    /// Reports that nodes may go down if this principal stops being a node role, and says whether
    /// that stands as a blocker.
    pub(super) fn cuts_off_nodes(&mut self, role: &Arn) -> bool {
        if !self.is_admitted(role) {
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

    #[test]
    fn the_new_role_gets_the_type_of_the_old_entry() {
        let mut fixture = Fixture::in_mode("API");
        fixture.role("pods");
        fixture.role("fresh");
        fixture.entry(
            "role/pods",
            "FARGATE_LINUX",
            "system:node:{{SessionName}}",
            &["system:nodes"],
            &[],
        );
        fixture.target = "replace_node_roles:\n  IAM:role/pods: IAM:role/fresh\n".into();
        assert_eq!(fixture.plan().entry("role/fresh").kind.as_str(), "FARGATE_LINUX");

        fixture.target += "  IAM:role/nodes: IAM:role/fresh\n";
        assert!(fixture.plan().finding("node-role-type-differs").is_blocker());
    }

    #[test]
    fn a_standard_entry_that_hides_a_node_row_is_replaced_unless_it_grants_something() {
        let mut fixture = Fixture::in_mode("API_AND_CONFIG_MAP");
        fixture.mapped_role("more", crate::fixture::NODE_NAME, crate::fixture::NODE_GROUPS);
        fixture.node_group("more", "more", "AL2_x86_64");
        fixture.entry("role/more", "STANDARD", "more", &["readers"], &[]);
        assert_eq!(fixture.plan().actions_on("role/more"), ["delete-entry", "create-entry"]);

        fixture.bind("readers", None, &["readers"], "get", "secrets");
        let planned = fixture.plan();
        assert!(planned.finding("node-role-not-admitted").is_blocker());
        assert!(planned.plan.steps.is_empty());
    }

    #[test]
    fn a_misspelt_old_role_is_reported() {
        let mut fixture = replacing("API");
        fixture.target = fixture.target.replace("role/nodes", "role/ndoes");
        assert!(fixture.plan().finding("old-node-role-unmapped").subject.ends_with("ndoes"));
    }

    #[test]
    fn a_tag_alone_gets_a_warning_and_admits_nobody() {
        let mut fixture = Fixture::in_mode("API");
        let profile =
            json!({"Arn": arn("instance-profile/p"), "Roles": [{"Arn": fixture.role("own")}]});
        let mut tagged = instance("running");
        tagged["Reservations"][0]["Instances"][0]["Tags"] =
            json!([{"Key": "kubernetes.io/cluster/shop"}]);
        fixture.documents.extend([tagged, json!({"InstanceProfile": profile})]);
        let planned = fixture.plan();
        assert!(planned.finding("node-role-not-admitted").message.contains("i-running"));
        assert!(planned.plan.steps.is_empty());

        fixture.target = "access_entries_for_nodes: {EC2_LINUX: ['IAM:role/own']}".into();
        assert!(!fixture.plan().has_finding("node-role-not-admitted"));
    }
}
