//! Sends each macro's call down the quick or the general path. Inlined, that choice is free.
#![allow(missing_docs, reason = "only the macros call these")]

use super::{general, local, prepare, quick};
use crate::encoding::event::{Content, Kind, Place};
use crate::recording::call::{Call, CounterRef, Label};
use crate::vocabulary::counter::Counter;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::time::Timestamp;

/// The current epoch, and whether its filter allows `category`.
pub fn verdict(category: &str) -> Option<(usize, bool)> {
    local::with(0, |local| (local.epoch, local.filter.allows(category)))
}

/// With no answer the event goes ahead, so that it is counted if it must be dropped.
pub fn allows(category: Label<'_>) -> bool {
    let ask = |content: &Content<'_>| verdict(content.category.string);
    let verdict = prepare::content(Kind::Instant, &Call { category, ..Call::EMPTY }, ask);
    verdict.flatten().is_none_or(|(_, allows)| allows)
}

/// Returns what [`end_scope`] needs, or zeros.
#[inline(always)]
pub fn scope(call: &Call<'_>) -> (u64, u64) {
    let open = |content: &Content<'_>| match (call.track, call.time) {
        (None, None) => (quick::open(content), 0),
        (track, time) => general::open_on_track(content, track, time),
    };
    prepare::content(Kind::Begin, call, open).unwrap_or((0, 0))
}

#[inline(always)]
pub fn end_scope(opened: u64, track: u64) {
    if track == 0 { quick::end_own_scope(opened) } else { general::end_scope(opened, track) }
}

#[inline(always)]
pub fn begin(call: &Call<'_>) {
    let begin = |content: &Content<'_>| match (call.track, call.time) {
        (None, None) => quick::begin(content),
        (track, time) => general::begin(content, track, time),
    };
    if prepare::content(Kind::Begin, call, begin).is_none() {
        general::skip_begin(call.track);
    }
}

#[inline(always)]
pub fn end(call: &Call<'_>) {
    let end = |content: &Content<'_>| match (call.track, call.time) {
        (None, None) if !content.has_details() => quick::bare_end(),
        (None, None) => quick::end(content),
        (track, time) => general::end(content, track, time),
    };
    if prepare::content(Kind::End, call, end).is_none() {
        general::end(Content::EMPTY, call.track, call.time);
    }
}

#[inline(always)]
pub fn instant(call: &Call<'_>) {
    prepare::content(Kind::Instant, call, |content| {
        super::write_instant(content, call.track, call.time)
    });
}

#[inline(always)]
pub fn interval(call: &Call<'_>, start: Timestamp, end: Timestamp) {
    prepare::content(Kind::Instant, call, |content| {
        general::interval(content, call.track, start, end)
    });
}

#[inline(always)]
pub fn counter(call: &Call<'_>, counter: CounterRef<'_>, value: Number) {
    let on = |counter: &Counter| general::sample(Place::Track(&counter.0), call.time, value);
    match (counter, call.track) {
        (CounterRef::Given(counter), None) => on(counter),
        (CounterRef::Given(counter), Some(parent)) => on(&counter.clone().child_of(parent)),
        (CounterRef::Named(name), parent) => {
            let named = |Content { name, .. }: &Content<'_>| match (parent, call.time) {
                (None, None) => quick::sample(name, value),
                (None, time) => general::sample(Place::CounterNamed(name), time, value),
                (Some(parent), _) => on(&Counter::new(name.string).child_of(parent)),
            };
            prepare::content(Kind::Instant, &Call { name, ..Call::EMPTY }, named);
        }
    }
}
