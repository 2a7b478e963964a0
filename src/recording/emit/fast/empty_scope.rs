//! The two halves of a scope on the thread's own track, where each instruction counts.
//!
//! Each half is compiled twice. The *usual* copy serves an event within a quarter of a second of
//! the last one, in a chunk on the heap, with no taps. It makes no call, so it saves no registers.
//! The *wide* copy takes the rest of what the fast way can.

use super::own::in_sole_stream;
use crate::encoding::event::Place;
use crate::recording::site::Site;
use crate::recording::tap::{Pairing, SliceKey};
use crate::recording::thread::SoleStream;

/// For a site that says everything.
#[inline(always)]
pub fn open_usual(site: &'static Site, now: SliceKey) -> bool {
    in_sole_stream(
        #[inline(always)]
        |SoleStream { open, stream, as_recipients, .. }| {
            *as_recipients == site.state()
                && open.main.try_push_latest(
                    now,
                    now.get(),
                    #[inline(always)]
                    || stream.encoder.stamp_usual(Some(site.id()), now.get()),
                )
        },
    )
}

#[inline(always)]
pub fn open_wide(site: &'static Site, now: SliceKey) -> bool {
    in_sole_stream(
        #[inline(always)]
        |SoleStream { open, stream, as_recipients, .. }| {
            *as_recipients == site.state()
                && open.main.try_push(
                    now,
                    now.get(),
                    #[inline(always)]
                    || {
                        stream.stamp_past_taps(
                            Pairing::Begins(now),
                            #[inline(always)]
                            |encoder| encoder.stamp_begin(now.get(), Place::Default, site.id()),
                        )
                    },
                )
        },
    )
}

/// The usual copy of a `begin!` whose site says everything. Its wide copy is that of any other opening.
#[inline(always)]
pub fn begin_usual(site: &'static Site, now: SliceKey) -> bool {
    in_sole_stream(
        #[inline(always)]
        |SoleStream { open, stream, as_recipients, .. }| {
            *as_recipients == site.state()
                && open.try_begin(
                    now,
                    #[inline(always)]
                    || stream.encoder.stamp_usual(Some(site.id()), now.get()),
                )
        },
    )
}

/// The same for an `end!` that adds nothing.
#[inline(always)]
pub fn end_usual(now: SliceKey) -> bool {
    in_sole_stream(
        #[inline(always)]
        |SoleStream { open, stream, .. }| {
            open.try_end(
                now.get(),
                #[inline(always)]
                || stream.encoder.stamp_usual(None, now.get()),
            )
        },
    )
}

/// The usual copy of a `next!` whose site says everything. Its wide copy is that of any other opening.
#[inline(always)]
pub fn next_usual(site: &'static Site, now: SliceKey) -> bool {
    in_sole_stream(
        #[inline(always)]
        |SoleStream { open, stream, as_recipients, .. }| {
            let Some(stage) = open.begun.peek_mut() else { return false };
            let is_done = *as_recipients == site.state()
                && open.main.try_replace_latest(
                    stage.opened,
                    now,
                    #[inline(always)]
                    || stream.encoder.stamp_usual_stage(site.id(), now.get()),
                );
            if is_done {
                stage.opened = now;
            }
            is_done
        },
    )
}

/// Ends any scope. An end need not ask which recordings run: it belongs wherever its begin went.
#[inline(always)]
pub fn close_usual(slice: SliceKey, now: SliceKey) -> bool {
    in_sole_stream(
        #[inline(always)]
        |SoleStream { open, stream, .. }| {
            open.main.try_pop_latest(
                slice,
                now.get(),
                #[inline(always)]
                || stream.encoder.stamp_usual(None, now.get()),
            )
        },
    )
}

#[inline(always)]
pub fn close_wide(slice: SliceKey, now: SliceKey) -> bool {
    in_sole_stream(
        #[inline(always)]
        |SoleStream { open, stream, .. }| {
            open.main.try_pop(
                slice,
                now.get(),
                #[inline(always)]
                || {
                    stream.stamp_past_taps(
                        Pairing::Ends(slice),
                        #[inline(always)]
                        |encoder| encoder.stamp_end(now.get(), Place::Default),
                    )
                },
            )
        },
    )
}
