//! Slices that a value owns: scopes, spans, tasks, and those of the `tracing` layer.

use super::access::{self, TrackAccess, order_clock_for};
use super::fast::{self, Macro};
use super::general::Position;
use crate::clock;
use crate::encoding::event::{Content, Kind};
use crate::recording::recipients::Recipients;
use crate::recording::shard::{Shard, Ticket};
use crate::recording::slices::{LanePreference, Opened};
use crate::recording::stream_set::Member;
use crate::recording::{registry, thread};
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

/// A slice that has begun in one or more recordings. Its owner ends it once.
#[derive(Clone, Copy, Debug)]
pub enum OpenSlice {
    /// On the track of the thread that opened it, where it must also end.
    Own { opened: Opened, recipients: Recipients },
    /// Any thread may end it.
    Shared(SharedSlice),
}

#[derive(Clone, Copy, Debug)]
pub struct SharedSlice {
    shard: &'static Shard,
    ticket: Ticket,
    track_key: u64,
}

/// Where a slice on a lane goes.
#[derive(Clone, Copy)]
pub struct LaneRequest<'a> {
    pub track: &'a Track,
    pub time: Option<Timestamp>,
    /// It nests inside this slice, if that is on the same track and nothing else is inside it.
    pub parent: Option<OpenSlice>,
    /// The same slice, if it was opened before. Then it begins only in the recordings that lack it.
    pub earlier: Option<OpenSlice>,
}

impl<'a> LaneRequest<'a> {
    #[inline(always)]
    pub fn on(track: &'a Track) -> Self {
        Self { track, time: None, parent: None, earlier: None }
    }
}

impl OpenSlice {
    /// Opens a slice now, on the calling thread's track.
    #[inline(never)]
    pub fn here(recipients: Recipients, content: &Content<'_>) -> Option<Self> {
        Self::here_at_once(recipients, content).or_else(|| open_own(recipients, content, None))
    }

    /// As [`here`](Self::here), but it gives up unless that is simple. It never waits.
    #[inline(always)]
    pub fn here_at_once(recipients: Recipients, content: &Content<'_>) -> Option<Self> {
        let opened = fast::with_content(Macro::Scope, recipients, content)?;
        Some(Self::Own { opened, recipients })
    }

    /// Opens a slice on a track itself, inside those that are open there.
    #[inline(always)]
    pub(super) fn on_track(
        recipients: Recipients,
        content: &Content<'_>,
        at: Position<'_>,
    ) -> Option<Self> {
        match access::other_track(at.track) {
            None => open_own(recipients, content, at.time),
            Some(track) => open_on_track(recipients, content, track, at.time).map(Self::Shared),
        }
    }

    #[inline(always)]
    pub fn on_lane(
        recipients: Recipients,
        content: &Content<'_>,
        request: &LaneRequest<'_>,
    ) -> Option<Self> {
        open_on_lane(recipients, content, request).map(Self::Shared)
    }

    /// When it was first opened.
    #[cfg(feature = "tracing")]
    #[inline]
    pub fn opened(self) -> u64 {
        match self {
            Self::Own { opened, .. } => opened.get(),
            Self::Shared(slice) => slice.ticket.issued.get(),
        }
    }

    #[cfg(feature = "tracing")]
    #[inline]
    pub fn is_on(self, track: &Track) -> bool {
        self.shared_on(track).is_some()
    }

    #[inline(always)]
    fn shared_on(self, track: &Track) -> Option<SharedSlice> {
        match self {
            Self::Shared(slice) if slice.track_key == track.key() => Some(slice),
            _ => None,
        }
    }

    /// Ends a slice of the calling thread if that is simple. If not, call [`end`](Self::end).
    #[inline(always)]
    pub fn end_at_once(self) -> bool {
        matches!(self, Self::Own { opened, .. } if fast::close(opened))
    }

    /// Given its `begin` again, a slice that ends before those inside it leaves them whole.
    #[inline(always)]
    pub fn end(self, time: Option<Timestamp>, end: &Content<'_>, begin: Option<&Content<'_>>) {
        match self {
            Self::Own { opened, recipients } => end_own(opened, recipients, time, end, begin),
            Self::Shared(slice) => end_shared(&slice, time, end, begin),
        }
    }

    /// Ends it now, with nothing to add.
    #[inline(always)]
    pub fn end_scope(self) {
        match self {
            Self::Own { opened, .. } => end_own_scope(opened),
            Self::Shared(slice) => end_shared(&slice, None, Content::EMPTY, None),
        }
    }
}

#[inline(never)]
fn open_own(
    recipients: Recipients,
    content: &Content<'_>,
    time: Option<Timestamp>,
) -> Option<OpenSlice> {
    order_clock_for(content, time);
    access::in_thread(recipients, Kind::Begin, |thread| {
        access::ready_thread(thread, recipients)?;
        let (now, mut is_open) = (clock::now_unordered(), false);
        for Member { open, stream, .. } in thread.streams.included_in(recipients) {
            let at = TrackAccess { slices: open, stream, now };
            if let Some(start) = at.time_of(Kind::Begin, time) {
                is_open |= at
                    .slices
                    .open(at.stream, now, (start, content), LanePreference::OnTrack)
                    .is_some();
            }
        }
        Some(is_open.then_some(OpenSlice::Own { opened: now, recipients }))
    })?
}

