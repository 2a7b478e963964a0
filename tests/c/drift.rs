//! Holds the header against the library. Rust's declarations are written out as C, which must compile
//! beside the header, and the libraries must export just those names.

use crate::support::{Scratch, repository, run};
use crate::tools::{prefix, symbols};
use std::fmt::Write;
use std::process::Command;
use syn::{Expr, FnArg, GenericArgument, Item, Lit, PathArguments, ReturnType, Type, Visibility};

/// The table's types, of which the header has a part.
const SHARED: &str = "src/abi/types.rs";
const SHARED_STRUCTS: [&str; 4] = ["Text", "Value", "Field", "Scope"];

/// Each module of constants, and how their names start in the header.
const CONSTANTS: [(&str, &str); 5] = [
    ("event_kind", "TRACKEVENT_DETAIL_KIND_"),
    ("event_flag", "TRACKEVENT_DETAIL_FLAG_"),
    ("value_kind", "TRACKEVENT_DETAIL_VALUE_"),
    ("option_kind", "TRACKEVENT_DETAIL_OPTION_"),
    ("status", "TRACKEVENT_"),
];

fn read(path: impl AsRef<std::path::Path>) -> String {
    std::fs::read_to_string(repository().join(path)).unwrap()
}

fn own_items() -> Vec<Item> {
    let files = repository().join("capi/src").read_dir().unwrap();
    files.flat_map(|file| syn::parse_file(&read(file.unwrap().path())).unwrap().items).collect()
}

/// `None` for a type that takes no room.
fn c_type(rust: &Type) -> Option<String> {
    let pointer = |target: &Type, is_mutable: bool| {
        let target = c_type(target)?;
        // The leader fills a site's place through a shared reference.
        let is_const = !is_mutable && target != "trackevent_detail_site";
        Some(format!("{}{target} *", if is_const { "const " } else { "" }))
    };
    let last = match rust {
        Type::Ptr(to) => return pointer(&to.elem, to.mutability.is_some()),
        Type::Reference(to) => return pointer(&to.elem, to.mutability.is_some()),
        Type::Path(path) => path.path.segments.last().unwrap(),
        _ => panic!("this type has no counterpart in C"),
    };
    let inner = || match &last.arguments {
        PathArguments::AngleBracketed(list) => match &list.args[0] {
            GenericArgument::Type(inner) => inner,
            _ => panic!("{} has no type in it", last.ident),
        },
        _ => panic!("{} has no type in it", last.ident),
    };
    Some(match &*last.ident.to_string() {
        "PhantomData" => return None,
        "Option" | "MaybeUninit" => return c_type(inner()),
        "Box" => return pointer(inner(), true),
        "u32" => "uint32_t".to_owned(),
        "u64" => "uint64_t".to_owned(),
        "usize" => "size_t".to_owned(),
        "f64" => "double".to_owned(),
        "c_char" => "char".to_owned(),
        "SitePlace" => "void *".to_owned(),
        name => c_name(name),
    })
}

fn c_name(rust: &str) -> String {
    let is_public = matches!(rust, "Status" | "Track" | "Report" | "Clock");
    format!("trackevent_{}{}", if is_public { "" } else { "detail_" }, rust.to_lowercase())
}

/// A struct with Rust's fields, and assertions that the header's is the same.
fn check_struct(rust: &syn::ItemStruct, out: &mut String) {
    let name = c_name(&rust.ident.to_string());
    assert!(rust.attrs.iter().any(|it| it.path().is_ident("repr")), "{name} is not repr(C)");
    let (mut members, mut checks) = (String::new(), String::new());
    for field in &rust.fields {
        let (Some(member), Some(kind)) = (&field.ident, c_type(&field.ty)) else { continue };
        write!(members, "{kind} {member}; ").unwrap();
        writeln!(
            checks,
            "SAME(offsetof({name}, {member}) == offsetof(struct rust_{name}, {member}));"
        )
        .unwrap();
        writeln!(checks, "SAME(_Generic((({name} *)0)->{member}, {kind}: 1, default: 0));")
            .unwrap();
    }
    writeln!(out, "struct rust_{name} {{ {members}}};\n{checks}").unwrap();
    writeln!(out, "SAME(sizeof({name}) == sizeof(struct rust_{name}));").unwrap();
}

