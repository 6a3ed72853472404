//! An add-on's values are refused, or keep its pods from becoming ready.

use ekshift_core::addons::{AddonVersion, lacking_plugins};
use ekshift_core::{Rule, Severity};

use crate::check::addon::{self, VALUES};
use crate::check::cluster::Cluster;
use crate::check::report::Findings;
use crate::plan::{Kind, Resource};

pub const RULE: Rule = Rule {
    code: "plan-addon-values-unfit",
    severity: Severity::Blocker,
    acceptable: true,
    title: "An add-on's `configuration_values` do not fit its version",
    manual: "EKS checks the values against the schema of the version, and the apply fails halfway \
             on an unknown key or a wrong type. With a source that has the schema, that is a \
             blocker. A Corefile without a plugin that EKS probes is a warning: EKS takes it, and \
             the new pods never become ready.\n\n\
             Correct the values. `aws eks describe-addon-configuration` prints the schema.",
};

pub fn check(cluster: &Cluster, findings: &mut Findings) {
    let is_sent = |addon: &&Resource| addon.alters(VALUES) || addon.alters("addon_version");
    for resource in cluster.of(Kind::Addon).filter(is_sent) {
        let after = resource.after();
        let version = after.text("addon_version").and_then(|it| it.parse::<AddonVersion>().ok());
        let (Some(name), Some(version), Some(values)) =
            (after.text("addon_name"), version, addon::values_after(cluster, resource))
        else {
            continue;
        };
        let about = |part: &str, message: String| {
            RULE.finding(format!("{resource}/{part}"), message).address(&*resource.address)
        };
        let schema = cluster.source.and_then(|it| it.addons.catalogue.schema(&name, &version));
        // A refusal quotes the key and the value at fault.
        match schema.map(|schema| schema.refusals(&values)).unwrap_or_default().as_slice() {
            [] => {}
            _ if resource.is_sensitive(VALUES) => findings.report(
                about(VALUES, format!("{name} {version} refuses a part of {VALUES}"))
                    .help("hold them against the schema"),
            ),
            refusals => refusals.iter().for_each(|refusal| {
                let message =
                    format!("{name} {version} refuses {}: {}", refusal.key(), refusal.reason);
                findings.report(about(&refusal.key(), message).help("correct it, or take it out"));
            }),
        }
        for plugin in lacking_plugins(&name, &values, &version) {
            let message = format!(
                "the Corefile lacks the {plugin} plugin, which the probes of {version} need"
            );
            let finding = about(&format!("corefile.{plugin}"), message).severity(Severity::Warning);
            findings.report(finding.help(format!("add a line `{plugin}` to its server block")));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::check::testing::*;

    fn with_values(values: Value) -> Case {
        let schema =
            json!({"additionalProperties": false, "properties": {"corefile": {"type": "string"}}});
        let described = json!({
            "addonName": "coredns", "addonVersion": "v1.11.4-eksbuild.40",
            "configurationSchema": schema.to_string(),
        });
        case("coredns_toleration")
            .set("aws_eks_addon", "/change/after/configuration_values", values.to_string().into())
            .with_source(described)
    }

    #[test]
    fn the_schema_and_the_probes_judge_the_values() {
        with_values(json!({"replicas": 3})).blocks(&RULE, &["refuses replicas"]);
        with_values(json!({"corefile": ". {\n health\n}"})).warns(&RULE, &["the ready plugin"]);
        with_values(json!({"corefile": ". {\n health\n ready\n}"})).is_quiet();
    }
}
