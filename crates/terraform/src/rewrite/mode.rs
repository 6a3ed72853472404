//! The cluster's authentication mode.

use ekshift_core::text::shell_word;
use ekshift_core::{Arn, AuthenticationMode, Severity};

use super::aws_provider::FIRST_WITH_ENTRIES;
use super::cut::Cut;
use super::draft::{Draft, by_hand, indented};
use super::home::{Home, Obstacle};
use super::passing::{self, Passed};
use super::variables::Variable;
use super::{aws_auth, modules, rules};
use crate::hcl::{Block, Code};
use crate::root::{CodePath, Root, TOP};

const MODE_KEY: &str = "authentication_mode";
const CREATOR_FLAG: &str = "bootstrap_cluster_creator_admin_permissions";

const MODE: Variable = Variable {
    name: MODE_KEY,
    description: "Moves one way and one step at a time. `ekshift terraform` gives each cluster's value.",
    kind: "string",
};

pub(super) fn held_mode(home: &Home) -> Option<AuthenticationMode> {
    home.cluster.text("/access_config/0/authentication_mode")?.parse().ok()
}

pub(super) fn write(draft: &mut Draft, home: &Home, cut: &Cut) {
    let mode = cut.wanted.mode;
    let is_switching = cut.live.mode != mode;
    if home.lacks_mode() {
        if is_switching {
            draft.after_apply.push(switch_command(home, mode));
        }
        return;
    }
    let path = mode_path(home);
    if is_remote_without_mode(&draft.root, home) {
        if is_switching {
            draft.after_apply.push(switch_command(home, mode));
            offer_edit(draft, home, cut, &path);
        }
        return;
    }
    let value = draft.value(&path);
    let written = value.as_str();
    if !mode.reads_entries() && written.is_none_or(|written| written == mode.as_str()) {
        return;
    }
    let is_held = held_mode(home) == Some(mode);
    if let Some(reason) = hindrance(draft, home, &path) {
        if is_switching || !is_held {
            ask(draft, home, cut, &path, &reason);
        }
        return;
    }
    // Another cluster that did not stop here would be switched, or lose aws-auth.
    let would_destroy = !home.tool.has_removed_blocks() && draft.scaffolding.has_forgets();
    let is_required = home.upgrade.is_some() || (would_destroy && home.block.module == TOP);
    let passed = Passed { variable: &MODE, value: mode.as_str(), is_required };
    if home.is_resource() && !draft.root.has(&path.parent()) {
        return add_access_config(draft, home, passed);
    }
    // Where the code cannot be worked out, the state has to tell.
    let seems_right = match written {
        Some(written) => written == mode.as_str(),
        None => is_held && !is_switching && !home.is_shared && draft.root.has(&path.prefix(2)),
    };
    if !seems_right {
        let unset = home.entry_inputs().map_or("null", |inputs| inputs.default_mode);
        passing::set(draft, home, &path, passed, Some(unset));
    }
}

fn mode_path(home: &Home) -> CodePath {
    let dialect = home.dialect().or(home.written_dialect());
    match dialect.and_then(|dialect| dialect.entries()) {
        Some(inputs) if home.is_in_sight => home.block.keys(inputs.mode),
        None if home.is_in_sight && home.module.is_none() => {
            home.block.block("access_config", &[]).key(MODE_KEY)
        }
        _ => home.block.key(MODE_KEY),
    }
}

/// Why the mode cannot be written at `path`, or would have no effect there.
fn hindrance(draft: &Draft, home: &Home, path: &CodePath) -> Option<String> {
    let root = &draft.root;
    if let Some(obstacle) = home.obstacle {
        // A remote module may take the mode as an input, and then its own code needs no edit.
        let is_input = obstacle == Obstacle::Remote
            && root.has(path)
            && passing::is_settable(root, home, path, &MODE);
        if !is_input {
            return Some(obstacle.to_string());
        }
    }
    let version = home.module.as_ref().and_then(|module| module.version);
    if let Some((first, mended)) = home.entry_inputs().and_then(|inputs| inputs.hides_mode)
        && version.is_some_and(|version| (first..mended).contains(&version))
    {
        return Some(format!(
            "this release of the module ignores a change of mode, unlike {mended}"
        ));
    }
    let is_generated = root.has(&home.block.block("dynamic", &["access_config"]));
    (is_generated || root.override_of(path).is_some() || ignores(draft, home, "access_config"))
        .then(|| "its access_config is generated, overridden or in ignore_changes".to_owned())
}

/// Whether `init`'s copy of a remote wrapper shows that it leaves the mode alone.
fn is_remote_without_mode(root: &Root, home: &Home) -> bool {
    if home.obstacle != Some(Obstacle::Remote) || !home.is_in_sight {
        return false;
    }
    if home.module.is_some() {
        return home.written_dialect().is_some_and(|dialect| dialect.entries().is_none());
    }
    let blocks =
        [home.block.block("access_config", &[]), home.block.block("dynamic", &["access_config"])];
    !blocks.iter().any(|block| root.has(block) || root.override_of(block).is_some())
}

