//! Where in a root the cluster is declared, and by what.

mod locate;
mod sharing;

use std::fmt;

use ekshift_core::text::shell_word;
use ekshift_core::{Inventory, text};

use self::locate::{Location, locate};
use super::resources::{References, identifier};
use super::{Error, ModuleUpgrade, Options};
use crate::dialect::{Dialect, EntryInputs, Recognised, Upgrade};
use crate::root::state::{Resource, within};
use crate::root::versions::Tool;
use crate::root::{CodePath, Root, State, TOP};

/// Why ekshift does not edit the code that declares the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Obstacle {
    NotDeclared,
    Remote,
    UnknownVersion,
    SetOfClusters,
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotDeclared => "no .tf file here declares it",
            Self::Remote => "it lies inside a module whose source is not a local folder",
            Self::UnknownVersion => {
                "its module's version is not handled, or cannot be told before `init` has run"
            }
            Self::SetOfClusters => "one block declares a set of clusters",
        })
    }
}

/// A block on the way that has `for_each`, and the key that leads to this cluster.
#[derive(Debug)]
pub(super) struct Instance {
    pub block: CodePath,
    pub key: String,
}

#[derive(Debug)]
pub(super) struct Home<'a> {
    pub state: &'a State,
    pub cluster: &'a Resource,
    pub name: &'a str,
    pub tool: Tool,
    /// The cluster's `resource` block, or what gives a public module its inputs. If that is out of
    /// sight, it is the last block on the way.
    pub block: CodePath,
    pub is_in_sight: bool,
    /// The `module` blocks that lead to `block`, from the root inwards.
    pub calls: Vec<CodePath>,
    /// The names with which the root refers to the first block on the way, without an index.
    pub names: [&'a str; 2],
    pub instance: Option<Instance>,
    /// The public module that declares the cluster.
    pub module: Option<Recognised>,
    /// The upgrade that the first switch brings with it.
    pub upgrade: Option<&'static Upgrade>,
    pub obstacle: Option<Obstacle>,
    /// The root's own code serves other clusters.
    pub is_shared: bool,
    /// The block that declares the cluster declares others in this very root.
    pub has_twins: bool,
    /// The user says that the wrappers serve no other cluster, and the state does not show one.
    owns_wrappers: bool,
    pub references: References<'a>,
}

impl<'a> Home<'a> {
    /// Reads the modules on the way into `root`.
    pub fn find(
        root: &mut Root,
        state: &'a State,
        inventory: &Inventory,
        options: &Options,
    ) -> Result<Self, Error> {
        let cluster = find_cluster(state, inventory)?;
        let Location { block, is_in_sight, calls, module, obstacle } =
            locate(root, state, cluster)?;
        let names = match cluster.calls().first() {
            Some(name) => ["module", name],
            None => [cluster.kind.as_str(), cluster.name.as_str()],
        };
        let mut home = Self {
            state,
            cluster,
            name: cluster.text("/name").unwrap_or_default(),
            tool: tool(root, state, &block),
            block,
            is_in_sight,
            calls,
            names,
            instance: None,
            module,
            upgrade: None,
            obstacle,
            is_shared: false,
            has_twins: false,
            owns_wrappers: false,
            references: References::of(root, state),
        };
        home.instance = sharing::instance(root, &home);
        if home.obstacle.is_none() && sharing::is_in_a_set(root, &home) {
            home.obstacle = Some(Obstacle::SetOfClusters);
        }
        home.has_twins = sharing::has_twins(root, &home);
        // The other clusters of this state would be switched with it.
        if home.obstacle.is_none()
            && !home.has_twins
            && options.module_upgrade != ModuleUpgrade::Never
        {
            let upgrade = home.written_dialect().and_then(|dialect| dialect.upgrade.as_ref());
            home.upgrade = upgrade.filter(|upgrade| upgrade.runs_on(home.tool));
        }
        let is_only = options.is_only_cluster && !home.has_twins && home.instance.is_none();
        home.owns_wrappers = is_only && home.neighbours().next().is_none();
        home.is_shared = sharing::has_our_variables(root.module(TOP), &home)
            || (!is_only && sharing::serves_many(root, &home));
        Ok(home)
    }

    /// The first block on the way to the cluster.
    pub fn outer(&self) -> &CodePath {
        self.calls.first().unwrap_or(&self.block)
    }

