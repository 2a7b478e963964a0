//! The open slices of one track in one recording, kept so that Perfetto pairs each end with its own
//! begin. A slice that cannot nest on the track itself goes to a lane.
//!
//! Perfetto sorts a track's events by time, and an end closes whatever is innermost. So the track and each
//! of its lanes has a [`stack`] of the slices that are open there, which refuses an event that would pair
//! wrongly. Apart from those, [`begun`] says which slice the next `end!` means, since scopes may lie
//! between, and a `begin!` may have been filtered out.

mod begun;
mod stack;

pub use super::tap::SliceKey;

use super::stream::Stream;
use super::tap::Pairing;
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::intervals::InstantRun;
use crate::encoding::marks;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::track::Track;
use begun::Begun;
use stack::{Frame, Stack};

/// A slice that has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceId {
    pub opened: SliceKey,
    /// An index into `lanes`, or `None` for the track itself.
    lane: Option<u32>,
}

/// Where a new slice should go. If that cannot work, it gets a lane of its own.
#[derive(Clone, Copy)]
pub enum LanePreference {
    OnTrack,
    /// Directly inside this slice, on its lane.
    Under(SliceId),
    OwnLane,
}

/// What may begin on a track itself, as opposed to its lanes.
#[derive(Clone, Copy)]
pub enum TrackUse {
    /// Slices that start at this time or later.
    From(u64),
    /// Nothing, because another stream pairs the slices there.
    LanesOnly,
}

struct Lane {
    /// Which lane of the stream it is.
    number: u64,
    stack: Stack,
}

/// The fields that each event needs come last, next to those of the stream.
#[derive(Default)]
#[repr(C)]
pub struct Slices {
    /// `None` for the stream's default track.
    track: Option<Track>,
    /// Then `main` never gets room for a slice, so the fast path needs no test of this.
    is_lanes_only: bool,
    lanes: Vec<Lane>,
    free_lanes: Vec<u32>,
    instants: InstantRun,
    pub begun: Begun<SliceId>,
    /// The slices on the track itself.
    pub main: Stack,
}

/// The fast path's side. Each call either does its whole job, or changes nothing.
impl Slices {
    #[inline(always)]
    pub fn has_depth_left(&self) -> bool {
        self.main.has_depth_left()
    }

    #[inline(always)]
    pub fn try_open(&mut self, now: SliceKey, write: impl FnOnce() -> bool) -> Option<SliceId> {
        self.main.try_push(now, now.get(), write).then_some(SliceId { opened: now, lane: None })
    }

    #[inline(always)]
    pub fn try_close(
        &mut self,
        opened: SliceKey,
        now: u64,
        write: impl FnOnce(Option<&Track>) -> bool,
    ) -> bool {
        self.main.try_pop(
            opened,
            now,
            #[inline(always)]
            || write(self.track.as_ref()),
        )
    }

    /// As [`try_open`](Self::try_open), for a `begin!`.
    #[inline(always)]
    pub fn try_begin(&mut self, now: SliceKey, write: impl FnOnce() -> bool) -> bool {
        let slice = SliceId { opened: now, lane: None };
        self.begun.try_push(
            slice,
            #[inline(always)]
            || self.main.try_push(now, now.get(), write),
        )
    }

    /// As [`try_close`](Self::try_close), for the slice of the innermost `begin!`.
    #[inline(always)]
    pub fn try_end(&mut self, now: u64, write: impl FnOnce() -> bool) -> bool {
        self.begun.try_pop(
            #[inline(always)]
            |slice| self.main.try_pop(slice.opened, now, write),
        )
    }

    /// As [`try_end`](Self::try_end) and then [`try_begin`](Self::try_begin). `write` is given `true`
    /// for the end. Returns how many of the two it has done.
    #[inline(always)]
    pub fn try_next(&mut self, now: SliceKey, mut write: impl FnMut(bool) -> bool) -> u8 {
        let Some(slice) = self.begun.peek_mut() else { return 0 };
        if !self.main.try_pop(
            slice.opened,
            now.get(),
            #[inline(always)]
            || write(true),
        ) {
            return 0;
        }
        if self.main.try_push(
            now,
            now.get(),
            #[inline(always)]
            || write(false),
        ) {
            // A slice that was open on the track itself has no lane, so that stays as it is.
            slice.opened = now;
            return 2;
        }
        self.begun.pop();
        1
    }

    /// `write` gets the number of a lane that is free.
    #[inline(always)]
    pub fn try_open_on_lane(
        &mut self,
        now: SliceKey,
        write: impl FnOnce(u64) -> bool,
    ) -> Option<SliceId> {
        let index = *self.free_lanes.last()?;
        let Lane { number, stack } = self.lanes.get_mut(index as usize)?;
        let is_open = stack.try_push(
            now,
            now.get(),
            #[inline(always)]
            || write(*number),
        );
        is_open.then(|| SliceId { opened: now, lane: self.free_lanes.pop() })
    }

