//! Gives the life of a task or a span the figures of its polls.
//!
//! A life lies on a lane and has no thread. Its polls are slices on threads, with the same correlation
//! id. They add up here as they close, and the pairer closes lives only some time after the slices of
//! threads. Should a poll come later still, the next pass holds all lives back until the end.

use super::usage::{Known, Usage};
use crate::vocabulary::hash::KeyMap;
use std::ops::Range;

/// Of a task with more polls, only the longest are listed.
const MAX_LISTED_POLLS: usize = 1 << 16;
/// Polls wait for their life to be read, but a filter may have left it out. Only this many tasks wait.
const MAX_TASKS_WITHOUT_LIFE: usize = 1 << 18;

/// What the begin of a poll says of the time before it.
#[derive(Clone, Copy, Default)]
pub struct WakeUp {
    /// Nanoseconds from the wake-up to the poll. `None` if the trace does not say.
    pub ready: Option<u64>,
    /// The flow that leads from the wake-up to the poll.
    pub flow: Option<u64>,
}

#[derive(Clone)]
pub struct Poll {
    pub times: Range<u64>,
    /// The index of its begin among the edges.
    pub index: usize,
    pub track: u64,
    /// Only where the trace has a profile.
    pub thread: Option<u64>,
    pub wake_up: WakeUp,
}

/// The polls of one life, or the entries of a span.
#[derive(Default)]
pub struct Polls {
    pub count: u64,
    /// The time in them.
    pub nanos: u64,
    /// In the order of time. It is empty unless the question wants stacks.
    pub listed: Vec<Poll>,
    pub usage: Usage,
    pub known: Known,
    /// How many do not say how long the task was ready.
    without_ready: u64,
    /// When the earliest began, and what it says of the time before, which is no part of the life.
    first: Option<(u64, Option<u64>)>,
    has_life: bool,
}

impl Polls {
    /// Whether `listed` has every poll.
    pub fn are_all_listed(&self) -> bool {
        self.listed.len() as u64 == self.count
    }

    /// The time between the polls that is known to be a wait: that before a recorded wake-up.
    pub fn time_waiting(&self) -> u64 {
        let was_woken = |Poll { wake_up, .. }: &Poll| {
            wake_up.ready.is_some_and(|nanos| nanos > 0 || wake_up.flow.is_some())
        };
        let Some(last) = self.listed.iter().rposition(was_woken) else { return 0 };
        let until_last = self.listed[last].times.start - self.listed[0].times.start;
        let from_last = self.listed[last..].iter().map(|it| it.times.end - it.times.start);
        let polling = self.nanos.saturating_sub(from_last.fold(0, u64::saturating_add));
        until_last.saturating_sub(polling).saturating_sub(self.usage.ready)
    }

    /// The time of a life of this duration in which it was not polled, ready or known to wait. The
    /// thread of a span may have been preempted outside it, or the span kept after its work.
    pub fn time_unexplained(&self, life: u64) -> u64 {
        [self.nanos, self.usage.ready, self.time_waiting()]
            .into_iter()
            .fold(life, u64::saturating_sub)
    }
}

#[derive(Default)]
pub struct Tasks {
    /// By correlation id, until the life closes.
    open: KeyMap<Polls>,
    without_life: usize,
    lists_polls: bool,
    /// The latest end of a life that has closed.
    closed_until: u64,
    /// Whether a poll may have missed its life.
    pub is_inexact: bool,
}

impl Tasks {
    pub fn new(lists_polls: bool) -> Self {
        Self { lists_polls, ..Self::default() }
    }

    /// Call this when the begin of a life is read.
    pub fn expect_life(&mut self, id: u64) {
        let polls = self.open.entry(id).or_default();
        self.without_life -= usize::from(polls.count > 0 && !polls.has_life);
        polls.has_life = true;
    }

    pub fn add_poll(&mut self, id: u64, poll: Poll, usage: Usage, known: Known) {
        let Poll { ref times, wake_up, .. } = poll;
        if self.without_life == MAX_TASKS_WITHOUT_LIFE {
            self.open.retain(|_, polls| polls.has_life);
            self.without_life = 0;
        }
        let polls = self.open.entry(id).or_default();
        if !polls.has_life {
            self.without_life += usize::from(polls.count == 0);
            self.is_inexact |= times.end <= self.closed_until;
        }
        polls.count += 1;
        polls.nanos = polls.nanos.saturating_add(times.end - times.start);
        polls.usage.add(Usage { ready: wake_up.ready.unwrap_or(0), ..usage });
        polls.known = polls.known.or(known);
        polls.without_ready += u64::from(wake_up.ready.is_none());
        if polls.first.is_none_or(|(time, _)| times.start < time) {
            polls.first = Some((times.start, wake_up.ready));
        }
        if self.lists_polls {
            if polls.listed.len() == 2 * MAX_LISTED_POLLS {
                polls.listed.sort_by_key(|it| std::cmp::Reverse(it.times.end - it.times.start));
                polls.listed.truncate(MAX_LISTED_POLLS);
            }
            polls.listed.push(poll);
        }
    }

    /// The polls of a life that has closed at `end`. One from the first releases has no id, and so none.
    pub fn close_life(&mut self, id: Option<u64>, end: u64) -> Polls {
        self.closed_until = self.closed_until.max(end);
        let mut polls = id.and_then(|id| self.open.remove(&id)).unwrap_or_default();
        if let Some((_, before_first)) = polls.first {
            let lacks_ready = polls.without_ready > u64::from(before_first.is_none());
            polls.usage.ready = polls.usage.ready.saturating_sub(before_first.unwrap_or(0));
            polls.known = Known { ready: !lacks_ready, lacks_ready, ..polls.known };
            self.without_life -= usize::from(!polls.has_life);
        }
        polls.listed.sort_by_key(|poll| poll.times.start);
        polls
    }
}
