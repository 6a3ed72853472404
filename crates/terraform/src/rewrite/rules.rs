//! What `ekshift terraform` reports besides the findings of the plan.

use ekshift_core::{Rule, Severity};

pub(crate) const RULES: &[&Rule] = &[
    &EDIT_BY_HAND,
    &MODULE_NOT_HANDLED,
    &PROVIDER_TOO_OLD,
    &REMOVED_OUTPUT,
    &MODULE_SECURITY_GROUP,
    &CLUSTER_RESOURCES,
    &CODE_DIFFERS,
    &USERNAME_DROPPED,
    &DEFINITION_UNUSED,
    &SHARED_ROOT,
    &STEP_OUTSIDE_TERRAFORM,
    &PLAN_NOT_APPLICABLE,
];

const fn rule(
    code: &'static str,
    severity: Severity,
    title: &'static str,
    manual: &'static str,
) -> Rule {
    Rule { code, severity, acceptable: false, title, manual }
}

pub(super) const EDIT_BY_HAND: Rule = rule(
    "edit-by-hand",
    Severity::Blocker,
    "The stage needs an edit that ekshift cannot make safely",
    "The setting is computed, or lies in a wrapper module, an override file, a `.tf.json` file, a \
     file that is linked from another folder, or Terragrunt's inputs. \
     An edit there could reach other clusters or mean something else than it seems to.\n\n\
     The finding gives the file, the line and the text to paste. Nothing is written while it \
     stands as a blocker. Make the edit and run `ekshift terraform` again. If ekshift cannot read \
     the value from the code, apply the edit first, so that the state shows it.",
);

pub(super) const MODULE_NOT_HANDLED: Rule = rule(
    "module-not-handled",
    Severity::Warning,
    "ekshift does not edit the code that declares this cluster",
    "ekshift edits a plain `aws_eks_cluster` in the root module, cloudposse/eks-cluster v2 to v4, \
     and terraform-aws-modules/eks v19 and v20, where one block declares one cluster.\n\n\
     For anything else it writes access entries and add-ons as plain resources in files beside \
     the module. The authentication mode and the key are yours to set: each gets an \
     `edit-by-hand` finding when its turn comes.",
);

pub(super) const PROVIDER_TOO_OLD: Rule = rule(
    "provider-does-not-fit",
    Severity::Blocker,
    "The root's AWS provider or Terraform cannot run the stage",
    "Access entries with a type and a username need version 5.34 of the AWS provider, and both \
     modules need Terraform 1.3 for them. terraform-aws-modules/eks v20 does not run on provider \
     6.\n\nUpgrade in a change of its own, with `terraform init -upgrade` and an apply, and then \
     run `ekshift terraform` again.",
);

pub(super) const REMOVED_OUTPUT: Rule = rule(
    "removed-output-in-use",
    Severity::Blocker,
    "The code uses an output that the module's new version lacks",
    "Terraform would refuse the upgraded code. What should take the output's place depends on \
     what it is used for, so ekshift names each use and suggests a replacement.",
);

pub(super) const MODULE_SECURITY_GROUP: Rule = rule(
    "module-security-group",
    Severity::Blocker,
    "The upgrade would destroy the security group that the module made",
    "cloudposse/eks-cluster v4 has no `create_security_group`. Upgrading takes that group off the \
     cluster and destroys it with its rules.\n\n\
     Before the upgrade, either move the group and its rules to the root module with `moved` \
     blocks and pass it in `associated_security_group_ids`, or let the cluster's own group carry \
     the rules and set `create_security_group = false`.",
);

pub(super) const CLUSTER_RESOURCES: Rule = rule(
    "kubernetes-resources-in-root",
    Severity::Warning,
    "The root manages Kubernetes or Helm resources as well as the cluster",
    "Cloud Posse's upgrade guide asks root modules to drop the Kubernetes and Helm providers. The \
     module does not enforce that, and ekshift leaves these resources and their providers alone.\n\n\
     Keep them, or move them to a root of their own with `removed` blocks here and `import` \
     blocks there. Do not delete their provider while the state holds them.",
);

pub(super) const CODE_DIFFERS: Rule = rule(
    "code-differs-from-cluster",
    Severity::Warning,
    "The code says something other than the live cluster",
    "ekshift keeps the access and the settings that the cluster has, not those that the code \
     lists. The two drift apart easily: cloudposse/eks-cluster v3 ignores later changes to \
     `mapRoles` by default, and rows get added by hand.\n\n\
     If the code is right, say so in the target file with `access_entry_map` or `remove_access`.",
);

pub(super) const USERNAME_DROPPED: Rule = rule(
    "username-not-kept",
    Severity::Note,
    "An entry gets EKS's default username",
    "cloudposse/eks-cluster v4 accepts `user_name` and passes it to no resource. Where a binding, \
     an admission rule or the target file names a username, ekshift writes that entry as a plain \
     resource. The others go into the module and get the default, the caller's ARN, which is then \
     what audit logs show.\n\nTo keep a username, give it as `user_name` in the target file.",
);

pub(super) const DEFINITION_UNUSED: Rule = rule(
    "definition-unused",
    Severity::Note,
    "A local value or a variable is no longer used",
    "It fed only inputs that this stage takes out. ekshift leaves it, since variable files and \
     callers may still set it. Delete it when they no longer do.",
);

pub(super) const SHARED_ROOT: Rule = rule(
    "root-serves-many-clusters",
    Severity::Blocker,
    "The code is shared, so this cluster's values go into variables",
    "The cluster's name or an access input comes from a variable or the workspace. ekshift writes \
     variables into the code, and this cluster's values into `--var-file` or to the screen.\n\n\
     The scaffolding serves the other clusters too, so it stays until you pass `--last-cluster`. \
     After a module upgrade the authentication mode has no default: another cluster's plan stops \
     and asks for it, instead of making a switch that cannot be undone.\n\n\
     It is a blocker only if `--var-file` names a file that every workspace loads.",
);

pub(super) const STEP_OUTSIDE_TERRAFORM: Rule = rule(
    "step-outside-terraform",
    Severity::Blocker,
    "A step of the plan cannot be written as Terraform code",
    "Editing aws-auth row by row and patching a workload are done by `ekshift apply` only. Carry \
     out the plan with it, and then run `ekshift terraform` for the imports.\n\n\
     The rehearsal of API mode and the deletion of the inert aws-auth hold nothing back. They are \
     left out of the stages, with a warning and a note.",
);

pub(super) const PLAN_NOT_APPLICABLE: Rule = rule(
    "stage-not-writable",
    Severity::Blocker,
    "The plan is not one that may be carried out",
    "A plan made without RBAC or IAM is a preview. A source that is partial, or older than the state, \
     would take things out of the code. An unfinished `ekshift apply` may have taken the rows out \
     of aws-auth. A tainted cluster, add-on or entry would be replaced by any apply. \
     In each case the diff is shown and not written.\n\n\
     Give the live cluster or a whole snapshot as the source, and finish or roll back the run.",
);
