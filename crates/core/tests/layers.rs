//! Holds the order of the top-level modules: each may import only those that stand before it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use syn::visit::{self, Visit};
use syn::{Attribute, Item, UseTree};

const CORE: &[&str] = &[
    // Words
    "text",
    "finding",
    "examples",
    "arn",
    "syntax",
    "fact",
    "hash",
    // Model
    "owner",
    "cluster",
    "iam_policy",
    "access",
    "logins",
    "helm",
    "addons",
    "encryption",
    "upgrade",
    "running",
    // State, change and judge
    "inventory",
    "action",
    "prove",
    // Input
    "target",
    "input",
    // Plan
    "plan",
];

const TERRAFORM: &[&str] = &["plan", "hcl", "root", "dialect", "check", "rewrite"];

#[test]
fn the_layers_of_terraform_run_one_way() {
    assert_eq!(breaches(&source_of("terraform"), TERRAFORM), Vec::<String>::new());
}

#[test]
fn the_layers_of_core_run_one_way() {
    assert_eq!(breaches(&source_of("core"), CORE), Vec::<String>::new());
}

#[test]
fn each_kind_of_breach_is_found() {
    let source = tempfile::tempdir().unwrap();
    let files = [
        ("lib.rs", "mod low; mod high; mod stray; pub use high::High;"),
        ("high.rs", "pub struct High; use crate::low::Low; impl Low {} impl Copy for Low {}"),
        ("low/mod.rs", "pub struct Low; mod a; mod b; mod c; mod d; #[cfg(test)] mod tests;"),
        ("low/a.rs", "use crate::{high::High, low::Low};"),
        ("low/b.rs", "fn f() { super::super::high::g(); super::a::g() }"),
        ("low/c.rs", "use crate::High;"),
        ("low/d.rs", "fn f() { format!(\"{}\", crate::high::g()); }"),
        ("low/tests.rs", "use crate::high::High;"),
        ("stray.rs", ""),
    ];
    fs::create_dir(source.path().join("low")).unwrap();
    for (name, code) in files {
        fs::write(source.path().join(name), code).unwrap();
    }
    assert_eq!(
        breaches(source.path(), &["low", "high"]),
        [
            "high has an impl of Low, which another module declares",
            "low::a uses high, which does not stand before it",
            "low::b uses high, which does not stand before it",
            "low::c uses High, which does not stand before it",
            "low::d uses high, which does not stand before it",
            "stray is not in the list of layers",
        ]
    );
}

fn source_of(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(name).join("src")
}

fn breaches(source: &Path, order: &[&str]) -> Vec<String> {
    let mut breaches = BTreeSet::new();
    for item in parse(&source.join("lib.rs")).items {
        let Item::Mod(module) = item else { continue };
        if is_test_code(&module.attrs) {
            continue;
        }
        let name = module.ident.to_string();
        let Some(rank) = order.iter().position(|listed| *listed == name) else {
            breaches.insert(format!("{name} is not in the list of layers"));
            continue;
        };
        let mut layer = Layer { source: source.to_owned(), ..Layer::default() };
        layer.visit_item_mod(&module);
        for (user, used) in layer.uses {
            if !order[..=rank].contains(&used.as_str()) {
                breaches.insert(format!("{user} uses {used}, which does not stand before it"));
            }
        }
        for foreign in layer.implemented.difference(&layer.declared) {
            breaches
                .insert(format!("{name} has an impl of {foreign}, which another module declares"));
        }
    }
    Vec::from_iter(breaches)
}

fn parse(path: &Path) -> syn::File {
    syn::parse_file(&fs::read_to_string(path).unwrap()).unwrap()
}

fn is_test_code(attributes: &[Attribute]) -> bool {
    attributes.iter().any(|attribute| {
        attribute.path().is_ident("cfg")
            && attribute.parse_args::<syn::Ident>().is_ok_and(|condition| condition == "test")
    })
}

/// What one top-level module and those inside it refer to.
#[derive(Default)]
struct Layer {
    source: PathBuf,
    /// The module that is being read.
    module: Vec<String>,
    /// A module, and the first name after `crate::` in one of its paths.
    uses: BTreeSet<(String, String)>,
    declared: BTreeSet<String>,
    /// Types that have an inherent `impl` here.
    implemented: BTreeSet<String>,
}

impl Layer {
    fn note_path(&mut self, path: &[String]) {
        let climbs = path.iter().take_while(|name| *name == "super").count();
        let top_level = if path[0] == "crate" {
            path.get(1)
        } else if climbs == self.module.len() {
            path.get(climbs)
        } else {
            None
        };
        if let Some(name) = top_level {
            self.uses.insert((self.module.join("::"), name.clone()));
        }
    }

    fn note_use(&mut self, mut path: Vec<String>, tree: &UseTree) {
        match tree {
            UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.note_use(path, &step.tree);
            }
            UseTree::Group(group) => {
                for tree in &group.items {
                    self.note_use(path.clone(), tree);
                }
                return;
            }
            UseTree::Name(name) => path.push(name.ident.to_string()),
            UseTree::Rename(name) => path.push(name.ident.to_string()),
            UseTree::Glob(_) => path.push("*".to_owned()),
        }
        self.note_path(&path);
    }
}

impl Visit<'_> for Layer {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if is_test_code(&module.attrs) {
            return;
        }
        self.module.push(module.ident.to_string());
        if module.content.is_some() {
            visit::visit_item_mod(self, module);
        } else {
            let folder = self.source.join(self.module.join("/"));
            let single = folder.with_extension("rs");
            self.visit_file(&parse(&if single.exists() { single } else { folder.join("mod.rs") }));
        }
        self.module.pop();
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if !is_test_code(&item.attrs) {
            self.note_use(Vec::new(), &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        let names: Vec<_> = path.segments.iter().map(|it| it.ident.to_string()).collect();
        self.note_path(&names);
        visit::visit_path(self, path);
    }

    /// The arguments of a macro are only tokens, so their paths are picked out of the text.
    fn visit_macro(&mut self, call: &syn::Macro) {
        let text = call.tokens.to_string().replace(" :: ", "::");
        for word in text.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':')) {
            self.note_path(&Vec::from_iter(word.split("::").map(str::to_owned)));
        }
    }

    fn visit_item_struct(&mut self, item: &syn::ItemStruct) {
        self.declared.insert(item.ident.to_string());
        visit::visit_item_struct(self, item);
    }

    fn visit_item_enum(&mut self, item: &syn::ItemEnum) {
        self.declared.insert(item.ident.to_string());
        visit::visit_item_enum(self, item);
    }

    fn visit_item_type(&mut self, item: &syn::ItemType) {
        self.declared.insert(item.ident.to_string());
        visit::visit_item_type(self, item);
    }

    fn visit_item_impl(&mut self, item: &syn::ItemImpl) {
        if is_test_code(&item.attrs) {
            return;
        }
        if let (None, syn::Type::Path(own_type)) = (&item.trait_, &*item.self_ty) {
            self.implemented.extend(own_type.path.segments.last().map(|it| it.ident.to_string()));
        }
        visit::visit_item_impl(self, item);
    }
}
