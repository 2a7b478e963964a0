//! Matches the rows of all the runs, and chooses and sorts them.

use super::figures::{ColumnId, Entry, Figures, Run};
use crate::read::summary::columns::Measure;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::str::FromStr;

/// A row's name and category.
type Key<'a> = (&'a str, Option<&'a str>);

/// One row of the output.
pub struct Line<'a> {
    pub name: &'a str,
    pub category: Option<&'a str>,
    /// In a tree, the names of the rows that it stands under, outermost first.
    pub callers: Vec<&'a str>,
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
pub struct Side<'a> {
    /// For each run, unless that lacks the row.
    pub runs: Vec<Option<&'a Entry>>,
    /// The runs added up, or else the median of each column.
    pub shown: Figures,
    /// What it is sorted by in place of its total. See [`Entry::weight`].
    weight: u128,
}

impl<'a> Side<'a> {
    fn new(runs: Vec<Option<&'a Entry>>, sum: Option<&Entry>) -> Self {
        let mut side = Self { runs, shown: Figures::default(), weight: 0 };
        if let Some(sum) = sum {
            side.shown = sum.figures.clone();
            side.weight = sum.weight();
        } else {
            let mut weights: Vec<_> = side.entries().map(Entry::weight).collect();
            weights.sort_unstable();
            side.shown = Figures::from_fn(|column| median(&side.values(column)?));
            side.weight = median(&weights).unwrap_or(0);
        }
        side
    }

    /// Of the runs that have the row.
    pub fn entries(&self) -> impl Iterator<Item = &'a Entry> {
        self.runs.iter().flatten().copied()
    }

    /// A column in one run, if that has finished slices of the row.
    pub fn value_in(&self, run: usize, column: ColumnId) -> Option<u128> {
        self.runs[run].filter(|entry| entry.figures.count() > 0)?.figures[column]
    }

    /// A column in each run, in rising order. `None` if some run does not know it.
    ///
    /// A run without finished slices counts as zero in a column that adds slices up, and is left
    /// out of any other.
    pub fn values(&self, column: ColumnId) -> Option<Vec<u128>> {
        let finished = self.entries().filter(|entry| entry.figures.count() > 0);
        let mut values: Vec<_> = finished.map(|it| it.figures[column]).collect::<Option<_>>()?;
        if column.measure == Measure::Sum {
            values.resize(self.runs.len(), 0);
        }
        values.sort_unstable();
        Some(values)
    }
}

/// Of values that are in order.
fn median(values: &[u128]) -> Option<u128> {
    let upper = values.get(values.len() / 2)?;
    Some(upper.midpoint(values[(values.len() - 1) / 2]))
}

/// What `--sort` can name.
#[derive(Clone, Copy)]
pub enum Order {
    Name,
    LargestFirst(ColumnId),
}

impl FromStr for Order {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match ColumnId::named(text) {
            Some(column) => Ok(Self::LargestFirst(column)),
            None if text == "name" => Ok(Self::Name),
            None => Err(format!("the columns are name, {}", ColumnId::names())),
        }
    }
}

/// The rows that stand under one caller, in each source of figures.
#[derive(Default)]
pub struct Level<'a> {
    now: Vec<&'a [Entry]>,
    before: Vec<&'a [Entry]>,
    /// The runs of `now` added up. It is empty where runs are compared.
    sum: &'a [Entry],
}

/// The row of one key, in each source of a [`Level`].
#[derive(Clone)]
struct Matches<'a> {
    now: Vec<Option<&'a Entry>>,
    before: Vec<Option<&'a Entry>>,
    sum: Option<&'a Entry>,
}

impl<'a> Level<'a> {
    /// The outermost rows.
    pub fn new(now: &'a [Run], before: &'a [Run], sum: &'a [Entry]) -> Self {
        let entries = |runs: &'a [Run]| runs.iter().map(|run| &*run.entries).collect();
        Self { now: entries(now), before: entries(before), sum }
    }

    /// The lines whose names contain `filter`, with their callers and callees, each above its callees.
    pub fn lines(&self, order: Order, filter: &str) -> Vec<Line<'a>> {
        self.lines_under(&[], order, filter)
    }

    fn lines_under(&self, callers: &[&'a str], order: Order, filter: &str) -> Vec<Line<'a>> {
        let mut own = Vec::new();
        for ((name, category), matches) in self.matches() {
            let inside = matches.children();
            let now = Side::new(matches.now, matches.sum);
            let before = Side::new(matches.before, None);
            own.push((Line { name, category, callers: callers.to_vec(), now, before }, inside));
        }
        if let Order::LargestFirst(column) = order {
            let size = |side: &Side<'_>| match column {
                ColumnId::TOTAL => side.weight,
                _ => side.shown[column].unwrap_or(0),
            };
            own.sort_by_key(|(line, _)| Reverse(size(&line.now).abs_diff(size(&line.before))));
        }

        let mut lines = Vec::new();
        for (line, inside) in own {
            let is_wanted = line.name.contains(filter);
            let callers = [callers, &[line.name]].concat();
            let callees = inside.lines_under(&callers, order, if is_wanted { "" } else { filter });
            if is_wanted || !callees.is_empty() {
                lines.push(line);
                lines.extend(callees);
            }
        }
        lines
    }

    fn matches(&self) -> BTreeMap<Key<'a>, Matches<'a>> {
        let none = Matches {
            now: vec![None; self.now.len()],
            before: vec![None; self.before.len()],
            sum: None,
        };
        let mut all = BTreeMap::new();
        let mut add = |entries: &'a [Entry], put: &dyn Fn(&mut Matches<'a>, &'a Entry)| {
            for entry in entries {
                let key = (&*entry.name, entry.category.as_deref());
                put(all.entry(key).or_insert_with(|| none.clone()), entry);
            }
        };
        for (run, entries) in self.now.iter().enumerate() {
            add(entries, &|found, entry| found.now[run] = Some(entry));
        }
        for (run, entries) in self.before.iter().enumerate() {
            add(entries, &|found, entry| found.before[run] = Some(entry));
        }
        add(self.sum, &|found, entry| found.sum = Some(entry));
        all
    }
}

impl<'a> Matches<'a> {
    fn children(&self) -> Level<'a> {
        let children = |entry: &Option<&'a Entry>| entry.map_or(&[][..], |it| &it.children);
        Level {
            now: self.now.iter().map(children).collect(),
            before: self.before.iter().map(children).collect(),
            sum: children(&self.sum),
        }
    }
}
