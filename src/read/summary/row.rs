//! One row of a summary.

use crate::read::model::usage::{Known, Usage};
use sketches_ddsketch::DDSketch;
use std::cmp::Reverse;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

/// What the percentiles come from, kept so that rows can be added up. A saved row has none.
#[derive(Clone, Default)]
pub struct Durations(pub Option<Arc<DDSketch>>);

impl fmt::Debug for Durations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Durations").finish_non_exhaustive()
    }
}

/// The slices of one name, category or place in the tree of a [`Summary`](super::Summary).
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub(super) name: Arc<str>,
    /// Only where equal names of different categories are told apart.
    pub(super) category: Option<Arc<str>>,
    pub(super) count: u64,
    pub(super) total: Duration,
    pub(super) sum: Duration,
    pub(super) self_time: Duration,
    pub(super) mean: Duration,
    pub(super) p50: Duration,
    pub(super) p99: Duration,
    pub(super) max: Duration,
    pub(super) durations: Durations,
    pub(super) usage: Usage,
    pub(super) known: Known,
    pub(super) unfinished: u64,
    pub(super) longest_unfinished: Duration,
    pub(super) children: Vec<Row>,
}

impl Row {
    /// The name or the category.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// How many slices finished.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The time in these slices. One that is inside another of this row adds nothing.
    pub fn total(&self) -> Duration {
        self.total
    }

    /// All their durations added up, as Perfetto's `sum(dur)` is. Recursion makes it pass the total.
    pub fn sum(&self) -> Duration {
        self.sum
    }

    /// The time in these slices, less that in their children.
    pub fn self_time(&self) -> Duration {
        self.self_time
    }

    /// The sum divided by the count.
    pub fn mean(&self) -> Duration {
        self.mean
    }

    /// The shortest duration that half of them do not pass, within 1%.
    pub fn p50(&self) -> Duration {
        self.p50
    }

    /// The shortest duration that 99% of them do not pass, within 1%.
    pub fn p99(&self) -> Duration {
        self.p99
    }

    /// The longest duration.
    pub fn max(&self) -> Duration {
        self.max
    }

    /// How much of the total their threads ran. `None` unless the trace has
    /// [thread states](crate::Profile::states), as with the next two. A task has the figures of its
    /// polls, and a `span!` has none.
    pub fn running(&self) -> Option<Duration> {
        self.known.states.then_some(Duration::from_nanos(self.usage.running))
    }

    /// How much their threads slept or were blocked, with the wait for a CPU after each wake-up.
    pub fn sleeping(&self) -> Option<Duration> {
        self.known.states.then_some(Duration::from_nanos(self.usage.sleeping))
    }

    /// How much their threads had to leave the CPU to others.
    pub fn preempted(&self) -> Option<Duration> {
        self.known.states.then_some(Duration::from_nanos(self.usage.preempted))
    }

    /// The bytes that were allocated in them. `None` unless the trace has
    /// [allocations](crate::Profile::allocations).
    pub fn allocated(&self) -> Option<u64> {
        self.known.allocations.then_some(self.usage.allocated)
    }

    /// For tasks, the time from their wake-ups to their polls. `None` unless the trace has all of those.
    pub fn ready(&self) -> Option<Duration> {
        let is_known = self.known.ready && !self.known.lacks_ready;
        is_known.then_some(Duration::from_nanos(self.usage.ready))
    }

    /// How many of its slices never ended. The other figures leave them out.
    pub fn unfinished(&self) -> u64 {
        self.unfinished
    }

    /// How long the longest of those had been open when the trace of its process ended.
    pub fn longest_unfinished(&self) -> Duration {
        self.longest_unfinished
    }

    /// In the tree, the slices directly inside these, with the largest total first.
    pub fn children(&self) -> &[Row] {
        &self.children
    }

    /// The total, unless some of these slices never ended and their children add up to more.
    pub(crate) fn weight(&self) -> Duration {
        self.total.max(
            self.children.iter().map(Self::weight).fold(Duration::ZERO, Duration::saturating_add),
        )
    }
}

impl Row {
    /// What tells it from the rows beside it.
    pub(crate) fn key(&self) -> (&str, Option<&str>) {
        (&self.name, self.category.as_deref())
    }

    /// Adds up the rows that have one key, and puts the largest total first.
    pub(crate) fn combine(mut rows: Vec<Self>) -> Vec<Self> {
        rows.sort_by(|a, b| a.key().cmp(&b.key()));
        rows.dedup_by(|row, kept| {
            let is_same = row.key() == kept.key();
            if is_same {
                kept.add(std::mem::take(row));
            }
            is_same
        });
        rows.sort_by_cached_key(|row| Reverse(row.weight()));
        rows
    }

    fn add(&mut self, mut other: Self) {
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
        self.sum = self.sum.saturating_add(other.sum);
        self.self_time = self.self_time.saturating_add(other.self_time);
        self.max = self.max.max(other.max);
        self.usage.add(other.usage);
        self.unfinished += other.unfinished;
        self.longest_unfinished = self.longest_unfinished.max(other.longest_unfinished);
        self.known = self.known.or(other.known);
        if let (Some(own), Some(more)) = (&mut self.durations.0, &other.durations.0) {
            // This fails only for sketches with different settings.
            let _ = Arc::make_mut(own).merge(more);
        }
        other.children.append(&mut self.children);
        self.children = Self::combine(other.children);
        self.derive();
    }

    /// Sets the figures that follow from the others.
    pub(super) fn derive(&mut self) {
        self.mean = duration(self.sum.as_nanos() / u128::from(self.count.max(1)));
        [self.p50, self.p99] = [50, 99].map(|percent| self.percentile(percent));
    }

    fn percentile(&self, percent: u64) -> Duration {
        // The sketch rounds a rank down, and this asks for the middle of the nearest one.
        let rank = (self.count * percent).div_ceil(100);
        let Some(sketch) = self.durations.0.as_ref().filter(|_| rank < self.count) else {
            return self.max;
        };
        let fraction = (rank as f64 - 0.5) / (self.count - 1) as f64;
        let estimate = sketch.quantile(fraction).ok().flatten().unwrap_or(0.0);
        Duration::from_nanos(estimate.max(sketch.min().unwrap_or(0.0)).round() as u64).min(self.max)
    }
}

pub fn duration(nanos: u128) -> Duration {
    const BILLION: u128 = 1_000_000_000;
    Duration::new((nanos / BILLION).try_into().unwrap_or(u64::MAX), (nanos % BILLION) as u32)
}
