//! The one table of a summary's columns.
//!
//! The text table, CSV, JSON, `--sort`, `--fail-if` and saved baselines all follow from
//! [`COLUMNS`], so a new figure of a [`Row`] needs only an entry there.

// Without the command, only the text table reads this.
#![cfg_attr(not(feature = "cli"), allow(dead_code))]

use super::row::Row;
use std::time::Duration;

/// What a column's numbers count.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unit {
    Slices,
    Nanos,
    Bytes,
}

/// How a column's figure comes from the slices of its row.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Measure {
    /// It adds them up, so it is zero in a run that has none.
    Sum,
    /// It describes one of them, so a run that has none has no figure.
    Typical,
    /// As `Typical`, for the worst one.
    Worst,
}

/// Which outputs have a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shown {
    Always,
    /// CSV and JSON, but not the text table.
    InData,
    /// All, if the trace has what the text describes.
    With(&'static str),
}

pub struct Column {
    /// Its heading, and its name in options.
    pub name: &'static str,
    pub unit: Unit,
    pub measure: Measure,
    pub shown: Shown,
    /// `None` if the trace does not say.
    pub of: fn(&Row) -> Option<u128>,
}

const STATES: Shown = Shown::With("thread states, from TRACKEVENT_PROFILE=states");
const ALLOCATIONS: Shown = Shown::With("allocations, from TRACKEVENT_PROFILE=allocations");
const WAKE_UPS: Shown = Shown::With("the polls and wake-ups of tasks");

#[rustfmt::skip]
pub const COLUMNS: &[Column] = {
    use {Measure::*, Shown::*, Unit::*};
    &[
        column("count", Slices, Sum, Always, |row| Some(row.count().into())),
        column("total", Nanos, Sum, Always, |row| nanos(row.total())),
        column("self", Nanos, Sum, Always, |row| nanos(row.self_time())),
        column("mean", Nanos, Typical, Always, |row| nanos(row.mean())),
        column("p50", Nanos, Typical, Always, |row| nanos(row.p50())),
        column("p99", Nanos, Typical, Always, |row| nanos(row.p99())),
        column("max", Nanos, Worst, Always, |row| nanos(row.max())),
        column("sum", Nanos, Sum, InData, |row| nanos(row.sum())),
        column("running", Nanos, Sum, STATES, |row| nanos(row.running()?)),
        column("sleeping", Nanos, Sum, STATES, |row| nanos(row.sleeping()?)),
        column("preempted", Nanos, Sum, STATES, |row| nanos(row.preempted()?)),
        column("allocated", Bytes, Sum, ALLOCATIONS, |row| row.allocated().map(u128::from)),
        column("ready", Nanos, Sum, WAKE_UPS, |row| nanos(row.ready()?)),
    ]
};

const fn column(
    name: &'static str,
    unit: Unit,
    measure: Measure,
    shown: Shown,
    of: fn(&Row) -> Option<u128>,
) -> Column {
    Column { name, unit, measure, shown, of }
}

fn nanos(time: Duration) -> Option<u128> {
    Some(time.as_nanos())
}

impl Column {
    /// Its name in CSV and JSON, which ends with its unit.
    pub fn key(&self) -> String {
        match self.unit {
            Unit::Slices => self.name.to_owned(),
            Unit::Nanos => format!("{}_ns", self.name),
            Unit::Bytes => format!("{}_bytes", self.name),
        }
    }

    /// Whether the text table has it. `is_known` says that some row has a figure for it.
    pub fn is_in_text(&self, is_known: bool) -> bool {
        match self.shown {
            Shown::Always => true,
            Shown::InData => false,
            Shown::With(_) => is_known,
        }
    }
}
