//! What the streams of one recording share with each other, and with the thread that drains them.

use super::report::Report;
use crate::buffer::exchange::Exchange;
use crate::clock;
use crate::encoding::TraceIds;
use crate::outputs::sinks::{ChunkSource, Snapshot, StreamSettings};
use crate::vocabulary::error::Result;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::time::Duration;

/// What any thread can ask of the drain, with where the answer goes.
pub enum Request {
    Flush(Sender<Result<()>>),
    Snapshot(Sender<Option<Snapshot>>),
    Panic(Sender<Result<()>>),
}

pub struct Channel {
    pub ids: TraceIds,
    pub exchange: Exchange<Request>,
    pub source: Option<Arc<dyn ChunkSource>>,
    pub declaration_budget: usize,
    pub never_blocks: bool,
    pub tally: Tally,
    /// When the drain last came back from the output.
    pub last_visit: AtomicU64,
    sequences: AtomicU64,
}

impl Channel {
    pub fn new(ids: TraceIds, settings: StreamSettings) -> Self {
        let StreamSettings { source, limits, declaration_budget, never_blocks } = settings;
        Self {
            ids,
            exchange: Exchange::new(limits),
            source,
            declaration_budget,
            never_blocks,
            tally: Tally::default(),
            last_visit: AtomicU64::new(clock::now()),
            sequences: AtomicU64::new(0),
        }
    }

    /// Whether any event has come.
    pub fn is_used(&self) -> bool {
        self.sequences.load(Relaxed) > 0 || self.tally.dropped.get() > 0
    }

    /// An index that no other sequence of this recording has.
    pub fn next_sequence(&self) -> u64 {
        self.sequences.fetch_add(1, Relaxed) + 1
    }
}

/// The counts of a [`Report`]. A stream that is dropping events writes these all the time, so they
/// have a cache line of their own.
#[derive(Default)]
#[repr(align(64))]
pub struct Tally {
    pub dropped: Count,
    pub truncated: Count,
    pub adjusted: Count,
    pub waited_nanos: Count,
}

impl Tally {
    pub fn report(&self) -> Report {
        Report {
            dropped_events: self.dropped.get(),
            cut_events: self.truncated.get(),
            adjusted_slices: self.adjusted.get(),
            time_waited: Duration::from_nanos(self.waited_nanos.get()),
            ..Report::default()
        }
    }
}

#[derive(Default)]
pub struct Count(AtomicU64);

impl Count {
    pub fn add(&self, amount: u64) {
        self.0.fetch_add(amount, Relaxed);
    }

    pub fn get(&self) -> u64 {
        self.0.load(Relaxed)
    }
}
