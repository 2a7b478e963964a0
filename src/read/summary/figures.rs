//! The figures of one row, as they add up.

use super::row::{Known, Row};
use crate::read::usage::Usage;
use sketches_ddsketch::{Config, DDSketch};
use std::sync::Arc;
use std::time::Duration;

/// Half of the promised 1%. Rounding to whole nanoseconds may take the rest.
const SKETCH_ERROR: f64 = 0.005;
/// Enough for any `u64`. A sketch allocates only the range that it has seen.
const SKETCH_BINS: u32 = 4_608;

#[derive(Clone)]
pub struct Figures {
    pub count: u64,
    total: u128,
    sum: u128,
    self_time: u128,
    max: u64,
    durations: DDSketch,
    pub usage: Usage,
}

impl Default for Figures {
    fn default() -> Self {
        let durations = DDSketch::new(Config::new(SKETCH_ERROR, SKETCH_BINS, 0.5));
        Self {
            count: 0,
            total: 0,
            sum: 0,
            self_time: 0,
            max: 0,
            durations,
            usage: Usage::default(),
        }
    }
}

impl Figures {
    /// `counted` is the part of `duration` that the total has already, from slices inside.
    #[inline(always)]
    pub fn add(&mut self, duration: u64, in_children: u64, counted: u64) {
        self.count += 1;
        self.sum += u128::from(duration);
        self.total += u128::from(duration.saturating_sub(counted));
        self.self_time += u128::from(duration.saturating_sub(in_children));
        self.max = self.max.max(duration);
        self.durations.add(duration as f64);
    }

    fn percentile(&self, percent: u64) -> u64 {
        // The sketch rounds a rank down, and this asks for the middle of the nearest one.
        let rank = (self.count * percent).div_ceil(100);
        if rank >= self.count {
            return self.max;
        }
        let fraction = (rank as f64 - 0.5) / (self.count - 1) as f64;
        let estimate = self.durations.quantile(fraction).ok().flatten().unwrap_or(0.0);
        (estimate.max(self.durations.min().unwrap_or(0.0)).round() as u64).min(self.max)
    }

    pub fn row(&self, name: &Arc<str>, known: Known, children: Vec<Row>) -> Row {
        Row {
            name: name.clone(),
            count: self.count,
            total: duration(self.total),
            sum: duration(self.sum),
            self_time: duration(self.self_time),
            mean: duration(self.sum / u128::from(self.count.max(1))),
            p50: Duration::from_nanos(self.percentile(50)),
            p99: Duration::from_nanos(self.percentile(99)),
            max: Duration::from_nanos(self.max),
            usage: self.usage,
            known,
            children,
        }
    }
}

fn duration(nanos: u128) -> Duration {
    const BILLION: u128 = 1_000_000_000;
    Duration::new((nanos / BILLION).try_into().unwrap_or(u64::MAX), (nanos % BILLION) as u32)
}
