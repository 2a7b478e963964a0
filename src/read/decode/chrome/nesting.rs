//! Writes the whole slices of one thread as begins and ends that nest.
//!
//! A slice that would outlast the one around it goes on a lane, which is a child track of the thread.
//! So it keeps its length, as it does in Perfetto from v58 on. Earlier versions drop it.

use super::record::{ENDLESS, Record};
use crate::encoding::schema::track_event::Type;
use crate::read::decode::translation::{Emitter, Home};
use crate::vocabulary::hash;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::io;

const LANE_NAME: &str = "Overlapping slices";

/// Takes the thread's events in order of time, and the longest slice first.
#[derive(Default)]
pub struct Nesting {
    /// The time and the fields of each open slice's end, outermost first.
    open: Vec<(u64, Vec<u8>)>,
    /// When each lane is free again, and its number.
    lanes: BinaryHeap<Reverse<(u64, usize)>>,
}

impl Nesting {
    pub fn add_slice(
        &mut self,
        out: &mut Emitter,
        slice: &Record<'_>,
        start: u64,
        duration: u64,
    ) -> io::Result<()> {
        let end = start.saturating_add(duration);
        self.end_before(out, slice.track, start + 1)?;
        if self.open.last().is_none_or(|&(outer_end, _)| end <= outer_end) {
            self.open.push((end, slice.last.to_vec()));
            return out.event(start, slice.track, Type::SliceBegin, slice.first);
        }
        let number = match self.lanes.peek() {
            Some(&Reverse((free, number))) if free <= start => {
                self.lanes.pop();
                number
            }
            _ => self.lanes.len(),
        };
        self.lanes.push(Reverse((end, number)));
        let lane = hash::combine(slice.track, number as u64);
        out.describe(lane, Home::SlicesUnder(slice.track), LANE_NAME)?;
        out.event(start, lane, Type::SliceBegin, slice.first)?;
        if end == ENDLESS { Ok(()) } else { out.event(end, lane, Type::SliceEnd, slice.last) }
    }

    /// Writes the ends that are earlier than `time`.
    pub fn end_before(&mut self, out: &mut Emitter, track: u64, time: u64) -> io::Result<()> {
        while let Some((end, fields)) = self.open.pop_if(|(end, _)| *end < time) {
            out.event(end, track, Type::SliceEnd, &fields)?;
        }
        Ok(())
    }
}
