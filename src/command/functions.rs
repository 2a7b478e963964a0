//! Function names and call paths, made short enough for a terminal. JSON and folded stacks have them whole.

use crate::read::top::paths::{crate_of, is_framework, is_plumbing};
use std::collections::BTreeSet;
use std::sync::Arc;

const MAX_NAME_CHARS: usize = 60;
/// A path shows its innermost function, this many of the program's own, and more while they fit.
const OWN_FUNCTIONS_IN_PATH: usize = 3;
const PATH_CHARS: usize = 120;
const ARROW: &str = " ← ";

/// Leaves out more and more of a long name: arguments, then the trait, then the outer modules.
pub fn short_name(name: &str) -> String {
    let mut name = name.to_owned();
    for shorten in [without_arguments, without_trait, last_part] {
        if name.chars().count() > MAX_NAME_CHARS {
            name = shorten(&name);
        }
    }
    name
}

/// Replaces generic arguments and C++ parameters with an ellipsis.
fn without_arguments(name: &str) -> String {
    let (mut short, mut hidden_depth, mut last) = (String::new(), 0_usize, ' ');
    for char in name.chars() {
        let closes = char == ')' || char == '>' && last != '-';
        if hidden_depth > 0 {
            hidden_depth =
                hidden_depth + usize::from(matches!(char, '<' | '(')) - usize::from(closes);
            short.extend((hidden_depth == 0).then_some(char));
        } else {
            // A bracket after a name opens its arguments. One at the start opens `<Type as Trait>`.
            let follows_name = last.is_alphanumeric()
                || matches!(last, '_' | ':' | '>')
                || char == '(' && last == '<' && short.contains("operator");
            let opens = matches!(char, '<' | '(') && follows_name && !short.ends_with("operator");
            short.push(char);
            if opens {
                short.push('…');
                hidden_depth = 1;
            }
        }
        last = char;
    }
    short.replace("::<…>", "")
}

/// Makes `Type::method` of `<Type as Trait>::method`.
fn without_trait(name: &str) -> String {
    let Some((owner, method)) = name.strip_prefix('<').and_then(|it| it.rsplit_once(">::")) else {
        return name.to_owned();
    };
    format!("{}::{method}", owner.split_once(" as ").map_or(owner, |(owner, _)| owner))
}

/// Cuts the front off, at a `::` if there is one.
fn last_part(name: &str) -> String {
    let start = name.char_indices().nth_back(MAX_NAME_CHARS - 2).map_or(0, |(at, _)| at);
    let end = &name[start..];
    format!("…{}", end.find("::").map_or(end, |at| &end[at..]))
}

/// A file and line, with only the innermost of the file's folders.
pub fn short_place(place: &str) -> &str {
    place.rmatch_indices('/').nth(1).map_or(place, |(slash, _)| &place[slash + 1..])
}

/// The innermost function, and then its nearest callers, as in `inner ← outer`. Callers in the
/// standard library are left out, and so is recursion. `path` has the outermost first.
pub fn short_path(path: &[Arc<str>]) -> String {
    let mut calls: Vec<&str> = Vec::new();
    for (index, name) in path.iter().rev().enumerate() {
        // A closure, such as the body of an async function, goes by the function that it is in.
        let name = name.trim_end_matches("::{{closure}}");
        if index == 0 || !is_plumbing(name) && calls.last() != Some(&name) {
            calls.push(name);
        }
    }
    let names = Vec::from_iter(calls.iter().map(|name| short_name(name)));
    let width = |at: usize| names[at].chars().count() + ARROW.chars().count();

    // Deep in a library, the program's own functions must not be pushed out of sight. Nor must a
    // made-up root, such as that of a cut stack.
    let own_crate =
        calls.iter().rev().filter_map(|name| crate_of(name)).find(|name| !is_framework(name));
    let own =
        (0..calls.len()).filter(|&at| own_crate.is_some() && crate_of(calls[at]) == own_crate);
    let ends = (0..calls.len())
        .filter(|&at| at == 0 || at + 1 == calls.len() && calls[at].starts_with('['));
    let mut shown = BTreeSet::from_iter(own.take(OWN_FUNCTIONS_IN_PATH).chain(ends));
    for at in 0..calls.len() {
        if !shown.contains(&at)
            && shown.iter().copied().chain([at]).map(width).sum::<usize>() > PATH_CHARS
        {
            break;
        }
        shown.insert(at);
    }
    let mut parts = Vec::from_iter(
        (0..calls.len()).map(|at| if shown.contains(&at) { &*names[at] } else { "…" }),
    );
    parts.dedup_by(|part, before| *part == "…" && *before == "…");
    parts.join(ARROW)
}

/// How much of the whole a part is.
pub fn percent(part: u64, whole: u64) -> f64 {
    100.0 * part as f64 / whole.max(1) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_path_keeps_its_ends_and_the_programs_own_functions() {
        let outer = ["[stack cut]", "tokio::run", "app::serve::{{closure}}", "app::save"];
        let library = (0..40).map(|depth| format!("<T as json::Write>::level_{depth}"));
        let path = outer.map(String::from).into_iter().chain(library);
        let path = path.chain(["core::iter::fold", "core::ptr::read"].map(String::from));
        assert_eq!(
            short_path(&Vec::from_iter(path.map(Arc::from))),
            "core::ptr::read ← <T as json::Write>::level_39 ← <T as json::Write>::level_38 ← … ← \
             app::save ← app::serve ← … ← [stack cut]"
        );
    }

    #[test]
    fn long_names_keep_what_tells_them_apart() {
        for (long, short) in [
            ("<alloc::string::String as core::fmt::Write>::write_char", None),
            (
                "<alloc::raw_vec::RawVecInner<_>>::reserve::do_reserve_and_handle::<alloc::alloc::Global>",
                Some("…::raw_vec::RawVecInner<…>::reserve::do_reserve_and_handle"),
            ),
            (
                "<core::ops::range::Range<T> as core::iter::range::RangeIteratorImpl>::spec_next",
                Some("core::ops::range::Range<…>::spec_next"),
            ),
            (
                "app::run::<core::iter::Map<alloc::vec::IntoIter<u8>, fn(u8) -> u16>, app::Options>",
                Some("app::run"),
            ),
            (
                "std::vector<std::pair<int, int>, std::allocator<std::pair<int, int> > >::push_back(int&&)",
                Some("std::vector<…>::push_back(…)"),
            ),
            (
                "geometry::operator<(geometry::LongPolygonName const&, geometry::LongPolygonName const&)",
                Some("geometry::operator<(…)"),
            ),
        ] {
            assert_eq!(short_name(long), short.unwrap_or(long));
        }
        assert_eq!(short_name(&"é".repeat(500)).chars().count(), MAX_NAME_CHARS);
    }
}
