//! The figures of one row, as they add up.

use super::row::{Durations, Row, duration};
use crate::read::model::Slice;
use crate::read::model::usage::{Known, Usage};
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
    /// Which parts of `usage` any of the slices has.
    pub known: Known,
    /// How many are lives whose polls the trace lacks, so that nothing is known of their allocations.
    pub lives_without_polls: u64,
    pub unfinished: u64,
    pub longest_unfinished: u64,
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
            known: Known::default(),
            lives_without_polls: 0,
            unfinished: 0,
            longest_unfinished: 0,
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

    /// `counted` is the part of the slice's usage that the row has already, from slices inside.
    pub fn add_usage(&mut self, slice: &Slice, counted: Usage) {
        self.usage.add(slice.usage.combine(counted, u64::saturating_sub));
        self.known = self.known.or(slice.known);
        self.lives_without_polls += u64::from(slice.polls.as_ref().is_some_and(|it| it.count == 0));
    }

    /// Takes a slice that never ended, and how long it is known to have been open.
    pub fn add_unfinished(&mut self, duration: u64) {
        self.unfinished += 1;
        self.longest_unfinished = self.longest_unfinished.max(duration);
    }

    /// `known` is what the whole trace has data on.
    pub fn row(&self, name: Arc<str>, known: Known) -> Row {
        let mut row = Row {
            name,
            count: self.count,
            total: duration(self.total),
            sum: duration(self.sum),
            self_time: duration(self.self_time),
            max: Duration::from_nanos(self.max),
            durations: Durations(Some(Arc::new(self.durations.clone()))),
            usage: self.usage,
            known: Known {
                allocations: known.allocations && self.lives_without_polls < self.count.max(1),
                ready: known.ready && self.known.ready,
                ..self.known
            },
            unfinished: self.unfinished,
            longest_unfinished: Duration::from_nanos(self.longest_unfinished),
            ..Row::default()
        };
        row.derive();
        row
    }
}