/// A second declaration, which C refuses unless it agrees with the header's.
fn check_function(rust: &syn::Signature, out: &mut String) {
    let parameter = |input: &FnArg| match input {
        FnArg::Typed(typed) => c_type(&typed.ty).unwrap(),
        FnArg::Receiver(_) => panic!("{} is a method", rust.ident),
    };
    let mut parameters: Vec<_> = rust.inputs.iter().map(parameter).collect();
    if parameters.is_empty() {
        parameters.push("void".to_owned());
    }
    // It changes the clock, through a lock.
    if rust.ident == "trackevent_clock_sync" {
        parameters[0] = parameters[0].replace("const ", "");
    }
    let result = match &rust.output {
        ReturnType::Default => "void".to_owned(),
        ReturnType::Type(_, result) => c_type(result).unwrap(),
    };
    let name = &rust.ident;
    writeln!(out, "SAME(sizeof &{name}); {result} {name}({});", parameters.join(", ")).unwrap();
}

fn number(constant: &syn::ItemConst) -> u64 {
    let Expr::Lit(syn::ExprLit { lit: Lit::Int(number), .. }) = &*constant.expr else {
        panic!("{} is not a plain number", constant.ident)
    };
    number.base10_parse().unwrap()
}

/// Each constant as the header would declare it.
fn constants(items: &[Item]) -> Vec<String> {
    let mut all = Vec::new();
    for item in items {
        let Item::Mod(syn::ItemMod { ident, content: Some((_, inner)), .. }) = item else {
            continue;
        };
        let Some((_, start)) = CONSTANTS.iter().find(|(module, _)| ident == module) else {
            continue;
        };
        for item in inner {
            if let Item::Const(constant) = item {
                all.push(format!("{start}{} = {}", constant.ident, number(constant)));
            }
        }
    }
    all
}

#[test]
fn the_header_has_the_librarys_types_and_functions() {
    let mut checks =
        "#include <trackevent.h>\n#define SAME(test) _Static_assert(test, #test)\n".to_owned();
    let is_shared = |item: &Item| matches!(item, Item::Struct(it) if SHARED_STRUCTS.iter().any(|name| it.ident == name));
    let shared: Vec<_> =
        syn::parse_file(&read(SHARED)).unwrap().items.into_iter().filter(is_shared).collect();
    assert_eq!(shared.len(), SHARED_STRUCTS.len());
    for item in shared.iter().chain(&own_items()) {
        match item {
            // C cannot look into a tuple.
            Item::Struct(it) if matches!(it.fields, syn::Fields::Named(_)) => {
                check_struct(it, &mut checks)
            }
            Item::Fn(it) if it.sig.abi.is_some() => check_function(&it.sig, &mut checks),
            Item::Const(it) if it.ident == "GATE_BYTES" => {
                writeln!(checks, "SAME(sizeof trackevent_detail_gate_1 == {});", number(it))
                    .unwrap();
            }
            _ => {}
        }
    }
    let scratch = Scratch::new();
    std::fs::write(scratch.join("checks.c"), checks).unwrap();
    let mut gcc = Command::new("gcc");
    gcc.args(["-std=c11", "-fsyntax-only", "-I"]).arg(repository().join("capi/include"));
    run(gcc.arg(scratch.join("checks.c")));
}

#[test]
fn each_constant_of_the_header_is_the_librarys() {
    let known = constants(&[syn::parse_file(&read(SHARED)).unwrap().items, own_items()].concat());
    let header = read("capi/include/trackevent.h");
    let parts = header.split(['\n', ',', '{', '}']).map(str::trim);
    let is_constant = |part: &&str| {
        part.starts_with("TRACKEVENT_")
            && part.split_once(" = ").is_some_and(|it| it.1.parse::<u64>().is_ok())
    };
    let (found, only_in_header): (Vec<_>, Vec<_>) =
        parts.filter(is_constant).partition(|part| known.iter().any(|it| it == part));
    assert!(found.len() > 20, "{found:?}");
    assert_eq!(
        only_in_header,
        ["TRACKEVENT_ERROR_DISABLED = 5", "TRACKEVENT_DETAIL_BUFFER_BYTES = 128"]
    );
}

#[test]
fn the_libraries_export_our_names_and_no_others() {
    let name = |item: Item| match item {
        Item::Fn(it) if it.sig.abi.is_some() => Some(it.sig.ident.to_string()),
        Item::Static(it) if matches!(it.vis, Visibility::Public(_)) => Some(it.ident.to_string()),
        _ => None,
    };
    let mut ours: Vec<_> = own_items().into_iter().filter_map(name).collect();
    ours.sort();
    assert!(ours.iter().all(|name| name.starts_with("trackevent_")));
    let declared = read("capi/include/trackevent.h").matches("\nTRACKEVENT_DETAIL_API ").count();
    assert_eq!(declared, ours.len());
    assert_eq!(symbols(&prefix().join("lib/libtrackevent.so"), "-D --defined-only"), ours);
    assert_eq!(symbols(&prefix().join("lib/libtrackevent.a"), "-g --defined-only"), ours);
}
