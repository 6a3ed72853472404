//! Points a call at the release that fits the root.

use crate::dialect::{Origin, Recognised, Upgrade};
use crate::hcl::Code;
use crate::rewrite::draft::{Draft, by_hand};
use crate::rewrite::home::Home;
use crate::rewrite::rules;
use crate::root::versions::Version;

/// `given` is the user's own source for the new version.
pub(super) fn move_to_new_version(
    draft: &mut Draft,
    home: &Home,
    module: &Recognised,
    upgrade: &Upgrade,
    given: Option<&str>,
) {
    let Some(release) = upgrade.release_for(home.tool) else {
        return report_no_release(draft, home, module, upgrade);
    };
    let version = release.version;
    let registry = module.upstream.registry;
    draft.deeds.insert(0, format!("upgrade {registry} to {version}"));
    let unit = draft.root.terragrunt.as_ref().filter(|unit| unit.inputs == home.block);
    let is_terragrunt = unit.is_some();
    let source = unit.map_or_else(|| home.block.key("source"), |unit| unit.source.clone());
    let number = home.block.key("version");
    match (given, module.origin) {
        (Some(given), _) if is_terragrunt && is_in_a_registry(given) => {
            draft.set(&source, Code::text(format!("tfr:///{given}?version={version}")));
        }
        (Some(given), _) => {
            draft.set(&source, Code::text(given));
            if is_in_a_registry(given) {
                draft.set(&number, Code::text(version));
            } else if !is_terragrunt {
                draft.remove(&number);
            }
        }
        (None, Origin::Registry) if is_terragrunt => {
            draft.set(&source, with_parameter(module, "version", &version.to_string()));
        }
        (None, Origin::Registry) => draft.set(&number, Code::text(version)),
        (None, Origin::Git) => {
            draft.set(&source, with_parameter(module, "ref", &format!("v{version}")))
        }
        (None, Origin::Elsewhere) => {
            let why = format!(
                "this is a fork or a copy of {registry}, and ekshift cannot know where its \
                 v{version} is"
            );
            let help = format!(
                "pass --module-source with a source for v{version}, or `--module-source {registry}`"
            );
            draft.findings.push(by_hand(&draft.root, &source, &why, "").help(help));
        }
    }
}

fn is_in_a_registry(source: &str) -> bool {
    !source.starts_with('.') && !source.contains(':') && !source.starts_with("github.com/")
}

fn with_parameter(module: &Recognised, name: &str, value: &str) -> Code {
    let source = &module.call.source;
    Code::text(match module.call.parameter(name) {
        Some(old) => source.replacen(&format!("{name}={old}"), &format!("{name}={value}"), 1),
        None if source.contains('?') => format!("{source}&{name}={value}"),
        None => format!("{source}?{name}={value}"),
    })
}

fn report_no_release(draft: &mut Draft, home: &Home, module: &Recognised, upgrade: &Upgrade) {
    let Some(oldest) = upgrade.releases.last() else { return };
    if home.tool.is_at_least(oldest.terraform) && !home.tool.has_provider(oldest.provider) {
        draft.needs_newer_provider = true;
    }
    let Version(major, ..) = oldest.version;
    let limit = upgrade.provider_limit.map(|limit| format!(" to before {limit}"));
    let message = format!(
        "no release of {} v{major} fits this root. It takes Terraform 1.{} and the AWS provider \
         from {}{}",
        module.upstream.registry,
        oldest.terraform,
        oldest.provider,
        limit.unwrap_or_default(),
    );
    let finding = rules::PROVIDER_TOO_OLD.finding(home.names.join("."), message);
    draft.findings.push(finding.help("upgrade in a change of its own, then run this again"));
}
