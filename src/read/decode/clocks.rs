//! Converts timestamps to the trace's clock. As in Perfetto, a snapshot gives an offset and no slope.

use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::schema::ClockSnapshot;
use crate::vocabulary::hash::KeyMap;
use std::ops::Range;

pub const SEQUENCE_CLOCKS: Range<u32> = 64..128;

#[derive(Default)]
struct Clock {
    unit_nanos: u64,
    /// The latest reading, if timestamps are steps from it.
    base: Option<u64>,
    /// In order: a reading, and the wrapping offset from there on.
    offsets: Vec<(u64, u64)>,
    /// A global clock and the offset to it, from a snapshot that had no way to the trace's clock yet.
    detour: Option<(u32, u64)>,
}

impl Clock {
    #[inline(always)]
    fn convert(&self, nanos: u64) -> Option<u64> {
        let after = self.offsets.partition_point(|&(from, _)| from <= nanos);
        Some(nanos.wrapping_add(self.offsets.get(after.saturating_sub(1))?.1))
    }
}

/// The clocks that belong to one sequence.
#[derive(Default)]
pub struct OwnClocks(Vec<(u32, Clock)>);

impl OwnClocks {
    #[inline(always)]
    fn get(&mut self, id: u32) -> Option<&mut Clock> {
        self.0.iter_mut().find(|(own, _)| *own == id).map(|(_, clock)| clock)
    }

    fn get_or_add(&mut self, id: u32) -> &mut Clock {
        let at = self.0.iter().position(|(own, _)| *own == id).unwrap_or_else(|| {
            self.0.push((id, Clock::default()));
            self.0.len() - 1
        });
        &mut self.0[at].1
    }

    pub fn shrink_to_fit(&mut self) {
        self.0.shrink_to_fit();
        self.0.iter_mut().for_each(|(_, clock)| clock.offsets.shrink_to_fit());
    }

    pub fn is_incremental(&self, id: u32) -> bool {
        self.0.iter().any(|(own, clock)| *own == id && clock.base.is_some())
    }
}

#[derive(Default)]
pub struct Clocks {
    /// The first snapshot decides this.
    primary: Option<u32>,
    global: KeyMap<Clock>,
}

impl Clocks {
    pub fn add_snapshot(&mut self, snapshot: &ClockSnapshot, own: &mut OwnClocks) {
        let named = snapshot.primary_trace_clock.filter(|&id| id > 0).map(|id| id as u32);
        let primary = *self.primary.get_or_insert(named.unwrap_or(TRACE_CLOCK));
        let readings = || {
            snapshot.clocks.iter().map(|it| {
                let unit = it.unit_multiplier_ns().max(1);
                (it.clock_id(), it.timestamp().wrapping_mul(unit), unit, it.is_incremental())
            })
        };
        let direct = readings().find(|it| it.0 == primary).map(|it| it.1);
        let now = direct.or_else(|| {
            readings().find_map(|(id, nanos, ..)| self.global.get(&id.into())?.convert(nanos))
        });
        for (id, nanos, unit, is_incremental) in readings().filter(|it| it.0 != primary) {
            let is_own = SEQUENCE_CLOCKS.contains(&id);
            let clock =
                if is_own { own.get_or_add(id) } else { self.global.entry(id.into()).or_default() };
            (clock.unit_nanos, clock.base) = (unit, (is_own && is_incremental).then_some(nanos));
            if now.is_none() {
                let global = readings().find(|it| it.0 != id && !SEQUENCE_CLOCKS.contains(&it.0));
                clock.detour = global.map(|other| (other.0, other.1.wrapping_sub(nanos)));
            }
            if let Some(offset) = now.map(|now| now.wrapping_sub(nanos)) {
                clock.offsets.truncate(clock.offsets.partition_point(|&(from, _)| from < nanos));
                if clock.offsets.last().is_none_or(|&(_, last)| last != offset) {
                    clock.offsets.push((nanos, offset));
                }
            }
        }
    }

    /// Moves an incremental clock. `None` if no snapshot ties the clock to the trace's.
    #[inline(always)]
    pub fn read(&mut self, id: u32, timestamp: u64, own: &mut OwnClocks) -> Option<u64> {
        let clock = match id {
            _ if SEQUENCE_CLOCKS.contains(&id) => own.get(id)?,
            _ if id == 0 || id == self.primary.unwrap_or(TRACE_CLOCK) => return Some(timestamp),
            _ => self.global.get_mut(&id.into())?,
        };
        let mut nanos = timestamp.wrapping_mul(clock.unit_nanos);
        if let Some(base) = &mut clock.base {
            *base = base.wrapping_add(nanos);
            nanos = *base;
        }
        let detour = clock.detour;
        clock.convert(nanos).or_else(|| {
            let (id, offset) = detour?;
            self.global.get(&id.into())?.convert(nanos.wrapping_add(offset))
        })
    }

    /// What to add to a global clock to get the trace's, by the earliest snapshot that has it.
    pub fn offset(&self, id: u32) -> Option<u64> {
        match id == self.primary.unwrap_or(TRACE_CLOCK) {
            true => Some(0),
            false => Some(self.global.get(&id.into())?.offsets.first()?.1),
        }
    }
}
