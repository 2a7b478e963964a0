//! A slice that nests on its track, and ends on the thread that opened it.

use super::access;
use super::fast;
use super::general::{self, OpenScope, Position};
use super::handover;
use super::opening::Opening;
use crate::clock::{self, Missed};
use crate::encoding::event::Content;
use crate::encoding::sequence::{ChosenName, SiteFields};
use crate::os;
use crate::recording::recipients::Recipients;
use crate::recording::stream::Begin;
use crate::recording::tap::SliceKey;
use crate::vocabulary::site_id::SiteId;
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
            ScopedSlice::since(access::now_for(content), recipients, content).map(|it| it.opened)
        }
        open(recipients, content).map(Self::on_own_track)
    }

    /// As [`here`](Self::here), for a caller that needs the slice's time in its content. `now` must be the
    /// thread's latest reading of the clock.
    #[inline(always)]
    pub fn since(now: SliceKey, recipients: Recipients, content: &Content<'_>) -> Option<Self> {
        let opened = match fast::with_content(&mut Opening::Scope, recipients, content, now) {
            true => Some(now),
            false => general::open_scope_here(recipients, &{ *content }, now),
        };
        opened.map(Self::on_own_track)
    }

    /// As [`here`](Self::here), but it gives up unless that is simple. It never waits.
    #[inline(always)]
    pub fn here_at_once(recipients: Recipients, content: &Content<'_>) -> Option<Self> {
        let now = access::now_for(content);
        fast::with_content(&mut Opening::Scope, recipients, content, now)
            .then(|| Self::on_own_track(now))
    }

    /// As [`here`](Self::here), for a macro. The compiler knows the shape of its content, so this choice
    /// is free, and the content need not even be put together unless the fast way misses.
    #[inline(always)]
    pub(super) fn here_from_macro(recipients: Recipients, content: &Content<'_>) -> Option<Self> {
        /// After a miss, returns the clock's reading as the error.
        #[inline(never)]
        fn open(
            site: SiteId,
            recipients: Recipients,
            fields: impl SiteFields,
        ) -> Result<SliceKey, SliceKey> {
            let now = clock::now_unordered();
            if fast::at_site(&mut Opening::Scope, site, recipients, fields, now) {
                Ok(now)
            } else {
                Err(now)
            }
        }
        let site = content.site.filter(|_| content.category.is_fixed() && content.list.is_none());
        let tried = match (site, content.name.is_fixed(), content.args, content.flows) {
            (Some(site), true, [], &[flow]) => {
                access::order_clock_for(content, None);
                open(site, recipients, flow)
            }
            (Some(site), false, [], []) => {
                open(site, recipients, ChosenName(content.name.as_str()))
            }
            _ => return Self::here(recipients, content),
        };
        match tried {
            Ok(key) => Some(Self::on_own_track(key)),
            Err(now) => {
                os::cold_path();
                general::open_scope_here(recipients, &{ *content }, now).map(Self::on_own_track)
            }
        }
    }

    /// Opens a slice now, on a named track.
    #[inline(always)]
    pub(super) fn on(track: &Track, recipients: Recipients, content: &Content<'_>) -> Option<Self> {
        #[inline(never)]
        fn open(track: &Track, recipients: Recipients, begin: impl Begin) -> Option<SliceKey> {
            fast::open_on(track, recipients, begin)
        }
        access::order_clock_for(content, None);
        let opened = match content.bare_site() {
            Some(site) => open(track, recipients, site),
            None => open(track, recipients, content),
        };
        match opened {
            Some(opened) => Some(Self { opened, track: NonZeroU64::new(track.key()) }),
            None => {
                os::cold_path();
                Self::at(recipients, &{ *content }, &Position::given(Some(track), None))
            }
        }
    }

    #[inline(never)]
    pub(super) fn at(
        recipients: Recipients,
        content: &Content<'_>,
        position: &Position<'_>,
    ) -> Option<Self> {
        let opened = general::open_anywhere(Opening::Scope, recipients, content, position)?;
        Some(Self { opened, track: position.track.map(Track::key).and_then(NonZeroU64::new) })
    }
    /// When it was opened.
    #[inline]
    pub fn opened(self) -> u64 {
        self.opened.get()
    }

    /// Ends it now, with nothing to add.
    #[inline(always)]
    pub fn end(self) {
        #[inline(never)]
        fn end_on<InCallersCrate>(track: NonZeroU64, opened: SliceKey) {
            if !fast::close_on(track.get(), opened) {
                let slice = ScopedSlice { opened, track: Some(track) };
                slice.end_with(Recipients::ANY, Content::EMPTY, None);
            }
        }
        match self.track {
            None => close_here::<()>(self.opened),
            Some(track) => end_on::<()>(track, self.opened),
        }
    }

    /// As [`end`](Self::end), but it gives up unless that is simple.
    #[inline(always)]
    pub fn end_at_once(self) -> bool {
        if self.track.is_some() {
            return false;
        }
        let now = clock::now_unordered();
        fast::close_usual(self.opened, now) || fast::close_wide(self.opened, now)
    }

    /// Ends it now. Given its `begin` again, a slice that ends before those inside it leaves them
    /// whole. `recipients` are those that it was opened for.
    #[inline(never)]
    pub fn end_with(self, recipients: Recipients, end: &Content<'_>, begin: Option<&Content<'_>>) {
        let track_key = self.track.map(NonZeroU64::get);
        general::close(OpenScope { recipients, track_key, key: self.opened }, None, end, begin);
    }
}

/// Ends a scope on the thread's own track. Each step ends in a jump to the next, so that the first need
/// save no registers.
#[inline(never)]
fn close_here<InCallersCrate>(slice: SliceKey) {
    #[cold]
    #[inline(never)]
    fn after_slow_clock<InCallersCrate>(slice: SliceKey, missed: Missed) {
        match handover::leader() {
            Some(leader) => (leader.close_at)(slice.get(), missed.0),
            None => wide::<InCallersCrate>(slice, clock::by_any_means(missed)),
        }
    }
    #[inline(never)]
    fn wide<InCallersCrate>(slice: SliceKey, now: SliceKey) {
        if !fast::close_wide(slice, now) {
            general::close_here(slice, now);
        }
    }
    match clock::by_counter() {
        Ok(now) if fast::close_usual(slice, now) => {}
        Ok(now) => wide::<InCallersCrate>(slice, now),
        Err(missed) => after_slow_clock::<InCallersCrate>(slice, missed),
    }
}
