//! From what the target file says to the ARN of a key.

use crate::arn::Arn;
use crate::encryption::{is_alias, key_reference};
use crate::finding::{Finding, Rule};
use crate::inventory::Inventory;
use crate::prove::key::{KEY_UNKNOWN, KEY_UNUSABLE, misplaced, why_unknown};
use crate::text;

pub(super) fn resolve(inventory: &Inventory, wanted: &str) -> Result<Arn, Box<Finding>> {
    let refuse = |rule: &Rule, message: &str, help: &str| {
        Err(Box::new(rule.finding(wanted, message).help(help)))
    };
    let Some(cluster) = inventory.cluster() else {
        let message = "the cluster is not described, so its region and whether it has a key are \
                       not known";
        return refuse(&KEY_UNKNOWN, message, "add the output of `aws eks describe-cluster`");
    };
    let Some(named) = key_reference(wanted, &cluster.arn) else {
        let help = "set key_arn to arn:PARTITION:kms:REGION:ACCOUNT:key/ID or to alias/NAME";
        return refuse(&KEY_UNUSABLE, "this is neither a KMS key nor an alias", help);
    };
    if named.resource().starts_with("alias/aws/") {
        let message = "this alias names a key that AWS manages, which EKS does not take";
        return refuse(&KEY_UNUSABLE, message, "use a customer managed key");
    }
    let key = inventory.keys.resolve(&named);
    if !is_alias(&key) {
        return Ok(key);
    }
    if let Some(finding) = misplaced(&key, &cluster.arn) {
        return Err(Box::new(finding));
    }
    let message =
        format!("which key this alias names is not known: {}", why_unknown(inventory, &key));
    let help = format!(
        "check that `aws kms list-aliases --region {}` lists it, and with --from, add that output. \
         Or set key_arn to the key's own ARN",
        text::shell_word(key.region())
    );
    refuse(&KEY_UNKNOWN, &message, &help)
}
