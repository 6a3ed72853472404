//! Cloud Posse's v4 has another resource type for its rules, and `moved` does not reach across.
//! Destroying and creating them leaves a gap, so they are forgotten and imported by rule id.

use serde_json::Value;

use crate::rewrite::cut::Cut;
use crate::rewrite::draft::{Draft, by_hand};
use crate::rewrite::home::Home;
use crate::rewrite::scaffolding::Address;
use crate::root::state::Resource;

const NAMES: [&str; 3] =
    ["managed_ingress_security_groups", "managed_ingress_cidr_blocks", "custom_ingress_rules"];

pub(super) fn carry_over(draft: &mut Draft, home: &Home, cut: &Cut) {
    let live = cut.live.security_group_rules.known();
    for old in home.siblings() {
        if old.kind != "aws_security_group_rule" || !NAMES.contains(&old.name.as_str()) {
            continue;
        }
        draft.scaffolding.forget(old);
        let resource = home.beside(&format!("aws_vpc_security_group_ingress_rule.{}", old.name));
        let group = &old.values["security_group_id"];
        let live = live.filter(|rules| rules.iter().any(|rule| rule["GroupId"] == *group));
        let sources = sources_of(draft, home, old);
        for (index, source) in &sources {
            let id = match live {
                Some(live) => live
                    .iter()
                    .find(|rule| is_same(rule, old, source))
                    .and_then(|rule| rule["SecurityGroupRuleId"].as_str()),
                None if sources.len() == 1 => old.text("/security_group_rule_id"),
                None => None,
            };
            match id {
                Some(id) => {
                    draft.scaffolding.import(Address::new(&resource, index.clone()), id.into())
                }
                None => ask_for_rule(draft, home, old, source),
            }
        }
    }
}

/// The old rule for address blocks held them all. The new ones take one each, in the input's order.
fn sources_of(draft: &Draft, home: &Home, old: &Resource) -> Vec<(Value, String)> {
    if let Some(group) = old.text("/source_security_group_id") {
        return vec![(old.index.clone(), group.to_owned())];
    }
    let written = draft.value(&home.block.key("allowed_cidr_blocks"));
    let mut blocks: Vec<String> = old.texts("/cidr_blocks").map(str::to_owned).collect();
    blocks.sort_by_key(|block| written.as_list()?.iter().position(|it| it.as_str() == Some(block)));
    (0..).map(|at: usize| Value::from(at)).zip(blocks).collect()
}

fn ask_for_rule(draft: &mut Draft, home: &Home, old: &Resource, source: &str) {
    let group = old.text("/security_group_id").unwrap_or_default();
    let why = format!(
        "the id of the rule for {source} in {group} is not known, so it cannot be imported"
    );
    let help = format!(
        "if the rule is missing, apply the present code first; otherwise add this to the source:\n  \
         aws ec2 describe-security-group-rules --filters Name=group-id,Values={group}"
    );
    let finding = by_hand(&draft.root, &home.block, &why, "");
    draft.findings.push(finding.address(old.address()).help(help));
}

fn protocol(name: Option<&str>) -> String {
    match name.map(str::to_lowercase).as_deref() {
        Some("all") => "-1".to_owned(),
        Some("6") => "tcp".to_owned(),
        Some("17") => "udp".to_owned(),
        Some("1") => "icmp".to_owned(),
        other => other.unwrap_or_default().to_owned(),
    }
}

fn is_same(rule: &Value, old: &Resource, source: &str) -> bool {
    let ours = protocol(old.text("/protocol"));
    let same_ports =
        rule["FromPort"] == old.values["from_port"] && rule["ToPort"] == old.values["to_port"];
    // A group of another account is written ACCOUNT/GROUP.
    let group = source.rsplit('/').next().unwrap_or(source);
    rule["GroupId"] == old.values["security_group_id"]
        && rule["IsEgress"] != true
        && protocol(rule["IpProtocol"].as_str()) == ours
        && (ours == "-1" || same_ports)
        && (rule["CidrIpv4"] == source || rule["ReferencedGroupInfo"]["GroupId"] == group)
}
