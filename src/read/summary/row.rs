//! One row of a summary.

use crate::read::usage::Usage;
use std::sync::Arc;
use std::time::Duration;

/// What the trace has data on.
#[derive(Clone, Copy, Debug, Default)]
pub struct Known {
    pub states: bool,
    pub allocations: bool,
}

/// The slices of one name, category or place in the tree of a [`Summary`](super::Summary).
#[derive(Clone, Debug, Default)]
pub struct Row {
    pub(super) name: Arc<str>,
    pub(super) count: u64,
    pub(super) total: Duration,
    pub(super) sum: Duration,
    pub(super) self_time: Duration,
    pub(super) mean: Duration,
    pub(super) p50: Duration,
    pub(super) p99: Duration,
    pub(super) max: Duration,
    pub(super) usage: Usage,
    pub(super) known: Known,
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
    /// [thread states](crate::Profile::states), as with the next two. Spans and tasks have no thread.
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
