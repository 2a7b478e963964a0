//! Call paths with weights, in nanoseconds or bytes.

use crate::read::model::stacks::Call;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

/// Functions, the outermost first.
pub type Path = Vec<Arc<str>>;

/// A path is followed into a callee only if that has at least one part in this many of all the weight.
const SMALLEST_PART: u64 = 20;

/// How the names start of the functions that only pass a call on, or start a thread.
const PLUMBING: &[&str] = &[
    "core::",
    "std::",
    "alloc::",
    "trackevent::",
    "__rust",
    "_start",
    "__libc_start",
    "start_thread",
    "__clone",
    "__GI___clone",
    "[libc.so",
];

/// How the names start of crates that call a program's code, and so stand outside it in a stack.
const FRAMEWORKS: &[&str] = &[
    "tokio",
    "futures",
    "async_",
    "smol",
    "rayon",
    "crossbeam",
    "hyper",
    "axum",
    "tower",
    "tracing",
];

/// Whether a function is of the standard library, of this one or of a thread's start, and so says little as a caller.
pub fn is_plumbing(name: &str) -> bool {
    let name = name.trim_start_matches(['<', '&']).trim_start_matches("dyn ");
    matches!(name, "clone" | "clone3") || PLUMBING.iter().any(|start| name.starts_with(start))
}

/// The crate or outermost namespace of a function, or of the trait that it implements.
pub fn crate_of(name: &str) -> Option<&str> {
    let (before, _) = name.split_once("::")?;
    before.rsplit(|char: char| !char.is_alphanumeric() && char != '_').next()
}

pub fn is_framework(crate_name: &str) -> bool {
    FRAMEWORKS.iter().any(|start| crate_name.starts_with(start))
}

#[derive(Clone, Default)]
pub struct Paths {
    /// Being sorted, the paths through one caller stand together.
    weights: BTreeMap<Path, u64>,
    /// For each innermost function, the weight of each line or address in it.
    places: HashMap<Arc<str>, BTreeMap<Arc<str>, u64>>,
    leaves_out_inlined: bool,
}

pub struct Function {
    pub name: Arc<str>,
    /// Of the paths that end in it.
    pub own: u64,
    /// Of the paths that pass through it. Recursion counts once.
    pub total: u64,
    /// The line or address with the most of its own weight, and how much that is.
    pub hottest_place: Option<(Arc<str>, u64)>,
}

impl Paths {
    /// An inlined function then counts as the function that it is in.
    pub fn without_inlined() -> Self {
        Self { leaves_out_inlined: true, ..Self::default() }
    }

    pub fn add(&mut self, mut calls: Vec<Call>, weight: u64) {
        if self.leaves_out_inlined {
            calls.retain(|call| !call.is_inlined);
        }
        // Calls within one file without names would be paths that differ only in their lengths.
        calls.dedup_by(|inner, outer| {
            let is_repeat = inner.function == outer.function && inner.function.starts_with('[');
            if is_repeat {
                outer.place = inner.place.take();
            }
            is_repeat
        });
        if let Some(Call { function, place: Some(place), .. }) = calls.last() {
            let sum =
                self.places.entry(function.clone()).or_default().entry(place.clone()).or_default();
            *sum = sum.saturating_add(weight);
        }
        self.add_path(calls.into_iter().map(|call| call.function).collect(), weight);
    }

    pub fn add_path(&mut self, path: Path, weight: u64) {
        if weight > 0 {
            let sum = self.weights.entry(path).or_default();
            *sum = sum.saturating_add(weight);
        }
    }

    pub fn total(&self) -> u64 {
        self.weights.values().copied().fold(0, u64::saturating_add)
    }

    /// In the order of their names.
    pub fn all(&self) -> impl Iterator<Item = (&Path, u64)> {
        self.weights.iter().map(|(path, weight)| (path, *weight))
    }

    /// The greatest own weight comes first.
    pub fn functions(&self) -> Vec<Function> {
        let mut all = HashMap::<&Arc<str>, Function>::new();
        for (path, weight) in self.all() {
            for name in HashSet::<&Arc<str>>::from_iter(path) {
                let function = all.entry(name).or_insert_with(|| self.new_function(name));
                function.total = function.total.saturating_add(weight);
                if path.last() == Some(name) {
                    function.own = function.own.saturating_add(weight);
                }
            }
        }
        let mut all = Vec::from_iter(all.into_values());
        all.sort_by(|a, b| (b.own, b.total, &a.name).cmp(&(a.own, a.total, &b.name)));
        all
    }

    /// The line or address with the most weight of all, with its function and that weight.
    pub fn hottest_place(&self) -> Option<(&str, &str, u64)> {
        let places = self.places.iter().flat_map(|(function, places)| {
            places.iter().map(move |(place, weight)| (&**place, &**function, *weight))
        });
        places.max_by_key(|&(place, function, weight)| (weight, place, function))
    }

    fn new_function(&self, name: &Arc<str>) -> Function {
        let places = self.places.get(name).into_iter().flatten();
        let hottest_place = places
            .max_by_key(|(_, weight)| **weight)
            .map(|(place, weight)| (place.clone(), *weight));
        Function { name: name.clone(), own: 0, total: 0, hottest_place }
    }

    /// At most `count` paths that share no weight, the heaviest first. Each has the weight of all that
    /// it calls, so it ends where the weight spreads out, and need not end in a leaf.
    pub fn hottest(&self, count: usize) -> Vec<(Path, u64)> {
        let mut left = Vec::from_iter(self.all());
        let mut found = Vec::new();
        while found.len() < count && !left.is_empty() {
            let path = follow_heaviest(&left, self.total() / SMALLEST_PART).to_vec();
            let weight =
                weight_of(&Vec::from_iter(left.extract_if(.., |it| it.0.starts_with(&path))));
            found.push((path, weight));
        }
        found.sort_by_key(|(_, weight)| Reverse(*weight));
        found
    }
}

fn weight_of(paths: &[(&Path, u64)]) -> u64 {
    paths.iter().map(|(_, weight)| *weight).fold(0, u64::saturating_add)
}

/// Goes from the root into the heaviest callee, for as long as that outweighs its caller's own work and
/// has a quarter of the weight. Where the paths first part, the `smallest` weight is enough. The paths
/// are sorted, and there is at least one.
fn follow_heaviest<'a>(mut paths: &[(&'a Path, u64)], smallest: u64) -> &'a [Arc<str>] {
    let (all, mut depth) = (weight_of(paths), 0);
    loop {
        let (ending_here, deeper) = paths.split_at(usize::from(paths[0].0.len() == depth));
        let callees = deeper.chunk_by(|a, b| a.0[depth] == b.0[depth]);
        let heaviest = callees.map(|callee| (weight_of(callee), callee)).max_by_key(|it| it.0);
        let here = weight_of(paths);
        let needed = if here >= all - all / 10 { smallest.min(all / 4) } else { all / 4 };
        // A caller that only passes the call on is never the end.
        let needed = needed.min(here).max(weight_of(ending_here));
        match heaviest {
            Some((weight, callee)) if depth == 0 || weight >= needed => paths = callee,
            _ => return &paths[0].0[..depth],
        }
        depth += 1;
    }
}