    /// The version that the code has now.
    pub fn written_dialect(&self) -> Option<&'static Dialect> {
        self.module.as_ref()?.dialect
    }

    /// The version that the code has once access entries are in use, if ekshift edits the call.
    pub fn dialect(&self) -> Option<&'static Dialect> {
        match (self.obstacle, self.upgrade) {
            (Some(_), _) => None,
            (None, Some(upgrade)) => Some(upgrade.to),
            (None, None) => self.written_dialect(),
        }
    }

    pub fn entry_inputs(&self) -> Option<&'static EntryInputs> {
        self.dialect()?.entries()
    }

    /// Whether the module stays at a version that has no authentication mode.
    pub fn lacks_mode(&self) -> bool {
        self.dialect().is_some_and(|dialect| dialect.entries().is_none())
    }

    /// Whether the block is an `aws_eks_cluster` that ekshift edits.
    pub fn is_resource(&self) -> bool {
        self.module.is_none() && self.obstacle.is_none()
    }

    /// Whether the root's own files have a block for this one cluster, which new code can refer to.
    pub fn is_direct(&self) -> bool {
        self.obstacle.is_none()
            && self.block.module == TOP
            && self.instance.is_none()
            && !self.tool.is_terragrunt
    }

    /// Whether an edit at `path` reaches no other cluster.
    pub fn owns(&self, root: &Root, path: &CodePath) -> bool {
        if root.is_terragrunt_file(path.module) {
            return true;
        }
        let is_others_too = root.is_wrapper(path.module) && !self.owns_wrappers;
        !self.is_shared && !is_others_too && !self.is_repeated(path)
    }

    /// Whether `path` is in the block that has `for_each`.
    pub fn is_repeated(&self, path: &CodePath) -> bool {
        self.instance.as_ref().is_some_and(|instance| path.prefix(1) == instance.block)
    }

    /// The state's other clusters.
    pub fn neighbours(&self) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let cluster = self.cluster;
        self.state.of_kind("aws_eks_cluster").filter(move |other| !std::ptr::eq(*other, cluster))
    }

    /// Joins the parts, with one for this cluster if there are others. Empty parts are left out.
    pub fn prefixed(&self, first: &str, last: &str) -> String {
        let label = self.label(self.is_shared);
        let parts = [first, &label, last].into_iter().filter(|part| !part.is_empty());
        parts.collect::<Vec<_>>().join("_")
    }

    /// Shared code cannot have one cluster's name in it.
    fn label(&self, is_shared: bool) -> String {
        if self.neighbours().next().is_none() {
            String::new()
        } else if !self.is_direct() && !is_shared {
            self.name.to_owned()
        } else if self.neighbours().any(|other| sharing::starts_alike(other, self.cluster)) {
            identifier(&self.cluster.address())
        } else {
            self.names[1].to_owned()
        }
    }

    /// The expressions for the cluster's name, endpoint and certificate authority, if it is direct.
    pub fn outputs(&self) -> [String; 3] {
        match self.dialect() {
            Some(dialect) => dialect.outputs.map(|name| self.beside(name)),
            None => ["name", "endpoint", "certificate_authority[0].data"]
                .map(|name| format!("{}.{name}", self.cluster.address())),
        }
    }

    /// The address of something in the cluster's module.
    pub fn beside(&self, name: &str) -> String {
        within(&self.cluster.module, name)
    }

    /// The managed resources beside the cluster in its module.
    pub fn siblings(&self) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let module = &self.cluster.module;
        self.state.managed().filter(move |resource| resource.module == *module)
    }

    /// The first instance of a resource in the cluster's module.
    pub fn sibling(&self, declaration: &str) -> Option<&'a Resource> {
        self.state.instances(&self.beside(declaration)).next()
    }

    /// With the context that `aws eks update-kubeconfig` makes, so that it cannot hit another cluster.
    pub fn kubectl(&self, arguments: &str) -> String {
        let context = self.cluster.text("/arn").unwrap_or(self.name);
        format!("kubectl --context {} {arguments}", shell_word(context))
    }
}

/// Without a lock, any module may be the one that holds a provider back.
fn tool(root: &Root, state: &State, block: &CodePath) -> Tool {
    if root.lock.is_some() {
        return Tool::of(root, state);
    }
    let mut whole = root.clone();
    whole.read_all_called(block);
    Tool::of(&whole, state)
}

fn find_cluster<'a>(state: &'a State, inventory: &Inventory) -> Result<&'a Resource, Error> {
    let all: Vec<&Resource> = state.of_kind("aws_eks_cluster").collect();
    let live = inventory.cluster();
    let mut matching = all.clone();
    matching.retain(|it| live.is_none_or(|live| it.text("/arn") == Some(live.arn.as_str())));
    let held = text::list(all.iter().map(|it| it.text("/arn").unwrap_or("one without an ARN")));
    let cause = match (matching.as_slice(), live) {
        ([only], _) if only.text("/name").is_some() => return Ok(only),
        _ if all.is_empty() => {
            "this state holds no aws_eks_cluster; name the root and the state that made the cluster"
                .to_owned()
        }
        ([], Some(live)) => {
            format!("this state holds {held}, not {}; is it of another workspace?", live.arn)
        }
        _ => format!(
            "cannot tell which of {held} is meant; add `aws eks describe-cluster` to the source"
        ),
    };
    Err(Error::new(&state.file, cause))
}
