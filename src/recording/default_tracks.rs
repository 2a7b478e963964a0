//! Where slices on lanes go unless they name a track.

use crate::os::RaceCell;
use crate::vocabulary::track::{self, Track};
use std::mem::ManuallyDrop;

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

    /// The track, which may lie in `place`. `None` if the event has been dropped and counted.
    #[inline(always)]
    pub fn get<'a>(&'a self, place: &'a mut ForOneEvent) -> Option<&'a Track> {
        if let Some(kept) = self.track.get() {
            return Some(kept);
        }
        *place = self.for_one_event();
        place.0.as_ref()
    }

    /// For a copy of the library that follows another, and so has not made its tracks in advance. If
    /// it can be unloaded, a track that it kept would be lost each time.
    #[cfg(feature = "record")]
    #[cold]
    #[inline(never)]
    fn for_one_event(&self) -> ForOneEvent {
        use super::{recipients::Recipients, registry, thread};
        // This thread may be making or dropping the track already, with an allocator that opens a span.
        if thread::is_muted() {
            registry::count_dropped(Recipients::ANY, 2);
            return ForOneEvent::default();
        }
        let track = thread::muted(|| match crate::os::can_be_unloaded() {
            true => (self.make)(),
            false => Track::clone(self),
        });
        ForOneEvent(ManuallyDrop::new(Some(track)))
    }

    #[cfg(not(feature = "record"))]
    fn for_one_event(&self) -> ForOneEvent {
        ForOneEvent::default()
    }
}

/// Holds a default track that is not kept.
#[derive(Default)]
pub struct ForOneEvent(ManuallyDrop<Option<Track>>);

#[cfg(feature = "record")]
impl Drop for ForOneEvent {
    #[inline(always)]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn free(track: Track) {
            super::thread::muted(|| drop(track));
        }
        if let Some(track) = self.0.take() {
            free(track);
        }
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
