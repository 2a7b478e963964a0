//! Slices that a value owns: spans, tasks, and the `tracing` layer's.

use super::slices::{SliceId, Wish};
use super::{general, local, prepare, quick};
use crate::encoding::event::{Content, Kind};
use crate::recording::call::Call;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

#[inline(always)]
pub fn write_instant(content: &Content<'_>, track: Option<&Track>, time: Option<Timestamp>) {
    match (track, time) {
        (None, None) => quick::instant(content),
        _ => general::instant(content, track, time),
    };
}

#[derive(Clone, Copy, Debug)]
pub struct OpenSlice {
    id: SliceId,
    /// The key of a shared track, or zero for the thread's own.
    track: u64,
}

impl OpenSlice {
    /// Opens a slice on the calling thread's track, where it must also end.
    #[inline]
    pub fn here(content: &Content<'_>) -> Option<Self> {
        Self::opened_here(quick::open(content))
    }

    /// As [`here`](Self::here), but it gives up where that might wait.
    #[cfg(feature = "tracing")]
    #[inline(always)]
    pub fn here_at_once(content: &Content<'_>) -> Option<Self> {
        Self::opened_here(quick::open_at_once(content))
    }

    #[inline(always)]
    fn opened_here(opened: u64) -> Option<Self> {
        (opened != 0).then_some(Self { id: SliceId { opened, lane: None }, track: 0 })
    }

    /// Opens a slice on a lane of `track`, inside `parent` if nothing else is.
    #[inline]
    pub fn on_lane(content: &Content<'_>, track: &Track, parent: Option<Self>) -> Option<Self> {
        let wish =
            parent.filter(|it| it.is_on(track)).map_or(Wish::OwnLane, |it| Wish::Under(it.id));
        general::open(content, Some(track), None, wish).map(|(id, track)| Self { id, track })
    }

    /// Opens a slice on a lane of its own. Any thread may end it.
    pub fn span(call: &Call<'_>, track: &Track) -> Option<Self> {
        let open =
            |content: &Content<'_>| general::open(content, Some(track), call.time, Wish::OwnLane);
        prepare::content(Kind::Begin, call, open)?.map(|(id, track)| Self { id, track })
    }

    #[cfg(feature = "tracing")]
    #[inline]
    pub fn opened(self) -> u64 {
        self.id.opened
    }

    #[inline]
    pub fn is_on(self, track: &Track) -> bool {
        self.track == track.key()
    }

    pub fn is_in_current_recording(self) -> bool {
        local::with(0, |local| self.id.opened >= local.session.started).unwrap_or(false)
    }

    /// Ends a slice of the calling thread if that is simple. If not, call [`end`](Self::end).
    #[inline]
    pub fn end_quickly(self) -> bool {
        self.track == 0 && quick::try_close(self.id.opened)
    }

    /// Given its `begin` again, a slice that ends before those inside it leaves them whole.
    pub fn end(self, time: Option<Timestamp>, end: &Content<'_>, begin: Option<&Content<'_>>) {
        general::at_open_slice(self.id.opened, self.track, |mut desk| {
            let id = if self.track == 0 { desk.slices.find(self.id.opened) } else { self.id };
            desk.close(id, time, end, begin);
        });
    }
}
