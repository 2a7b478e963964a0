//! Ranks the places where threads waited.
//!
//! Most waiting is that of threads with nothing to do, and would drown the rest. So a place is *idle*,
//! and kept apart, if it is no lock and one of these holds:
//!
//! - The trace has slices, and the waits are outside them.
//! - Several threads wait there for work, as a pool's do, outside any slice but one for their whole life.
//! - A thread waits there for nearly the whole trace, outside any slice, and not to read or write.

use super::Coverage;
use super::paths::{Path, Paths, crate_of, is_framework, is_plumbing};
use crate::encoding::waits::kind;
use crate::read::decode::sequences::Kind;
use crate::read::model::waits::{Wait, WaitStack};
use crate::read::model::{Analysis, Facts, Model, Outcome, Question, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::Symbol;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::hash::{self, KeyMap};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::io::{Read, Seek};
use std::sync::Arc;

/// A place is the call that blocked and this many of its callers.
const CALLERS_IN_PLACE: usize = 3;
/// No wait that is recorded fits in a shorter slice.
const SHORTEST_SLICE_NANOS: u64 = 1_000_000;
const WAITS_FOR_WORK: [&str; 5] =
    [kind::CONDITION, kind::CHANNEL, kind::PARK, kind::POLL, kind::FUTEX];

/// Whether a function says little about why a thread waited, or woke another.
pub fn is_library(function: &str) -> bool {
    let name = function.trim_start_matches('<');
    let starts = ["parking_lot", "lock_api::", "crossbeam_channel::", "pthread_", "__"];
    is_plumbing(name) || name == "syscall" || starts.iter().any(|start| name.starts_with(start))
}

/// The innermost function of a wait's path and its nearest callers of the program's, the outermost first.
pub fn place_of(path: &[Arc<str>]) -> Path {
    let Some((call, callers)) = path.split_last() else { return Path::new() };
    let mut place: Path = callers.iter().filter(|it| !is_library(it)).cloned().collect();
    place.dedup();
    // The nearest caller may be a framework's, with the program's function inlined in it.
    let nearest = place.pop();
    place.retain(|function| !crate_of(function).is_some_and(is_framework));
    place.extend(nearest);
    place.drain(..place.len().saturating_sub(CALLERS_IN_PLACE));
    place.push(call.clone());
    place
}

/// The waits at one place. Times are in nanoseconds.
#[derive(Default)]
pub struct Sums {
    pub kind: Arc<str>,
    pub count: u64,
    pub nanos: u64,
    pub longest: u64,
    /// By the name of the thread: the time of the waits that it is certain to have ended.
    wakers: BTreeMap<Arc<str>, u64>,
}

impl Sums {
    fn add_wait(&mut self, wait: &Wait) {
        let waker = wait.cause.waker.as_ref().filter(|waker| waker.is_certain);
        let (kind, nanos) = (wait.cause.kind.clone(), wait.nanos());
        let wakers = waker.map(|waker| (waker.name.clone(), nanos)).into_iter().collect();
        self.add(Self { kind, count: 1, nanos, longest: nanos, wakers });
    }

    fn add(&mut self, more: Self) {
        self.kind = more.kind;
        self.count += more.count;
        self.nanos = self.nanos.saturating_add(more.nanos);
        self.longest = self.longest.max(more.longest);
        for (name, nanos) in more.wakers {
            let sum = self.wakers.entry(name).or_default();
            *sum = sum.saturating_add(nanos);
        }
    }

    /// Each with the time of the waits that it ended, the most first.
    pub fn wakers(&self) -> Vec<(&str, u64)> {
        let mut wakers = Vec::from_iter(self.wakers.iter().map(|(name, nanos)| (&**name, *nanos)));
        wakers.sort_by_key(|(_, nanos)| Reverse(*nanos));
        wakers
    }
}

/// Where waits were.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// From [`place_of`].
    pub calls: Path,
    /// The innermost slice around them. It tells apart the functions that were inlined in one caller.
    pub slice: Option<Arc<str>>,
}

#[derive(Default)]
pub struct Places {
    pub busy: BTreeMap<Place, Sums>,
    pub idle: BTreeMap<Place, Sums>,
}

/// What the innermost slice around a wait is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Setting {
    NoSlice,
    /// It lasts for most of the trace.
    LongSlice,
    Work,
}

/// The waits of one trace that have the same stack, setting and slice.
#[derive(Default)]
struct Group {
    sums: Sums,
    /// How long each thread waited.
    threads: KeyMap<u64>,
}