    #[inline(always)]
    pub fn try_close_on_lane(
        &mut self,
        slice: SliceId,
        now: u64,
        write: impl FnOnce(&Track, u64) -> bool,
    ) -> bool {
        let (Some(index), Some(track)) = (slice.lane, &self.track) else { return false };
        let Some(Lane { number, stack }) = self.lanes.get_mut(index as usize) else { return false };
        let is_closed = stack.try_pop(
            slice.opened,
            now,
            #[inline(always)]
            || write(track, *number),
        );
        if is_closed && stack.depth() == 0 {
            self.free_lanes.push(index);
        }
        is_closed
    }
}

impl Slices {
    pub fn of(track: Track, usage: TrackUse) -> Self {
        let mut slices = Self { track: Some(track), ..Self::default() };
        match usage {
            TrackUse::From(time) => slices.main.last = time,
            TrackUse::LanesOnly => slices.is_lanes_only = true,
        }
        slices
    }

    #[inline(always)]
    pub fn track_key(&self) -> Option<u64> {
        self.track.as_ref().map(Track::key)
    }

    /// If nothing is open, the time of the last begin or end on the track itself.
    pub fn idle_since(&self) -> Option<u64> {
        let is_idle = self.main.depth() == 0 && self.free_lanes.len() == self.lanes.len();
        (is_idle && self.begun.is_empty()).then_some(self.main.last)
    }

    /// For callers that keep only `opened`. `None` if the slice is not open.
    #[inline(always)]
    pub fn find(&self, opened: SliceKey) -> Option<SliceId> {
        let holds = |stack: &Stack| stack.is_innermost(opened) || stack.position(opened).is_some();
        if holds(&self.main) {
            return Some(SliceId { opened, lane: None });
        }
        let lane = self.lanes.iter().position(|lane| holds(&lane.stack))?;
        Some(SliceId { opened, lane: Some(lane as u32) })
    }

    #[inline(always)]
    pub fn open(
        &mut self,
        out: &mut Stream,
        now: SliceKey,
        start: u64,
        content: &Content<'_>,
        preference: LanePreference,
    ) -> Option<SliceId> {
        let lane = match preference {
            LanePreference::OnTrack if !self.has_depth_left() => {
                out.count_dropped(Kind::Begin);
                return None;
            }
            // A begin in the future would push the thread's own scopes off its track.
            LanePreference::OnTrack
                if self.main.takes_begin(start)
                    && !self.is_lanes_only
                    && (start <= now.get() || self.track.is_some()) =>
            {
                None
            }
            LanePreference::Under(parent) if self.has_room_under(parent, start) => parent.lane,
            _ => Some(self.take_lane(out, start)),
        };
        let (stack, place) = self.stack_and_place(lane);
        stack.reserve();
        if stack.try_push(
            now,
            start,
            #[inline(always)]
            || out.emit(&Event::new(Kind::Begin, start, place, content), Pairing::Begins(now)),
        ) {
            return Some(SliceId { opened: now, lane });
        }
        self.free_if_empty(lane);
        None
    }

    /// Whether a slice that begins at `start` can nest in one on a lane.
    pub fn has_room_under(&mut self, SliceId { opened, lane }: SliceId, start: u64) -> bool {
        lane.is_some()
            && self.stack(lane).is_innermost(opened)
            && self.stack(lane).takes_begin(start)
    }

    /// Opens the slice of a `begin!`.
    pub fn begin(&mut self, out: &mut Stream, now: SliceKey, start: u64, content: &Content<'_>) {
        if self.begun.is_full() {
            let mut begun = std::mem::take(&mut self.begun);
            begun.keep_only(|slice| self.find(slice.opened).is_some());
            self.begun = begun;
        }
        // Begins that the track itself cannot take still nest among themselves.
        let is_off_track = start != now.get() || start < self.main.last || self.is_lanes_only;
        let outer = self.begun.innermost().filter(|outer| is_off_track && outer.lane.is_some());
        let slice = if self.begun.is_full() {
            out.count_dropped(Kind::Begin);
            None
        } else {
            let preference = outer.map_or(LanePreference::OnTrack, LanePreference::Under);
            self.open(out, now, start, content, preference)
        };
        self.begun.push(slice);
    }

    /// Ends a slice. If others are open inside it, they would have to cross it. Given the slice's
    /// `begin` again, it moves to a lane and all keep their times. Otherwise those others end early.
    #[inline(always)]
    pub fn close(
        &mut self,
        out: &mut Stream,
        slice: SliceId,
        time: u64,
        end: &Content<'_>,
        begin: Option<&Content<'_>>,
    ) {
        let (stack, place) = self.stack_and_place(slice.lane);
        if stack.try_pop(
            slice.opened,
            time,
            #[inline(always)]
            || {
                out.emit(&Event::new(Kind::End, time, place, end), Pairing::Ends(slice.opened));
                true
            },
        ) {
            self.free_if_empty(slice.lane);
        } else {
            self.close_out_of_order(out, slice, time, end, begin);
        }
    }

