//! A slice that nests on its track, and ends on the thread that opened it.

use super::access;
use super::fast::{self, Macro};
use super::general::{self, Position};
use crate::encoding::event::Content;
use crate::recording::recipients::Recipients;
use crate::recording::slices::SliceKey;
use crate::vocabulary::track::Track;
use std::num::NonZeroU64;

/// It is open in one or more recordings, each of which knows it by `opened`. It is two words, so that
/// the guard of a `scope!` stays in registers.
#[derive(Clone, Copy, Debug)]
pub struct ScopedSlice {
    pub(super) opened: SliceKey,
    /// The key of its track, unless that is the thread's own.
    track: Option<NonZeroU64>,
}

impl ScopedSlice {
    #[inline(always)]
    pub(super) fn on_own_track(opened: SliceKey) -> Self {
        Self { opened, track: None }
    }

    /// Opens a slice now, on the calling thread's track.
    #[inline(always)]
    pub fn here(recipients: Recipients, content: &Content<'_>) -> Option<Self> {
        #[inline(never)]
        fn open(recipients: Recipients, content: &Content<'_>) -> Option<SliceKey> {
            fast::with_content(Macro::Scope, recipients, content)
                .or_else(|| general::open_here(recipients, content))
        }
        open(recipients, content).map(Self::on_own_track)
    }

    /// As [`here`](Self::here), but it gives up unless that is simple. It never waits.
    #[inline(always)]
    pub fn here_at_once(recipients: Recipients, content: &Content<'_>) -> Option<Self> {
        fast::with_content(Macro::Scope, recipients, content).map(Self::on_own_track)
    }

    /// Opens a slice now, on a named track.
    #[inline(never)]
    pub(super) fn on(track: &Track, recipients: Recipients, content: &Content<'_>) -> Option<Self> {
        access::order_clock_for(content, None);
        match fast::open_on(track, recipients, content) {
            Some(opened) => Some(Self { opened, track: NonZeroU64::new(track.key()) }),
            None => Self::at(recipients, content, &Position { track: Some(track), time: None }),
        }
    }

    #[inline(never)]
    pub(super) fn at(
        recipients: Recipients,
        content: &Content<'_>,
        position: &Position<'_>,
    ) -> Option<Self> {
        let track = access::other_track(position.track);
        let opened = general::open(recipients, content, Position { track, time: position.time })?;
        Some(Self { opened, track: track.map(Track::key).and_then(NonZeroU64::new) })
    }
    #[inline]
    pub fn opened(self) -> u64 {
        self.opened.get()
    }

    /// Ends it now, with nothing to add.
    #[inline(always)]
    pub fn end(self) {
        /// Being generic, this is compiled in the caller's crate. In a program's own crate,
        /// thread-locals take fewer instructions.
        #[inline(never)]
        fn end_here(opened: impl Into<SliceKey>) {
            let opened = opened.into();
            if !fast::close(opened) {
                general::close_here(opened);
            }
        }
        #[inline(never)]
        fn end_on(track: NonZeroU64, opened: SliceKey) {
            if !fast::close_on(track.get(), opened) {
                ScopedSlice { opened, track: Some(track) }.end_with(
                    Recipients::ANY,
                    Content::EMPTY,
                    None,
                );
            }
        }
        match self.track {
            None => end_here(self.opened),
            Some(track) => end_on(track, self.opened),
        }
    }

    /// As [`end`](Self::end), but it gives up unless that is simple.
    #[inline(always)]
    pub fn end_at_once(self) -> bool {
        self.track.is_none() && fast::close(self.opened)
    }

    /// Ends it now. Given its `begin` again, a slice that ends before those inside it leaves them
    /// whole. `recipients` are those that it was opened for.
    #[inline(never)]
    pub fn end_with(self, recipients: Recipients, end: &Content<'_>, begin: Option<&Content<'_>>) {
        general::close(
            (recipients, self.track.map(NonZeroU64::get), self.opened),
            None,
            end,
            begin,
        );
    }
}
