//! terraform-aws-modules/vpc, from v3 to v4. Before v4 it sets arguments that the AWS provider 5 has
//! dropped, and most roots that are old enough to need that provider call it.

use ekshift_core::Severity;

use crate::hcl::{Code, Step};
use crate::rewrite::draft::Draft;
use crate::rewrite::rules;
use crate::root::CodePath;
use crate::root::versions::{Version, ceiling};

const REGISTRY: &str = "terraform-aws-modules/vpc/aws";
const RELEASE: Version = Version(4, 0, 2);

const REMOVED_INPUTS: [&str; 4] = [
    "assign_ipv6_address_on_creation",
    "default_vpc_enable_classiclink",
    "enable_classiclink",
    "enable_classiclink_dns_support",
];

/// The inputs whose default changes, each with what it was.
const OLD_DEFAULTS: [(&str, &str); 5] = [
    ("enable_dns_hostnames", "false"),
    ("map_public_ip_on_launch", "true"),
    ("manage_default_network_acl", "false"),
    ("manage_default_route_table", "false"),
    ("manage_default_security_group", "false"),
];

/// With one of these, v4 changes more than those defaults: it turns on DNS64, for example.
const NOT_CARRIED_OVER: [&str; 2] = ["enable_ipv6", "manage_default_vpc"];

/// In every module that has been read.
pub(in crate::rewrite) fn upgrade(draft: &mut Draft) {
    for id in draft.root.module_ids() {
        for name in draft.root.module(id).calls() {
            let call = CodePath::new(id, Step::block("module", &[&name]));
            let version = draft.root.text(&call.key("version")).and_then(ceiling);
            let Some(Version(major, ..)) = version else { continue };
            if draft.root.text(&call.key("source")) != Some(REGISTRY) || major >= RELEASE.0 {
                continue;
            }
            if major == 3 && can_carry_over(draft, &call) {
                write(draft, &call);
            } else {
                let why = "this version of the VPC module does not run on the AWS provider 5";
                let paste = "# Follow the module's upgrade guides, since defaults change.\n\
                             version = \"~> 5.0\"";
                draft.ask(&call.key("version"), why, paste);
            }
        }
    }
}

/// Only a literal counts, since another caller of this code may give a variable another value.
fn can_carry_over(draft: &Draft, call: &CodePath) -> bool {
    let mut switches = NOT_CARRIED_OVER.iter().filter_map(|it| draft.root.source(&call.key(it)));
    !draft.root.module(call.module).is_downloaded && switches.all(|code| code == "false")
}

fn write(draft: &mut Draft, call: &CodePath) {
    draft.set(&call.key("version"), Code::text(RELEASE));
    for name in REMOVED_INPUTS {
        draft.remove(&call.key(name));
    }
    for (name, code) in OLD_DEFAULTS {
        draft.set_default(&call.key(name), code);
    }
    let deed = format!("upgrade {REGISTRY} to {RELEASE}");
    if !draft.deeds.contains(&deed) {
        draft.deeds.push(deed);
    }
    let message = "v3 of the VPC module does not run on the AWS provider 5, so it goes to v4 with \
                   its old defaults written out. An output that was an empty string becomes null, \
                   and a default security group, route table or network ACL that it manages may \
                   get another Name tag";
    let finding = rules::UPGRADE_SIDE_EFFECTS.finding(call, message).at(draft.root.place(call));
    draft.findings.push(finding.severity(Severity::Note));
}
