//! The open slices of one track in one recording, kept so that Perfetto pairs each end with its own
//! begin. A slice that cannot nest on the track itself goes to a lane.

mod begun;
mod stack;

pub use stack::Opened;

use super::stream::{Priority, Stream};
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
    pub opened: Opened,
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
    is_lanes_only: bool,
    lanes: Vec<Lane>,
    free_lanes: Vec<u32>,
    instants: InstantRun,
    pub begun: Begun<SliceId>,
    main: Stack,
}

/// The fast path's side. Each call either does its whole job on the track itself, or changes nothing.
impl Slices {
    #[inline(always)]
    pub fn has_depth_left(&self) -> bool {
        self.main.has_depth_left()
    }

    #[inline(always)]
    pub fn try_open(&mut self, now: Opened, write: impl FnOnce() -> bool) -> Option<SliceId> {
        // Growing the stack is left to `open`, so that this calls nothing.
        let has_room = self.main.frames.len() < self.main.frames.capacity();
        (has_room && self.main.takes_begin(now.get()) && write()).then(|| {
            self.main.push(now, now.get());
            SliceId { opened: now, lane: None }
        })
    }

    #[inline(always)]
    pub fn try_close(&mut self, opened: Opened, now: u64, write: impl FnOnce() -> bool) -> bool {
        (self.main.takes_end(opened, now) && write()).then(|| self.main.pop(now)).is_some()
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

    /// If nothing is open, the time of the last begin or end on the track itself.
    pub fn idle_since(&self) -> Option<u64> {
        let is_idle = self.main.frames.is_empty() && self.free_lanes.len() == self.lanes.len();
        (is_idle && self.begun.is_empty()).then_some(self.main.last)
    }

    /// For callers that keep only `opened`. `None` if the slice is not open.
    #[inline(always)]
    pub fn find(&self, opened: Opened) -> Option<SliceId> {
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
        now: Opened,
        (start, content): (u64, &Content<'_>),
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
            LanePreference::Under(SliceId { opened, lane: lane @ Some(_) })
                if self.stack(lane).is_innermost(opened) && self.stack(lane).takes_begin(start) =>
            {
                lane
            }
            _ => Some(self.take_lane(out, start)),
        };
        if out.emit(&Event::new(Kind::Begin, start, self.place(lane), content), Priority::Ordinary)
        {
            self.stack(lane).push(now, start);
            return Some(SliceId { opened: now, lane });
        }
        self.free_if_empty(lane);
        None
    }

    /// Opens the slice of a `begin!`.
    pub fn begin(&mut self, out: &mut Stream, now: Opened, (start, content): (u64, &Content<'_>)) {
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
            self.open(out, now, (start, content), preference)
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
        (time, end): (u64, &Content<'_>),
        begin: Option<&Content<'_>>,
    ) {
        if !self.stack(slice.lane).takes_end(slice.opened, time) {
            return self.close_out_of_order(out, slice, (time, end), begin);
        }
        out.emit(&Event::new(Kind::End, time, self.place(slice.lane), end), Priority::MustEnd);
        self.stack(slice.lane).pop(time);
        self.free_if_empty(slice.lane);
    }

    #[cold]
    fn close_out_of_order(
        &mut self,
        out: &mut Stream,
        SliceId { opened, lane }: SliceId,
        (asked, end): (u64, &Content<'_>),
        begin: Option<&Content<'_>>,
    ) {
        let Some(position) = self.stack(lane).position(opened) else {
            return self.keep_late_details(out, asked, end);
        };
        let Stack { frames, last } = self.stack(lane);
        let (Frame { start, first_child, .. }, inner, last) =
            (frames[position], frames.len() - position - 1, *last);

        if let Some(begin) = begin.filter(|_| inner > 0) {
            frames.remove(position);
            self.write_end(out, lane, start, Content::EMPTY, Some(Arg::fixed(marks::MOVED, &true)));
            let end = asked.max(start);
            let number = out.intervals.place(self.track.as_ref().map_or(0, Track::key), start, end);
            let place = Place::Lane(self.track.as_ref(), number);
            out.emit(&Event::new(Kind::Interval { end }, start, place, begin), Priority::MustEnd);
            return;
        }

        let is_before_children =
            inner == 0 && asked >= start && first_child.is_none_or(|child| asked < child);
        let time = if is_before_children { asked } else { asked.max(last) };
        for _ in 0..inner {
            let mark = Arg::fixed(marks::ADJUSTED, &"cut short, because a slice around it ended");
            self.write_end(out, lane, time, Content::EMPTY, Some(mark));
        }
        let late = Arg::fixed(
            marks::ADJUSTED,
            &"ends late, because its time was before its start or a child's end",
        );
        self.write_end(out, lane, time, end, (time != asked).then_some(late));
        out.channel.tally.adjusted.add(inner as u64 + u64::from(time != asked));
        let stack = self.stack(lane);
        stack.frames.truncate(position);
        stack.last = last.max(time);
        self.free_if_empty(lane);
    }

    /// For the end of a slice that was ended early. An instant keeps what it has to say.
    #[cold]
    pub fn keep_late_details(&self, out: &mut Stream, time: u64, end: &Content<'_>) {
        if end.has_details() {
            let Content { site, category, name, .. } = Content::mark(marks::LATE_END);
            let content = Content { site, category, name, ..*end };
            out.emit(
                &Event::new(Kind::Instant, time, self.place(None), &content),
                Priority::Ordinary,
            );
        }
    }

    #[inline(always)]
    pub fn instant(&mut self, out: &mut Stream, time: u64, content: &Content<'_>) {
        let mut event = Event::new(Kind::Instant, time, Place::Default, content);
        if self.instants.fits(time, self.main.frames.len()) {
            event.place = self.place(None);
        } else {
            event.kind = Kind::Interval { end: time };
            event.place = Place::Lane(self.track.as_ref(), InstantRun::OVERFLOW_LANE);
        }
        out.emit(&event, Priority::Ordinary);
    }

    #[inline(always)]
    fn stack(&mut self, lane: Option<u32>) -> &mut Stack {
        lane.map_or(&mut self.main, |lane| &mut self.lanes[lane as usize].stack)
    }

    #[inline(always)]
    fn place(&self, lane: Option<u32>) -> Place<'_> {
        match lane {
            Some(lane) => Place::Lane(self.track.as_ref(), self.lanes[lane as usize].number),
            None => self.track.as_ref().map_or(Place::Default, Place::Track),
        }
    }

    #[inline]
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
            && self.stack(lane).frames.is_empty()
        {
            self.free_lanes.push(index);
        }
    }

    fn write_end(
        &self,
        out: &mut Stream,
        lane: Option<u32>,
        time: u64,
        content: &Content<'_>,
        mark: Option<Arg<'_>>,
    ) {
        let args = &[content.args, mark.as_slice()].concat();
        let content = Content { args, ..*content };
        out.emit(&Event::new(Kind::End, time, self.place(lane), &content), Priority::MustEnd);
    }
}
