//! How much time one sample stands for.

use crate::read::decode::Decoded;
use crate::read::decode::fields::{Payload::Bytes, each_field, find_varint};
use crate::vocabulary::hash::KeyMap;

/// Our own default, and so the best guess for a trace that says nothing else.
pub const DEFAULT_NANOS: u64 = 1_000_000;

const MAX_GAPS: usize = 4_096;
/// With fewer gaps, chance could make them fit a wrong period.
const MIN_GAPS: usize = 8;

/// The period that a sequence's `TracePacketDefaults` state, in nanoseconds.
pub fn stated(defaults: &[u8]) -> Decoded<Option<u64>> {
    const PERF_SAMPLE_DEFAULTS: u32 = 12;
    const TIMEBASE: u32 = 1;
    const PERIOD: u32 = 1;
    const FREQUENCY: u32 = 2;
    const COUNTER: u32 = 4;
    const CPU_CLOCK: u64 = 1;
    const TASK_CLOCK: u64 = 3;

    let timebase = part(part(defaults, PERF_SAMPLE_DEFAULTS)?, TIMEBASE)?;
    if let Some(per_second @ 1..) = find_varint(timebase, FREQUENCY)? {
        return Ok(Some(1_000_000_000 / per_second));
    }
    // The period of another counter is in its own unit, such as cycles.
    let counts_time =
        matches!(find_varint(timebase, COUNTER)?, None | Some(CPU_CLOCK | TASK_CLOCK));
    Ok(find_varint(timebase, PERIOD)?.filter(|_| counts_time))
}

/// A message inside another. One that is missing is empty.
fn part(message: &[u8], wanted: u32) -> Decoded<&[u8]> {
    let mut found = &[][..];
    each_field(message, |number, payload| {
        if let (true, Bytes(bytes)) = (number == wanted, payload) {
            found = bytes;
        }
        Ok(())
    })?;
    Ok(found)
}

/// Finds the period of a trace that does not state it, as those of the first releases do not.
///
/// While a thread runs, its samples are one period apart, or several where ticks in the kernel gave
/// no sample. Where it was switched out, the gap is anything.
#[derive(Default)]
pub struct Estimator {
    /// By thread.
    last_times: KeyMap<u64>,
    gaps: Vec<u64>,
}

impl Estimator {
    pub fn add(&mut self, thread: u64, time: u64) {
        if self.gaps.len() < MAX_GAPS
            && let Some(last) = self.last_times.insert(thread, time)
            && last < time
        {
            self.gaps.push(time - last);
        }
    }

    /// The shortest gap that is common. But gaps of several default periods that vary are those of
    /// a thread that is mostly in the kernel, and not of a lower rate.
    pub fn period(&mut self) -> u64 {
        self.gaps.sort_unstable();
        let gaps = &self.gaps;
        // The gaps that are at most 4% longer than the one at this index.
        let cluster = |at: usize| {
            let limit = gaps[at].saturating_add(gaps[at] / 25);
            &gaps[at..gaps.partition_point(|&gap| gap <= limit)]
        };
        let common =
            (0..gaps.len()).map(cluster).find(|it| it.len() >= MIN_GAPS.max(gaps.len() / 5));
        let Some(common) = common else { return DEFAULT_NANOS };
        // The cluster may have caught only the lower edge of the gaps that belong together.
        let common = cluster(gaps.partition_point(|&gap| gap < common[common.len() / 4]));
        let gap = common[common.len() / 2];
        let is_near = |gap: u64, to: u64| gap.abs_diff(to) <= DEFAULT_NANOS / 25;
        let default_periods = gap.saturating_add(DEFAULT_NANOS / 2) / DEFAULT_NANOS;
        if default_periods == 0 || !is_near(gap, default_periods * DEFAULT_NANOS) {
            return gap;
        }
        let is_off_beat = |&&other: &&u64| {
            let nearest = other.saturating_add(DEFAULT_NANOS / 2) / DEFAULT_NANOS;
            is_near(other, nearest * DEFAULT_NANOS) && !nearest.is_multiple_of(default_periods)
        };
        match gaps.iter().filter(is_off_beat).count() > gaps.len() / 8 {
            true => DEFAULT_NANOS,
            false => default_periods * DEFAULT_NANOS,
        }
    }
}
