//! The general way to emit: any event, at any time, on any track, for any number of recordings.
//!
//! Slices on lanes are in [`super::lanes`], which is also part of this way.

use super::access::{self, TrackAccess, order_clock_for};
use super::handover::{self, leader};
use super::opening::Opening;
pub use super::position::Position;
use crate::abi::types::{Scope, Slice, event_kind};
use crate::clock;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::recording::recipients::Recipients;
use crate::recording::slices::LanePreference;
use crate::recording::stream::Stream;
use crate::recording::tap::{Pairing, SliceKey};
use crate::recording::{registry, thread};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::counter::sealed::Number;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

/// Writes a begin or an instant on the track itself. For a scope, returns its key if any recording has it.
#[inline(always)]
pub fn open(
    opening: Opening,
    recipients: Recipients,
    content: &Content<'_>,
    position: Position<'_>,
) -> Option<SliceKey> {
    position.order_clock_for(content);
    if let Some(leader) = leader() {
        return handover::emit(leader, opening.event_kind(), recipients, content, &{ position });
    }
    let Position { track, time, read_before } = position;
    let mut key = None;
    access::each_ready(
        recipients,
        opening.kind(),
        track,
        read_before,
        #[inline(always)]
        |mut at, is_recipient| {
            if opening == Opening::Next {
                end_innermost(&mut at, Content::EMPTY, time);
            }
            let start = if is_recipient { at.time_of(opening.kind(), time) } else { None };
            match (opening, start) {
                (Opening::Scope, Some(start)) => {
                    let preference = LanePreference::OnTrack;
                    let slice = at.slices.open(at.stream, at.now, start, content, preference);
                    key = key.or(slice.map(|it| it.opened));
                }
                (Opening::Instant, Some(time)) => at.slices.instant(at.stream, time, content),
                (Opening::Scope | Opening::Instant, None) => {}
                (Opening::Begin | Opening::Next, Some(start)) => {
                    at.slices.begin(at.stream, at.now, start, content);
                }
                (Opening::Begin | Opening::Next, None) => at.slices.begun.push(None),
            }
        },
    );
    key
}

/// [`open`], compiled once for all the events that give a track or a time, or are rare.
#[inline(never)]
pub fn open_anywhere(
    opening: Opening,
    recipients: Recipients,
    content: &Content<'_>,
    position: &Position<'_>,
) -> Option<SliceKey> {
    open(opening, recipients, content, *position)
}

/// [`open`], compiled for a scope that the fast way has given up. Every scope comes here while
/// several recordings run, or one with a tap.
#[inline(never)]
pub fn open_scope_here(
    recipients: Recipients,
    content: &Content<'_>,
    now: SliceKey,
) -> Option<SliceKey> {
    open(Opening::Scope, recipients, content, Position::missed(now))
}

/// A scope that [`open`] gave.
#[derive(Clone, Copy)]
pub struct OpenScope {
    /// Those that it was opened for.
    pub recipients: Recipients,
    /// `None` for the thread's own track.
    pub track_key: Option<u64>,
    pub key: SliceKey,
}

/// Ends a scope now, in the recordings that have it. For `begin`, see `Slices::close`.
#[inline(always)]
pub fn close(
    scope: OpenScope,
    read_before: Option<SliceKey>,
    end: &Content<'_>,
    begin: Option<&Content<'_>>,
) {
    order_clock_for(end, None);
    if let Some(leader) = leader() {
        let open = Scope { opened: scope.key.get(), track_key: scope.track_key.unwrap_or(0) };
        let slice = Slice { scope: open, ..Slice::default() };
        let position = Position { read_before, ..Position::default() };
        return handover::close(leader, scope.recipients, slice, &position, end, begin);
    }
    let is_done = access::each_known(
        scope.track_key,
        read_before,
        #[inline(always)]
        |at, id| match at.slices.find(scope.key) {
            Some(slice) => at.slices.close(at.stream, slice, at.now.get(), end, begin),
            None if scope.recipients.includes(id) => {
                at.slices.keep_late_details(at.stream, at.now.get(), end)
            }
            None => {}
        },
    );
    if !is_done {
        registry::count_dropped(scope.recipients, 1);
    }
}

