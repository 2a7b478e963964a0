//! Where and when an event happens.

use super::access::{self, order_clock_for};
use crate::encoding::event::Content;
use crate::recording::tap::SliceKey;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

#[derive(Clone, Copy, Default)]
pub struct Position<'a> {
    /// `None` for the thread's own track.
    pub track: Option<&'a Track>,
    /// `None` for now.
    pub time: Option<Timestamp>,
    /// The clock's reading, if the fast way has taken it.
    pub(super) read_before: Option<SliceKey>,
}

impl<'a> Position<'a> {
    /// As a call gives it.
    #[inline(always)]
    pub fn given(track: Option<&'a Track>, time: Option<Timestamp>) -> Self {
        Self { track: access::other_track(track), time, read_before: None }
    }

    /// For an event that the fast way has given up.
    #[inline(always)]
    pub fn missed(now: SliceKey) -> Self {
        Self { track: None, time: None, read_before: Some(now) }
    }

    #[inline(always)]
    pub(super) fn order_clock_for(&self, content: &Content<'_>) {
        if self.read_before.is_none() {
            order_clock_for(content, self.time);
        }
    }
}
