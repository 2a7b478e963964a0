//! How an optional feature attaches to a recording, without the core knowing of it.
//!
//! Whoever starts a recording gives it a list of [`Extension`]s. Each may put a [`Tap`] on every stream,
//! and may have a [`Source`] of packets that come from no macro.

use super::outbox::Destination;
use super::tap::Tap;
use crate::encoding::TraceIds;
use crate::outputs::file_start::MARKS_SEQUENCE;
use crate::outputs::settings::StreamSettings;
use crate::outputs::tally::Tally;
use crate::vocabulary::track::Track;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub trait Extension: Send + Sync {
    /// Is asked for each new stream. `default_track` is a thread's track if the stream is that thread's
    /// own. An event passes the taps in the order of their extensions.
    fn tap(&self, _recording: &Context, _default_track: &Track) -> Option<Box<dyn Tap>> {
        None
    }

    /// Is asked once, on the thread that starts the recording.
    fn source(&self, _recording: &Context) -> Option<Box<dyn Source>> {
        None
    }
}

/// Gives packets to a recording's own thread, the drain, which asks for them at each of its visits.
///
/// A source is dropped when the recording ends. If it panics, it is dropped then, and the recording
/// goes on with a warning.
pub trait Source: Send {
    /// What the warning calls it.
    fn name(&self) -> &'static str;

    /// Whether its packets go to the sink ahead of the threads' chunks of the same visit, or after.
    fn goes_first(&self) -> bool;

    fn give(&mut self, occasion: Occasion, out: &mut Given);
}

/// Why the drain asks a source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Occasion {
    /// A source gives what it has ready, and does not wait.
    Routine,
    /// Somebody waits for all that has happened so far, as in a flush.
    Awaited,
    /// As `Awaited`, and the recording ends with this visit.
    Last,
}

/// What a source gives in one visit.
#[derive(Default)]
pub struct Given {
    /// Whole packets, each piece with the index of its sequence.
    pub pieces: Vec<(u64, Vec<u8>)>,
    /// The times of new triggers. The sink hears of them once it has every earlier event.
    pub triggers: Vec<u64>,
}

/// What an extension knows of its recording.
pub struct Context {
    pub ids: TraceIds,
    pub settings: StreamSettings,
    pub tally: Arc<Tally>,
    last_sequence: AtomicU64,
}

impl Context {
    pub(super) fn new(ids: TraceIds, settings: StreamSettings, tally: Arc<Tally>) -> Self {
        Self { ids, settings, tally, last_sequence: AtomicU64::new(MARKS_SEQUENCE) }
    }

    /// A sequence that nothing else in this recording writes to.
    pub fn new_sequence(&self) -> Destination {
        Destination {
            ids: self.ids.clone(),
            index: self.last_sequence.fetch_add(1, Relaxed) + 1,
            piece_bytes: self.settings.limits.chunk_bytes,
            declaration_budget: self.settings.declaration_budget,
        }
    }
}
