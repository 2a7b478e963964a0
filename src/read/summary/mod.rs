//! Where the time went.

mod of_trace;
pub mod table;
pub mod tally;

use super::warning::Warning;
use std::sync::Arc;
use std::time::Duration;

/// The times of a trace's finished slices, added up. It displays as a table.
///
/// As in Perfetto, an instant is a slice of no length. Counts and sums are exact. After 10,000
/// different names, categories or places in the tree, the rest share a row named `(other)`.
///
/// ```
/// use std::{io::Cursor, time::Duration};
/// use trackevent::{TraceWriter, read::Summary};
///
/// let mut trace = TraceWriter::new(Vec::new());
/// trace.slice("app", "frame", 0..900).emit()?;
/// trace.slice("app", "draw", 100..400).emit()?;
///
/// let summary = Summary::read(Cursor::new(trace.finish()?))?;
/// let frame = summary.get("frame").unwrap();
/// assert_eq!((frame.count(), frame.self_time()), (1, Duration::from_nanos(600)));
/// assert_eq!(summary.tree()[0].children()[0].name(), "draw");
/// println!("{summary}");
/// # Ok::<(), trackevent::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Summary {
    by_name: Vec<Row>,
    by_category: Vec<Row>,
    tree: Vec<Row>,
    unfinished: u64,
    warnings: Vec<Warning>,
}

impl Summary {
    /// A row for each name, with the largest total first.
    pub fn by_name(&self) -> &[Row] {
        &self.by_name
    }

    /// The row of one name.
    pub fn get(&self, name: &str) -> Option<&Row> {
        self.by_name.iter().find(|row| row.name() == name)
    }

    /// A row for each category, with the largest total first.
    pub fn by_category(&self) -> &[Row] {
        &self.by_category
    }

    /// The outermost slices of all tracks, by name, each with its [children](Row::children).
    pub fn tree(&self) -> &[Row] {
        &self.tree
    }

    /// How many slices never ended. No row counts them, but what is inside them is counted.
    pub fn unfinished(&self) -> u64 {
        self.unfinished
    }

    /// What was left out of the trace.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }
}

/// The slices of one name, category or place in the tree of a [`Summary`].
#[derive(Clone, Debug, Default)]
pub struct Row {
    name: Arc<str>,
    count: u64,
    total: Duration,
    sum: Duration,
    self_time: Duration,
    mean: Duration,
    p50: Duration,
    p99: Duration,
    max: Duration,
    children: Vec<Row>,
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
