//! What an analysis is told of a trace, and what it can ask.

use super::samples::Samples;
use super::tasks::Polls;
use super::usage::{Known, Timelines, Usage};
use super::waits::Waits;
use crate::read::decode::Decoded;
use crate::read::decode::sequences::RawEvent;
use crate::read::decode::tracks::Described;
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::{Symbol, Symbols};
use std::ops::Range;
use std::sync::Arc;

/// One question to a trace, such as where its time went.
pub trait Analysis {
    /// What it keeps for a slice while that is open.
    type Open;

    /// Sees each begin, end and instant in the order of the file, some time before it is paired.
    /// This is the only moment at which its annotations can be read.
    #[inline(always)]
    fn see_edge(&mut self, _: &Edge, _: &RawEvent<'_>, _names: &Symbols) -> Decoded<()> {
        Ok(())
    }

    /// Sees each description of a track.
    fn see_track(&mut self, _: Described<'_>) -> Decoded<()> {
        Ok(())
    }

    /// A slice opens inside those of `outer`, which has the outermost first. `begin.is_marked` says
    /// that it has the name that was asked for. `distant_parent` is the name of a task or span that
    /// it belongs to without nesting in it.
    fn open(
        &mut self,
        begin: &Edge,
        distant_parent: Option<Symbol>,
        outer: &[Open<Self::Open>],
    ) -> Self::Open;

    /// A slice closes, after all that are inside it. An instant is a slice of no length.
    fn close(
        &mut self,
        slice: &Slice,
        own: Self::Open,
        outer: &mut [Open<Self::Open>],
        facts: &mut Facts,
    );
}

/// Asks nothing, for a pass that is to find only the trace's extent and its [`Facts`].
impl Analysis for () {
    type Open = ();

    fn open(&mut self, _: &Edge, _: Option<Symbol>, _: &[Open<()>]) {}

    fn close(&mut self, _: &Slice, (): (), _: &mut [Open<()>], _: &mut Facts) {}
}

/// A slice that has closed.
#[derive(Clone)]
pub struct Slice {
    pub begin: Edge,
    /// When it ended, or else the last time at which it is known to have been open.
    pub end: u64,
    /// The index of its end, if it has one of its own.
    pub end_index: Option<usize>,
    pub outcome: Outcome,
    pub track: u64,
    /// Its thread, if it has one and the trace has a profile.
    pub thread: Option<u64>,
    pub usage: Usage,
    /// How long its thread had run when it began, in nanoseconds.
    pub running_before: u64,
    /// Which parts of `usage` the trace gives for this slice.
    pub known: Known,
    /// For the life of a task or a span. Then `usage` is the sum of theirs.
    pub polls: Option<Arc<Polls>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Finished,
    /// It was written again on a lane, and is to be counted there.
    Moved,
    /// It was still open when its process's part of the trace ended.
    Unfinished,
    /// Packets were lost while it was open, so that nobody knows when it ended.
    Lost,
}

impl Slice {
    /// In nanoseconds. Unless it finished, it took at least this long.
    #[inline(always)]
    pub fn duration(&self) -> u64 {
        self.end.saturating_sub(self.begin.time)
    }

    /// Each thread that it occupied, and when. That is where its samples are to be found.
    pub fn stretches(&self) -> impl Iterator<Item = (u64, Range<u64>)> {
        let polls = self.polls.iter().flat_map(|polls| &polls.listed);
        let own = self.thread.map(|thread| (thread, self.begin.time..self.end));
        own.into_iter().chain(polls.filter_map(|poll| Some((poll.thread?, poll.times.clone()))))
    }
}

/// What a trace says of its threads, besides their slices.
#[derive(Default)]
pub struct Facts {
    pub timelines: Timelines,
    /// These two are empty unless the question wants stacks.
    pub samples: Samples,
    pub waits: Waits,
}
