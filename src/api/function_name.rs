//! Names a function after what the compiler calls an item that is declared inside it.

/// For `function!`: the function's path, without that of its module.
#[doc(hidden)]
#[inline]
pub fn function_name(item_path: &'static str, module: &str) -> &'static str {
    let wrappers = ["::__trackevent_f", "::{{closure}}", "::__TRACKEVENT_SITE", "::{{closure}}"];
    let path = wrappers.into_iter().fold(item_path, str::trim_end_matches);
    path.strip_prefix(module).and_then(|rest| rest.strip_prefix("::")).unwrap_or(path)
}

/// `function` or `Type::method`, with no traits, paths or generics.
pub fn shorten(path: &str) -> String {
    let Some((owner, function)) = path.rsplit_once("::") else { return path.to_owned() };
    // A method of a trait is under `<Type as Trait>`, or under `<impl Trait for Type>` or `<impl Type>`
    // if that stands in another module than the type.
    let owner = match owner.split_once("<impl ") {
        Some((_, block)) => outermost(block),
        None => outermost(owner.strip_prefix('<').unwrap_or(owner)),
    };
    let owner =
        owner.rsplit(" for ").next().and_then(|it| it.split(" as ").next()).unwrap_or_default();
    let is_path = |char: char| char.is_alphanumeric() || matches!(char, '_' | ':');
    let without_modules =
        owner.split_inclusive(|char| !is_path(char)).filter_map(|it| it.rsplit("::").next());
    format!("{}::{function}", without_modules.collect::<String>())
}

/// Leaves out all that is between angle brackets, and the brackets.
fn outermost(text: &str) -> String {
    let mut depth = 0_u32;
    let is_outside = |&char: &char| {
        match char {
            '<' => depth += 1,
            '>' => depth = depth.saturating_sub(1),
            _ => return depth == 0,
        }
        false
    };
    text.replace("->", "").chars().filter(is_outside).collect()
}

#[test]
fn methods_are_named_after_their_type_alone() {
    for (path, name) in [
        ("parse", "parse"),
        ("Queue<_>::submit", "Queue::submit"),
        ("<app::Queue<app::Job<fn() -> u8>> as core::convert::From<u8>>::from", "Queue::from"),
        ("<impl app::Queue<_>>::submit", "Queue::submit"),
        ("<impl core::ops::Add<u8> for app::gpu::Queue>::add", "Queue::add"),
        ("<&[app::Job] as app::Run>::run", "&[Job]::run"),
    ] {
        assert_eq!(shorten(path), name);
    }
}
