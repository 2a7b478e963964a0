//! Any event, at any time, on any track.

use super::local::{self, Address};
use super::producer::Priority;
use super::shared::Desk;
use super::slices::{SliceId, Slices, Wish};
use crate::clock;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;
use std::sync::atomic::Ordering::Relaxed;

/// Returns when the slice was opened, or zero, and then its track's key, or zero for the thread's.
#[inline(never)]
pub fn open_on_track(
    content: &Content<'_>,
    track: Option<&Track>,
    time: Option<Timestamp>,
) -> (u64, u64) {
    open(content, track, time, Wish::OnTrack).map_or((0, 0), |(slice, track)| (slice.opened, track))
}

#[inline(never)]
pub fn open(
    content: &Content<'_>,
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
        let slice = local.at(address, |desk| {
            let begin = desk.event(Kind::Begin, time, content)?;
            desk.slices.open(desk.out, desk.now, &begin, wish)
        })??;
        // If the recording ended meanwhile, the next would take this slice's time for its own.
        local.is_current().then_some((slice, key))
    })?
}

#[cold]
#[inline(never)]
pub fn end_scope(opened: u64, track: u64) {
    at_open_slice(opened, track, |mut desk| {
        desk.close(desk.slices.find(opened), None, Content::EMPTY, None)
    });
}

/// Runs `work` at the slice's track, unless it began in an earlier recording.
#[inline]
pub fn at_open_slice(opened: u64, track: u64, work: impl FnOnce(Desk<'_>)) {
    local::with(1, |local| {
        let address = if track == 0 { Address::Own } else { Address::Known(track) };
        (opened >= local.session.started).then(|| local.at(address, work))
    });
}

/// Returns whether it was written.
#[inline(never)]
pub fn begin(content: &Content<'_>, track: Option<&Track>, time: Option<Timestamp>) -> bool {
    let write = |desk: Desk<'_>| match desk.event(Kind::Begin, time, content) {
        Some(begin) => desk.slices.begin(desk.out, desk.now, &begin),
        None => {
            desk.slices.skip_begin();
            false
        }
    };
    at_track(2, track, write).unwrap_or(false)
}

#[doc(hidden)]
#[inline(never)]
pub fn skip_begin(track: Option<&Track>) {
    with_slices(track, Slices::skip_begin);
}

/// Whether the next end on the track needs its annotations. If not, it has been dealt with.
#[inline(never)]
pub fn wants_end(track: Option<&Track>) -> bool {
    let wants =
        |slices: &mut Slices| slices.is_next_end_recorded() || slices.take_begun().is_some();
    with_slices(track, wants).unwrap_or(false)
}

/// An end that cannot reach the recording was counted with its begin.
#[inline(never)]
pub fn end(content: &Content<'_>, track: Option<&Track>, time: Option<Timestamp>) {
    at_track(0, track, |mut desk| {
        if let Some(slice) = desk.slices.take_begun() {
            desk.close(slice, time, content, None);
        }
    });
}

/// Returns whether it was written.
#[inline(never)]
pub fn instant(content: &Content<'_>, track: Option<&Track>, time: Option<Timestamp>) -> bool {
    let write = |desk: Desk<'_>| {
        desk.event(Kind::Instant, time, content)
            .is_some_and(|it| desk.slices.instant(desk.out, &it))
    };
    at_track(1, track, write).unwrap_or(false)
}

/// Lanes belong to one sequence, so an interval on any track needs no lock.
#[inline(never)]
pub fn interval(content: &Content<'_>, track: Option<&Track>, start: Timestamp, end: Timestamp) {
    local::with(1, |local| {
        let track = track.filter(|_| matches!(local.address(track), Address::Track(_)));
        let out = &mut local.producer;
        let Some((start, end)) = start.nanos().zip(end.nanos()).filter(|(start, end)| start <= end)
        else {
            return out.count_dropped(Kind::Instant);
        };
        let place =
            Place::Lane(track, out.intervals.place(track.map_or(0, Track::key), start, end));
        out.emit(&Event::new(Kind::Interval { end }, start, place, content), Priority::Ordinary);
    });
}

#[inline(never)]
pub fn sample(place: Place<'_>, time: Option<Timestamp>, value: Number) {
    let kind = Kind::Sample(value);
    local::with(1, |local| {
        match time.map_or_else(|| Some(clock::now_unordered()), Timestamp::nanos) {
            Some(time) => {
                _ = local
                    .producer
                    .emit(&Event::new(kind, time, place, Content::EMPTY), Priority::Ordinary)
            }
            None => local.producer.count_dropped(kind),
        }
    });
}

#[inline]
fn at_track<R>(events: u64, track: Option<&Track>, work: impl FnOnce(Desk<'_>) -> R) -> Option<R> {
    local::with(events, |local| local.at(local.address(track), work))?
}

/// For work that writes nothing, and on the thread's own track need not read the clock.
#[inline]
fn with_slices<R>(track: Option<&Track>, work: impl FnOnce(&mut Slices) -> R) -> Option<R> {
    match track {
        None => local::with(0, |local| work(&mut local.slices)),
        Some(_) => at_track(0, track, |desk| work(desk.slices)),
    }
}

impl Desk<'_> {
    /// `None`, and counted, if the given time is impossible.
    #[inline]
    fn event<'a>(
        &self,
        kind: Kind,
        given: Option<Timestamp>,
        content: &'a Content<'a>,
    ) -> Option<Event<'a>> {
        let time = given.map_or(Some(self.now), Timestamp::nanos);
        if time.is_none() {
            self.out.count_dropped(kind);
        }
        Some(Event::new(kind, time?, Place::Default, content))
    }

    /// A slice must get its end, so an impossible time becomes now.
    #[inline]
    pub fn close(
        &mut self,
        slice: SliceId,
        given: Option<Timestamp>,
        end: &Content<'_>,
        begin: Option<&Content<'_>>,
    ) {
        let time = given.map_or(Some(self.now), Timestamp::nanos);
        if time.is_none() {
            self.out.channel.tally.adjusted.fetch_add(1, Relaxed);
        }
        let end = Event::new(Kind::End, time.unwrap_or(self.now), Place::Default, end);
        self.slices.close(self.out, slice, &end, begin);
    }
}
