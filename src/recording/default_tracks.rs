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

    /// If this gives none, call [`with_new`](Self::with_new).
    #[inline(always)]
    pub fn kept(&self) -> Option<&Track> {
        self.track.get()
    }

    /// For a copy of the library that follows another, and so has not made its tracks in advance. If
    /// it can be unloaded, a track that it kept would be lost each time.
    #[cfg(feature = "record")]
    #[cold]
    pub fn with_new<R>(&self, work: impl FnOnce(&Track) -> Option<R>) -> Option<R> {
        use super::{recipients::Recipients, registry, thread};
        // This thread may be making the track already, with an allocator that opens a span.
        if thread::is_muted() {
            registry::count_dropped(Recipients::ANY, 2);
            return None;
        }
        let track = thread::muted(|| match crate::os::can_be_unloaded() {
            true => (self.make)(),
            false => Track::clone(self),
        });
        let result = work(&track);
        thread::muted(|| drop(track));
        result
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
