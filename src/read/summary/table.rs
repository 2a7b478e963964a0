//! A summary as text.

use super::columns::{COLUMNS, Column, Unit};
use super::row::duration;
use super::{Row, Summary};
use crate::read::escape::acts_on_terminal;
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

/// One figure of a row that has `count` finished slices. With none, it has no times.
pub fn cell(unit: Unit, figure: Option<u128>, count: u128) -> String {
    match figure {
        Some(figure) if count > 0 || unit == Unit::Slices => readable_in(unit, figure),
        _ => "-".to_owned(),
    }
}

pub fn readable_in(unit: Unit, figure: u128) -> String {
    match unit {
        Unit::Slices => figure.to_string(),
        Unit::Nanos => readable(duration(figure)),
        Unit::Bytes => readable_bytes(figure.try_into().unwrap_or(u64::MAX)),
    }
}

pub fn readable_bytes(bytes: u64) -> String {
    match (bytes.max(1).ilog2() / 10).min(4) as usize {
        0 => format!("{bytes} B"),
        power => format!(
            "{:.1} {}iB",
            bytes as f64 / (1_u64 << (10 * power)) as f64,
            ["K", "M", "G", "T"][power - 1]
        ),
    }
}

/// Three or more digits, in the unit that suits.
pub fn readable(time: Duration) -> String {
    let (unit, nanos) = match time.as_nanos() {
        nanos @ ..1_000 => return format!("{nanos} ns"),
        1_000..999_500 => ("µs", 1e3),
        999_500..999_500_000 => ("ms", 1e6),
        _ => ("s", 1e9),
    };
    let value = time.as_nanos() as f64 / nanos;
    let decimals = usize::from(value < 99.95) + usize::from(value < 9.995);
    format!("{value:.decimals$} {unit}")
}

/// Escapes what a terminal would act on: control characters, and changes of direction.
pub fn printable(name: &str) -> String {
    let mut text = String::with_capacity(name.len());
    for char in name.chars() {
        match acts_on_terminal(char) {
            true => text.extend(char.escape_default()),
            false => text.push(char),
        }
    }
    text
}

/// Columns of figures, and then a name, whose width does not matter there.
pub struct Table(Vec<(Vec<String>, String)>);

impl Table {
    pub fn new(headings: &[&str], last: &str) -> Self {
        Self(vec![(headings.iter().map(|it| it.to_string()).collect(), last.to_owned())])
    }

    pub fn push(&mut self, cells: Vec<String>, depth: usize, name: &str) {
        let name = if name.is_empty() { "(none)".to_owned() } else { printable(name) };
        self.0.push((cells, "  ".repeat(depth) + &name));
    }
}

impl Display for Table {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let width = |at: usize| self.0.iter().map(|(cells, _)| cells[at].chars().count()).max();
        let widths: Vec<_> = (0..self.0[0].0.len()).filter_map(width).collect();
        for (cells, name) in &self.0 {
            cells
                .iter()
                .zip(&widths)
                .try_for_each(|(cell, width)| write!(f, "{cell:>width$}  "))?;
            writeln!(f, "{name}")?;
        }
        Ok(())
    }
}

fn table(rows: &[Row], heading: &str) -> Table {
    fn push_all(table: &mut Table, columns: &[&Column], rows: &[Row], depth: usize) {
        for row in rows {
            let cells = columns.iter().map(|it| cell(it.unit, (it.of)(row), row.count().into()));
            table.push(cells.collect(), depth, row.name());
            push_all(table, columns, row.children(), depth + 1);
        }
    }
    fn is_known(column: &Column, rows: &[Row]) -> bool {
        rows.iter().any(|row| (column.of)(row).is_some() || is_known(column, row.children()))
    }
    let columns: Vec<_> = COLUMNS.iter().filter(|it| it.is_in_text(is_known(it, rows))).collect();
    let headings: Vec<_> = columns.iter().map(|it| it.name).collect();
    let mut table = Table::new(&headings, heading);
    push_all(&mut table, &columns, rows, 0);
    table
}

/// The rows by name. The categories and the tree follow, where they say something more.
impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}", table(&self.by_name, "name"))?;
        if self.by_category.len() > 1 {
            write!(f, "\n{}", table(&self.by_category, "category"))?;
        }
        if self.tree.iter().any(|row| !row.children.is_empty()) {
            write!(f, "\n{}", table(&self.tree, "call tree"))?;
        }
        if self.unfinished > 0 {
            writeln!(f, "\nSlices that never ended, and are not counted: {}", self.unfinished)?;
        }
        Ok(())
    }
}
