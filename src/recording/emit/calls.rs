//! Sends each macro's call the fast way or the general way. Inlined, much of that choice is free.
#![allow(missing_docs, reason = "only the macros call these")]

use super::access::{now_for, other_track};
use super::fast;
use super::general::{self, Position};
use super::lanes::{LaneRequest, LaneSlice};
use super::opening::Opening;
use super::prepare;
use super::scoped::ScopedSlice;
use crate::clock::{self, Missed};
use crate::encoding::event::{Content, Kind, Place};
use crate::recording::call::{Call, CounterRef};
use crate::recording::recipients::Recipients;
use crate::recording::tap::SliceKey;
use crate::recording::{forks, registry};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::counter::{Counter, CounterValue};
use crate::vocabulary::site_id::SiteId;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;
use std::ops::Range;

/// All the recordings that run.
#[inline(always)]
pub fn running() -> Recipients {
    let running = registry::running();
    if !running.is_empty() {
        return running;
    }
    // A child may have been settled since, by a start that the first reading was too early for.
    if forks::is_settled() {
        return registry::running();
    }
    running_in_child_or_leader()
}

#[cold]
#[inline(never)]
fn running_in_child_or_leader() -> Recipients {
    if let Some(leader) = super::handover::leader() {
        return Recipients::from_bits((leader.running)());
    }
    forks::resume_if_pending();
    registry::running()
}

/// For events that a caller could not pass on.
pub fn count_dropped(recipients: Recipients, events: u64) {
    registry::count_dropped(recipients, events);
}

#[inline(always)]
pub fn scope(call: &Call<'_>) -> Option<ScopedSlice> {
    let recipients = call.category.recipients;
    prepare::content(
        Kind::Begin,
        call,
        #[inline(always)]
        |content| match (call.track, call.time) {
            (None, None) => ScopedSlice::here_from_macro(recipients, content),
            (Some(track), None) => ScopedSlice::on(track, recipients, content),
            _ => ScopedSlice::at(recipients, content, &position(call)),
        },
    )?
}

#[inline(always)]
pub fn span(call: &Call<'_>, track: &Track) -> Option<LaneSlice> {
    let recipients = call.category.recipients;
    prepare::content(
        Kind::Begin,
        call,
        #[inline(always)]
        |content| match call.time {
            None => LaneSlice::open_now(recipients, content, track),
            time => LaneSlice::open(
                recipients,
                content,
                &LaneRequest { time, ..LaneRequest::on(track) },
            ),
        },
    )?
}

#[inline(always)]
pub fn begin(call: &Call<'_>) {
    begin_or_next(Opening::Begin, call);
}

#[inline(always)]
pub fn next(call: &Call<'_>) {
    begin_or_next(Opening::Next, call);
}

#[inline(always)]
fn begin_or_next(opening: Opening, call: &Call<'_>) {
    #[inline(never)]
    fn here(is_next: bool, recipients: Recipients, content: &Content<'_>) {
        open_here(if is_next { Opening::Next } else { Opening::Begin }, recipients, content);
    }
    let recipients = call.category.recipients;
    let begin = |content: &Content<'_>| match (call.track, call.time) {
        (None, None) => here(opening == Opening::Next, recipients, content),
        _ => _ = general::open_anywhere(opening, recipients, content, &position(call)),
    };
    if prepare::content(Kind::Begin, call, begin).is_none() {
        skip(opening, call);
    }
}

/// For an event that happens now on the thread's own track. Returns its time if it went the fast way.
#[inline(always)]
fn open_here(
    mut opening: Opening,
    recipients: Recipients,
    content: &Content<'_>,
) -> Option<SliceKey> {
    let now = now_for(content);
    if fast::with_content(&mut opening, recipients, content, now) {
        return Some(now);
    }
    general::open_anywhere(opening, recipients, content, &Position::missed(now));
    None
}

/// Does what is left to do for a call that is not recorded.
#[cold]
pub(super) fn skip(opening: Opening, call: &Call<'_>) {
    if opening == Opening::Next {
        general::end(Content::EMPTY, position(call));
    }
    if matches!(opening, Opening::Begin | Opening::Next) {
        general::skip_begin(call.track);
    }
}

#[inline(always)]
pub fn end(call: &Call<'_>) {
    #[inline(always)]
    fn end_here(content: &Content<'_>, now: SliceKey) {
        if !fast::end(content, now) {
            general::end(content, Position::missed(now));
        }
    }
    #[inline(never)]
    fn bare<InCallersCrate>() {
        #[inline(never)]
        fn wide(now: Result<SliceKey, Missed>) {
            end_here(Content::EMPTY, now.unwrap_or_else(clock::by_any_means));
        }
        match clock::by_counter() {
            Ok(now) if fast::end_usual(now) => {}
            now => wide(now),
        }
    }
    #[inline(never)]
    fn with_details(content: &Content<'_>) {
        end_here(content, now_for(content));
    }
    let end = |content: &Content<'_>| match (call.track, call.time) {
        (None, None) if !content.has_details() => bare::<()>(),
        (None, None) => with_details(content),
        _ => general::end(content, position(call)),
    };
    if prepare::content(Kind::End, call, end).is_none() {
        general::end(Content::EMPTY, position(call));
    }
}

