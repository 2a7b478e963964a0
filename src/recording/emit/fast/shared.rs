//! Slices in a shard, which take its lock if that is free.

use crate::encoding::event::{Content, Place};
use crate::recording::recipients::Recipients;
use crate::recording::shard::{Shard, ShardState, Ticket};
use crate::recording::slices::SliceKey;
use crate::recording::stream_set::Member;
use crate::recording::thread;
use crate::vocabulary::track::Track;

/// Opens a scope on a named track.
#[inline(always)]
pub fn open_on(track: &Track, recipients: Recipients, content: &Content<'_>) -> Option<SliceKey> {
    locked(
        #[inline(always)]
        |_| Some(Shard::of_track(track.key())),
        #[inline(always)]
        |_, ShardState { streams, clock, .. }| {
            let Member { open, stream, .. } = streams.only_for(recipients)?;
            let (slices, now) = (open.known(track.key())?, clock.now());
            slices
                .try_open(
                    now,
                    #[inline(always)]
                    || stream.encoder.stamp_begin(now.get(), Place::Track(track), content),
                )
                .map(|_| now)
        },
    )
}

#[inline(always)]
pub fn close_on(track_key: u64, opened: SliceKey) -> bool {
    let done = locked(
        #[inline(always)]
        |_| Some(Shard::of_track(track_key)),
        #[inline(always)]
        |_, ShardState { streams, clock, .. }| {
            let Member { open, stream, .. } = streams.only()?;
            let (slices, now) = (open.known(track_key)?, clock.now().get());
            slices
                .try_close(
                    opened,
                    now,
                    #[inline(always)]
                    |place| stream.encoder.stamp_end(now, place),
                )
                .then_some(())
        },
    );
    done.is_some()
}

/// Opens a slice on a free lane of the thread's own shard.
#[inline(always)]
pub fn open_on_lane(
    track: &Track,
    recipients: Recipients,
    content: &Content<'_>,
) -> Option<(&'static Shard, Ticket)> {
    locked(
        #[inline(always)]
        |thread| thread.own_shard(),
        #[inline(always)]
        |shard, ShardState { streams, clock, tickets }| {
            let Member { open, stream, .. } = streams.only_for(recipients)?;
            let (slices, now) = (open.known(track.key())?, clock.now());
            let slice = slices.try_open_on_lane(
                now,
                #[inline(always)]
                |lane| {
                    stream.encoder.stamp_begin(now.get(), Place::Lane(Some(track), lane), content)
                },
            )?;
            let ticket = tickets.issue(now);
            *open.slice_mut(ticket) = Some(slice);
            Some((shard, ticket))
        },
    )
}

#[inline(always)]
pub fn close_on_lane(shard: &'static Shard, ticket: Ticket, track_key: u64) -> bool {
    let done = locked(
        #[inline(always)]
        |_| Some(shard),
        #[inline(always)]
        |_, ShardState { streams, clock, tickets }| {
            let Member { open, stream, .. } = streams.only()?;
            // Only a valid ticket's own slice was opened when it was issued.
            let slice = open.slice(ticket)?;
            (slice.opened == ticket.issued).then_some(())?;
            let (slices, now) = (open.known(track_key)?, clock.now().get());
            slices
                .try_close_on_lane(
                    slice,
                    now,
                    #[inline(always)]
                    |place| stream.encoder.stamp_end(now, place),
                )
                .then_some(())?;
            *open.slice_mut(ticket) = None;
            tickets.redeem(ticket).then_some(())
        },
    );
    done.is_some()
}

#[inline(always)]
fn locked<R>(
    shard: impl FnOnce(&thread::Thread) -> Option<&'static Shard>,
    work: impl FnOnce(&'static Shard, &mut ShardState) -> Option<R>,
) -> Option<R> {
    thread::with(
        #[inline(always)]
        |thread| {
            let shard = shard(thread)?;
            work(shard, &mut *shard.state.lock_if_free()?)
        },
    )?
}