/// [`close`], compiled for a scope that the fast way has given up.
#[inline(never)]
pub fn close_here(key: SliceKey, now: SliceKey) {
    let scope = OpenScope { recipients: Recipients::ANY, track_key: None, key };
    close(scope, Some(now), Content::EMPTY, None);
}

/// For a `begin!` that no recording wants. Its `end!` must not close another slice.
#[doc(hidden)]
#[inline(never)]
pub fn skip_begin(track: Option<&Track>) {
    if let Some(leader) = leader() {
        handover::ask(leader, event_kind::SKIP_BEGIN, track);
        return;
    }
    access::each_slices(track, |slices| slices.begun.push(None));
}

/// Whether the next `end!` on the track needs its annotations. If not, it has been dealt with.
#[doc(hidden)]
#[inline(never)]
pub fn wants_end(track: Option<&Track>) -> bool {
    if let Some(leader) = leader() {
        return handover::ask(leader, event_kind::WANTS_END, track);
    }
    let mut is_wanted = false;
    access::each_slices(track, |slices| is_wanted |= slices.begun.peek().is_some());
    if !is_wanted {
        end(Content::EMPTY, Position::given(track, None));
    }
    is_wanted
}

/// An `end!` on a muted thread is not counted as dropped, since its `begin!` counted for both.
#[inline(never)]
pub fn end(content: &Content<'_>, position: Position<'_>) {
    position.order_clock_for(content);
    if let Some(leader) = leader() {
        handover::emit(leader, event_kind::END, Recipients::ANY, content, &position);
        return;
    }
    access::each_known(position.track.map(Track::key), position.read_before, |mut at, id| {
        if id.is_open_to_thread() {
            end_innermost(&mut at, content, position.time);
        }
    });
}

fn end_innermost(at: &mut TrackAccess<'_>, content: &Content<'_>, time: Option<Timestamp>) {
    if let Some(slice) = at.slices.begun.pop() {
        at.slices.close(at.stream, slice, at.time_of_end(time), content, None);
    }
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
    if let Some(leader) = leader() {
        return handover::interval(leader, recipients, content, track, [start, end]);
    }
    let times = start.nanos().zip(end.nanos()).filter(|(start, end)| start <= end);
    each_stream(
        recipients,
        None,
        #[inline(always)]
        |stream, _| match times.filter(|_| stream.takes_given_times()) {
            Some((start, end)) => stream.interval(track, start..end, content),
            None => stream.count_dropped(Kind::Instant),
        },
    );
}

#[inline(never)]
pub fn sample(
    recipients: Recipients,
    place: Place<'_>,
    content: &Content<'_>,
    position: Position<'_>,
    value: Number,
) {
    if let Some(leader) = leader() {
        return handover::sample(leader, recipients, place, content, position, value);
    }
    unpaired(recipients, Kind::Sample(value), place, content, position);
}

/// Puts a state track in the state that the content names.
#[inline(never)]
pub fn state(
    recipients: Recipients,
    content: &Content<'_>,
    track: &Track,
    given: Option<Timestamp>,
) {
    if let Some(leader) = leader() {
        let position = Position::given(Some(track), given);
        handover::emit(leader, event_kind::STATE, recipients, content, &position);
        return;
    }
    unpaired(recipients, Kind::State, Place::Track(track), content, Position::given(None, given));
}

#[inline(always)]
fn unpaired(
    recipients: Recipients,
    kind: Kind,
    place: Place<'_>,
    content: &Content<'_>,
    position: Position<'_>,
) {
    each_stream(recipients, position.read_before, |stream, now| {
        match position
            .time
            .map_or_else(|| Some(now.get().get()), |it| access::given_time(stream, it))
        {
            Some(time) => {
                _ = stream.emit(&Event::new(kind, time, place, content), Pairing::Unpaired)
            }
            None => stream.count_dropped(kind),
        }
    });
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
fn each_stream(
    recipients: Recipients,
    read_before: Option<SliceKey>,
    mut work: impl FnMut(&mut Stream, &mut access::LazyNow),
) {
    access::in_thread(recipients, Kind::Instant, |thread| {
        let mut now = access::ready_thread(thread, recipients, read_before)?;
        for member in thread.streams.included_in(recipients) {
            work(&mut member.stream, &mut now);
        }
        Some(())
    });
}