/// Where the code declares no `access_config`, a switch outside Terraform leaves the plan empty.
fn switch_command(home: &Home, mode: AuthenticationMode) -> String {
    let arn = home.cluster.text("/arn").and_then(|arn| arn.parse::<Arn>().ok());
    let region = arn.map(|arn| format!(" --region {}", shell_word(arn.region())));
    format!(
        "aws eks update-cluster-config --name {}{} --access-config authenticationMode={mode}",
        shell_word(home.name),
        region.unwrap_or_default()
    )
}

fn ignore_changes(home: &Home) -> CodePath {
    home.block.block("lifecycle", &[]).key("ignore_changes")
}

/// Whether `ignore_changes` would hide an edit of this block.
pub(super) fn ignores(draft: &Draft, home: &Home, block: &str) -> bool {
    let path = ignore_changes(home);
    let items = draft.evaluator().items(&path).unwrap_or_default();
    let mut written = items.iter().filter_map(|(_, item)| draft.root.source(item));
    draft.root.source(&path) == Some("all")
        || written.any(|it| it.trim_matches('"').starts_with(block) && !it.contains(CREATOR_FLAG))
}

/// The creator flag cannot be read from AWS, and any change to the state's value replaces the
/// cluster. Where that value is not known, or differs between clusters, it is ignored.
fn add_access_config(draft: &mut Draft, home: &Home, passed: Passed) {
    draft.needs_newer_provider |= !home.tool.has_provider(FIRST_WITH_ENTRIES);
    let mode = passing::supply(draft, home, &home.block, passed, Some("null"));
    let flag = creator_flag(&draft.root, home);
    draft.add_block(&home.block, &access_config(mode, flag));
    if flag.is_none() {
        draft.extend(&ignore_changes(home), ignored_flag());
    }
}

fn creator_flag(root: &Root, home: &Home) -> Option<bool> {
    if !home.is_in_sight || !home.owns(root, &home.block) {
        return None;
    }
    Some(home.cluster.values.pointer("/access_config/0")?[CREATOR_FLAG] == true)
}

fn ignored_flag() -> Code {
    Code::List(vec![Code::source(format!("access_config[0].{CREATOR_FLAG}"))])
}

/// Without the block, a new cluster's creator is an administrator.
fn access_config(mode: Code, flag: Option<bool>) -> Block {
    let flag = flag.unwrap_or(true).then(|| Code::source("true"));
    Block::new("access_config", &[]).set(MODE_KEY, mode).set(CREATOR_FLAG, flag)
}

fn text_to_paste(root: &Root, home: &Home, cut: &Cut, path: &CodePath) -> String {
    let mode = Code::text(cut.wanted.mode);
    let mut paste = match &home.module {
        Some(module) => modules::text_for_mode(home, module, cut.live.mode, &mode),
        None if root.has(path) => format!("{MODE_KEY} = {}\n", mode.inline()),
        None => {
            let flag = creator_flag(root, home);
            let lifecycle = Block::new("lifecycle", &[]).set("ignore_changes", ignored_flag());
            let lifecycle = if flag.is_none() { lifecycle.to_string() } else { String::new() };
            access_config(mode, flag).to_string() + &lifecycle
        }
    };
    if cut.wanted.mode == AuthenticationMode::ApiAndConfigMap {
        paste += &aws_auth::commands_to_forget(root, home);
    }
    paste
}

/// For whoever can change the remote code, and wants it to say the mode.
fn offer_edit(draft: &mut Draft, home: &Home, cut: &Cut, path: &CodePath) {
    let why = "this remote code sets no authentication mode, so the switch is a printed AWS CLI \
               command, which takes a few minutes and which Terraform does not undo";
    let mut finding = rules::MODULE_NOT_HANDLED.finding(path, why).at(draft.root.place(path));
    // From an older version, no one edit gives the code a mode.
    if home.written_dialect().is_none_or(|dialect| dialect.upgrade.is_some()) {
        let paste = indented(&text_to_paste(&draft.root, home, cut, path));
        finding = finding.help(format!("to have Terraform switch, make this edit there:{paste}"));
    }
    draft.findings.push(finding.severity(Severity::Note));
}

fn ask(draft: &mut Draft, home: &Home, cut: &Cut, path: &CodePath, reason: &str) {
    let paste = text_to_paste(&draft.root, home, cut, path);
    let why = format!(
        "the mode of {} has to be {}, and ekshift cannot set it: {reason}",
        home.cluster.address(),
        Code::text(cut.wanted.mode).inline()
    );
    let mut help = format!("make this edit, apply it, then run this again:{}", indented(&paste));
    let is_switching = cut.live.mode != cut.wanted.mode;
    if is_switching && home.obstacle.is_some() {
        help += "\nor migrate with `ekshift apply`. This then writes the entries and add-ons beside the module";
    }
    let severity = if is_switching { Severity::Blocker } else { Severity::Warning };
    draft.findings.push(by_hand(&draft.root, path, &why, "").help(help).severity(severity));
}
