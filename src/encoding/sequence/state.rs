//! What a sequence remembers between its events.

use super::head::Head;
use crate::encoding::declarations::Declarations;
use crate::encoding::marks;
use crate::encoding::templates::Templates;
use crate::encoding::tracks::TraceIds;
use crate::vocabulary::track::Track;

/// What a sequence may declare before it starts afresh. This bounds its tables.
pub const DECLARATION_BUDGET_BYTES: usize = 256 << 10;

/// The fields that each event needs come first.
#[repr(C)]
pub struct Sequence {
    pub(super) head: Head,
    pub(super) templates: Templates,
    pub(super) declarations: Box<Declarations>,
    pub(super) default_track: Option<Track>,
    /// The latest time that the clock had reached before it was last set back.
    pub(super) set_back_from: u64,
}

impl Sequence {
    /// `index` is from 1 up, and differs for each sequence of a trace.
    pub fn new(ids: TraceIds, index: u64, budget_bytes: usize) -> Self {
        let id = ids.sequence_id(index);
        Self {
            head: Head::new(id),
            templates: Templates::default(),
            declarations: Box::new(Declarations::new(ids, id, budget_bytes)),
            default_track: None,
            set_back_from: 0,
        }
    }

    /// A sequence for the library's own events, which go on the track `trackevent` by default.
    pub fn for_marks(ids: TraceIds, index: u64, budget_bytes: usize) -> Self {
        let mut sequence = Self::new(ids, index, budget_bytes);
        sequence.set_default_track(Track::new(marks::CATEGORY));
        sequence
    }

    /// Whether a time that is not before the clock is also not before any event so far.
    pub fn is_at_latest(&self) -> bool {
        self.head.clock.time() >= self.set_back_from
    }

    pub fn default_track(&self) -> Option<&Track> {
        self.default_track.as_ref()
    }

    /// Call this before the first event.
    #[cfg(feature = "record")]
    pub fn omit_locations(&mut self) {
        self.declarations.omits_locations = true;
    }

    /// The sequence starts afresh with its next event, which must not be a stamp.
    pub fn set_default_track(&mut self, track: Track) {
        self.default_track = Some(track);
        self.declarations.is_full = true;
    }
}
