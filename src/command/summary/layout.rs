//! What the output holds besides its lines.

use super::figures::ColumnId;

pub struct Layout {
    /// What stands above the names.
    pub heading: &'static str,
    pub has_depth: bool,
    pub has_category: bool,
    pub has_baseline: bool,
    /// The columns that some row has a figure for, or that every summary has.
    pub known: Vec<ColumnId>,
    /// The columns that the rules and `--sort` name.
    pub named: Vec<ColumnId>,
    /// For each run, whether its trace lacks events.
    pub damaged_runs: Vec<bool>,
}
