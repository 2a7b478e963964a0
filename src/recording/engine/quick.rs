//! The hot paths: an event that happens now, on the thread's own track.
//!
//! Each either does its whole job or changes nothing, and then [`super::general`] takes over.

use super::producer::Producer;
use super::{general, local};
use crate::clock;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::text::Text;

/// Returns when the scope was opened, or zero if it was not.
#[inline(never)]
pub fn open(content: &Content<'_>) -> u64 {
    let opened = open_at_once(content);
    if opened != 0 { opened } else { general::open_on_track(content, None, None).0 }
}

/// As [`open`], but it gives up where that might wait.
#[inline(always)]
pub fn open_at_once(content: &Content<'_>) -> u64 {
    // An end tells its recording by this time, so it is read before the recording is checked.
    let now = now_for(content);
    local::if_ready(
        #[inline(always)]
        |local| {
            let begin = Event::new(Kind::Begin, now, Place::Default, content);
            if local.slices.open_quickly(
                now,
                #[inline(always)]
                || local.producer.emit_small(&begin),
            ) {
                now
            } else {
                0
            }
        },
    )
}

/// Returns whether it was written.
#[inline(never)]
pub fn begin(content: &Content<'_>) -> bool {
    let is_done = local::if_ready(
        #[inline(always)]
        |local| {
            let begin = Event::new(Kind::Begin, now_for(content), Place::Default, content);
            local.slices.begin_quickly(
                begin.time,
                #[inline(always)]
                || local.producer.emit_small(&begin),
            )
        },
    );
    is_done || general::begin(content, None, None)
}

#[inline(never)]
pub fn end(content: &Content<'_>) {
    end_by(
        content,
        #[inline(always)]
        |out, now| out.emit_small(&Event::new(Kind::End, now, Place::Default, content)),
    );
}

#[inline(never)]
pub fn bare_end() {
    end_by(
        Content::EMPTY,
        #[inline(always)]
        |out, now| out.stamp_end(now),
    );
}

#[inline(always)]
fn end_by(content: &Content<'_>, write: impl FnOnce(&mut Producer, u64) -> bool) {
    let is_done = local::if_ready(
        #[inline(always)]
        |local| {
            let now = now_for(content);
            local.slices.end_quickly(
                now,
                #[inline(always)]
                || write(&mut local.producer, now),
            )
        },
    );
    if !is_done {
        general::end(content, None, None);
    }
}

/// Returns whether it was written.
#[inline(never)]
pub fn instant(content: &Content<'_>) -> bool {
    let is_done = local::if_ready(
        #[inline(always)]
        |local| {
            let instant = Event::new(Kind::Instant, now_for(content), Place::Default, content);
            local.slices.has_depth_left() && local.producer.emit_small(&instant)
        },
    );
    is_done || general::instant(content, None, None)
}

#[inline(never)]
pub fn sample(name: &Text<'_>, value: Number) {
    let is_done = local::if_ready(
        #[inline(always)]
        |local| {
            let (time, place) = (clock::now_unordered(), Place::CounterNamed(name));
            local.producer.emit_small(&Event::new(Kind::Sample(value), time, place, Content::EMPTY))
        },
    );
    if !is_done {
        general::sample(Place::CounterNamed(name), None, value);
    }
}

#[inline(never)]
pub fn end_own_scope(opened: u64) {
    if !try_close(opened) {
        general::end_scope(opened, 0);
    }
}

#[inline(always)]
pub fn try_close(opened: u64) -> bool {
    local::if_ready(
        #[inline(always)]
        |local| {
            let now = clock::now_unordered();
            local.slices.close_quickly(
                opened,
                now,
                #[inline(always)]
                || local.producer.stamp_end(now),
            )
        },
    )
}

/// An arrow must point forward, so its event may not read the clock ahead of its cause.
#[inline(always)]
fn now_for(content: &Content<'_>) -> u64 {
    if !content.flows.is_empty() {
        clock::wait_for_earlier_loads();
    }
    clock::now_unordered()
}
