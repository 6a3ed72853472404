//! An AWS provider that is too old for access entries is upgraded in a stage of its own, so that
//! what the new provider changes is not mixed up with the migration.

use ekshift_core::Severity;

use super::draft::{ACCESS_FILE, Draft};
use super::home::Home;
use super::modules::vpc;
use super::rules;
use crate::hcl::{Block, Code};
use crate::root::versions::{Version, aws_constraints, ceiling, required_providers};
use crate::root::{CodePath, Root, TOP};

pub(super) const FIRST_WITH_ENTRIES: Version = Version(5, 34, 0);

/// Every release that ekshift writes runs on this, and terraform-aws-modules/eks v20 on no later one.
const CONSTRAINT: &str = ">= 5.95.0, < 6.0.0";
const LOWEST: Version = Version(5, 95, 0);

/// terraform-aws-modules/eks v21.19 needs this.
const CONSTRAINT_6: &str = ">= 6.28.0, < 7.0.0";
const LOWEST_6: Version = Version(6, 28, 0);

/// The provider gives a cluster this attribute from [`LOWEST`] on.
const NEW_ATTRIBUTE: &str = "force_update_version";

const HELP: &str = "read the provider's upgrade guide, and apply only a plan that changes nothing that you care about";

/// The stage that has to come before `draft`, if any. It starts again from the unedited `root`.
pub(super) fn stage_before<'a>(root: &Root, draft: &Draft, home: &Home<'a>) -> Option<Draft<'a>> {
    let constraints = aws_constraints(root);
    // `init` moves the lock, if there is one. Only the state shows that the stage is still to be applied.
    let is_pending = constraints.iter().any(|path| root.text(path) == Some(CONSTRAINT))
        && home.cluster.values.get(NEW_ATTRIBUTE).is_none();
    if !draft.needs_newer_provider && !is_pending {
        return None;
    }
    let mut first = Draft::new(root, home.state);
    let is_limited = constraints.iter().any(|path| highest(root, path).is_some_and(|it| it.0 < 6));
    first.deeds.push("upgrade the AWS provider".to_owned());
    raise_constraints(&mut first, home, LOWEST, CONSTRAINT);
    if !is_limited {
        limit(&mut first);
    }
    vpc::upgrade(&mut first);
    first.needs_apply = true;
    first.upgrades_provider = true;
    let message = format!(
        "access entries need the AWS provider 5.34 or later, so this stage moves to \"{CONSTRAINT}\" \
         and leaves the cluster as it is. The rest of your code may need edits for it"
    );
    let finding = rules::PROVIDER_TOO_OLD.finding("hashicorp/aws", message);
    first.findings.push(finding.help(HELP).severity(Severity::Warning));
    Some(first)
}

fn highest(root: &Root, constraint: &CodePath) -> Option<Version> {
    ceiling(root.text(constraint)?)
}

/// All modules share one provider, so any of them can hold it back.
fn raise_constraints(draft: &mut Draft, home: &Home, lowest: Version, constraint: &str) {
    // The copy of the cluster's own module is of the version that an upgrade leaves behind.
    draft.root.read_all_called(&home.block);
    for path in aws_constraints(&draft.root) {
        if highest(&draft.root, &path).is_none_or(|highest| highest >= lowest) {
            continue;
        }
        if draft.root.module(path.module).is_downloaded {
            let why =
                format!("this downloaded or generated code rules out the AWS provider {lowest}");
            let paste = format!(
                "# Change it where it comes from, or take a newer release, and run `init`.\n\
                 version = \"{constraint}\""
            );
            draft.ask(&path, &why, &paste);
        } else {
            draft.set(&path, Code::text(constraint));
        }
    }
}

/// No release of terraform-aws-modules/eks runs on both 5 and 6, so this comes with its upgrade.
pub(super) fn move_to_6(draft: &mut Draft, home: &Home) {
    raise_constraints(draft, home, LOWEST_6, CONSTRAINT_6);
    draft.upgrades_provider = true;
    let message = "v21 needs the AWS provider 6.28 or later, so this stage moves to it. Every other \
                   module has to allow it, and the rest of your code may need edits for it";
    let finding = rules::PROVIDER_TOO_OLD.finding("hashicorp/aws", message);
    draft.findings.push(finding.help(HELP).severity(Severity::Warning));
}

/// Only the lock is old, and `init -upgrade` would go on to provider 6.
fn limit(draft: &mut Draft) {
    let required = required_providers(TOP);
    let whole = Code::object([
        ("source", Code::text("hashicorp/aws")),
        ("version", Code::text(CONSTRAINT)),
    ]);
    let aws = required.key("aws");
    if draft.root.text(&aws).is_some() {
        draft.set(&aws, Code::text(CONSTRAINT));
    } else if draft.root.has(&aws) {
        draft.set(&aws.key("version"), Code::text(CONSTRAINT));
    } else if draft.root.has(&required) {
        draft.set(&aws, whole);
    } else if draft.root.is_terragrunt() {
        // A module may have only one `required_providers`, and Terragrunt may generate it.
        let why = "the AWS provider's version is set outside this folder";
        draft.ask(&aws, why, &format!("aws = {}", whole.render("")));
    } else {
        let block = Block::new("required_providers", &[]).set("aws", whole);
        draft.append(TOP, ACCESS_FILE, &[Block::new("terraform", &[]).nest(block)]);
    }
}
