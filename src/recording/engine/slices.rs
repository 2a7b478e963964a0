//! The open slices of one track, kept so that Perfetto pairs each end with its own begin.

use super::producer::{Priority, Producer};
use crate::encoding::event::{Content, Event, Kind, Place};
use crate::encoding::intervals::InstantRun;
use crate::encoding::marks;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use crate::vocabulary::text::Text;
use crate::vocabulary::track::Track;
use std::sync::atomic::Ordering::Relaxed;

/// A slice that has begun.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceId {
    /// The clock's reading at the begin, which no other slice of the track shares. Unless the
    /// caller gave a time, this is also the start.
    pub opened: u64,
    /// An index into `lanes`, or `None` for the track itself.
    pub lane: Option<u32>,
}

/// Where a new slice would like to go. If that cannot work, it gets a lane of its own.
#[derive(Clone, Copy)]
pub enum Wish {
    OnTrack,
    /// Directly inside this slice, on its lane.
    Under(SliceId),
    OwnLane,
}

#[derive(Clone, Copy)]
struct Open {
    opened: u64,
    /// The slice can end anywhere from its start to its first child's, and after its last child.
    start: u64,
    first_child: u64,
}

/// The slices of one uuid.
#[derive(Default)]
struct Stack {
    open: Vec<Open>,
    /// The latest begin or end. A begin before it could split a finished slice.
    last: u64,
}

impl Stack {
    #[inline(always)]
    fn push(&mut self, opened: u64, start: u64) {
        if let Some(parent) = self.open.last_mut() {
            parent.first_child = parent.first_child.min(start);
        }
        self.open.push(Open { opened, start, first_child: u64::MAX });
        self.last = start;
    }

    #[inline(always)]
    fn is_innermost(&self, opened: u64) -> bool {
        self.open.last().is_some_and(|open| open.opened == opened)
    }

    fn position(&self, opened: u64) -> Option<usize> {
        self.open.iter().rposition(|open| open.opened == opened)
    }
}

#[derive(Default)]
struct Lane {
    number: u64,
    stack: Stack,
}

/// A recorded `begin!` that awaits its `end!`.
struct Begun {
    slice: SliceId,
    /// Later `begin!`s that were not recorded. Their `end!`s come first.
    unrecorded: u64,
}

#[derive(Default)]
pub struct Slices {
    main: Stack,
    lanes: Vec<Lane>,
    free_lanes: Vec<u32>,
    begun: Vec<Begun>,
    instants: InstantRun,
    /// `None` for the producer's default track.
    track: Option<Track>,
}

impl Slices {
    /// For a track on which nothing may begin before `not_before`, except on lanes.
    pub fn of(track: Track, not_before: u64) -> Self {
        Self {
            main: Stack { open: Vec::new(), last: not_before },
            track: Some(track),
            ..Self::default()
        }
    }

    /// If nothing is open, the time of the last begin or end.
    pub fn idle_since(&self) -> Option<u64> {
        let is_idle = self.main.open.is_empty() && self.free_lanes.len() == self.lanes.len();
        (is_idle && self.begun.is_empty()).then_some(self.main.last)
    }

    #[inline(always)]
    pub fn has_depth_left(&self) -> bool {
        self.main.open.len() < MAX_OPEN_SLICES
    }

    /// Opens a slice on the track itself, if that is in order and `write` succeeds.
    #[inline(always)]
    pub fn open_quickly(&mut self, now: u64, write: impl FnOnce() -> bool) -> bool {
        let is_open = self.has_depth_left() && now >= self.main.last && write();
        if is_open {
            self.main.push(now, now);
        }
        is_open
    }

    /// Closes a slice on the track itself, if that is in order and `write` succeeds.
    #[inline(always)]
    pub fn close_quickly(&mut self, opened: u64, now: u64, write: impl FnOnce() -> bool) -> bool {
        let is_closed = self.main.is_innermost(opened) && now >= self.main.last && write();
        if is_closed {
            self.main.open.pop();
            self.main.last = now;
        }
        is_closed
    }

    /// As [`open_quickly`](Self::open_quickly), for a `begin!`.
    #[inline(always)]
    pub fn begin_quickly(&mut self, now: u64, write: impl FnOnce() -> bool) -> bool {
        let is_open = self.begun.len() < MAX_OPEN_SLICES && self.open_quickly(now, write);
        if is_open {
            self.begun.push(Begun { slice: SliceId { opened: now, lane: None }, unrecorded: 0 });
        }
        is_open
    }

