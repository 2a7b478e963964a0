//! Where the time went.
//!
//! The [`Tally`](tally::Tally) is an analysis of the [model](super::model). It adds each slice to the
//! [`Figures`](figures::Figures) of its name, of its category and of its place in the call
//! [`tree`], and those become [`Row`]s at the end. There is room for 10,000 of each. If a stored
//! trace has more, one pass finds the [`heaviest`], and another adds up again with rows for those.
//! A running recording has the [`rescue`] instead. [`by_value`] makes rows of an annotation's values.

mod by_value;
pub mod columns;
mod figures;
mod heaviest;
pub mod of_trace;
mod rescue;
mod row;
#[cfg(feature = "record")]
pub mod summarizer;
pub mod table;
mod tally;
mod tree;

pub use row::Row;

use super::warning::Warning;

/// The times of a trace's finished slices, added up. It displays as a table.
///
/// As in Perfetto, an instant is a slice of no length. Counts and sums are exact. Past 10,000
/// different names, categories or places in the tree, those with the least time share a row named `(other)`.
///
/// A task's life has the task's name, and its polls have a row `NAME (poll)`. It is the same for the life of
/// a `tracing` span and its `NAME (entered)`. Log lines share a row for each level, such as `(log: WARN)`.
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
    /// The time of the trace's first slice.
    #[cfg_attr(not(feature = "cli"), allow(dead_code))]
    pub(crate) start: u64,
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