impl Group {
    fn is_idle(&self, setting: Setting, has_slices: bool, trace_nanos: u64) -> bool {
        let kind = &*self.sums.kind;
        let is_pool = WAITS_FOR_WORK.contains(&kind) && self.threads.len() > 1;
        let is_lifelong = self.threads.values().any(|&nanos| nanos >= trace_nanos / 10 * 9);
        match (setting, kind) {
            (Setting::Work, _) | (_, kind::LOCK) => false,
            (Setting::LongSlice, _) => is_pool,
            (Setting::NoSlice, kind::READ | kind::WRITE) => has_slices,
            (Setting::NoSlice, _) => has_slices || is_pool || is_lifelong,
        }
    }
}

/// Adds the waits of a whole trace, or else those inside the slices of one name. Only those that are
/// not idle go in `paths`.
pub fn add(
    mut trace: impl Read + Seek,
    inside: Option<&str>,
    paths: &mut Paths,
    places: &mut Places,
    coverage: &mut Coverage,
) -> Result<()> {
    let name = inside.map(str::to_owned);
    let question = Question { name, means_polls: true, wants_stacks: true, ..Question::default() };
    let mut model = Model::new(question);
    let answer = model.run(&mut trace, Enclosing::default)?;
    let (enclosing, Facts { waits, samples, .. }) = (&answer.analysis, model.facts());
    let trace_nanos =
        answer.end.saturating_sub(answer.start.min(waits.earliest().unwrap_or(u64::MAX)));

    let mut groups = HashMap::<(WaitStack, Setting, Option<Symbol>), Group>::new();
    for thread in Vec::from_iter(waits.threads()) {
        waits.each(thread, 0..u64::MAX, |wait| {
            let innermost = enclosing.shortest.get(&key_of(&wait)).copied();
            let setting = match innermost {
                None if inside.is_some() => return,
                None => Setting::NoSlice,
                Some((nanos, _)) if inside.is_none() && nanos > trace_nanos / 2 => {
                    Setting::LongSlice
                }
                Some(_) => Setting::Work,
            };
            let slice = innermost.map(|(_, slice)| slice);
            let group = groups.entry((wait.cause.stack.clone(), setting, slice)).or_default();
            group.sums.add_wait(&wait);
            let of_thread = group.threads.entry(thread).or_default();
            *of_thread = of_thread.saturating_add(wait.nanos());
        });
    }
    waits.check().map_err(Error::Read)?;

    let is_idle =
        |setting, group: &Group| group.is_idle(setting, enclosing.slices > 0, trace_nanos);
    // Then there is nothing for them to drown.
    let are_all_idle = groups.iter().all(|((_, setting, _), group)| is_idle(*setting, group));
    for ((stack, setting, slice), group) in groups {
        let path = stack.path(&samples.stacks);
        let label =
            |it: Symbol| answer.groups.label(it.or_other(), &answer.names, &answer.categories);
        let place = Place { calls: place_of(&path), slice: slice.map(|it| label(it).0) };
        if is_idle(setting, &group) && !are_all_idle {
            places.idle.entry(place).or_default().add(group.sums);
        } else {
            paths.add_path(path, group.sums.nanos);
            places.busy.entry(place).or_default().add(group.sums);
        }
    }
    coverage.has_data |= !waits.is_empty();
    coverage.slices += enclosing.slices;
    coverage.warnings = answer.warnings;
    Ok(())
}

fn key_of(wait: &Wait) -> u64 {
    hash::combine(hash::combine(0, wait.thread), wait.times.start)
}

/// Finds the waits that are inside the slices which have the name.
#[derive(Default)]
struct Enclosing {
    /// By the key of the wait: the duration and the group of the shortest slice around it.
    shortest: KeyMap<(u64, Symbol)>,
    /// How many there are, not counting those inside another.
    slices: u64,
}

impl Analysis for Enclosing {
    /// Whether a slice around it has the name.
    type Open = bool;

    fn open(&mut self, _: &Edge, _: Option<Symbol>, outer: &[Open<bool>]) -> bool {
        outer.last().is_some_and(|parent| parent.state || parent.begin.is_marked)
    }

    fn close(&mut self, slice: &Slice, is_nested: bool, _: &mut [Open<bool>], facts: &mut Facts) {
        if !(slice.begin.is_marked || is_nested)
            || slice.begin.kind != Kind::Begin
            || slice.outcome == Outcome::Moved
        {
            return;
        }
        self.slices += u64::from(!is_nested);
        let nanos = slice.duration();
        if let Some(thread) = slice.thread.filter(|_| nanos >= SHORTEST_SLICE_NANOS) {
            facts.waits.each(thread, slice.begin.time..slice.end, |wait| {
                let this = (nanos, slice.begin.group);
                let shortest = self.shortest.entry(key_of(&wait)).or_insert(this);
                if nanos < shortest.0 {
                    *shortest = this;
                }
            });
        }
    }
}
