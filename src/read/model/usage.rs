//! What a slice's thread did meanwhile: ran, slept, was preempted, allocated.

use crate::read::decode::profile::ThreadState;
use crate::vocabulary::hash::KeyMap;
use std::collections::VecDeque;

/// A streaming pass remembers this much of each thread's states.
const RECENT_NANOS: u64 = 2_000_000_000;
const RECENT_CHANGES: usize = 1 << 16;

/// Which figures of a [`Usage`] a trace gives.
#[derive(Clone, Copy, Debug, Default)]
pub struct Known {
    pub states: bool,
    pub allocations: bool,
    /// Whether there is a task whose every wake-up is known, and whether there is one with a gap.
    pub ready: bool,
    pub lacks_ready: bool,
}

impl Known {
    pub fn or(self, other: Self) -> Self {
        Self {
            states: self.states || other.states,
            allocations: self.allocations || other.allocations,
            ready: self.ready || other.ready,
            lacks_ready: self.lacks_ready || other.lacks_ready,
        }
    }
}

/// Times are in nanoseconds, and `allocated` is in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub running: u64,
    pub sleeping: u64,
    pub preempted: u64,
    pub allocated: u64,
    /// Only for the life of a task: the time from its wake-ups to its polls.
    pub ready: u64,
}

impl Usage {
    pub fn combine(self, other: Self, how: fn(u64, u64) -> u64) -> Self {
        Self {
            running: how(self.running, other.running),
            sleeping: how(self.sleeping, other.sleeping),
            preempted: how(self.preempted, other.preempted),
            allocated: how(self.allocated, other.allocated),
            ready: how(self.ready, other.ready),
        }
    }

    pub fn add(&mut self, more: Self) {
        *self = self.combine(more, u64::saturating_add);
    }

    fn add_time(&mut self, state: ThreadState, nanos: u64) {
        let sum = match state {
            ThreadState::Running => &mut self.running,
            ThreadState::Sleeping => &mut self.sleeping,
            ThreadState::Preempted => &mut self.preempted,
            ThreadState::Gone => return,
        };
        *sum = sum.saturating_add(nanos);
    }
}

#[derive(Clone, Copy)]
struct Change {
    time: u64,
    state: ThreadState,
    /// Up to `time`.
    total: Usage,
}

impl Change {
    fn total_at(&self, time: u64) -> Usage {
        let mut total = self.total;
        total.add_time(self.state, time - self.time);
        total
    }
}

#[derive(Default)]
struct Timeline {
    changes: VecDeque<Change>,
    has_forgotten: bool,
    last_asked: u64,
}

/// The states of each thread. Our own traces give them ahead of the events, so a pass needs only the
/// recent ones. Any other order needs [complete](Self::complete) timelines.
#[derive(Default)]
pub struct Timelines {
    threads: KeyMap<Timeline>,
    is_complete: bool,
    /// Whether an answer has been wrong, or a change has been ignored.
    pub is_inexact: bool,
    next_sweep: u64,
    /// How long each thread ran that has been forgotten. `None` in a running recording, which may
    /// have any number of threads.
    running_of_forgotten: Option<KeyMap<u64>>,
}

impl Timelines {
    /// Takes each change as a time, a thread and a state, in any order.
    pub fn complete(mut changes: Vec<(u64, u64, ThreadState)>) -> Self {
        changes.sort_by_key(|change| change.0);
        let mut all = Self { is_complete: true, ..Self::default() };
        changes.into_iter().for_each(|(time, tid, state)| all.push(time, tid, state));
        all
    }

    pub fn is_empty(&self) -> bool {
        self.threads.values().all(|timeline| timeline.changes.is_empty())
    }

    /// Before a pass: forgets what an earlier one left, unless it is complete.
    pub fn restart(&mut self) {
        if !self.is_complete {
            *self = Self { running_of_forgotten: Some(KeyMap::default()), ..Self::default() };
        }
    }

    /// Whether a pass gave answers that complete timelines would mend.
    pub fn needs_completing(&self) -> bool {
        self.is_inexact && !self.is_complete
    }

    /// Each thread, and how long it had run by the `end` of the trace. An id that was used again
    /// can come twice.
    pub fn running_times(&self, end: u64) -> impl Iterator<Item = (u64, u64)> {
        let remembered = self.threads.iter().filter_map(move |(&tid, timeline)| {
            let last = timeline.changes.back()?;
            Some((tid, last.total_at(end.max(last.time)).running))
        });
        remembered
            .chain(self.running_of_forgotten.iter().flatten().map(|(&tid, &time)| (tid, time)))
    }

    pub fn add(&mut self, time: u64, tid: u64, state: ThreadState) {
        if self.is_complete {
            return;
        }
        self.push(time, tid, state);
        let oldest = time.saturating_sub(RECENT_NANOS);
        let Timeline { changes, has_forgotten, .. } = self.threads.entry(tid).or_default();
        while changes.len() > RECENT_CHANGES || changes.get(1).is_some_and(|it| it.time < oldest) {
            *has_forgotten = changes.pop_front().is_some();
        }
        if time >= self.next_sweep {
            self.threads.retain(|tid, timeline| match timeline.changes.back() {
                Some(last) if last.state == ThreadState::Gone && last.time < oldest => {
                    if let Some(forgotten) = &mut self.running_of_forgotten {
                        let running = forgotten.entry(*tid).or_default();
                        *running = running.saturating_add(last.total.running);
                    }
                    false
                }
                _ => true,
            });
            self.next_sweep = time.saturating_add(RECENT_NANOS);
        }
    }

    fn push(&mut self, time: u64, tid: u64, state: ThreadState) {
        let timeline = self.threads.entry(tid).or_default();
        let last = timeline.changes.back();
        self.is_inexact |= time < timeline.last_asked;
        match last {
            Some(last) if time < last.time => self.is_inexact = true,
            _ => timeline.changes.push_back(Change {
                time,
                state,
                total: last.map(|it| it.total_at(time)).unwrap_or_default(),
            }),
        }
    }

    /// The thread's totals from its first state up to `time`. `None` if it had no state by then.
    pub fn total(&mut self, tid: u64, time: u64) -> Option<Usage> {
        let timeline = self.threads.entry(tid).or_default();
        timeline.last_asked = timeline.last_asked.max(time);
        match timeline.changes.partition_point(|it| it.time <= time).checked_sub(1) {
            Some(last) => Some(timeline.changes[last].total_at(time)),
            None => {
                // A thread that has gone for long is forgotten whole.
                self.is_inexact |= timeline.has_forgotten
                    || time.saturating_add(2 * RECENT_NANOS) < self.next_sweep;
                timeline.changes.front().filter(|_| timeline.has_forgotten).map(|it| it.total)
            }
        }
    }
}
