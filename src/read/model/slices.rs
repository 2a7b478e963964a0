//! Makes whole slices of the edges that the pairer has matched, and gives them to an analysis.

use super::analysis::{Analysis, Facts, Outcome, Slice};
use super::tasks::{Poll, Tasks, WakeUp};
use super::usage::{Known, Usage};
use crate::read::pairing::{Edge, Ending, Observer, Open};
use crate::read::symbols::Symbol;
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::limits::MAX_OPEN_SLICES;

/// What was known of an edge when it was read, beyond the little that every [`Edge`] holds.
#[derive(Clone, Copy, Default)]
pub struct EdgeFacts {
    pub thread: Option<u64>,
    /// The thread's totals at the time of the edge, if it had a state by then.
    pub totals: Option<Usage>,
    /// On an end, the bytes that were allocated in its slice.
    pub allocated: Option<u64>,
    /// On a begin, the name of a parent that it does not nest in.
    pub distant_parent: Option<Symbol>,
    /// On a begin, whether it starts the life of a task or a span.
    pub is_life: bool,
    /// On the begin of a life or of one of its polls.
    pub correlation: Option<u64>,
    pub wake_up: WakeUp,
}

pub struct Assembler<A> {
    pub analysis: A,
    pub facts: Facts,
    /// By the index of an edge, until its slice closes. In a plain trace no edge has any.
    pub edge_facts: KeyMap<EdgeFacts>,
    pub tasks: Tasks,
    pub lost_slices: u64,
}

impl<A> Assembler<A> {
    /// Fills in what the slice's edges, and the states of its thread, say of it.
    #[inline(never)]
    fn measure<S>(&mut self, slice: &mut Slice, outer: &[Open<S>]) {
        let mut take = |index: usize| self.edge_facts.remove(&(index as u64));
        let begin = take(slice.begin.index).unwrap_or_default();
        let end = slice.end_index.and_then(take);
        let totals = match (end, begin.thread) {
            (Some(end), _) => end.totals,
            (None, Some(thread)) if slice.outcome != Outcome::Lost => {
                self.facts.timelines.total(thread, slice.end)
            }
            (None, _) => None,
        };
        let allocated = end.and_then(|end| end.allocated);
        let states = totals
            .unwrap_or_default()
            .combine(begin.totals.unwrap_or_default(), u64::saturating_sub);
        slice.thread = begin.thread;
        slice.running_before = begin.totals.unwrap_or_default().running;
        slice.usage = Usage { allocated: allocated.unwrap_or(0), ..states };
        slice.known = Known {
            states: totals.is_some(),
            allocations: allocated.is_some(),
            ..Known::default()
        };
        if slice.outcome != Outcome::Moved {
            self.link_to_task(slice, &begin, outer);
        }
    }

    /// Adds a poll to its task, or gives a life what its polls have added up to.
    fn link_to_task<S>(&mut self, slice: &mut Slice, begin: &EdgeFacts, outer: &[Open<S>]) {
        if begin.is_life {
            let polls = self.tasks.close_life(begin.correlation, slice.end);
            slice.usage = polls.usage;
            slice.known = polls.known;
            slice.polls = Some(polls.into());
            return;
        }
        let Some(id) = begin.correlation else { return };
        // A span can be entered inside itself.
        let is_of_same_life = |open: &Open<S>| {
            let facts = || self.edge_facts.get(&(open.begin.index as u64));
            open.begin.name == slice.begin.name
                && facts().is_some_and(|it| it.correlation == Some(id))
        };
        if !outer.iter().rev().take(MAX_OPEN_SLICES).any(is_of_same_life) {
            let poll = Poll {
                times: slice.begin.time..slice.end.max(slice.begin.time),
                index: slice.begin.index,
                track: slice.track,
                thread: slice.thread,
                wake_up: begin.wake_up,
            };
            self.tasks.add_poll(id, poll, slice.usage, slice.known);
        }
    }
}

impl<A: Analysis> Observer for Assembler<A> {
    type State = A::Open;

    #[inline(always)]
    fn open(&mut self, begin: &Edge, _: bool, outer: &[Open<A::Open>]) -> A::Open {
        let distant_parent = match self.edge_facts.is_empty() {
            true => None,
            false => self.edge_facts.get(&(begin.index as u64)).and_then(|it| it.distant_parent),
        };
        self.analysis.open(begin, distant_parent, outer)
    }

    #[inline(always)]
    fn close(
        &mut self,
        Open { begin, state, .. }: Open<A::Open>,
        ending: Ending,
        track: u64,
        outer: &mut [Open<A::Open>],
    ) {
        let (outcome, end, end_index) = match ending {
            Ending::By(end) if end.is_marked => (Outcome::Moved, end.time, Some(end.index)),
            Ending::By(end) => (Outcome::Finished, end.time, Some(end.index)),
            Ending::WithParent(time) => (Outcome::Finished, time, None),
            Ending::StillOpenAt(time) => (Outcome::Unfinished, time, None),
            Ending::Never => (Outcome::Unfinished, begin.time, None),
            Ending::LostAfter(time) => {
                self.lost_slices += 1;
                (Outcome::Lost, time, None)
            }
        };
        let mut slice = Slice {
            begin,
            end,
            end_index,
            outcome,
            track,
            thread: None,
            usage: Usage::default(),
            running_before: 0,
            known: Known::default(),
            polls: None,
        };
        if !self.edge_facts.is_empty() {
            self.measure(&mut slice, outer);
        }
        self.analysis.close(&slice, state, outer, &mut self.facts);
    }
}
