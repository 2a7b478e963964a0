//! What the streams of one recording share with each other, and with the thread that drains them.

use super::extension::{Context, Extension};
use super::tap::Tap;
use crate::buffer::exchange::Exchange;
use crate::clock;
use crate::outputs::settings::WhenBehind;
use crate::outputs::snapshot::Snapshot;
use crate::vocabulary::error::Result;
use crate::vocabulary::track::Track;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::Sender;
use std::time::Duration;

const HUNG_AFTER: Duration = Duration::from_secs(5);

/// What any thread can ask of the drain, with where the answer goes.
pub enum Request {
    Flush(Sender<Result<()>>),
    Snapshot(Sender<Option<Snapshot>>),
    /// The answer says whether the output has started a dump.
    Panic(Sender<Result<bool>>),
    /// The program has got a signal that it handles, and may die of. The answer is as for a panic.
    #[cfg_attr(not(unix), expect(dead_code))]
    MayEnd(Sender<Result<bool>>),
}

pub struct Channel {
    context: Context,
    pub exchange: Exchange<Request>,
    pub extensions: Vec<Arc<dyn Extension>>,
    /// When the drain last came back from the output.
    pub last_visit: AtomicU64,
    /// Whether any thread or shard has made a stream.
    pub has_stream: AtomicBool,
}

impl std::ops::Deref for Channel {
    type Target = Context;

    #[inline(always)]
    fn deref(&self) -> &Context {
        &self.context
    }
}

impl Channel {
    pub fn new(context: Context, extensions: Vec<Arc<dyn Extension>>) -> Self {
        Self {
            exchange: Exchange::new(context.settings.limits),
            context,
            extensions,
            last_visit: AtomicU64::new(clock::now()),
            has_stream: AtomicBool::new(false),
        }
    }

    /// The chain of taps for a new sequence of events.
    pub fn taps(&self, default_track: &Track) -> Box<[Box<dyn Tap>]> {
        self.extensions.iter().filter_map(|it| it.tap(self, default_track)).collect()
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
}
