//! Slices in a shard, which take its lock if that is free.

use crate::encoding::event::Place;
use crate::recording::recipients::Recipients;
use crate::recording::shard::{Shard, ShardState, Ticket};
use crate::recording::slices::SliceKey;
use crate::recording::stream::Begin;
use crate::recording::stream_set::Member;
use crate::recording::thread;
use crate::vocabulary::track::Track;

/// Opens a scope on a named track.
#[inline(always)]
pub fn open_on(track: &Track, recipients: Recipients, begin: impl Begin) -> Option<SliceKey> {
    locked(
        #[inline(always)]
        |_| Some(Shard::of_track(track.key())),
        #[inline(always)]
        |_, read, ShardState { streams, clock, .. }| {
            let Member { open, stream, .. } = streams.sole_for(recipients)?;
            let (slices, now) = (open.known(track.key())?, clock.after_last(read));
            slices
                .try_open(
                    now,
                    #[inline(always)]
                    || stream.encoder.stamp_begin(now.get(), Place::Track(track), begin),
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
        |_, read, ShardState { streams, clock, .. }| {
            let Member { open, stream, .. } = streams.untapped_sole()?;
            let (slices, now) = (open.known(track_key)?, clock.after_last(read).get());
            slices
                .try_close(
                    opened,
                    now,
                    #[inline(always)]
                    |track| {
                        track.is_some_and(
                            #[inline(always)]
                            |it| stream.encoder.stamp_end(now, Place::Track(it)),
                        )
                    },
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
    begin: impl Begin,
) -> Option<(&'static Shard, Ticket)> {
    locked(
        #[inline(always)]
        |own| own,
        #[inline(always)]
        |shard, read, ShardState { streams, clock, tickets }| {
            let Member { open, stream, .. } = streams.sole_for(recipients)?;
            let (slices, now) = (open.known(track.key())?, clock.after_last(read));
            let slice = slices.try_open_on_lane(
                now,
                #[inline(always)]
                |lane| stream.encoder.stamp_begin(now.get(), Place::Lane(Some(track), lane), begin),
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
        |_, read, ShardState { streams, clock, tickets }| {
            let Member { open, stream, .. } = streams.untapped_sole()?;
            // Only a valid ticket's own slice was opened when it was issued.
            let slice = open.slice(ticket)?;
            (slice.opened == ticket.issued).then_some(())?;
            let (slices, now) = (open.known(track_key)?, clock.after_last(read).get());
            slices
                .try_close_on_lane(
                    slice,
                    now,
                    #[inline(always)]
                    |track, lane| stream.encoder.stamp_end(now, Place::Lane(Some(track), lane)),
                )
                .then_some(())?;
            *open.slice_mut(ticket) = None;
            tickets.redeem(ticket).then_some(())
        },
    );
    done.is_some()
}

/// `work` gets the shard, a reading of the clock from just before the lock was taken, and the state.
#[inline(always)]
fn locked<R>(
    shard: impl FnOnce(Option<&'static Shard>) -> Option<&'static Shard>,
    work: impl FnOnce(&'static Shard, SliceKey, &mut ShardState) -> Option<R>,
) -> Option<R> {
    let read = crate::clock::now_unordered();
    thread::with_own_shard(
        #[inline(always)]
        |own| {
            let shard = shard(own)?;
            work(shard, read, &mut *shard.state.lock_if_free()?)
        },
    )
}
