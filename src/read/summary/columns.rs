//! A row as a list of numbers, as CSV and JSON give it and as a saved summary holds it.

use super::row::{Row, duration};

/// All but the count are nanoseconds.
pub const KEYS: [&str; 8] =
    ["count", "total_ns", "self_ns", "mean_ns", "p50_ns", "p99_ns", "max_ns", "sum_ns"];

pub type Columns = [u128; KEYS.len()];

impl Row {
    pub(crate) fn columns(&self) -> Columns {
        let times = [self.total, self.self_time, self.mean, self.p50, self.p99, self.max, self.sum];
        std::array::from_fn(|at| {
            at.checked_sub(1).map_or(self.count.into(), |at| times[at].as_nanos())
        })
    }

    pub(crate) fn from_columns(
        (name, category): (&str, Option<&str>),
        columns: Columns,
        children: Vec<Row>,
    ) -> Self {
        let [_, total, self_time, mean, p50, p99, max, sum] = columns.map(duration);
        let (name, category, count) = (name.into(), category.map(Into::into), columns[0] as u64);
        Self {
            name,
            category,
            count,
            total,
            sum,
            self_time,
            mean,
            p50,
            p99,
            max,
            children,
            ..Self::default()
        }
    }
}