#[inline(never)]
fn end_own_scope(opened: Opened) {
    if !fast::close(opened) {
        end_own(opened, Recipients::ANY, None, Content::EMPTY, None);
    }
}

#[inline(never)]
fn end_own(
    opened: Opened,
    recipients: Recipients,
    time: Option<Timestamp>,
    end: &Content<'_>,
    begin: Option<&Content<'_>>,
) {
    order_clock_for(end, time);
    let ended = thread::with(|thread| {
        let now = clock::now_unordered();
        for Member { open, stream, .. } in thread.streams.included_in(recipients) {
            let at = TrackAccess { slices: open, stream, now };
            match at.slices.find(opened) {
                Some(slice) => {
                    at.slices.close(at.stream, slice, (at.time_of_end(time), end), begin)
                }
                None => at.slices.keep_late_details(at.stream, now.get(), end),
            }
        }
    });
    if ended.is_none() {
        registry::count_dropped(recipients, 1);
    }
}

#[inline(never)]
fn open_on_track(
    recipients: Recipients,
    content: &Content<'_>,
    track: &Track,
    time: Option<Timestamp>,
) -> Option<SharedSlice> {
    let request = LaneRequest { time, ..LaneRequest::on(track) };
    open_shared(
        recipients,
        content,
        &request,
        Some(Shard::of_track(track)),
        LanePreference::OnTrack,
    )
}

#[inline(never)]
fn open_on_lane(
    recipients: Recipients,
    content: &Content<'_>,
    request: &LaneRequest<'_>,
) -> Option<SharedSlice> {
    let related = |slice: Option<OpenSlice>| slice?.shared_on(request.track);
    let shard = related(request.earlier).or(related(request.parent)).map(|slice| slice.shard);
    open_shared(recipients, content, request, shard, LanePreference::OwnLane)
        .or(related(request.earlier))
}

/// With no `shard`, it goes to the thread's own. `preference` holds unless there is a parent.
#[inline(always)]
fn open_shared(
    recipients: Recipients,
    content: &Content<'_>,
    &LaneRequest { track, time, parent, earlier }: &LaneRequest<'_>,
    shard: Option<&'static Shard>,
    preference: LanePreference,
) -> Option<SharedSlice> {
    order_clock_for(content, time);
    access::in_thread(
        recipients,
        Kind::Begin,
        #[inline(always)]
        |thread| {
            let shard = shard.or_else(|| thread.shard())?;
            let ticket = access::in_ready_shard(
                thread,
                shard,
                recipients,
                #[inline(always)]
                |state| {
                    let now = state.now();
                    let ticket_of = |slice: Option<OpenSlice>| {
                        let slice =
                            slice?.shared_on(track).filter(|it| std::ptr::eq(it.shard, shard))?;
                        state.tickets.is_valid(slice.ticket).then_some(slice.ticket)
                    };
                    let (parent, earlier) = (ticket_of(parent), ticket_of(earlier));
                    let ticket = earlier.unwrap_or_else(|| state.tickets.issue(now));
                    for Member { open, stream, .. } in state.streams.included_in(recipients) {
                        if earlier.is_some() && open.slice(ticket).is_some() {
                            continue;
                        }
                        let parent = parent.and_then(|parent| open.slice(parent));
                        let preference = parent.map_or(preference, LanePreference::Under);
                        let at = TrackAccess { slices: open.of(track), stream, now };
                        let Some(start) = at.time_of(Kind::Begin, time) else { continue };
                        *open.slice_mut(ticket) =
                            at.slices.open(at.stream, now, (start, content), preference);
                    }
                    ticket
                },
            );
            Some(SharedSlice { shard, ticket, track_key: track.key() })
        },
    )
}

#[inline(never)]
fn end_shared(
    &SharedSlice { shard, ticket, track_key }: &SharedSlice,
    time: Option<Timestamp>,
    end: &Content<'_>,
    begin: Option<&Content<'_>>,
) {
    order_clock_for(end, time);
    let ended = thread::with(|_| {
        let state = &mut *shard.state.lock();
        if !state.tickets.redeem(ticket) {
            return;
        }
        let now = state.now();
        for Member { open, stream, .. } in state.streams.all() {
            if let Some(slice) = open.slice_mut(ticket).take()
                && let Some(slices) = open.known(track_key)
            {
                let at = TrackAccess { slices, stream, now };
                at.slices.close(at.stream, slice, (at.time_of_end(time), end), begin);
            }
        }
    });
    if ended.is_none() {
        registry::count_dropped(Recipients::ANY, 1);
    }
}