    #[cold]
    fn close_out_of_order(
        &mut self,
        out: &mut Stream,
        SliceId { opened, lane }: SliceId,
        asked: u64,
        end: &Content<'_>,
        begin: Option<&Content<'_>>,
    ) {
        let Some(position) = self.stack(lane).position(opened) else {
            return self.keep_late_details(out, asked, end);
        };
        let stack = self.stack(lane);
        let (_, Frame { start, childless_until }) = stack.at(position);
        let inner = stack.depth() - position - 1;
        let last = stack.last;

        if let Some(begin) = begin.filter(|_| inner > 0) {
            stack.remove(position);
            let end = asked.max(start);
            let moved = Content { args: &[Arg::fixed(marks::MOVED, &true)], ..*Content::EMPTY };
            self.write_end(out, lane, start, &moved, Pairing::Moves { slice: opened, end });
            let place = out.place_interval(self.track.as_ref(), start..end);
            out.emit(
                &Event::new(Kind::Interval { end }, start, place, begin),
                Pairing::Repeats(opened),
            );
            return;
        }

        let is_before_children = inner == 0 && (start..childless_until).contains(&asked);
        let time = if is_before_children { asked } else { asked.max(last) };
        let mark = Arg::fixed(marks::ADJUSTED, &"cut short, because a slice around it ended");
        let cut_short = Content { args: &[mark], ..*Content::EMPTY };
        for depth in (position + 1..=position + inner).rev() {
            let (inner_slice, _) = self.stack(lane).at(depth);
            self.write_end(out, lane, time, &cut_short, Pairing::Ends(inner_slice));
        }
        let late = Arg::fixed(
            marks::ADJUSTED,
            &"ends late, because its time was before its start or a child's end",
        );
        let args = &[end.args, (time != asked).then_some(late).as_slice()].concat();
        self.write_end(out, lane, time, &Content { args, ..*end }, Pairing::Ends(opened));
        out.channel().tally.adjusted.add(inner as u64 + u64::from(time != asked));
        let stack = self.stack(lane);
        stack.truncate(position);
        stack.last = last.max(time);
        self.free_if_empty(lane);
    }

    /// For the end of a slice that was ended early. An instant keeps what it has to say.
    #[cold]
    pub fn keep_late_details(&mut self, out: &mut Stream, time: u64, end: &Content<'_>) {
        if end.has_details() {
            let Content { site, category, name, .. } = Content::mark(marks::LATE_END);
            let content = Content { site, category, name, ..*end };
            out.emit(
                &Event::new(Kind::Instant, time, self.place(None), &content),
                Pairing::Unpaired,
            );
        }
    }

    #[inline(never)]
    pub fn instant(&mut self, out: &mut Stream, time: u64, content: &Content<'_>) {
        let mut event = Event::new(Kind::Instant, time, Place::Default, content);
        if self.instants.fits(time, self.main.depth()) {
            event.place = self.place(None);
        } else {
            event.kind = Kind::Interval { end: time };
            event.place = Place::Lane(self.track.as_ref(), InstantRun::OVERFLOW_LANE);
        }
        out.emit(&event, Pairing::Unpaired);
    }

    #[inline(always)]
    fn stack(&mut self, lane: Option<u32>) -> &mut Stack {
        self.stack_and_place(lane).0
    }

    #[inline(always)]
    fn place(&mut self, lane: Option<u32>) -> Place<'_> {
        self.stack_and_place(lane).1
    }

    #[inline(always)]
    fn stack_and_place(&mut self, lane: Option<u32>) -> (&mut Stack, Place<'_>) {
        match lane {
            Some(index) => {
                let Lane { number, stack } = &mut self.lanes[index as usize];
                (stack, Place::Lane(self.track.as_ref(), *number))
            }
            None => (&mut self.main, self.track.as_ref().map_or(Place::Default, Place::Track)),
        }
    }

    #[inline(never)]
    fn take_lane(&mut self, out: &mut Stream, start: u64) -> u32 {
        let mut fresh = || Lane { number: out.intervals.fresh_lane(), stack: Stack::default() };
        let Some(index) = self.free_lanes.pop() else {
            self.lanes.push(fresh());
            return self.lanes.len() as u32 - 1;
        };
        let lane = &mut self.lanes[index as usize];
        if !lane.stack.takes_begin(start) {
            *lane = fresh();
        }
        index
    }

    #[inline(always)]
    fn free_if_empty(&mut self, lane: Option<u32>) {
        if let Some(index) = lane
            && self.stack(lane).depth() == 0
        {
            self.free_lanes.push(index);
        }
    }

    fn write_end(
        &mut self,
        out: &mut Stream,
        lane: Option<u32>,
        time: u64,
        content: &Content<'_>,
        pairing: Pairing,
    ) {
        out.emit(&Event::new(Kind::End, time, self.place(lane), content), pairing);
    }
}
