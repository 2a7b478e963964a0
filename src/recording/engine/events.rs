//! What each macro does.
#![allow(missing_docs, reason = "only the macros call these")]

use super::local::{self, Address};
use super::prepare;
use super::producer::Priority;
use super::shared::Desk;
use super::slices::{SliceId, Wish};
use crate::clock;
use crate::encoding::event::{Event, Kind, Place};
use crate::recording::call::{Call, CounterRef, Label};
use crate::recording::site::Site;
use crate::vocabulary::counter::Counter;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;
use std::sync::atomic::Ordering::Relaxed;

/// The current epoch, and whether its filter allows `category`.
pub fn verdict(category: &str) -> Option<(usize, bool)> {
    local::with(0, |local| (local.epoch, local.filter.allows(category)))
}

pub fn allows(category: Label<'_>) -> bool {
    let ask = |event: &mut Event<'_>| verdict(event.category);
    prepare::event(Kind::Instant, &Call { category, ..Call::EMPTY }, ask).is_none_or(|(_, allows)| allows)
}

/// Returns when the scope was opened, or zero if it was not. So does [`scope`].
#[inline(never)]
pub fn scope_at_site(site: &'static Site) -> u64 {
    let opened = local::if_ready(|local| {
        let now = clock::now_unordered();
        if local.slices.open_quickly(now, || local.producer.stamp_site(site, now)) { now } else { 0 }
    });
    if opened != 0 { opened } else { first_at_site(site, Kind::Begin) }
}

#[inline(never)]
pub fn instant_at_site(site: &'static Site) {
    let is_done = local::if_ready(|local| {
        local.slices.has_depth_left() && local.producer.stamp_site(site, clock::now_unordered())
    });
    if !is_done {
        first_at_site(site, Kind::Instant);
    }
}

/// The general path, which leaves a template for next time.
#[cold]
#[inline(never)]
fn first_at_site(site: &'static Site, kind: Kind) -> u64 {
    let named = Event { category: site.category, name: (site.name)(), ..Event::new(kind, 0, Place::Default) };
    let opened = local::with(kind.events(), |local| {
        local.at(Address::Own, |Desk { slices, out, now }| {
            let event = Event { time: now, ..named };
            let is_written = match kind {
                Kind::Begin => slices.open(out, now, &event, Wish::OnTrack).is_some(),
                _ => slices.instant(out, &event),
            };
            is_written.then(|| out.remember(site, &event)).map(|()| now)
        })?
    });
    opened.flatten().unwrap_or(0)
}

/// Also returns the key of the track, or zero for the thread's own.
#[inline(never)]
pub fn scope(call: &Call<'_>) -> (u64, u64) {
    let scope = prepare::event(Kind::Begin, call, |begin| {
        if call.track.is_none() && call.time.is_none() {
            return Some((open_own(begin), 0));
        }
        let (slice, track) = open(begin, call.track, call.time, Wish::OnTrack)?;
        Some((slice.opened, track))
    });
    scope.unwrap_or((0, 0))
}

/// Opens a slice now, on the thread's own track.
#[inline]
pub(super) fn open_own(begin: &mut Event<'_>) -> u64 {
    let opened = local::with(2, |local| {
        let (slices, out, now) = (&mut local.slices, &mut local.producer, clock::now_unordered());
        begin.time = now;
        let mut is_tried = false;
        let is_open = slices.open_quickly(now, || {
            is_tried = true;
            out.emit(begin, Priority::Ordinary)
        });
        (is_open || !is_tried && slices.open(out, now, begin, Wish::OnTrack).is_some()).then_some(now)
    });
    opened.flatten().unwrap_or(0)
}

#[inline(never)]
pub(super) fn open(
    begin: &mut Event<'_>,
    track: Option<&Track>,
    time: Option<Timestamp>,
    wish: Wish,
) -> Option<(SliceId, u64)> {
    local::with(2, |local| {
        // Any thread may end a slice that asks for a lane, even a lane of this thread.
        let address = match (track, wish) {
            (Some(track), Wish::OwnLane | Wish::Under(_)) => Address::Track(track),
            _ => local.address(track),
        };
        let key = if let Address::Track(track) = address { track.key() } else { 0 };
        local.at(address, |desk| {
            begin.time = desk.time_for(begin.kind, time)?;
            Some((desk.slices.open(desk.out, desk.now, begin, wish)?, key))
        })?
    })?
}

#[inline(never)]
pub fn end_scope(opened: u64, track: u64) {
    if track != 0 || !end_own_quickly(opened) {
        end_scope_slowly(opened, track);
    }
}

#[inline(always)]
pub(super) fn end_own_quickly(opened: u64) -> bool {
    local::if_ready(|local| {
        let now = clock::now_unordered();
        local.slices.close_quickly(opened, now, || local.producer.stamp_end(now))
    })
}

#[cold]
#[inline(never)]
fn end_scope_slowly(opened: u64, track: u64) {
    close(opened, track, |Desk { slices, out, now }| {
        slices.close(out, slices.find(opened), &Event::new(Kind::End, now, Place::Default), None);
    });
}

