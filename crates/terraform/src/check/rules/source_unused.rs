//! The source describes a cluster that the plan is not about.

use ekshift_core::{Rule, Severity, text};

use crate::check::Given;
use crate::check::cluster::Cluster;
use crate::check::report::Findings;

pub const RULE: Rule = Rule {
    code: "plan-source-unused",
    severity: Severity::Warning,
    acceptable: true,
    title: "The source is not one of the plan's clusters",
    manual: "A source adds facts only to the cluster that has its ARN or its name. This one \
             matches no cluster of the plan, so those were judged by the plan alone.\n\n\
             Give the right cluster. When a plan has several, a source from files must include \
             the output of `aws eks describe-cluster`.",
};

pub fn check(clusters: &[Cluster], given: Given, findings: &mut Findings) {
    let is_planned =
        |cluster: &&Cluster| cluster.resource.is_some() || cluster.members().next().is_some();
    let planned: Vec<&Cluster> = clusters.iter().filter(is_planned).collect();
    let Some(source) = given.source else { return };
    if planned.is_empty() || planned.iter().any(|cluster| cluster.source.is_some()) {
        return;
    }
    let subject =
        source.cluster().map_or_else(|| "source".to_owned(), |cluster| cluster.arn.to_string());
    let label = |cluster: &&Cluster| {
        cluster.arn().map_or_else(|| cluster.name().to_owned(), |arn| arn.to_string())
    };
    let message = format!(
        "what the source has to do with the plan, which is about {}",
        text::list_at_most(3, planned.iter().map(label))
    );
    let help = "give one of those as the source, with its `aws eks describe-cluster`";
    findings.cannot_tell(RULE.finding(subject, message).help(help));
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::check::testing::*;

    #[test]
    fn the_source_must_be_the_plans_cluster() {
        let other =
            json!({"name": "other", "arn": "arn:aws:eks:us-east-1:111122223333:cluster/other"});
        case("cluster_tagged")
            .described(other)
            .cannot_tell(&RULE, &["cluster/other", "cluster/cluster_tagged"]);
        case("cluster_tagged").described(json!({})).is_quiet();
    }
}
