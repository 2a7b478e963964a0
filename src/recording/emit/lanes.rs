//! A slice that has a lane to itself, and that any thread may end.

use super::access::{self, TrackAccess, order_clock_for};
use super::position::Position;
use super::{fast, handover};
use crate::abi::types::{Scope, Slice};
use crate::encoding::event::{Content, Kind};
use crate::encoding::marks;
use crate::recording::recipients::Recipients;
use crate::recording::shard::{self, Shard, Ticket};
use crate::recording::slices::{LanePreference, SliceKey};
use crate::recording::stream::Begin;
use crate::recording::stream_set::Member;
use crate::recording::{registry, thread};
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::text::Text;
use crate::vocabulary::time::Timestamp;
use crate::vocabulary::track::Track;

/// A slice on a lane, in one or more recordings. Its owner ends it once.
#[derive(Clone, Copy, Debug)]
pub struct LaneSlice {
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
    pub parent: Option<LaneSlice>,
    /// Marks the slice with this name of its parent, unless it nests there.
    pub parent_name: Option<&'a str>,
    /// The same slice, if it was opened before. Then it begins only in the recordings that lack it.
    pub earlier: Option<LaneSlice>,
}

impl<'a> LaneRequest<'a> {
    #[inline(always)]
    pub fn on(track: &'a Track) -> Self {
        Self { track, time: None, parent: None, parent_name: None, earlier: None }
    }
}

impl LaneSlice {
    /// For the commonest request, which can go the fast way.
    #[inline(always)]
    pub fn open_now(recipients: Recipients, content: &Content<'_>, track: &Track) -> Option<Self> {
        #[inline(never)]
        fn open(track: &Track, recipients: Recipients, begin: impl Begin) -> Option<LaneSlice> {
            let (shard, ticket) = fast::open_on_lane(track, recipients, begin)?;
            Some(LaneSlice { shard, ticket, track_key: track.key() })
        }
        order_clock_for(content, None);
        let opened = match content.bare_site() {
            Some(site) => open(track, recipients, site),
            None => open(track, recipients, content),
        };
        if opened.is_some() {
            return opened;
        }
        crate::os::cold_path();
        Self::open(recipients, &{ *content }, &LaneRequest::on(track))
    }

    #[inline(never)]
    pub fn open(
        recipients: Recipients,
        content: &Content<'_>,
        request: &LaneRequest<'_>,
    ) -> Option<Self> {
        if let Some(leader) = handover::leader() {
            let LaneRequest { track, time, parent, parent_name, earlier } = *request;
            let position = Position { track: Some(track), time, read_before: None };
            let [earlier, parent] =
                [earlier, parent].map(|it| it.map(Self::shared).unwrap_or_default());
            let slice = handover::open_lane(
                leader,
                recipients,
                content,
                &position,
                earlier,
                parent,
                parent_name,
            );
            return Self::in_shard(&shard::OF_LEADER, (slice.shard as u64) << 32, slice);
        }
        open(recipients, content, *request).or(request.earlier)
    }

    /// When it was first opened.
    #[inline]
    pub fn opened(self) -> u64 {
        self.ticket.issued.get()
    }

    #[inline(always)]
    pub fn is_on(self, track: &Track) -> bool {
        self.track_key == track.key()
    }

    /// Given its `begin` again, a slice that ends before those inside it leaves them whole.
    #[inline(never)]
    pub fn end(&self, time: Option<Timestamp>, end: &Content<'_>, begin: Option<&Content<'_>>) {
        if let Some(leader) = handover::leader() {
            let position = Position::given(None, time);
            return handover::close(leader, Recipients::ANY, self.shared(), &position, end, begin);
        }
        close(self, time, end, begin);
    }

    /// The slice as it passes between the leader and a follower, in either direction.
    pub fn shared(self) -> Slice {
        Slice {
            scope: Scope { opened: self.opened(), track_key: self.track_key },
            shard: self.shard.number as usize | (self.ticket.index >> 32) as usize,
            index: self.ticket.index as u32,
        }
    }

    /// In the leader: the slice that was [`shared`](Self::shared).
    pub fn from_shared(slice: Slice) -> Option<Self> {
        let own = thread::with_own_shard(|own| own.filter(|it| it.number as usize == slice.shard));
        let find = || (slice.shard != 0).then(|| Shard::numbered(slice.shard))?;
        Self::in_shard(own.or_else(find)?, 0, slice)
    }

