//! What several runs say about one figure.
//!
//! The figure is their median. How far that can be trusted is read from the runs on either side of
//! it, so an odd run at one end has no say, however odd it is.

use crate::command::summary::lines::median;
use crate::read::summary::columns::Unit;
use crate::read::summary::table::readable_in;

/// How many of so many runs are set aside at each end: none of three, one of five, three of ten.
///
/// What is left spans one standard error of the median each way, whatever the distribution. So
/// more runs narrow it.
pub fn odd_runs(runs: usize) -> usize {
    ((runs as f64 - (runs as f64).sqrt()) / 2.0) as usize
}

pub struct Spread {
    pub low: f64,
    pub median: f64,
    pub high: f64,
}

impl Spread {
    /// Of values that are in order. `None` if there are none.
    pub fn of(values: &[u128]) -> Option<Self> {
        let median = median(values)? as f64;
        let odd = odd_runs(values.len());
        Some(Self { low: values[odd] as f64, median, high: values[values.len() - 1 - odd] as f64 })
    }

    pub fn show(&self, unit: Unit) -> String {
        let [low, median, high] =
            [self.low, self.median, self.high].map(|value| readable_in(unit, value as u128));
        if low == high { median } else { format!("{median} ({low} to {high})") }
    }
}
