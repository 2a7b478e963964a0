//! Chooses a lane for each finished interval, so that Perfetto pairs its begin with its own end.
//!
//! Perfetto sorts a lane's events by time, then by position in the file, and an end closes whatever
//! is innermost. A lane remembers its recent events in that order, and takes a new interval only if
//! everything would still pair up.

use super::event::FIRST_LANE;
use crate::vocabulary::hash::KeyMap;
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use std::ops::Range;

/// How many of its latest intervals a lane remembers at least. It keeps up to twice as many.
const INTERVALS_PER_LANE: usize = 1024;
const LANES_PER_TRACK: usize = 32;
/// A track is forgotten once between one and two times this much has gone to other tracks.
const TURNOVER_BYTES: usize = 4 << 20;

/// A begin or an end, and how many slices are open after it.
#[derive(Clone, Copy)]
struct Edge {
    time: u64,
    depth: u32,
}

struct Lane {
    number: u64,
    edges: Vec<Edge>,
    /// The latest edge that was forgotten. Nothing can start before it.
    horizon: Edge,
}

impl Lane {
    fn new(number: u64) -> Self {
        Self { number, edges: Vec::new(), horizon: Edge { time: 0, depth: 0 } }
    }

    /// The common case: an interval that starts after all that came before, and has room. It is taken
    /// only if `write` succeeds.
    #[inline(always)]
    fn try_append(&mut self, start: u64, end: u64, write: impl FnOnce() -> bool) -> bool {
        let is_after_all = self.edges.last().is_some_and(|last| last.time <= start);
        let takes_it = is_after_all && self.edges.capacity() - self.edges.len() >= 2 && write();
        if takes_it {
            self.edges.push(Edge { time: start, depth: 1 });
            self.edges.push(Edge { time: end, depth: 0 });
        }
        takes_it
    }

    fn try_insert(&mut self, start: u64, end: u64) -> bool {
        if self.edges.len() >= 4 * INTERVALS_PER_LANE {
            self.horizon =
                self.edges.drain(..2 * INTERVALS_PER_LANE).next_back().unwrap_or(self.horizon);
        }
        if start < self.horizon.time {
            return false;
        }
        // The new edges come last in the file, so they sort after their ties.
        let first = self.edges.partition_point(|edge| edge.time <= start);
        let outside = first.checked_sub(1).map_or(self.horizon, |before| self.edges[before]).depth;
        let (mut depth, mut lowest, mut highest, mut last) = (outside, outside, outside, first);
        for edge in self.edges[first..].iter().take_while(|edge| edge.time <= end) {
            // An outer slice may end with us: the two ends are swapped, but they are identical.
            if edge.depth < outside && edge.time < end {
                return false;
            }
            (depth, last) = (edge.depth, last + 1);
            (lowest, highest) = (lowest.min(depth), highest.max(depth));
        }
        if depth != lowest || highest as usize >= MAX_OPEN_SLICES {
            return false;
        }

        self.edges[first..last].iter_mut().for_each(|edge| edge.depth += 1);
        self.edges.insert(last, Edge { time: end, depth });
        self.edges.insert(first, Edge { time: start, depth: outside + 1 });
        true
    }

    fn bytes(&self) -> usize {
        size_of::<Self>() + self.edges.capacity() * size_of::<Edge>()
    }
}

/// The lanes of every track of one sequence.
#[derive(Default)]
pub struct Intervals {
    /// By track. Each list is in order of last use, so that nested intervals stay together.
    recent: KeyMap<Vec<Lane>>,
    older: KeyMap<Vec<Lane>>,
    recent_bytes: usize,
    lanes_made: u64,
}

impl Intervals {
    /// A lane number that this sequence has not used.
    pub fn fresh_lane(&mut self) -> u64 {
        self.lanes_made += 1;
        FIRST_LANE + self.lanes_made - 1
    }

    /// The lane for `start..end`. It is harmless not to write the interval after all.
    #[inline]
    pub fn place(&mut self, track_key: u64, start: u64, end: u64) -> u64 {
        let lane = self.try_append(track_key, start..end, |_| true);
        lane.unwrap_or_else(|| self.find_place(track_key, start, end))
    }

    /// As [`place`](Self::place), if the interval follows all those on the track's last lane, and
    /// `write` succeeds with that lane. This allocates nothing.
    #[inline(always)]
    pub fn try_append(
        &mut self,
        track_key: u64,
        times: Range<u64>,
        write: impl FnOnce(u64) -> bool,
    ) -> Option<u64> {
        let lane = self.recent.get_mut(&track_key)?.first_mut()?;
        let number = lane.number;
        lane.try_append(
            times.start,
            times.end,
            #[inline(always)]
            || write(number),
        )
        .then_some(number)
    }

    #[inline(never)]
    fn find_place(&mut self, track_key: u64, start: u64, end: u64) -> u64 {
        if self.recent_bytes > TURNOVER_BYTES {
            self.older = std::mem::take(&mut self.recent);
            self.recent_bytes = 0;
        }
        let lanes = self.recent.entry(track_key).or_insert_with(|| {
            let lanes = self.older.remove(&track_key).unwrap_or_else(|| Vec::with_capacity(1));
            self.recent_bytes += lanes.iter().map(Lane::bytes).sum::<usize>();
            lanes
        });
        let mut index = 0;
        loop {
            if index == lanes.len() {
                lanes.truncate(LANES_PER_TRACK - 1);
                index = lanes.len();
                lanes.push(Lane::new(FIRST_LANE + self.lanes_made));
                self.lanes_made += 1;
                self.recent_bytes += 2 * size_of::<Lane>();
            }
            let before = lanes[index].bytes();
            if lanes[index].try_insert(start, end) {
                self.recent_bytes += lanes[index].bytes() - before;
                lanes[..=index].rotate_right(1);
                return lanes[0].number;
            }
            index += 1;
        }
    }
}

/// Perfetto nests instants that share a time, and they count towards its depth limit.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstantRun {
    time: u64,
    count: usize,
}

impl InstantRun {
    /// Counts an instant on a track with `open` slices. If it does not fit, it has to be written
    /// to [`Self::OVERFLOW_LANE`] as an interval of no length.
    #[inline]
    pub fn fits(&mut self, time: u64, open: usize) -> bool {
        *self = Self { time, count: if time == self.time { self.count + 1 } else { 1 } };
        open + self.count <= MAX_OPEN_SLICES
    }

    pub const OVERFLOW_LANE: u64 = FIRST_LANE - 1;
}
