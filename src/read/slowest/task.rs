//! Says why a task took long: who ended its longest wait, and what kept it from its worker.
//!
//! The model gives each life its polls, and so the gaps between them. One more pass then looks at what
//! lay around the two longest gaps on other tracks.

use super::find::Found;
use crate::encoding::schema::field::track_event;
use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload, each_field};
use crate::read::decode::sequences::{Kind, RawEvent};
use crate::read::decode::tracks::{Described, Tracks};
use crate::read::event::TrackInfo;
use crate::read::model::tasks::{Poll, Polls};
use crate::read::model::usage::Usage;
use crate::read::model::{Analysis, Answer, Facts, Outcome, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::{Symbol, Symbols};
use crate::read::top::paths::Paths;
use crate::read::top::time::Sampled;
use crate::vocabulary::hash::KeyMap;
use std::cmp::Reverse;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

const SLICES_SHOWN: usize = 3;

/// How the life of a task or a span was spent. Times are in nanoseconds.
pub struct TaskTimes {
    pub polls: u64,
    pub polling: u64,
    /// Unless `ready` is known, this includes it.
    pub waiting: u64,
    /// The part of `waiting` that no recorded wake-up ended, and that so may have been no wait.
    pub without_wake_up: u64,
    pub ready: Option<u64>,
    pub longest_wait: Option<Wait>,
    pub longest_ready: Option<Ready>,
}

pub struct Wait {
    pub nanos: u64,
    /// `None` if the trace has no wake-up for it.
    pub waker: Option<Waker>,
}

pub struct Waker {
    pub thread: Arc<TrackInfo>,
    /// The slices that the thread was in, the innermost first.
    pub slices: Vec<Arc<str>>,
}

/// What the thread of the next poll did while the task was ready.
pub struct Ready {
    pub nanos: u64,
    pub worker: Arc<TrackInfo>,
    /// The names of its slices, with their part of that time, the largest first.
    pub slices: Vec<(Arc<str>, u64)>,
    pub split: Option<Usage>,
    pub paths: Paths,
}

/// The two longest gaps of one life, and what the pass has found around them.
#[derive(Default)]
struct Gaps {
    /// Its length, and the flow of the wake-up that ended it.
    wait: Option<(u64, Option<u64>)>,
    /// The track of that wake-up, and the groups of the slices around it.
    waker: Option<(u64, Vec<Symbol>)>,
    /// The poll for which the task was ready longest.
    late_poll: Option<Poll>,
    on_worker: HashMap<Symbol, u64>,
    worker_states: Option<Usage>,
}

impl Gaps {
    fn of(life: &Slice) -> Self {
        let Some(polls) = life.polls.as_deref().filter(|it| it.count > 0 && it.are_all_listed())
        else {
            return Self::default();
        };
        let late_poll = polls.listed[1..].iter().max_by_key(|poll| poll.wake_up.ready);
        let late_poll = late_poll.filter(|poll| poll.wake_up.ready > Some(0)).cloned();
        Self { wait: longest_wait(life, polls), late_poll, ..Self::default() }
    }
}

fn ready_before(poll: &Poll) -> Range<u64> {
    poll.times.start.saturating_sub(poll.wake_up.ready.unwrap_or(0))..poll.times.start
}

fn longest_wait(life: &Slice, polls: &Polls) -> Option<(u64, Option<u64>)> {
    let (mut waits, mut since) = (Vec::new(), life.begin.time);
    for (number, poll) in polls.listed.iter().enumerate() {
        // A poll for the sake of another future does not end the wait, and is no part of it.
        let was_not_woken = poll.wake_up.ready == Some(0) && poll.wake_up.flow.is_none();
        if was_not_woken && number + 1 < polls.listed.len() {
            since = since.saturating_add(poll.times.end - poll.times.start);
            continue;
        }
        // The life of a task begins with its first poll, but a span may wait for its first entry.
        waits.push((ready_before(poll).start.saturating_sub(since), poll.wake_up.flow));
        since = poll.times.end;
    }
    waits.push((life.end.saturating_sub(since), None));
    waits.into_iter().max_by_key(|(nanos, _)| *nanos)
}

/// Looks at the surroundings of the gaps of the lives that were found.
pub struct Surroundings {
    /// In the order of the found slices.
    gaps: Vec<Gaps>,
    /// These give places in `gaps`: by the flow of a wake-up, by the index of its instant, and by the
    /// track of a late poll.
    by_flow: KeyMap<Vec<usize>>,
    by_instant: KeyMap<Vec<usize>>,
    by_worker: KeyMap<Vec<usize>>,
    tracks: Tracks,
}

impl Surroundings {
    /// Whether any of the slices needs this pass.
    pub fn is_needed(found: &[Found]) -> bool {
        found.iter().any(|it| it.slice.polls.as_ref().is_some_and(|polls| polls.count > 0))
    }

    pub fn new(found: &[Found]) -> Self {
        let gaps = Vec::from_iter(found.iter().map(|found| Gaps::of(&found.slice)));
        let (mut by_flow, mut by_worker) =
            (KeyMap::<Vec<usize>>::default(), KeyMap::<Vec<usize>>::default());
        for (place, gaps) in gaps.iter().enumerate() {
            if let Some((_, Some(flow))) = gaps.wait {
                by_flow.entry(flow).or_default().push(place);
            }
            if let Some(poll) = &gaps.late_poll {
                by_worker.entry(poll.track).or_default().push(place);
            }
        }
        Self { gaps, by_flow, by_instant: KeyMap::default(), by_worker, tracks: Tracks::default() }
    }
}

impl Analysis for Surroundings {
    type Open = ();

    fn see_edge(&mut self, edge: &Edge, event: &RawEvent<'_>, _: &Symbols) -> Decoded<()> {
        if edge.kind != Kind::Instant {
            return Ok(());
        }
        each_field(event.body, |number, payload| {
            if let (track_event::FLOW_IDS, Payload::Fixed64(flow)) = (number, payload)
                && let Some(places) = self.by_flow.remove(&flow)
            {
                self.by_instant.insert(edge.index as u64, places);
            }
            Ok(())
        })
    }

    fn see_track(&mut self, described: Described<'_>) -> Decoded<()> {
        self.tracks.describe(described)
    }

    fn open(&mut self, _: &Edge, _: Option<Symbol>, _: &[Open<()>]) {}

    fn close(&mut self, slice: &Slice, (): (), outer: &mut [Open<()>], facts: &mut Facts) {
        for place in self.by_instant.remove(&(slice.begin.index as u64)).unwrap_or_default() {
            let around = outer.iter().rev().map(|open| open.begin.group);
            self.gaps[place].waker = Some((slice.track, around.collect()));
        }
        for &place in self.by_worker.get(&slice.track).into_iter().flatten() {
            let Gaps { late_poll: Some(poll), on_worker, worker_states, .. } =
                &mut self.gaps[place]
            else {
                continue;
            };
            let ready = ready_before(poll);
            let overlap =
                slice.end.min(ready.end).saturating_sub(slice.begin.time.max(ready.start));
            let is_recursive = || outer.iter().any(|open| open.begin.group == slice.begin.group);
            if overlap > 0 && slice.outcome != Outcome::Moved && !is_recursive() {
                *on_worker.entry(slice.begin.group).or_default() += overlap;
            }
            if let Some(thread) = poll.thread.filter(|_| poll.index == slice.begin.index) {
                let [before, after] =
                    [ready.start, ready.end].map(|it| facts.timelines.total(thread, it));
                *worker_states = after
                    .zip(before)
                    .map(|(after, before)| after.combine(before, u64::saturating_sub));
            }
        }
    }
}

/// `None` unless `life`, which is at `place` among the found slices, has polls.
pub fn times(
    life: &Slice,
    place: usize,
    answer: &mut Answer<Surroundings>,
    facts: &mut Facts,
) -> Option<TaskTimes> {
    let polls = life.polls.as_deref().filter(|polls| polls.count > 0)?;
    let Answer {
        analysis: Surroundings { gaps, tracks, .. },
        groups,
        names,
        categories,
        known,
        ..
    } = answer;
    let gaps = std::mem::take(&mut gaps[place]);
    let name_of = |group: Symbol| groups.label(group.or_other(), names, categories).0;

    let waker = gaps.waker.map(|(track, around)| Waker {
        thread: tracks.resolve(track),
        slices: around.into_iter().map(name_of).collect(),
    });
    let longest_ready = gaps.late_poll.map(|poll| {
        let times = ready_before(&poll);
        let nanos = times.end - times.start;
        let mut slices =
            Vec::from_iter(gaps.on_worker.into_iter().map(|(it, its)| (name_of(it), its)));
        slices.sort_by_key(|(name, nanos)| (Reverse(*nanos), name.clone()));
        slices.truncate(SLICES_SHOWN);
        let (mut sampled, mut paths) = (Sampled::default(), Paths::default());
        if let Some(thread) = poll.thread.filter(|_| !facts.samples.is_empty()) {
            let running = gaps.worker_states.map(|states| states.running);
            sampled.add_stretches([(thread, times)], running, &mut facts.samples);
            sampled.add_to(&mut paths, &facts.samples.stacks);
        }
        Ready {
            nanos,
            worker: tracks.resolve(poll.track),
            slices,
            split: gaps.worker_states,
            paths,
        }
    });
    let ready = (known.ready && life.known.ready).then_some(life.usage.ready);
    Some(TaskTimes {
        polls: polls.count,
        polling: polls.nanos,
        waiting: life.duration().saturating_sub(polls.nanos).saturating_sub(ready.unwrap_or(0)),
        without_wake_up: polls.time_unexplained(life.duration()),
        ready,
        longest_wait: gaps.wait.map(|(nanos, _)| Wait { nanos, waker }),
        longest_ready,
    })
}
