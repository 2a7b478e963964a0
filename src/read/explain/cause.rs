//! Names the main cause of one slow slice: where its extra time went, and how.
//!
//! Slices with equal causes form a group. So a cause says only as much as would be the same for
//! another slice that was slow for the same reason. The details are the [findings](super::findings).

use super::sums::{ROOT, State, Sums, Tables};
use crate::encoding::marks::STACK_CUT;
use crate::encoding::waits::NOT_SEEN;
use crate::read::top::paths::{Path, is_plumbing};
use crate::vocabulary::hash::{KeyMap, KeySet};
use std::collections::BTreeMap;
use std::sync::Arc;

/// A slice inside is the place of the cause only if it has this share of all the extra time.
const SHARE_OF_A_PLACE: f64 = 1.0 / 3.0;
/// Extra work that is less than this beside the extra wait for a CPU is taken as a result of that
/// wait, such as cold caches. But those do not cost more than a millisecond.
const SHARE_OF_COLD_CACHES: f64 = 0.1;
const MAX_NANOS_OF_COLD_CACHES: f64 = 1e6;
/// With fewer samples, chance would decide which function stands out.
const MIN_SAMPLES: u64 = 8;
/// A function stands out if its share of the extra time passes its typical share by this much.
const RISE_IN_SHARE: f64 = 0.4;
/// Of the functions on one path, only those stand out whose rise is this near the greatest.
const NEAR_THE_GREATEST_RISE: f64 = 0.25;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cause {
    pub place: u64,
    pub kind: Kind,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// There were more slices at the place than there typically are.
    MoreOften,
    /// The thread slept or was blocked there, and the trace does not say in which call.
    Blocked,
    /// The thread was blocked there in the last of these functions, which the others called.
    BlockedIn(Path),
    /// The thread waited for a CPU, wherever it was.
    Preempted,
    /// The task had been woken, and waited to be polled.
    Ready,
    /// The task waited there to be woken.
    Waiting,
    /// The task or span was outside its polls, and no wake-up says why.
    NotPolled,
    /// The time went to a function that typically has far less of it.
    Function(Arc<str>),
    /// The slices at the place took longer, and nothing says why.
    Longer,
    /// The extra time is spread over many of the slices inside.
    Spread,
    /// There were too many causes for each to have a group.
    Various,
}

/// The typical slice.
pub struct Baseline<'a> {
    typical: &'a Sums,
    tables: &'a Tables,
    /// Its mean sampled time, in all and under each function.
    sampled: f64,
    functions: KeyMap<f64>,
    waits: BTreeMap<&'a Path, f64>,
}

impl<'a> Baseline<'a> {
    pub fn new(typical: &'a Sums, tables: &'a Tables) -> Self {
        let functions = time_under_functions(typical, tables);
        let waits = typical.mean_waits(tables);
        Self { typical, tables, sampled: typical.mean_sampled(), functions, waits }
    }

    pub fn cause_of(&self, slow: &Sums) -> Cause {
        let extra = self.extra_at(slow, ROOT);
        let extra_in = |state| slow.mean_in(state) - self.typical.mean_in(state);
        let has_most = |state| extra_in(state) >= extra / 2.0;
        // More work also means more preemption. So that is the cause only if the work was about usual.
        let has_more_work = extra >= self.typical.mean_at(ROOT).total / 2.0
            && extra
                >= MAX_NANOS_OF_COLD_CACHES.min(extra_in(State::Preempted) * SHARE_OF_COLD_CACHES);
        if extra_in(State::Preempted) > extra.max(0.0) && !has_more_work {
            return Cause { place: ROOT, kind: Kind::Preempted };
        }
        if has_most(State::Ready) {
            return Cause { place: ROOT, kind: Kind::Ready };
        }
        let mut place = ROOT;
        while let Some(child) = self.slowest_child(slow, place, extra) {
            place = child;
            if self.is_explained_by_count(slow, place) {
                return Cause { place, kind: Kind::MoreOften };
            }
        }
        let extra_own = slow.mean_at(place).own - self.typical.mean_at(place).own;
        let kind = if has_most(State::Sleeping) {
            self.call_that_blocked(slow, extra_in(State::Sleeping))
                .map_or(Kind::Blocked, Kind::BlockedIn)
        } else if has_most(State::Waiting) {
            Kind::Waiting
        } else if has_most(State::NotPolled) {
            Kind::NotPolled
        } else if let Some(function) = self.function_that_stands_out(slow, extra) {
            Kind::Function(function)
        } else if extra_own < self.extra_at(slow, place) * SHARE_OF_A_PLACE {
            Kind::Spread
        } else {
            Kind::Longer
        };
        Cause { place, kind }
    }