#[inline(always)]
pub fn instant(call: &Call<'_>) {
    let write = |content: &Content<'_>| {
        write_instant(call.category.recipients, content, call.track, call.time)
    };
    prepare::content(Kind::Instant, call, write);
}

/// For a caller that has formatted its content itself. Returns the event's time if it went the fast
/// way, which spares a caller that needs the time another reading of the clock.
#[inline(always)]
pub fn write_instant(
    recipients: Recipients,
    content: &Content<'_>,
    track: Option<&Track>,
    time: Option<Timestamp>,
) -> Option<SliceKey> {
    #[inline(never)]
    fn here(recipients: Recipients, content: &Content<'_>) -> Option<SliceKey> {
        open_here(Opening::Instant, recipients, content)
    }
    if track.is_none() && time.is_none() {
        return here(recipients, content);
    }
    general::open_anywhere(Opening::Instant, recipients, content, &Position::given(track, time));
    None
}

/// As [`write_instant`] here and now, but compiled into the caller, for the shape of its content alone.
#[inline(always)]
pub fn write_instant_inline(recipients: Recipients, content: &Content<'_>) -> Option<SliceKey> {
    open_here(Opening::Instant, recipients, content)
}

#[inline(always)]
pub fn interval(call: &Call<'_>, times: [Timestamp; 2]) {
    #[inline(never)]
    fn at_site<InCallersCrate>(
        site: SiteId,
        recipients: Recipients,
        track: Option<&Track>,
        times: Range<u64>,
    ) -> bool {
        fast::interval(site, recipients, other_track(track), times)
    }
    let recipients = call.category.recipients;
    prepare::content(
        Kind::Instant,
        call,
        #[inline(always)]
        |content| {
            if let (Some(site), Some(start), Some(end)) =
                (content.bare_site(), times[0].nanos(), times[1].nanos())
                && start <= end
                && at_site::<()>(site, recipients, call.track, start..end)
            {
                return;
            }
            general::interval(recipients, &{ *content }, call.track, times)
        },
    );
}

#[inline(always)]
pub fn counter(call: &Call<'_>, counter: CounterRef<'_>, value: Number) {
    #[inline(never)]
    fn named(recipients: Recipients, content: &Content<'_>, value: Number) {
        let bare = Content { site: content.site, name: content.name, ..*Content::EMPTY };
        let now = clock::now_unordered();
        if !fast::named_sample(recipients, &bare, value, now) {
            general::sample(recipients, Place::NamedCounter, content, Position::missed(now), value);
        }
    }
    #[inline(never)]
    fn given_now(recipients: Recipients, counter: &Counter, value: impl CounterValue) {
        let value = value.number();
        let now = clock::now_unordered();
        if !fast::sample(recipients, &counter.0, value, now) {
            let place = Place::Track(&counter.0);
            general::sample(recipients, place, Content::EMPTY, Position::missed(now), value);
        }
    }
    #[inline(always)]
    fn given(recipients: Recipients, counter: &Counter, time: Option<Timestamp>, value: Number) {
        match time {
            // Each kind of number has a copy, which is compiled in the caller's crate.
            None => match value {
                Number::Int(value) => given_now(recipients, counter, value),
                Number::Float(value) => given_now(recipients, counter, value),
            },
            Some(_) => {
                let (place, position) = (Place::Track(&counter.0), Position::given(None, time));
                general::sample(recipients, place, Content::EMPTY, position, value);
            }
        }
    }
    let (recipients, time) = (call.category.recipients, call.time);
    match (counter, call.track) {
        (CounterRef::Given(counter), None) => given(recipients, counter, time, value),
        (CounterRef::Given(counter), Some(parent)) => {
            given(recipients, &counter.clone().child_of(parent), time, value)
        }
        (CounterRef::Named(name), parent) => {
            let write = |content: &Content<'_>| match (parent, time) {
                (None, None) => named(recipients, content, value),
                (None, _) => {
                    general::sample(recipients, Place::NamedCounter, content, position(call), value)
                }
                (Some(parent), _) => {
                    let counter = Counter::new(content.name.as_str()).child_of(parent);
                    given(recipients, &counter, time, value);
                }
            };
            prepare::content(Kind::Instant, &Call { name, ..*call }, write);
        }
    }
}

#[inline(always)]
pub fn state(call: &Call<'_>, track: &Track) {
    let write =
        |content: &Content<'_>| general::state(call.category.recipients, content, track, call.time);
    prepare::content(Kind::State, call, write);
}

#[inline(always)]
fn position<'a>(call: &Call<'a>) -> Position<'a> {
    Position::given(call.track, call.time)
}
