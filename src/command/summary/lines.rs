//! Matches the rows of all the runs, and chooses and sorts them.

use super::column::Column;
use crate::read::Row;
use std::cmp::Reverse;
use std::collections::BTreeMap;

type Key<'a> = (&'a str, Option<&'a str>);

pub struct Line<'a> {
    pub name: &'a str,
    pub category: Option<&'a str>,
    pub depth: usize,
    pub now: Side<'a>,
    pub before: Side<'a>,
}

impl Line<'_> {
    pub fn label(&self) -> String {
        self.category
            .map_or_else(|| self.name.to_owned(), |category| format!("{} [{category}]", self.name))
    }
}

/// One row, in the traces or in the baseline.
#[derive(Default)]
pub struct Side<'a> {
    /// For each run, unless that lacks the row.
    pub runs: Vec<Option<&'a Row>>,
    /// The sum of the runs, or in a comparison the median of each column.
    pub shown: Row,
}

impl<'a> Side<'a> {
    fn new(key: Key<'_>, runs: Vec<Option<&'a Row>>, is_compared: bool) -> Self {
        let rows = || runs.iter().flatten().copied();
        let shown = match is_compared && runs.len() > 1 {
            true => {
                let median_of = |at: usize| {
                    median(&mut rows().map(|row| row.columns()[at]).collect::<Vec<_>>())
                };
                Row::from_columns(key, std::array::from_fn(median_of), Vec::new())
            }
            false => Row::combine(rows().cloned().collect()).pop().unwrap_or_default(),
        };
        Self { runs, shown }
    }

    fn children(&self) -> Vec<&'a [Row]> {
        self.runs.iter().map(|row| row.map_or(&[][..], Row::children)).collect()
    }
}

/// Also sorts the values. The median of none is zero.
pub fn median(values: &mut [u128]) -> u128 {
    values.sort_unstable();
    let middle = [values.len().saturating_sub(1) / 2, values.len() / 2];
    middle.iter().filter_map(|&at| values.get(at)).sum::<u128>() / 2
}

pub fn list<'a>(
    now: &'a [Vec<Row>],
    before: &'a [Vec<Row>],
    sort: Column,
    filter: &str,
) -> Vec<Line<'a>> {
    level([now, before].map(|runs| runs.iter().map(Vec::as_slice).collect()), 0, sort, filter)
}

fn level<'a>(
    sides: [Vec<&'a [Row]>; 2],
    depth: usize,
    sort: Column,
    filter: &str,
) -> Vec<Line<'a>> {
    let mut by_key = BTreeMap::new();
    for (side, runs) in sides.iter().enumerate() {
        for (run, row) in
            runs.iter().enumerate().flat_map(|(run, rows)| rows.iter().map(move |row| (run, row)))
        {
            let found = by_key
                .entry(row.key())
                .or_insert_with(|| sides.each_ref().map(|runs| vec![None; runs.len()]));
            found[side][run] = Some(row);
        }
    }
    let to_line = |(key @ (name, category), runs): (Key<'a>, [Vec<_>; 2])| {
        let [now, before] = runs.map(|runs| Side::new(key, runs, !sides[1].is_empty()));
        Line { name, category, depth, now, before }
    };
    let mut own: Vec<_> = by_key.into_iter().map(to_line).collect();
    // A slice that never ended has no total, though what is inside it has.
    let size = |side: &Side<'_>| {
        if sort == Column::Total { side.shown.weight().as_nanos() } else { sort.of(&side.shown) }
    };
    own.sort_by_cached_key(|line| Reverse(size(&line.now).abs_diff(size(&line.before))));

    let mut lines = Vec::new();
    for line in own {
        let matches = line.name.contains(filter);
        let children = [line.now.children(), line.before.children()];
        let inside = level(children, depth + 1, sort, if matches { "" } else { filter });
        if matches || !inside.is_empty() {
            lines.push(line);
            lines.extend(inside);
        }
    }
    lines
}