/// Runs `work` at the slice's track, unless it began in an earlier recording.
pub(super) fn close(opened: u64, track: u64, work: impl FnOnce(Desk<'_>)) {
    local::with(1, |local| {
        let address = if track == 0 { Address::Own } else { Address::Known(track) };
        (opened >= local.session.started).then(|| local.at(address, work))
    });
}

#[inline(never)]
pub fn begin(call: &Call<'_>) {
    let begun = prepare::event(Kind::Begin, call, |begin| {
        at_track(2, call.track, |desk| match desk.time_for(Kind::Begin, call.time) {
            Some(time) => desk.slices.begin(desk.out, desk.now, &Event { time, ..*begin }),
            None => desk.slices.skip_begin(),
        })
    });
    if begun.is_none() {
        skip_begin(call.track);
    }
}

#[inline(never)]
pub fn skip_begin(track: Option<&Track>) {
    at_track(0, track, |desk| desk.slices.skip_begin());
}

/// Whether the next end on the track needs its annotations. If not, it has been dealt with.
#[inline(never)]
pub fn wants_end(track: Option<&Track>) -> bool {
    at_track(0, track, |desk| desk.slices.is_next_end_recorded() || desk.slices.take_begun().is_some())
        .unwrap_or(false)
}

#[inline(never)]
pub fn end(call: &Call<'_>) {
    // An end that cannot reach the recording was counted with its begin.
    let end = |end: &mut Event<'_>| {
        at_track(0, call.track, |mut desk| {
            if let Some(slice) = desk.slices.take_begun() {
                desk.close(slice, end, call.time, None);
            }
        })
    };
    // Without its annotations, an end that is nested too deep in formatting still goes through.
    prepare::event(Kind::End, call, end).or_else(|| prepare::event(Kind::End, &Call::EMPTY, end));
}

#[inline(never)]
pub fn instant(call: &Call<'_>) {
    prepare::event(Kind::Instant, call, |instant| emit_instant(instant, call.track, call.time));
}

#[inline]
pub(super) fn emit_instant(instant: &mut Event<'_>, track: Option<&Track>, time: Option<Timestamp>) -> Option<bool> {
    at_track(1, track, |desk| {
        instant.time = desk.time_for(Kind::Instant, time)?;
        Some(desk.slices.instant(desk.out, instant))
    })?
}

/// Lanes belong to one sequence, so an interval on any track needs no lock.
#[inline(never)]
pub fn interval(call: &Call<'_>, start: Timestamp, end: Timestamp) {
    prepare::event(Kind::Instant, call, |event| {
        local::with(1, |local| {
            let track = if let Address::Track(track) = local.address(call.track) { Some(track) } else { None };
            let out = &mut local.producer;
            let Some((time, end)) = start.nanos().zip(end.nanos()).filter(|(start, end)| start <= end) else {
                return out.count_dropped(event.kind);
            };
            let place = Place::Lane(track, out.intervals.place(track.map_or(0, Track::key), time, end));
            out.emit(&Event { kind: Kind::Interval { end }, time, place, ..*event }, Priority::Ordinary);
        })
    });
}

#[inline(never)]
pub fn counter(call: &Call<'_>, counter: CounterRef<'_>, value: Number) {
    let kind = Kind::Sample(value);
    let sample = |place: Place<'_>| {
        local::with(1, |local| match call.time.map_or_else(|| Some(clock::now_unordered()), Timestamp::nanos) {
            Some(time) => _ = local.producer.emit(&Event::new(kind, time, place), Priority::Ordinary),
            None => local.producer.count_dropped(kind),
        })
    };
    let under = |counter: Counter, parent| sample(Place::Track(&counter.child_of(parent).0));
    match (counter, call.track) {
        (CounterRef::Given(counter), None) => sample(Place::Track(&counter.0)),
        (CounterRef::Given(counter), Some(parent)) => under(counter.clone(), parent),
        (CounterRef::Named(Label::Text(name)), None) => sample(Place::CounterNamed(name)),
        (CounterRef::Named(name), parent) => prepare::event(kind, &Call { name, ..Call::EMPTY }, |it| match parent {
            Some(parent) => under(Counter::new(it.name), parent),
            None => sample(Place::CounterNamed(it.name)),
        }),
    };
}

#[inline]
fn at_track<R>(events: u64, track: Option<&Track>, work: impl FnOnce(Desk<'_>) -> R) -> Option<R> {
    local::with(events, |local| local.at(local.address(track), work))?
}

impl Desk<'_> {
    /// `None`, and counted, if the given time is impossible.
    #[inline]
    fn time_for(&self, kind: Kind, given: Option<Timestamp>) -> Option<u64> {
        let time = given.map_or(Some(self.now), Timestamp::nanos);
        if time.is_none() {
            self.out.count_dropped(kind);
        }
        time
    }

    /// A slice must get its end, so an impossible time becomes now.
    pub(super) fn close(&mut self, slice: SliceId, end: &Event<'_>, given: Option<Timestamp>, begin: Option<&Event<'_>>) {
        let time = given.map_or(Some(self.now), Timestamp::nanos);
        if time.is_none() {
            self.out.channel.tally.adjusted.fetch_add(1, Relaxed);
        }
        self.slices.close(self.out, slice, &Event { time: time.unwrap_or(self.now), ..*end }, begin);
    }
}
