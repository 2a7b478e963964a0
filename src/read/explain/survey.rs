//! The first pass: how long the slices take, and which of them are to have their annotations read.

use crate::read::model::{Analysis, Facts, Outcome, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::Symbol;
use crate::vocabulary::hash::{self, KeySet};
use sketches_ddsketch::{Config, DDSketch};
use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Annotations are slow to decode. So they are read for this many of a trace's longest slices, and
/// for as many that are picked at random.
const MAX_EXAMINED: usize = 10_000;

/// A slice stands out if it passes the median by this many times the distance from the lower
/// quartile to the median. That is four standard deviations of a normal distribution. Only the lower
/// half measures the spread, so that any number of slow slices up to half can stand out.
const SPREADS_TO_STAND_OUT: u64 = 6;
/// It must also pass the median by one part in this many.
const PART_TO_STAND_OUT: u64 = 5;

const MAX_BUCKETS: usize = 12;

/// In nanoseconds.
#[derive(Clone, Copy)]
pub struct Limits {
    pub typical_up_to: u64,
    pub slow_over: u64,
}

/// The slices that took longer than those of the bucket before, and at most `up_to` nanoseconds.
#[derive(Clone, Copy)]
pub struct Bucket {
    pub up_to: u64,
    pub count: u64,
}

#[derive(Clone)]
pub struct Durations {
    sketch: DDSketch,
    shortest: u64,
    pub longest: u64,
}

impl Default for Durations {
    fn default() -> Self {
        Self {
            sketch: DDSketch::new(Config::new(0.005, 4_608, 0.5)),
            shortest: u64::MAX,
            longest: 0,
        }
    }
}

impl Durations {
    pub fn count(&self) -> u64 {
        self.sketch.count() as u64
    }

    /// Within 1%.
    pub fn quantile(&self, fraction: f64) -> u64 {
        let estimate = self.sketch.quantile(fraction).ok().flatten().unwrap_or(0.0).round() as u64;
        estimate.max(self.shortest).min(self.longest)
    }

    /// `None` if there are no slices.
    pub fn limits(&self, over: Option<u64>) -> Option<Limits> {
        let (quartile, median) = (self.quantile(0.25), self.quantile(0.5));
        let spread = median.saturating_sub(quartile).saturating_mul(SPREADS_TO_STAND_OUT);
        let standing_out = median.saturating_add(spread.max(median / PART_TO_STAND_OUT));
        let slow_over = over.unwrap_or(standing_out);
        (self.count() > 0)
            .then_some(Limits { typical_up_to: standing_out.min(slow_over), slow_over })
    }

    /// Buckets for all the durations, with round bounds, and one bound at `slow_over`.
    pub fn empty_buckets(&self, slow_over: u64) -> Vec<Bucket> {
        let bounds_of = |steps: &[u64]| {
            let decades = (0..19).map(|power| 10_u64.pow(power));
            let round = decades.flat_map(|decade| steps.iter().map(move |step| step * decade));
            let mut bounds = Vec::from_iter(round.chain([slow_over]));
            bounds.retain(|bound| (self.shortest..self.longest).contains(bound));
            bounds.push(self.longest);
            bounds.sort_unstable();
            bounds.dedup();
            bounds
        };
        let finer =
            [&[1, 2, 5][..], &[1, 3]].map(bounds_of).into_iter().find(|it| it.len() <= MAX_BUCKETS);
        let bounds = finer.unwrap_or_else(|| bounds_of(&[1]));
        bounds.into_iter().map(|up_to| Bucket { up_to, count: 0 }).collect()
    }
}

/// The slices of one trace whose annotations are to be read.
#[derive(Default)]
pub struct Examined {
    /// The indices of their begins and ends.
    pub edges: KeySet,
    /// The indices of the begins of those that were picked at random.
    pub picked: KeySet,
}

/// The slices with the greatest scores so far.
#[derive(Default)]
struct Greatest(BinaryHeap<Reverse<Scored>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Scored {
    score: u64,
    begin: usize,
    end: Option<usize>,
}

impl Greatest {
    #[inline(always)]
    fn add(&mut self, score: u64, slice: &Slice) {
        let scored = Reverse(Scored { score, begin: slice.begin.index, end: slice.end_index });
        if self.0.len() < MAX_EXAMINED {
            self.0.push(scored);
        } else if let Some(mut least) = self.0.peek_mut().filter(|least| least.0.score < score) {
            *least = scored;
        }
    }
}

pub struct Survey {
    durations: Durations,
    longest: Greatest,
    picked: Greatest,
}

impl Survey {
    /// Goes on from the durations of the traces before this one.
    pub fn new(durations: Durations) -> Self {
        Self { durations, longest: Greatest::default(), picked: Greatest::default() }
    }

    pub fn finish(self) -> (Durations, Examined) {
        let picked = self.picked.0.iter().map(|Reverse(slice)| slice.begin as u64).collect();
        let slices = self.longest.0.into_iter().chain(self.picked.0);
        let edges = slices.flat_map(|Reverse(slice)| [Some(slice.begin), slice.end]).flatten();
        (self.durations, Examined { edges: edges.map(|index| index as u64).collect(), picked })
    }
}

/// Whether a slice that has the name is one to compare. Nobody knows how long a lost one took.
pub fn is_comparable(slice: &Slice) -> bool {
    matches!(slice.outcome, Outcome::Finished | Outcome::Unfinished)
}

impl Analysis for Survey {
    /// Whether a slice around it has the name.
    type Open = bool;

    #[inline(always)]
    fn open(&mut self, _: &Edge, _: Option<Symbol>, outer: &[Open<bool>]) -> bool {
        outer.last().is_some_and(|parent| parent.state || parent.begin.is_marked)
    }

    #[inline(always)]
    fn close(&mut self, slice: &Slice, is_nested: bool, _: &mut [Open<bool>], _: &mut Facts) {
        if slice.begin.is_marked && !is_nested && is_comparable(slice) {
            let (duration, all) = (slice.duration(), &mut self.durations);
            all.sketch.add(duration as f64);
            all.shortest = all.shortest.min(duration);
            all.longest = all.longest.max(duration);
            self.longest.add(duration, slice);
            self.picked.add(hash::combine(0, slice.begin.index as u64), slice);
        }
    }
}
