//! The general way to emit: any event, at any time, on any track, for any number of recordings.
//!
//! Slices on lanes are in [`super::lanes`], which is also part of this way.

use super::access::{self, order_clock_for};
use super::fast::{self, Macro};
use crate::clock;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::recording::recipients::Recipients;
use crate::recording::site::Site;
use crate::recording::slices::{LanePreference, SliceKey, Slices};
use crate::recording::stream::Stream;
use crate::recording::stream_set::Member;
use crate::recording::tap::Pairing;
use crate::recording::{registry, thread};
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

/// Opens a slice on the track itself, inside those that are open there. The track is
/// [not the thread's own](access::other_track).
#[inline(always)]
pub fn open(
    recipients: Recipients,
    content: &Content<'_>,
    Position { track, time }: Position<'_>,
) -> Option<SliceKey> {
    order_clock_for(content, time);
    let mut opened = None;
    access::each_ready(
        (recipients, Kind::Begin),
        track,
        #[inline(always)]
        |at, is_recipient| {
            if is_recipient
                && let Some(start) = at.time_of(Kind::Begin, time)
                && let Some(slice) =
                    at.slices.open(at.stream, at.now, (start, content), LanePreference::OnTrack)
            {
                opened = Some(slice.opened);
            }
        },
    );
    opened
}

/// Ends a slice that [`open`] gave, in those of `recipients` that have it.
#[inline(always)]
pub fn close(
    (recipients, track_key, opened): (Recipients, Option<u64>, SliceKey),
    time: Option<Timestamp>,
    end: &Content<'_>,
    begin: Option<&Content<'_>>,
) {
    order_clock_for(end, time);
    let is_done = access::each_known(
        track_key,
        #[inline(always)]
        |at, id| match at.slices.find(opened) {
            Some(slice) => at.slices.close(at.stream, slice, (at.time_of_end(time), end), begin),
            None if recipients.includes(id) => {
                at.slices.keep_late_details(at.stream, at.now.get(), end)
            }
            None => {}
        },
    );
    if !is_done {
        registry::count_dropped(recipients, 1);
    }
}

#[inline(never)]
pub fn open_here(recipients: Recipients, content: &Content<'_>) -> Option<SliceKey> {
    open(recipients, content, Position::default())
}

/// For several recordings, and a site whose category, name and keys are fixed and whose values are
/// plain. Each stream tries its template first. Gives up if a stream is missing or may have to wait.
#[inline(always)]
pub fn at_site_in_each(from: Macro, site: &'static Site, args: &[Arg<'_>]) -> Option<SliceKey> {
    #[inline(never)]
    fn without_template(
        from: Macro,
        site: &'static Site,
        args: &[Arg<'_>],
        member: &mut Member<Slices>,
        now: SliceKey,
    ) {
        let (Member { open, stream, .. }, content) = (member, &Content { args, ..site.content() });
        match from {
            Macro::Scope => {
                _ = open.open(stream, now, (now.get(), content), LanePreference::OnTrack)
            }
            Macro::Begin => open.begin(stream, now, (now.get(), content)),
            Macro::Instant => open.instant(stream, now.get(), content),
        }
    }
    let (recipients, id) = (site.state(), site.id());
    thread::with(
        #[inline(always)]
        |thread| {
            let now = thread.streams.is_ready_for(recipients).then(clock::now_unordered)?;
            for member in thread.streams.all() {
                let (Member { id: recording, open, stream }, head) =
                    (&mut *member, (from.site_kind(), now.get(), Place::Default));
                if !recipients.includes(*recording) {
                    (from == Macro::Begin).then(|| open.begun.push(None));
                } else if !fast::try_start(
                    from,
                    open,
                    now,
                    #[inline(always)]
                    || !stream.has_taps() && stream.encoder.stamp_site(id, head, &args),
                ) {
                    without_template(from, site, args, member, now);
                }
            }
            Some(now)
        },
    )?
}

/// Ends a scope on the thread's own track. Each stream tries a stamp first.
#[inline(never)]
pub fn close_here(opened: SliceKey) {
    #[inline(never)]
    fn out_of_order(Member { open, stream, .. }: &mut Member<Slices>, opened: SliceKey, now: u64) {
        open.find(opened).inspect(|&slice| open.close(stream, slice, (now, Content::EMPTY), None));
    }
    let done = thread::with(
        #[inline(always)]
        |thread| {
            let now = clock::now_unordered().get();
            for member in thread.streams.all() {
                let Member { open, stream, .. } = member;
                if !open.try_close(
                    opened,
                    now,
                    #[inline(always)]
                    |_| !stream.has_taps() && stream.encoder.stamp_end(now, Place::Default),
                ) {
                    out_of_order(member, opened, now);
                }
            }
        },
    );
    if done.is_none() {
        registry::count_dropped(Recipients::ANY, 1);
    }
}

#[inline(never)]
pub fn begin(
    recipients: Recipients,
    content: &Content<'_>,
    Position { track, time }: Position<'_>,
) {
    order_clock_for(content, time);
    access::each_ready(
        (recipients, Kind::Begin),
        access::other_track(track),
        |at, is_recipient| match is_recipient.then(|| at.time_of(Kind::Begin, time)).flatten() {
            Some(start) => at.slices.begin(at.stream, at.now, (start, content)),
            None => at.slices.begun.push(None),
        },
    );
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
    access::each_known(access::other_track(track).map(Track::key), |at, id| {
        if id.is_open_to_thread()
            && let Some(slice) = at.slices.begun.pop()
        {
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
    access::each_ready(
        (recipients, Kind::Instant),
        access::other_track(track),
        |at, is_recipient| {
            if is_recipient && let Some(time) = at.time_of(Kind::Instant, time) {
                at.slices.instant(at.stream, time, content);
            }
        },
    );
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
    each_stream(
        recipients,
        #[inline(always)]
        |stream| match times.filter(|_| stream.takes_given_times()) {
            Some((start, end)) => stream.interval(track, start..end, content),
            None => stream.count_dropped(Kind::Instant),
        },
    );
}

#[inline(never)]
pub fn sample(
    recipients: Recipients,
    (place, content): (Place<'_>, &Content<'_>),
    given: Option<Timestamp>,
    value: Number,
) {
    unpaired(recipients, Kind::Sample(value), (place, content), given);
}

#[inline(always)]
fn unpaired(
    recipients: Recipients,
    kind: Kind,
    (place, content): (Place<'_>, &Content<'_>),
    given: Option<Timestamp>,
) {
    let mut now = None;
    each_stream(recipients, |stream| {
        let now = || Some(now.get_or_insert_with(clock::now_unordered).get());
        match given.map_or_else(now, |it| access::given_time(stream, it)) {
            Some(time) => {
                _ = stream.emit(&Event::new(kind, time, place, content), Pairing::Unpaired)
            }
            None => stream.count_dropped(kind),
        }
    });
}

/// Puts a state track in the state that the content names.
#[inline(never)]
pub fn state(
    recipients: Recipients,
    content: &Content<'_>,
    track: &Track,
    given: Option<Timestamp>,
) {
    unpaired(recipients, Kind::State, (Place::Track(track), content), given);
}

/// Tells the thread's recordings its name again.
pub fn describe_thread() {
    thread::with(|thread| {
        thread
            .streams
            .all()
            .iter_mut()
            .for_each(|it| it.stream.encoder.restart_on(Track::current_thread()))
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
