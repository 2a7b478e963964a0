//! The analysis behind `summary --by KEY`: a row for each name and each value of one annotation.
//!
//! The annotation may be on a slice's begin or on its end, as a request's route and its status are.

use super::figures::Figures;
use super::heaviest::Heaviest;
use super::row::Row;
use crate::read::decode::Decoded;
use crate::read::decode::sequences::RawEvent;
use crate::read::event::Data;
use crate::read::json::record::Value;
use crate::read::model::usage::Usage;
use crate::read::model::{Analysis, Answer, Facts, MAX_NAMES, Outcome, Slice};
use crate::read::pairing::{Edge, Open};
use crate::read::symbols::{Symbol, Symbols};
use crate::vocabulary::hash::{self, KeyMap, KeySet};
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use std::collections::HashSet;
use std::sync::Arc;

const MAX_VALUE_CHARS: usize = 500;
/// Stands for the value of a slice that lacks the annotation.
const NO_VALUE: &str = "(none)";
/// Stands for the values that have no rows of their own.
const OTHER_VALUES: &str = "(other)";

struct OfValue {
    group: Symbol,
    /// `None` for the slices that lack the annotation.
    value: Option<Arc<str>>,
    figures: Figures,
}

pub struct ByValue<'a> {
    key: &'a str,
    /// Slices that ended before this time are left out.
    since: u64,
    /// By the index of an edge, until its slice closes.
    values: KeyMap<Arc<str>>,
    /// By a hash of the group and the value, as are the next two.
    rows: KeyMap<OfValue>,
    /// The only values that may have rows. Otherwise the first to come have them.
    kept: Option<&'a KeySet>,
    pub heaviest: Heaviest,
    rows_with_values: usize,
    pub has_overflowed: bool,
    pub unfinished: u64,
}

/// What has closed inside an open slice.
#[derive(Default)]
pub struct Inside {
    /// The nanoseconds in its children.
    children: u64,
    /// By row, for the slices of its own group: the time and the usage that the row has already.
    counted: KeyMap<(u64, Usage)>,
}

impl<'a> ByValue<'a> {
    pub fn new(key: &'a str, since: u64, kept: Option<&'a KeySet>) -> Self {
        Self {
            key,
            since,
            values: KeyMap::default(),
            rows: KeyMap::default(),
            kept,
            heaviest: Heaviest::default(),
            rows_with_values: 0,
            has_overflowed: false,
            unfinished: 0,
        }
    }

    /// The key of the row that a slice counts in, which then exists.
    fn row_of(&mut self, slice: &Slice, mut value: Option<Arc<str>>) -> u64 {
        let group = slice.begin.group.or_other();
        let key_of = |value: &str| hash::text(group.0.into(), value.as_bytes());
        let mut key = value.as_deref().map_or(group.0.into(), key_of);
        if value.is_some() {
            self.heaviest.add(key, slice);
        }
        if value.is_some() && !self.rows.contains_key(&key) {
            if self.kept.map_or(self.rows_with_values < MAX_NAMES, |kept| kept.contains(&key)) {
                self.rows_with_values += 1;
            } else {
                self.has_overflowed = true;
                (key, value) = (key_of(OTHER_VALUES), Some(OTHER_VALUES.into()));
            }
        }
        self.rows.entry(key).or_insert_with(|| OfValue {
            group,
            value,
            figures: Figures::default(),
        });
        key
    }

    /// Only the names that have the annotation on some of their slices get rows.
    pub fn rows(answer: &Answer<Self>, has_row: impl Fn(&Figures) -> bool) -> Vec<Row> {
        let Answer { analysis, groups, names, categories, known, .. } = answer;
        let with_values = analysis.rows.values().filter(|row| row.value.is_some());
        let with_values: HashSet<Symbol> = with_values.map(|row| row.group).collect();
        let rows = analysis
            .rows
            .values()
            .filter(|it| with_values.contains(&it.group) && has_row(&it.figures));
        let row = |OfValue { group, value, figures }: &OfValue| {
            let (name, category) = groups.label(*group, names, categories);
            let name = format!("{name} {}={}", analysis.key, value.as_deref().unwrap_or(NO_VALUE));
            Row { category, ..figures.row(name.into(), *known) }
        };
        Row::combine(rows.map(row).collect())
    }
}

impl Analysis for ByValue<'_> {
    type Open = Inside;

    fn see_edge(&mut self, edge: &Edge, event: &RawEvent<'_>, _: &Symbols) -> Decoded<()> {
        if let Some((_, data)) = event.annotations()?.iter().rfind(|(key, _)| **key == *self.key) {
            let text = match data {
                Data::Text(text) => text.to_string(),
                other => serde_json::json!(Value(other)).to_string(),
            };
            let text: String = text.chars().take(MAX_VALUE_CHARS).collect();
            self.values.insert(edge.index as u64, text.into());
        }
        Ok(())
    }

    fn open(&mut self, _: &Edge, _: Option<Symbol>, _: &[Open<Inside>]) -> Inside {
        Inside::default()
    }

    fn close(
        &mut self,
        slice: &Slice,
        mut inside: Inside,
        outer: &mut [Open<Inside>],
        _: &mut Facts,
    ) {
        let mut take = |index: usize| self.values.remove(&(index as u64));
        let of_begin = take(slice.begin.index);
        let value = slice.end_index.and_then(take).or(of_begin);
        let duration = slice.duration();
        if let Some(parent) = outer.last_mut() {
            parent.state.children = parent.state.children.saturating_add(duration);
        }
        if slice.end < self.since
            || !matches!(slice.outcome, Outcome::Finished | Outcome::Unfinished)
        {
            return;
        }
        let key = self.row_of(slice, value);
        let Some(OfValue { figures, .. }) = self.rows.get_mut(&key) else { return };
        if slice.outcome == Outcome::Unfinished {
            self.unfinished += 1;
            return figures.add_unfinished(duration);
        }
        let (counted_time, counted_usage) = inside.counted.remove(&key).unwrap_or_default();
        figures.add(duration, inside.children, counted_time);
        figures.add_usage(slice, counted_usage);

        let mut around = outer.iter_mut().rev().take(MAX_OPEN_SLICES);
        if let Some(same) = around.find(|it| it.begin.group == slice.begin.group) {
            for (key, (time, usage)) in
                inside.counted.into_iter().chain([(key, (duration, slice.usage))])
            {
                let counted = same.state.counted.entry(key).or_default();
                counted.0 = counted.0.saturating_add(time);
                counted.1.add(usage);
            }
        }
    }
}
