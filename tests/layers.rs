//! Imports go one way: no file of `src/` depends on itself, and no folder on one above it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::sync::LazyLock;
use syn::visit::{self, Visit};

/// Each may use only those before it.
const LAYERS: &[&str] = &[
    "os",
    "clock",
    "vocabulary",
    "encoding",
    "origin",
    "writer",
    "read",
    "buffer",
    "outputs",
    "abi",
    "recording",
    "tasks",
    "layer",
    "mirrors",
    "profile",
    "system",
    "api",
    "command",
];

/// A module's path from the crate's root.
type Module = Vec<String>;

/// Collects every path that a file names, in `use` items and elsewhere.
#[derive(Default)]
struct Paths {
    found: Vec<Vec<String>>,
    prefix: Vec<String>,
}

impl Visit<'_> for Paths {
    /// The only modules that stand inside a file are its tests, and generated code.
    fn visit_item_mod(&mut self, _: &syn::ItemMod) {}

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_use_tree(&mut self, tree: &syn::UseTree) {
        use syn::UseTree::*;
        match tree {
            Path(path) => {
                self.prefix.push(path.ident.to_string());
                self.visit_use_tree(&path.tree);
                self.prefix.pop();
            }
            Name(syn::UseName { ident }) | Rename(syn::UseRename { ident, .. }) => {
                self.found.push([&self.prefix[..], &[ident.to_string()]].concat());
            }
            Glob(_) => self.found.push(self.prefix.clone()),
            Group(_) => visit::visit_use_tree(self, tree),
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.segments.len() > 1 {
            self.found.push(path.segments.iter().map(|it| it.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }
}

fn read_folder(folder: &Path, module: &[String], files: &mut BTreeMap<Module, Paths>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap();
        let own = match name {
            "main" => continue,
            "mod" | "lib" => module.to_vec(),
            _ => [module, &[name.to_owned()]].concat(),
        };
        if path.is_dir() {
            read_folder(&path, &own, files);
        } else if path.extension() == Some("rs".as_ref()) {
            let file = syn::parse_file(&std::fs::read_to_string(&path).unwrap()).unwrap();
            files.entry(own).or_default().visit_file(&file);
        }
    }
}

/// The files that each file uses.
static IMPORTS: LazyLock<BTreeMap<Module, BTreeSet<Module>>> = LazyLock::new(read_imports);

fn read_imports() -> BTreeMap<Module, BTreeSet<Module>> {
    let mut files = BTreeMap::new();
    read_folder(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src"), &[], &mut files);
    assert!(files.len() > 100, "only {} files were found", files.len());
    let resolve = |from: &Module, path: &[String]| {
        let mut module = from.clone();
        for part in path {
            match part.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ if files.contains_key(&[&module[..], std::slice::from_ref(part)].concat()) => {
                    module.push(part.clone());
                }
                _ => break,
            }
        }
        (module != *from).then_some(module)
    };
    let used_by =
        |file, paths: &Paths| paths.found.iter().flat_map(|it| resolve(file, it)).collect();
    files.iter().map(|(file, paths)| (file.clone(), used_by(file, paths))).collect()
}

#[test]
fn no_file_depends_on_itself() {
    let mut left = IMPORTS.clone();
    // What is left after peeling off both ends of every chain lies on a circle, or between two.
    loop {
        let before: BTreeSet<Module> = left.keys().cloned().collect();
        let used_by_any: BTreeSet<Module> = left.values().flatten().cloned().collect();
        left.retain(|file, used| used_by_any.contains(file) && !used.is_disjoint(&before));
        if left.len() == before.len() {
            break;
        }
    }
    let files: Vec<_> = left.keys().map(|file| file.join("::")).collect();
    assert_eq!(files, [""; 0]);
}

#[test]
fn no_layer_uses_one_above_it() {
    let height = |module: &Module| match module.first() {
        Some(top) => LAYERS.iter().position(|layer| layer == top).expect(top),
        None => LAYERS.len(),
    };
    let mut wrong = Vec::new();
    for (file, used) in IMPORTS.clone() {
        let above = used.iter().filter(|it| height(it) > height(&file));
        wrong.extend(above.map(|it| format!("{} uses crate::{}", file.join("::"), it.join("::"))));
    }
    assert_eq!(wrong, [""; 0]);
}

#[test]
fn the_core_knows_no_optional_feature() {
    fn gates_in(path: &Path, found: &mut Vec<String>) {
        if path.is_dir() {
            return path.read_dir().unwrap().for_each(|it| gates_in(&it.unwrap().path(), found));
        }
        // `record` is the core itself.
        let text = std::fs::read_to_string(path).unwrap().replace("feature = \"record\"", "");
        let text = text.replace("target_feature", "");
        let is_gate = |line: &&str| {
            line.contains("cfg") && (line.contains("feature") || line.contains("has_"))
        };
        found.extend(text.lines().filter(is_gate).map(|it| format!("{}: {it}", path.display())));
    }
    let mut found = Vec::new();
    for folder in ["src/recording", "src/outputs"] {
        gates_in(&Path::new(env!("CARGO_MANIFEST_DIR")).join(folder), &mut found);
    }
    assert_eq!(found, [""; 0]);
}

#[test]
fn no_optional_feature_uses_another() {
    let is_feature = |module: &Module| {
        module.first().is_some_and(|it| ["layer", "mirrors", "profile", "system"].contains(&&**it))
    };
    for (file, used) in IMPORTS.clone().into_iter().filter(|(file, _)| is_feature(file)) {
        let other = used.iter().find(|it| is_feature(it) && it[0] != file[0]);
        assert_eq!(other, None, "in {}", file.join("::"));
    }
}
