//! A run's rows as plain numbers, whether they come from a trace or from a saved summary.

use crate::read::Row;
use crate::read::summary::columns::{COLUMNS, Column};
use std::ops::{Deref, Index, IndexMut};

/// One of [`COLUMNS`], by its place there.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ColumnId(usize);

impl ColumnId {
    pub const COUNT: Self = Self(0);
    pub const TOTAL: Self = Self(1);

    pub fn all() -> impl Iterator<Item = Self> {
        (0..COLUMNS.len()).map(Self)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::all().find(|column| column.name.eq_ignore_ascii_case(name))
    }

    /// For a message.
    pub fn names() -> String {
        Self::all().map(|column| column.name).collect::<Vec<_>>().join(", ")
    }
}

impl Deref for ColumnId {
    type Target = Column;

    fn deref(&self) -> &Column {
        &COLUMNS[self.0]
    }
}

/// A number for each column, or `None` where that is not known.
#[derive(Clone, Default)]
pub struct Figures([Option<u128>; COLUMNS.len()]);

impl Figures {
    pub fn from_fn(mut of: impl FnMut(ColumnId) -> Option<u128>) -> Self {
        Self(std::array::from_fn(|at| of(ColumnId(at))))
    }

    /// How many slices finished.
    pub fn count(&self) -> u128 {
        self[ColumnId::COUNT].unwrap_or(0)
    }
}

impl Index<ColumnId> for Figures {
    type Output = Option<u128>;

    fn index(&self, column: ColumnId) -> &Option<u128> {
        &self.0[column.0]
    }
}

impl IndexMut<ColumnId> for Figures {
    fn index_mut(&mut self, column: ColumnId) -> &mut Option<u128> {
        &mut self.0[column.0]
    }
}

/// The slices of a row that never ended.
#[derive(Clone, Copy, Default)]
pub struct Unfinished {
    pub count: u64,
    /// The longest took at least this many nanoseconds.
    pub longest: u128,
}

/// One row of one run.
pub struct Entry {
    pub name: String,
    /// Only where equal names of different categories are told apart.
    pub category: Option<String>,
    pub figures: Figures,
    pub unfinished: Unfinished,
    pub children: Vec<Entry>,
}

impl Entry {
    pub fn all_of(rows: &[Row]) -> Vec<Self> {
        let entry = |row: &Row| Self {
            name: row.name().to_owned(),
            category: row.key().1.map(str::to_owned),
            figures: Figures::from_fn(|column| (column.of)(row)),
            unfinished: Unfinished {
                count: row.unfinished(),
                longest: row.longest_unfinished().as_nanos(),
            },
            children: Self::all_of(row.children()),
        };
        rows.iter().map(entry).collect()
    }

    /// Whether it, or any row inside it, has a figure in the column.
    pub fn has_figure(&self, column: ColumnId) -> bool {
        self.figures[column].is_some() || self.children.iter().any(|it| it.has_figure(column))
    }

    /// The total, unless some of its slices never ended and their children add up to more.
    pub fn weight(&self) -> u128 {
        let inside = self.children.iter().map(Self::weight).sum();
        self.figures[ColumnId::TOTAL].unwrap_or(0).max(inside)
    }

    /// Gives the rows of one name another, at any depth.
    pub fn rename(entries: &mut [Self], old: &str, new: &str) {
        for entry in entries {
            if entry.name == old {
                new.clone_into(&mut entry.name);
            }
            Self::rename(&mut entry.children, old, new);
        }
    }
}

/// One run of the traced program.
pub struct Run {
    pub entries: Vec<Entry>,
    /// A sentence, if its trace lacks events. Its figures may then be too low.
    pub damage: Option<String>,
    /// The time of its first slice. A saved summary does not say.
    pub start: Option<u64>,
}
