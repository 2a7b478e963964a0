//! What a slice's thread did meanwhile: ran, slept, was preempted, allocated.

use super::decode::profile::ThreadState;
use super::event::{Data, Entries};
use crate::encoding::marks;
use crate::vocabulary::hash::KeyMap;
use std::collections::VecDeque;

/// A streaming pass remembers this much of each thread's states.
const RECENT_NANOS: u64 = 2_000_000_000;
const RECENT_CHANGES: usize = 1 << 16;

/// Nanoseconds, and then bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub running: u64,
    pub sleeping: u64,
    pub preempted: u64,
    pub allocated: u64,
}

impl Usage {
    pub fn combine(self, other: Self, how: fn(u64, u64) -> u64) -> Self {
        Self {
            running: how(self.running, other.running),
            sleeping: how(self.sleeping, other.sleeping),
            preempted: how(self.preempted, other.preempted),
            allocated: how(self.allocated, other.allocated),
        }
    }

    pub fn add_time(&mut self, state: ThreadState, nanos: u64) {
        let sum = match state {
            ThreadState::Running => &mut self.running,
            ThreadState::Sleeping => &mut self.sleeping,
            ThreadState::Preempted => &mut self.preempted,
            ThreadState::Gone => return,
        };
        *sum = sum.saturating_add(nanos);
    }
}

/// The bytes that an end's annotations give for its slice.
pub fn allocated(annotations: &Entries) -> Option<u64> {
    annotations.iter().find_map(|(key, value)| match value {
        Data::Uint(bytes) if **key == *marks::ALLOCATED_BYTES => Some(*bytes),
        _ => None,
    })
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

/// The states of each thread. Our own traces give them ahead of the events, so that recent ones are
/// enough. For any other order, make [complete](Self::complete) ones first.
#[derive(Default)]
pub struct Timelines {
    threads: KeyMap<Timeline>,
    is_complete: bool,
    /// Whether an answer has been wrong, or a change has been ignored.
    pub is_inexact: bool,
    next_sweep: u64,
}

impl Timelines {
    /// Takes each change as a time, a thread and a state, in any order.
    pub fn complete(mut changes: Vec<(u64, u64, ThreadState)>) -> Self {
        changes.sort_by_key(|change| change.0);
        let mut all = Self { is_complete: true, ..Self::default() };
        changes.into_iter().for_each(|(time, tid, state)| all.push(time, tid, state));
        all
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.threads.is_empty()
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
            self.threads.retain(|_, it| {
                it.changes
                    .back()
                    .is_none_or(|it| it.state != ThreadState::Gone || it.time >= oldest)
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

    /// The thread's totals up to `time`. Only the difference of two means anything.
    pub fn total(&mut self, tid: u64, time: u64) -> Usage {
        let timeline = self.threads.entry(tid).or_default();
        timeline.last_asked = timeline.last_asked.max(time);
        match timeline.changes.partition_point(|it| it.time <= time).checked_sub(1) {
            Some(last) => timeline.changes[last].total_at(time),
            None => {
                // A thread that has gone for long is forgotten whole.
                self.is_inexact |= timeline.has_forgotten
                    || time.saturating_add(2 * RECENT_NANOS) < self.next_sweep;
                timeline.changes.front().map(|it| it.total).unwrap_or_default()
            }
        }
    }
}
