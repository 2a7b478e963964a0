//! The functions and call paths that took the time, or allocated.
//!
//! Each measure, such as [`time`], [`waits`] or [`allocations`], reads a trace through the
//! [model](super::model) and adds weighted stacks to one [`Paths`]. That holds only the names of
//! functions, so the stacks of several traces add up. It gives the hottest functions, the hottest
//! paths and folded stacks. `slowest` and `explain` describe their samples with it too.

pub mod allocations;
pub mod paths;
pub mod time;
pub mod waits;

use super::warning::Warning;

/// What is known of the traces that a measure has read, besides their paths.
#[derive(Default)]
pub struct Coverage {
    /// Whether any has what the measure needs, anywhere.
    pub has_data: bool,
    /// How many slices have the name that was asked for, not counting those inside such a slice.
    pub slices: u64,
    pub samples: u64,
    /// Whether time that gave no sample is known too, from thread states or from made-up samples.
    pub has_all_running_time: bool,
    /// Of the trace that was read last.
    pub warnings: Vec<Warning>,
}
