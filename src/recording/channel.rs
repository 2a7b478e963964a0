//! What the streams of one recording share with each other, and with the thread that drains them.

use crate::buffer::exchange::Exchange;
use crate::clock;
use crate::encoding::TraceIds;
use crate::outputs::settings::{StreamSettings, WhenBehind};
use crate::outputs::sinks::{MARKS_SEQUENCE, Snapshot};
use crate::outputs::tally::Tally;
use crate::vocabulary::error::Result;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::time::Duration;

const HUNG_AFTER: Duration = Duration::from_secs(5);

/// What any thread can ask of the drain, with where the answer goes.
pub enum Request {
    Flush(Sender<Result<()>>),
    Snapshot(Sender<Option<Snapshot>>),
    Panic(Sender<Result<()>>),
}

pub struct Channel {
    pub ids: TraceIds,
    pub exchange: Exchange<Request>,
    pub settings: StreamSettings,
    pub tally: Arc<Tally>,
    /// When the drain last came back from the output.
    pub last_visit: AtomicU64,
    sequences: AtomicU64,
    has_stream: AtomicBool,
}

impl Channel {
    pub fn new(ids: TraceIds, settings: StreamSettings, tally: Arc<Tally>) -> Self {
        let (exchange, last_visit) = (Exchange::new(settings.limits), AtomicU64::new(clock::now()));
        Self {
            ids,
            exchange,
            settings,
            tally,
            last_visit,
            sequences: AtomicU64::new(MARKS_SEQUENCE),
            has_stream: AtomicBool::new(false),
        }
    }

    /// How long a thread may wait for the output, before it drops events instead.
    pub fn longest_wait(&self) -> Duration {
        match self.settings.when_behind {
            WhenBehind::Wait => Duration::MAX,
            WhenBehind::Drop => Duration::ZERO,
            WhenBehind::WaitUnlessHung => {
                let stalled = clock::now().saturating_sub(self.last_visit.load(Relaxed));
                HUNG_AFTER.saturating_sub(Duration::from_nanos(stalled))
            }
        }
    }

    /// Whether any event has come.
    pub fn is_used(&self) -> bool {
        self.has_stream.load(Relaxed) || self.tally.dropped.get() > 0
    }

    /// An index that no other sequence of this recording has.
    pub fn next_sequence(&self) -> u64 {
        self.has_stream.store(true, Relaxed);
        self.next_own_sequence()
    }

    /// The same, for packets that come from no macro.
    pub fn next_own_sequence(&self) -> u64 {
        self.sequences.fetch_add(1, Relaxed) + 1
    }
}
