//! The figures of all rounds.

use crate::harness::Case;
use std::collections::BTreeMap;

/// The columns of each table: a figure, its heading and its decimals. A case is in the table whose
/// first figure it has.
const TABLES: [&[(&str, &str, usize)]; 3] = [
    &[
        ("caller", "Caller, ns", 1),
        ("on disk", "Until on disk, ns", 1),
        ("events", "Events", 4),
        ("bytes", "Bytes", 1),
        ("allocations", "Allocations", 2),
        ("peak", "Peak MiB", 1),
    ],
    &[
        ("typical", "Typical, ns", 0),
        ("mean", "Mean, ns", 0),
        ("p99.9", "99.9%, ns", 0),
        ("longest", "Longest, ns", 0),
    ],
    &[("KiB", "KiB", 1)],
];

#[derive(Clone, Copy)]
pub enum Round {
    Median,
    Fastest,
}

/// By case and figure, in order of size.
#[derive(Default)]
pub struct Results(BTreeMap<(String, String), Vec<f64>>);

impl Results {
    pub fn add(&mut self, case: &str, figure: &str, value: f64) {
        let values = self.0.entry((case.into(), figure.into())).or_default();
        values.insert(values.partition_point(|&it| it < value), value);
    }

    /// NaN for a case that was not run.
    pub fn get(&self, case: &str, figure: &str, round: Round) -> f64 {
        self.0.get(&(case.into(), figure.into())).map_or(f64::NAN, |values| match round {
            Round::Median => values[values.len() / 2],
            Round::Fastest => values[0],
        })
    }

    pub fn print(&self, cases: &[Case]) {
        for columns in TABLES {
            let median = |case: &Case, figure| self.get(&case.name, figure, Round::Median);
            let rows: Vec<_> =
                cases.iter().filter(|it| !median(it, columns[0].0).is_nan()).collect();
            if rows.is_empty() {
                continue;
            }
            let headings: Vec<_> = columns.iter().map(|column| column.1).collect();
            println!("| Case | {} |\n|---|{}", headings.join(" | "), "--:|".repeat(columns.len()));
            for case in rows {
                let cell = |&(figure, _, decimals)| format!("{:.decimals$}", median(case, figure));
                let cells: Vec<_> = columns.iter().map(cell).collect();
                println!("| {} | {} |", case.name, cells.join(" | "));
            }
            println!();
        }
    }
}
