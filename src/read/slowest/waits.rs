//! Says where a slice was blocked, who woke it, and what that thread had been doing.
//!
//! A waker's own stack is taken when it unlocks, by which time the slow work has returned. So the
//! culprit is found in the waker's slices, samples and waits during the wait.

use super::find::Found;
use crate::read::decode::sequences::Kind;
use crate::read::model::waits::{Wait, WaitStack};
use crate::read::model::{Analysis, Answer, Facts, Outcome, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::Symbol;
use crate::read::top::paths::{Path, Paths};
use crate::read::top::time::Sampled;
use crate::read::top::waits::place_of;
use crate::vocabulary::hash::KeyMap;
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::Arc;

const PLACES_SHOWN: usize = 3;
/// How far to follow wakers that were blocked themselves.
const LONGEST_CHAIN: usize = 3;

/// The waits at one place. Times are in nanoseconds.
pub struct Blocked {
    pub nanos: u64,
    pub count: u64,
    pub is_finished: bool,
    pub kind: Arc<str>,
    /// It ends in the call that blocked.
    pub path: Path,
    /// The innermost slice around the longest of them, and who ended that one.
    pub slice: Option<Arc<str>>,
    pub waker: Option<Waker>,
    longest: Wait,
}

pub struct Waker {
    pub name: Arc<str>,
    pub tid: u64,
    pub is_certain: bool,
    /// Empty if it ended the wait by exiting.
    pub path: Path,
    /// The wait that it ended.
    pub times: Range<u64>,
    /// The slices that it was in at the wake, the innermost first.
    pub slices: Vec<Arc<str>>,
    /// A slice that took most of the wait, and had ended by the wake.
    pub after_slice: Option<Arc<str>>,
    /// Where its running time went during the wait.
    pub ran: Paths,
    /// How long it waited for a CPU during the wait, if the trace has its states.
    pub preempted: Option<u64>,
    /// Where it was blocked itself, if that took most of the wait.
    pub blocked: Option<Box<Blocked>>,
    thread: u64,
}

fn overlap(a: &Range<u64>, b: &Range<u64>) -> u64 {
    a.end.min(b.end).saturating_sub(a.start.max(b.start))
}

/// The places where each of the slices waited longest. They and their wakers still lack their slices.
pub fn of_slices(found: &[Found], facts: &mut Facts) -> Vec<Vec<Blocked>> {
    let of_slice = |Found { slice, .. }: &Found| {
        by_place(facts.waits.inside(slice.stretches()), PLACES_SHOWN, LONGEST_CHAIN, facts)
    };
    found.iter().map(of_slice).collect()
}

/// At most `count` places, the longest first.
fn by_place(waits: Vec<Wait>, count: usize, chain: usize, facts: &mut Facts) -> Vec<Blocked> {
    let mut by_stack = HashMap::<WaitStack, Vec<Wait>>::new();
    for wait in waits {
        by_stack.entry(wait.cause.stack.clone()).or_default().push(wait);
    }
    let mut places = BTreeMap::<Path, Vec<Wait>>::new();
    for (stack, waits) in by_stack {
        places.entry(place_of(&stack.path(&facts.samples.stacks))).or_default().extend(waits);
    }
    let total = |waits: &[Wait]| waits.iter().map(Wait::nanos).fold(0, u64::saturating_add);
    let mut places = Vec::from_iter(places.into_values());
    places.sort_by_cached_key(|waits| Reverse(total(waits)));
    let describe = |waits: Vec<Wait>| {
        let longest = waits.iter().max_by_key(|wait| (wait.nanos(), wait.times.start))?;
        Some(Blocked {
            nanos: total(&waits),
            count: waits.len() as u64,
            is_finished: waits.iter().all(|wait| wait.cause.is_finished),
            kind: longest.cause.kind.clone(),
            path: longest.cause.stack.path(&facts.samples.stacks),
            slice: None,
            waker: waker_of(longest, chain, facts),
            longest: longest.clone(),
        })
    };
    places.into_iter().take(count).filter_map(describe).collect()
}

fn waker_of(wait: &Wait, chain: usize, facts: &mut Facts) -> Option<Waker> {
    let (waker, times) = (wait.cause.waker.as_ref()?, &wait.times);
    let (mut sampled, mut ran) = (Sampled::default(), Paths::default());
    sampled.add_stretches([(waker.thread, times.clone())], None, &mut facts.samples);
    sampled.add_to(&mut ran, &facts.samples.stacks);

    let mut own_waits = Vec::new();
    if chain > 1 {
        facts.waits.each(waker.thread, 0..times.end, |own| {
            own_waits.extend((own.times.end > times.start).then(|| own.cut_to(times)));
        });
    }
    let blocked = by_place(own_waits, 1, chain - 1, facts).pop();
    let path = waker.stack.map(|id| WaitStack::Declared(id).path(&facts.samples.stacks));
    Some(Waker {
        name: waker.name.clone(),
        tid: waker.tid,
        is_certain: waker.is_certain,
        path: path.unwrap_or_default(),
        times: times.clone(),
        slices: Vec::new(),
        after_slice: None,
        ran,
        preempted: None,
        blocked: blocked.filter(|it| it.nanos > wait.nanos() / 2).map(Box::new),
        thread: waker.thread,
    })
}

/// Visits each place, also those further along a chain of wakers, always in the same order.
fn each_blocked(all: &mut [Vec<Blocked>], mut visit: impl FnMut(&mut Blocked)) {
    for first in all.iter_mut().flatten() {
        let mut next = Some(first);
        while let Some(blocked) = next {
            visit(blocked);
            next = blocked.waker.as_mut().and_then(|waker| waker.blocked.as_deref_mut());
        }
    }
}

/// What a pass finds of one thread's slices, as their groups.
#[derive(Clone)]
struct Around {
    /// For a waker, the wait that it ended. For a waiter, only the moment at which it blocked.
    times: Range<u64>,
    /// Those that were open at the end of that time, each with its start and its depth.
    open: Vec<(u64, usize, Symbol)>,
    /// Those that had ended, with their part of the wait, and the smallest depth of any.
    ended: HashMap<Symbol, (u64, Reverse<usize>)>,
    /// How long a waker waited for a CPU in that time.
    preempted: Option<u64>,
}

impl Around {
    /// The innermost first.
    fn still_open(mut self) -> impl Iterator<Item = Symbol> {
        self.open.sort_by_key(|&(start, depth, _)| Reverse((start, depth)));
        self.open.into_iter().map(|(.., group)| group)
    }

    /// The slice that had ended and took most of the time, if there is one.
    fn main_work(&self) -> Option<Symbol> {
        let (group, (nanos, _)) = self.ended.iter().max_by_key(|(_, part)| **part)?;
        (*nanos > (self.times.end - self.times.start) / 2).then_some(*group)
    }
}

/// Finds the slices of the threads that waited, and of their wakers.
#[derive(Clone, Default)]
pub struct SlicesAround {
    /// In the order of [`each_blocked`], with each waiter before its waker.
    around: Vec<Around>,
    /// By thread: places in `around`.
    by_thread: KeyMap<Vec<usize>>,
    /// The wakers whose states are still to be read: the time of the wake, the thread and the place in
    /// `around`. The earliest is last. A pass remembers only recent states, so it reads them on its way.
    without_states: Vec<(u64, u64, usize)>,
}

impl SlicesAround {
    /// `None` if there is no wait.
    pub fn new(all: &mut [Vec<Blocked>]) -> Option<Self> {
        let mut new = Self::default();
        each_blocked(all, |Blocked { longest, waker, .. }| {
            new.ask(longest.thread, longest.times.start..longest.times.start);
            if let Some(waker) = waker {
                new.without_states.push((waker.times.end, waker.thread, new.around.len()));
                new.ask(waker.thread, waker.times.clone());
            }
        });
        new.without_states.sort_by_key(|&waker| Reverse(waker));
        (!new.around.is_empty()).then_some(new)
    }

    fn ask(&mut self, thread: u64, times: Range<u64>) {
        self.by_thread.entry(thread).or_default().push(self.around.len());
        self.around.push(Around {
            times,
            open: Vec::new(),
            ended: HashMap::new(),
            preempted: None,
        });
    }
}

impl Analysis for SlicesAround {
    type Open = ();

    fn open(&mut self, _: &Edge, _: Option<Symbol>, _: &[Open<()>]) {}

    fn close(&mut self, slice: &Slice, (): (), outer: &mut [Open<()>], facts: &mut Facts) {
        while let Some((_, thread, place)) = self.without_states.pop_if(|it| it.0 <= slice.end) {
            let Around { times, preempted, .. } = &mut self.around[place];
            let [before, after] =
                [times.start, times.end].map(|it| facts.timelines.total(thread, it));
            *preempted = after
                .zip(before)
                .map(|(after, before)| after.preempted.saturating_sub(before.preempted));
        }
        let is_slice = slice.begin.kind == Kind::Begin && slice.outcome != Outcome::Moved;
        let places = slice.thread.filter(|_| is_slice).and_then(|it| self.by_thread.get(&it));
        let (own_times, group) = (slice.begin.time..slice.end, slice.begin.group);
        for &place in places.into_iter().flatten() {
            let Around { times, open, ended, .. } = &mut self.around[place];
            if own_times.contains(&times.end) {
                open.push((own_times.start, outer.len(), group));
            } else if overlap(times, &own_times) > 0
                && outer.iter().all(|it| it.begin.group != group)
            {
                let (nanos, depth) = ended.entry(group).or_insert((0, Reverse(outer.len())));
                *nanos += overlap(times, &own_times);
                *depth = Reverse(outer.len()).max(*depth);
            }
        }
    }
}

/// Gives the places and their wakers the slices that a pass has found.
pub fn add_slices(all: &mut [Vec<Blocked>], answer: Answer<SlicesAround>) {
    let Answer { analysis, groups, names, categories, .. } = answer;
    let name_of = |group: Symbol| groups.label(group.or_other(), &names, &categories).0;
    let mut found = analysis.around.into_iter();
    each_blocked(all, |blocked| {
        blocked.slice = found.next().and_then(|it| it.still_open().next()).map(name_of);
        if let Some(waker) = &mut blocked.waker
            && let Some(around) = found.next()
        {
            waker.preempted = around.preempted;
            waker.after_slice = around.main_work().map(name_of);
            waker.slices = around.still_open().map(name_of).collect();
        }
    });
}
