//! Sorts slices into typical and slow ones, and the slow ones into groups by their cause.

use super::cause::{Baseline, Cause, Kind};
use super::sums::{ROOT, Sums, Tables};
use super::survey::{Bucket, Limits};
use crate::read::event::TrackInfo;
use crate::read::model::{Outcome, Slice};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The slow slices of any more causes share one group.
const MAX_GROUPS: usize = 200;

/// A slow slice's cause depends on the typical ones, which may come later in the trace. So slow slices
/// wait, until their sums have this many entries in all.
const MAX_WAITING_ENTRIES: usize = 100_000;
/// While there are fewer typical slices than this, ten times as many entries may wait.
const FEW_TYPICAL: u64 = 100;
/// What a waiting slice counts for besides its entries.
const ENTRIES_OF_A_SLICE: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Typical,
    /// It stands out, but not as far as was asked for. Or it is short, but never ended.
    Between,
    Slow,
}

/// A slice to look at. Times are in nanoseconds.
#[derive(Clone)]
pub struct Example {
    /// The index of its trace, in the order that they were given.
    pub trace: usize,
    pub start: u64,
    /// From its trace's first slice.
    pub offset: u64,
    pub duration: u64,
    pub is_finished: bool,
    pub track: Arc<TrackInfo>,
}

/// Slow slices with one cause.
#[derive(Clone)]
pub struct Members {
    pub sums: Sums,
    pub longest: Example,
}

#[derive(Clone)]
pub struct Comparison {
    pub limits: Limits,
    pub distribution: Vec<Bucket>,
    pub tables: Tables,
    pub typical: Sums,
    /// How many slices are slow.
    pub slow: u64,
    pub groups: BTreeMap<Cause, Members>,
    /// Slow slices that have no group yet, each alone.
    waiting: Vec<Members>,
    waiting_entries: usize,
}

impl Comparison {
    pub fn new(limits: Limits, distribution: Vec<Bucket>) -> Self {
        Self {
            limits,
            distribution,
            tables: Tables::default(),
            typical: Sums::default(),
            slow: 0,
            groups: BTreeMap::new(),
            waiting: Vec::new(),
            waiting_entries: 0,
        }
    }

    /// Adds a slice to the distribution, and says which kind it is.
    #[inline(always)]
    pub fn count(&mut self, slice: &Slice) -> Class {
        let duration = slice.duration();
        if let Some(bucket) = self.distribution.iter_mut().find(|it| duration <= it.up_to) {
            bucket.count += 1;
        }
        if duration > self.limits.slow_over {
            Class::Slow
        } else if duration <= self.limits.typical_up_to && slice.outcome == Outcome::Finished {
            Class::Typical
        } else {
            Class::Between
        }
    }

    pub fn add_slow(&mut self, sums: Sums, example: Example) {
        self.slow += 1;
        self.waiting_entries +=
            ENTRIES_OF_A_SLICE + sums.places.len() + sums.paths.len() + sums.waits.len();
        self.waiting.push(Members { sums, longest: example });
        let factor = if self.typical.slices < FEW_TYPICAL { 10 } else { 1 };
        if self.waiting_entries > factor * MAX_WAITING_ENTRIES {
            self.group_waiting();
        }
    }

    /// Finds the causes of the slices that wait, from the typical slices so far.
    pub fn group_waiting(&mut self) {
        let baseline = Baseline::new(&self.typical, &self.tables);
        for mut slice in self.waiting.drain(..) {
            let mut cause = baseline.cause_of(&slice.sums);
            if self.groups.len() >= MAX_GROUPS && !self.groups.contains_key(&cause) {
                cause = Cause { place: ROOT, kind: Kind::Various };
            }
            let Some(group) = self.groups.get_mut(&cause) else {
                self.groups.insert(cause, slice);
                continue;
            };
            group.sums.take(&mut slice.sums);
            if slice.longest.duration > group.longest.duration {
                group.longest = slice.longest;
            }
        }
        self.waiting_entries = 0;
    }
}