    fn in_shard(shard: &'static Shard, upper_half: u64, slice: Slice) -> Option<Self> {
        let Scope { opened, track_key } = slice.scope;
        let index = upper_half | u64::from(slice.index);
        Some(Self { shard, ticket: Ticket { index, issued: SliceKey::new(opened)? }, track_key })
    }

    /// Ends it now with nothing to add, if that is simple. If not, call [`end`](Self::end).
    #[inline(always)]
    pub fn end_at_once(&self) -> bool {
        #[inline(never)]
        fn end<InCallersCrate>(slice: &LaneSlice) -> bool {
            fast::close_on_lane(slice.shard, slice.ticket, slice.track_key)
        }
        end::<()>(self)
    }
}

#[inline(always)]
fn open(
    recipients: Recipients,
    content: &Content<'_>,
    request: LaneRequest<'_>,
) -> Option<LaneSlice> {
    let LaneRequest { track, time, parent, parent_name, earlier } = request;
    let parent = parent.filter(|parent| parent.is_on(track));
    order_clock_for(content, time);
    access::in_thread(
        recipients,
        Kind::Begin,
        #[inline(always)]
        |thread| {
            // Slices that share a lane have to share a stream.
            let shard =
                earlier.or(parent).map(|slice| slice.shard).or_else(|| thread.claim_shard())?;
            let ticket = access::in_ready_shard(
                thread,
                shard,
                recipients,
                #[inline(always)]
                |state| {
                    let now = state.clock.now();
                    let [parent, earlier] = [parent, earlier].map(|slice| {
                        let ticket = slice.filter(|it| std::ptr::eq(it.shard, shard))?.ticket;
                        state.tickets.is_valid(ticket).then_some(ticket)
                    });
                    let ticket = earlier.unwrap_or_else(|| state.tickets.issue(now));
                    for Member { id, open, stream, .. } in state.streams.all() {
                        if !recipients.includes(*id)
                            || earlier.is_some() && open.slice(ticket).is_some()
                        {
                            continue;
                        }
                        let parent = parent.and_then(|parent| open.slice(parent));
                        let preference =
                            parent.map_or(LanePreference::OwnLane, LanePreference::Under);
                        let at = TrackAccess { slices: open.of(track), stream, now };
                        let Some(start) = at.time_of(Kind::Begin, time) else { continue };
                        let is_nested =
                            parent.is_some_and(|it| at.slices.has_room_under(it, start));
                        let mut begin = |content: &Content<'_>| {
                            at.slices.open(at.stream, now, start, content, preference)
                        };
                        *open.slice_mut(ticket) = with_parent_name(
                            content,
                            parent_name.filter(|_| !is_nested),
                            &mut begin,
                        );
                    }
                    ticket
                },
            );
            Some(LaneSlice { shard, ticket, track_key: track.key() })
        },
    )
}

/// Gives `emit` the content, marked with the name if there is one. The content has no plain
/// annotations, as is so for tasks and for `tracing`'s spans.
#[inline(always)]
pub fn with_parent_name<R>(
    content: &Content<'_>,
    name: Option<&str>,
    emit: impl FnOnce(&Content<'_>) -> R,
) -> R {
    match name {
        None => emit(content),
        Some(name) => {
            emit(&Content { args: &[Arg::new(Text::Static(marks::PARENT), &name)], ..*content })
        }
    }
}

#[inline(always)]
fn close(
    &LaneSlice { shard, ticket, track_key }: &LaneSlice,
    time: Option<Timestamp>,
    end: &Content<'_>,
    begin: Option<&Content<'_>>,
) {
    order_clock_for(end, time);
    let ended = thread::with(
        #[inline(always)]
        |_| {
            let state = &mut *shard.state.lock();
            if !state.tickets.redeem(ticket) {
                return;
            }
            let now = state.clock.now();
            for Member { open, stream, .. } in state.streams.all() {
                if let Some(slice) = open.slice_mut(ticket).take()
                    && let Some(slices) = open.known(track_key)
                {
                    let at = TrackAccess { slices, stream, now };
                    at.slices.close(at.stream, slice, at.time_of_end(time), end, begin);
                }
            }
        },
    );
    if ended.is_none() {
        registry::count_dropped(Recipients::ANY, 1);
    }
}
