//! The general way to emit: any event, at any time, on any track, for any number of recordings.
//!
//! Slices that a value owns are in [`super::owned`], which is also part of this way.

use super::access::{self, order_clock_for};
use crate::clock;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::recording::recipients::Recipients;
use crate::recording::stream::{Priority, Stream};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

/// Where and when an event happens, if not now on the thread's own track.
#[derive(Clone, Copy, Default)]
pub struct Position<'a> {
    pub track: Option<&'a Track>,
    pub time: Option<Timestamp>,
}

#[inline(never)]
pub fn begin(
    recipients: Recipients,
    content: &Content<'_>,
    Position { track, time }: Position<'_>,
) {
    order_clock_for(content, time);
    access::each_ready((recipients, Kind::Begin), track, |at, is_recipient| {
        match is_recipient.then(|| at.time_of(Kind::Begin, time)).flatten() {
            Some(start) => at.slices.begin(at.stream, at.now, (start, content)),
            None => at.slices.begun.push(None),
        }
    });
}

/// For a `begin!` that no recording wants. Its `end!` must not close another slice.
#[doc(hidden)]
#[inline(never)]
pub fn skip_begin(track: Option<&Track>) {
    access::each_slices(track, |slices| slices.begun.push(None));
}

/// Whether the next `end!` on the track needs its annotations. If not, it has been dealt with.
#[doc(hidden)]
#[inline(never)]
pub fn wants_end(track: Option<&Track>) -> bool {
    let mut is_wanted = false;
    access::each_slices(track, |slices| is_wanted |= slices.begun.peek().is_some());
    if !is_wanted {
        end(Content::EMPTY, Position { track, time: None });
    }
    is_wanted
}

/// An `end!` on a muted thread is not counted as dropped, since its `begin!` counted for both.
#[inline(never)]
pub fn end(content: &Content<'_>, Position { track, time }: Position<'_>) {
    order_clock_for(content, time);
    access::each_known(track, |at| {
        if let Some(slice) = at.slices.begun.pop() {
            at.slices.close(at.stream, slice, (at.time_of_end(time), content), None);
        }
    });
}

#[inline(never)]
pub fn instant(
    recipients: Recipients,
    content: &Content<'_>,
    Position { track, time }: Position<'_>,
) {
    order_clock_for(content, time);
    access::each_ready((recipients, Kind::Instant), track, |at, is_recipient| {
        if is_recipient && let Some(time) = at.time_of(Kind::Instant, time) {
            at.slices.instant(at.stream, time, content);
        }
    });
}

/// Lanes belong to one stream, so an interval on any track needs no lock.
#[inline(never)]
pub fn interval(
    recipients: Recipients,
    content: &Content<'_>,
    track: Option<&Track>,
    [start, end]: [Timestamp; 2],
) {
    let track = access::other_track(track);
    let times = start.nanos().zip(end.nanos()).filter(|(start, end)| start <= end);
    each_stream(recipients, |stream| {
        let Some((start, end)) = times else { return stream.count_dropped(Kind::Instant) };
        let place =
            Place::Lane(track, stream.intervals.place(track.map_or(0, Track::key), start, end));
        stream.emit(&Event::new(Kind::Interval { end }, start, place, content), Priority::Ordinary);
    });
}

#[inline(never)]
pub fn sample(
    recipients: Recipients,
    (place, content): (Place<'_>, &Content<'_>),
    given: Option<Timestamp>,
    value: Number,
) {
    let (kind, mut now) = (Kind::Sample(value), None);
    each_stream(recipients, |stream| {
        let now = || Some(now.get_or_insert_with(clock::now_unordered).get());
        match given.map_or_else(now, Timestamp::nanos) {
            Some(time) => {
                _ = stream.emit(&Event::new(kind, time, place, content), Priority::Ordinary)
            }
            None => stream.count_dropped(kind),
        }
    });
}

/// Emits one of our own instants on the thread's track, whatever the backlog.
pub fn mark(recipients: Recipients, name: &'static str, args: &[Arg<'_>]) {
    access::in_thread(recipients, Kind::Instant, |thread| {
        thread.prepare(recipients)?;
        let now = clock::now();
        thread.streams.included_in(recipients).for_each(|it| it.stream.mark(name, now, args));
        Some(())
    });
}

/// For an event that needs no pairing, and so goes to the thread's own streams whatever its track.
#[inline(always)]
fn each_stream(recipients: Recipients, mut work: impl FnMut(&mut Stream)) {
    access::in_thread(recipients, Kind::Instant, |thread| {
        access::ready_thread(thread, recipients)?;
        for member in thread.streams.included_in(recipients) {
            work(&mut member.stream);
        }
        Some(())
    });
}