    fn extra_at(&self, slow: &Sums, place: u64) -> f64 {
        slow.mean_at(place).total - self.typical.mean_at(place).total
    }

    /// The child of a place with the most extra time, if that is enough, and more than the place's own.
    fn slowest_child(&self, slow: &Sums, parent: u64, all_extra: f64) -> Option<u64> {
        let children = slow.places.keys().filter(|&&it| self.tables.place(it).parent == parent);
        let extras = children.map(|&child| (self.extra_at(slow, child), child));
        let (extra, child) = extras.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;
        let extra_own = slow.mean_at(parent).own - self.typical.mean_at(parent).own;
        (extra > extra_own && extra >= all_extra * SHARE_OF_A_PLACE).then_some(child)
    }

    /// Whether the additional slices at a place, each of typical length, make half its extra time.
    fn is_explained_by_count(&self, slow: &Sums, place: u64) -> bool {
        let (slow, typical) = (slow.mean_at(place), self.typical.mean_at(place));
        let of_additional = (slow.count - typical.count) * typical.total / typical.count;
        typical.count == 0.0 || of_additional >= (slow.total - typical.total) / 2.0
    }

    /// The call whose waits make at least half of the extra sleep.
    fn call_that_blocked(&self, slow: &Sums, extra_sleep: f64) -> Option<Path> {
        let waits = slow.mean_waits(self.tables).into_iter();
        let extras =
            waits.map(|(call, nanos)| (call, nanos - self.waits.get(call).unwrap_or(&0.0)));
        let (call, extra) = extras.max_by(|a, b| a.1.total_cmp(&b.1))?;
        let is_known = call.last().is_some_and(|function| **function != *NOT_SEEN);
        (is_known && extra >= extra_sleep / 2.0).then(|| call.clone())
    }

    /// The function at which the slice's hot path leaves the typical ones.
    fn function_that_stands_out(&self, slow: &Sums, extra: f64) -> Option<Arc<str>> {
        let extra_sampled = slow.mean_sampled() - self.sampled;
        if slow.samples < MIN_SAMPLES || extra_sampled < extra * SHARE_OF_A_PLACE {
            return None;
        }
        let mut shares = time_under_functions(slow, self.tables);
        shares.retain(|function, nanos| {
            let typical = self.functions.get(function).copied().unwrap_or(0.0);
            *nanos = (*nanos - typical) / extra_sampled;
            *nanos >= 0.5 && *nanos >= typical / self.sampled.max(1.0) + RISE_IN_SHARE
        });
        let stands_out = |function: &u64| shares.contains_key(function);
        let paths = slow.paths.iter().map(|(&id, &nanos)| (nanos, id, self.tables.path(id)));
        let paths = paths.filter(|(.., path)| path.iter().any(stands_out));
        let (.., path) = paths.max_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))?;

        // A stack that is cut lacks its outer functions, so those seem rarer in the typical slices than
        // they are. Hence the typical share is now taken only of the time that is seen on this path.
        let name = |function: &u64| self.tables.function(*function);
        let path = if **name(path.first()?) == *STACK_CUT { &path[1..] } else { path };
        let typical = |function: &u64| self.functions.get(function).copied().unwrap_or(0.0);
        let on_path = path.iter().map(typical).fold(1.0, f64::max);
        let rise = |it: &u64| Some(shares.get(it)?.min(1.0) - typical(it) / on_path);
        let least = path.iter().filter_map(rise).reduce(f64::max)? - NEAR_THE_GREATEST_RISE;
        let stands_out = |function: &u64| rise(function).is_some_and(|rise| rise >= least);

        // What a new function calls stands out too, so the start of such a run is the one to name. But a
        // run from the root says only that the typical slices have no such stack at all.
        let runs = path.chunk_by(|a, b| stands_out(a) == stands_out(b)).enumerate();
        let candidates = runs.filter(|(_, run)| stands_out(&run[0])).map(|(index, run)| {
            let mut own = run.iter().filter(|it| !is_plumbing(name(it)));
            if index == 0 {
                own.next_back().unwrap_or(&run[run.len() - 1])
            } else {
                own.next().unwrap_or(&run[0])
            }
        });
        // Of those with about equal shares, this takes the innermost.
        candidates
            .max_by_key(|function| (shares[function].min(1.0) * 4.0).round() as u64)
            .map(name)
            .cloned()
    }
}

/// The mean sampled time of the paths through each function.
fn time_under_functions(sums: &Sums, tables: &Tables) -> KeyMap<f64> {
    let mut under = KeyMap::<f64>::default();
    for (&path, &nanos) in &sums.paths {
        for function in KeySet::from_iter(tables.path(path).iter().copied()) {
            *under.entry(function).or_default() += sums.mean(nanos);
        }
    }
    under
}
