//! Where slices on lanes go unless they name a track.

use crate::os::RaceCell;
use crate::vocabulary::track::{self, Track};

pub static SPANS: DefaultTrack = DefaultTrack::new(|| Track::new("Spans"));
pub static TASKS: DefaultTrack = DefaultTrack::new(|| Track::new(track::TASKS));
/// For the lives of spans that are also entered. It is apart from `SPANS`, so that a reader can tell a
/// life from its entries.
pub static LIVES: DefaultTrack =
    DefaultTrack::new(|| Track::new("Spans").id(1).description(track::SPAN_LIVES));

/// A track that is made on first use.
pub struct DefaultTrack {
    track: RaceCell<Track>,
    make: fn() -> Track,
}

impl DefaultTrack {
    const fn new(make: fn() -> Track) -> Self {
        Self { track: RaceCell::new(), make }
    }
}

impl std::ops::Deref for DefaultTrack {
    type Target = Track;

    #[inline(always)]
    fn deref(&self) -> &Track {
        self.track.get_or_init(self.make)
    }
}

/// Call this before any site is enabled. Making a track allocates, and an allocator that opens a span
/// would then need the very track that is being made.
pub fn make() {
    for track in [&SPANS, &TASKS, &LIVES] {
        track.key();
    }
}
