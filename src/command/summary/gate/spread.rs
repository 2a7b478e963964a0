//! What several runs say about one figure.
//!
//! The figure is their median. How far that can be trusted is read from the runs on either side of
//! it, so an odd run at one end has no say, however odd it is.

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
    /// `None` if there are no values.
    pub fn of(values: impl IntoIterator<Item = f64>) -> Option<Self> {
        let mut values = Vec::from_iter(values);
        values.sort_by(f64::total_cmp);
        let (last, odd) = (values.len().checked_sub(1)?, odd_runs(values.len()));
        let median = values[last / 2].midpoint(values[last.div_ceil(2)]);
        Some(Self { low: values[odd], median, high: values[last - odd] })
    }

    pub fn show(&self, unit: Unit) -> String {
        let [low, median, high] =
            [self.low, self.median, self.high].map(|value| readable_in(unit, value as u128));
        if low == high { median } else { format!("{median} ({low} to {high})") }
    }
}