    /// As [`close_quickly`](Self::close_quickly), for an `end!`.
    #[inline(always)]
    pub fn end_quickly(&mut self, now: u64, write: impl FnOnce() -> bool) -> bool {
        let Some(&Begun { slice, unrecorded: 0 }) = self.begun.last() else { return false };
        self.close_quickly(slice.opened, now, write) && self.begun.pop().is_some()
    }

    fn stack(&mut self, lane: Option<u32>) -> &mut Stack {
        lane.map_or(&mut self.main, |lane| &mut self.lanes[lane as usize].stack)
    }

    fn place(&self, lane: Option<u32>) -> Place<'_> {
        match lane {
            Some(lane) => Place::Lane(self.track.as_ref(), self.lanes[lane as usize].number),
            None => self.track.as_ref().map_or(Place::Default, Place::Track),
        }
    }

    /// For callers that keep only `opened`.
    pub fn find(&self, opened: u64) -> SliceId {
        let on_lane = || self.lanes.iter().position(|lane| lane.stack.position(opened).is_some());
        let lane = self.main.position(opened).is_none().then(on_lane).flatten();
        SliceId { opened, lane: lane.map(|lane| lane as u32) }
    }

    pub fn open(
        &mut self,
        out: &mut Producer,
        now: u64,
        begin: &Event<'_>,
        wish: Wish,
    ) -> Option<SliceId> {
        let time = begin.time;
        let fits = |stack: &Stack| time >= stack.last && stack.open.len() < MAX_OPEN_SLICES;
        let lane = match wish {
            Wish::OnTrack if !self.has_depth_left() => {
                out.count_dropped(Kind::Begin);
                return None;
            }
            // A begin in the future would push the thread's own scopes off its track.
            Wish::OnTrack if fits(&self.main) && (time <= now || self.track.is_some()) => None,
            Wish::Under(SliceId { opened, lane: Some(lane) })
                if self
                    .lanes
                    .get(lane as usize)
                    .is_some_and(|it| it.stack.is_innermost(opened) && fits(&it.stack)) =>
            {
                Some(lane)
            }
            _ => Some(self.take_lane(out, time)),
        };
        if out.emit(&Event { place: self.place(lane), ..*begin }, Priority::Ordinary) {
            self.stack(lane).push(now, time);
            return Some(SliceId { opened: now, lane });
        }
        self.free_if_empty(lane);
        None
    }

    fn take_lane(&mut self, out: &mut Producer, start: u64) -> u32 {
        let index = self.free_lanes.pop().unwrap_or_else(|| {
            self.lanes.push(Lane { number: 0, stack: Stack { open: Vec::new(), last: u64::MAX } });
            self.lanes.len() as u32 - 1
        });
        let lane = &mut self.lanes[index as usize];
        if start < lane.stack.last {
            (lane.number, lane.stack.last) = (out.intervals.fresh_lane(), 0);
        }
        index
    }

    fn free_if_empty(&mut self, lane: Option<u32>) {
        if self.stack(lane).open.is_empty() {
            self.free_lanes.extend(lane);
        }
    }

    /// Ends a slice. If others are open inside it, they would have to cross it. Given the slice's
    /// `begin` again, it moves to a lane and all keep their times. Otherwise those others are cut.
    pub fn close(
        &mut self,
        out: &mut Producer,
        slice: SliceId,
        end: &Event<'_>,
        begin: Option<&Content<'_>>,
    ) {
        let SliceId { opened, lane } = slice;
        let exists = lane.is_none_or(|lane| (lane as usize) < self.lanes.len());
        let Some(position) = exists.then(|| self.stack(lane).position(opened)).flatten() else {
            if end.content.has_details() {
                let (category, name) = (Text::fixed(marks::CATEGORY), Text::fixed(marks::LATE_END));
                let content = Content { category, name, ..*end.content };
                out.emit(
                    &Event::new(Kind::Instant, end.time, self.place(None), &content),
                    Priority::Ordinary,
                );
            }
            return;
        };
        let Open { start, first_child, .. } = self.stack(lane).open[position];
        let (inner, last) = (self.stack(lane).open.len() - position - 1, self.stack(lane).last);

        if let Some(begin) = begin.filter(|_| inner > 0) {
            self.stack(lane).open.remove(position);
            self.write_end(out, lane, start, Content::EMPTY, Some(Arg::fixed(marks::MOVED, &true)));
            let end = end.time.max(start);
            let number = out.intervals.place(self.track.as_ref().map_or(0, Track::key), start, end);
            let place = Place::Lane(self.track.as_ref(), number);
            out.emit(&Event::new(Kind::Interval { end }, start, place, begin), Priority::Owed);
            return;
        }

        let is_before_children = inner == 0 && (start..first_child).contains(&end.time);
        let time = if is_before_children { end.time } else { end.time.max(last) };
        for _ in 0..inner {
            let mark = Arg::fixed(marks::ADJUSTED, &"cut short, because a slice around it ended");
            self.write_end(out, lane, time, Content::EMPTY, Some(mark));
        }
        let late = Arg::fixed(
            marks::ADJUSTED,
            &"ends late, because its time was before its start or a child's end",
        );
        self.write_end(out, lane, time, end.content, (time != end.time).then_some(late));
        let adjusted = inner as u64 + u64::from(time != end.time);
        if adjusted > 0 {
            out.channel.tally.adjusted.fetch_add(adjusted, Relaxed);
        }
        let stack = self.stack(lane);
        stack.open.truncate(position);
        stack.last = last.max(time);
        self.free_if_empty(lane);
    }

    #[inline]
    fn write_end(
        &self,
        out: &mut Producer,
        lane: Option<u32>,
        time: u64,
        content: &Content<'_>,
        mark: Option<Arg<'_>>,
    ) {
        let marked = mark.map(|mark| [content.args, &[mark]].concat());
        let marked = marked.as_ref().map(|args| Content { args, ..*content });
        out.emit(
            &Event::new(Kind::End, time, self.place(lane), marked.as_ref().unwrap_or(content)),
            Priority::Owed,
        );
    }

    pub fn instant(&mut self, out: &mut Producer, instant: &Event<'_>) -> bool {
        let fits = self.instants.fits(instant.time, self.main.open.len());
        let mut event = Event { place: self.place(None), ..*instant };
        if !fits {
            event.kind = Kind::Interval { end: event.time };
            event.place = Place::Lane(self.track.as_ref(), InstantRun::OVERFLOW_LANE);
        }
        out.emit(&event, Priority::Ordinary)
    }

    /// Opens a slice that [`take_begun`](Self::take_begun) will give back, and says if it did.
    pub fn begin(&mut self, out: &mut Producer, now: u64, begin: &Event<'_>) -> bool {
        if self.begun.len() >= MAX_OPEN_SLICES {
            self.forget_cut_begins();
        }
        // Begins that the track itself cannot take still nest among themselves.
        let is_off_track = begin.time != now || begin.time < self.main.last;
        let outer = self
            .begun
            .last()
            .map(|begun| begun.slice)
            .filter(|it| is_off_track && it.lane.is_some());
        let slice = if self.begun.len() < MAX_OPEN_SLICES {
            self.open(out, now, begin, outer.map_or(Wish::OnTrack, Wish::Under))
        } else {
            out.count_dropped(Kind::Begin);
            None
        };
        match slice {
            Some(slice) => self.begun.push(Begun { slice, unrecorded: 0 }),
            None => self.skip_begin(),
        }
        slice.is_some()
    }

    /// With no recorded `begin!` around it, there is nothing that its `end!` could wrongly close.
    pub fn skip_begin(&mut self) {
        if let Some(outer) = self.begun.last_mut() {
            outer.unrecorded += 1;
        }
    }

    pub fn is_next_end_recorded(&self) -> bool {
        self.begun.last().is_some_and(|begun| begun.unrecorded == 0)
    }

    /// The slice that the next `end!` belongs to, if it was recorded.
    pub fn take_begun(&mut self) -> Option<SliceId> {
        let innermost = self.begun.last_mut()?;
        if innermost.unrecorded > 0 {
            innermost.unrecorded -= 1;
            return None;
        }
        self.begun.pop().map(|begun| begun.slice)
    }

    /// A `begin!` that was cut may never get its `end!`, and must not use up the limit.
    #[cold]
    fn forget_cut_begins(&mut self) {
        for begun in std::mem::take(&mut self.begun) {
            if self.stack(begun.slice.lane).position(begun.slice.opened).is_some() {
                self.begun.push(begun);
            } else if let Some(outer) = self.begun.last_mut() {
                outer.unrecorded += 1 + begun.unrecorded;
            }
        }
    }
}
