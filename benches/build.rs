//! Generates the code that has too many call sites to write out: a real parser with a scope in each
//! function, once for each tracer, and functions of many empty scopes. It also compiles the cases in `c/`.

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{format_ident, quote};
use std::path::{Path, PathBuf};
use std::process::Command;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Item, Signature, parse_quote};

const PARSER: &str = "toml_parser";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    let out = PathBuf::from(std::env::var_os("OUT_DIR").unwrap());
    std::fs::write(out.join("sites.rs"), many_sites().to_string()).unwrap();

    let packages = packages();
    compile_c(&packages, &out);

    let root = folder_of(&packages, PARSER).join("src");
    for tracer in ["plain", "ours", "recorder", "puffin_scopes", "tracing_spans", "sdk_scopes"] {
        let mut file = load(&root.join("lib.rs"));
        let mut scopes = AddScopes { folder: root.clone(), count: 0 };
        scopes.visit_file_mut(&mut file);
        let (items, count) = (file.items, scopes.count);
        let code =
            reroot(quote!(#(#items)* pub const SITES: usize = #count;), &format_ident!("{tracer}"));
        std::fs::write(out.join(format!("{tracer}.rs")), code.to_string()).unwrap();
    }
}

/// Sixteen functions of 64 scopes each, all with different names.
fn many_sites() -> TokenStream {
    let functions = (0..16).map(|function| {
        let names = (0..64).map(|site| format!("site {function}.{site}"));
        quote!(|| { #({ trackevent::scope!(#names); })* })
    });
    quote!([#(#functions),*])
}

fn compile_c(packages: &serde_json::Value, out: &Path) {
    println!("cargo::rerun-if-changed=c");
    println!("cargo::rerun-if-changed=../capi/include");
    let mut ours = cc::Build::new();
    ours.include("../capi/include").file("c/ours.c").compile("ours");
    let mut shared = ours.get_compiler().to_command();
    assert!(
        shared
            .args(["-shared", "c/ours.c", "-o"])
            .arg(out.join("ours.so"))
            .status()
            .unwrap()
            .success()
    );

    let tracy = folder_of(packages, "tracy-client-sys").join("tracy");
    cc::Build::new()
        .include(tracy)
        .define("TRACY_ENABLE", None)
        .file("c/tracy.c")
        .compile("tracy_cases");
    if cfg!(feature = "sdk") {
        let perfetto = folder_of(packages, "perfetto-sdk-sys").join("libperfetto_c");
        cc::Build::new()
            .include(perfetto)
            .define("NDEBUG", None)
            .file("c/perfetto.c")
            .compile("perfetto_cases");
    }
}

fn packages() -> serde_json::Value {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap());
    let target = std::env::var("TARGET").unwrap();
    cargo.args(["metadata", "--format-version=1", "--locked", "--filter-platform", &target]);
    cargo.args(cfg!(feature = "sdk").then_some("--features=sdk"));
    let mut metadata: serde_json::Value =
        serde_json::from_slice(&cargo.output().unwrap().stdout).unwrap();
    metadata["packages"].take()
}

fn folder_of(packages: &serde_json::Value, name: &str) -> PathBuf {
    let package = packages.as_array().unwrap().iter().find(|it| it["name"] == name);
    Path::new(package.unwrap()["manifest_path"].as_str().unwrap()).with_file_name("")
}

fn load(path: &Path) -> syn::File {
    let source = std::fs::read_to_string(path).unwrap();
    // The parser's default features are on, and its others off.
    let on = ["std", "alloc"].map(|feature| (feature, "all()"));
    let off = ["debug", "simd", "unsafe"].map(|feature| (feature, "any()"));
    let settle =
        |source: String, (name, value)| source.replace(&format!("feature = \"{name}\""), value);
    syn::parse_file(&on.into_iter().chain(off).fold(source, settle)).unwrap()
}

/// Puts the parser's modules in one file, and starts each function with `traced!("its name")`.
struct AddScopes {
    folder: PathBuf,
    count: usize,
}

impl AddScopes {
    /// Nobody would trace a function of a single statement.
    fn add(&mut self, signature: &Signature, body: &mut Block) {
        if signature.constness.is_none() && body.stmts.len() > 1 {
            let name = signature.ident.to_string();
            body.stmts.insert(0, parse_quote!(traced!(#name);));
            self.count += 1;
        }
    }
}

fn is_compiled_out(attributes: &[Attribute]) -> bool {
    let off: [Attribute; 2] = [parse_quote!(#[cfg(any())]), parse_quote!(#[cfg(test)])];
    attributes
        .iter()
        .any(|it| off.iter().any(|off| quote!(#it).to_string() == quote!(#off).to_string()))
}

impl VisitMut for AddScopes {
    fn visit_item_mut(&mut self, item: &mut Item) {
        match item {
            Item::Struct(doctests) if doctests.ident == "ReadmeDoctests" => {
                *item = Item::Verbatim(quote!())
            }
            Item::Mod(module) if is_compiled_out(&module.attrs) => *item = Item::Verbatim(quote!()),
            Item::Mod(module) if module.content.is_none() => {
                let inner = self.folder.join(module.ident.to_string());
                let paths = [inner.with_extension("rs"), inner.join("mod.rs")];
                let items = load(paths.iter().find(|path| path.exists()).unwrap()).items;
                module.content = Some((Default::default(), items));
                let outer = std::mem::replace(&mut self.folder, inner);
                visit_mut::visit_item_mod_mut(self, module);
                self.folder = outer;
            }
            Item::Fn(function) => self.add(&function.sig, &mut function.block),
            _ => visit_mut::visit_item_mut(self, item),
        }
    }

    fn visit_impl_item_fn_mut(&mut self, function: &mut syn::ImplItemFn) {
        self.add(&function.sig, &mut function.block);
    }
}

/// Makes each `crate::` mean the module that the copy is in.
fn reroot(code: TokenStream, module: &Ident) -> TokenStream {
    let (mut tokens, mut out) = (code.into_iter().peekable(), TokenStream::new());
    while let Some(token) = tokens.next() {
        out.extend(match token {
            TokenTree::Group(group) => {
                TokenTree::from(Group::new(group.delimiter(), reroot(group.stream(), module)))
                    .into()
            }
            TokenTree::Ident(root)
                if root == "crate" && matches!(tokens.peek(), Some(TokenTree::Punct(_))) =>
            {
                quote!(#root::parser::#module)
            }
            other => TokenStream::from(other),
        });
    }
    out
}
