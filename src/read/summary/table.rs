//! A summary as text.

pub use super::row::Known;
use super::{Row, Summary};
use std::fmt::{self, Display, Formatter};
use std::time::Duration;

pub fn headings(known: Known) -> Vec<&'static str> {
    let mut all = vec!["count", "total", "self", "mean", "p50", "p99", "max"];
    all.extend(["running", "sleeping", "preempted"].into_iter().filter(|_| known.states));
    all.extend(known.allocations.then_some("allocated"));
    all
}

pub fn cells(row: &Row, known: Known) -> Vec<String> {
    let time =
        |time: Option<Duration>| time.filter(|_| row.count > 0).map_or("-".to_owned(), readable);
    let times = [row.total, row.self_time, row.mean, row.p50, row.p99, row.max].map(Some);
    let states =
        [row.running(), row.sleeping(), row.preempted()].into_iter().filter(|_| known.states);
    let allocated =
        known.allocations.then(|| row.allocated().map_or("-".to_owned(), readable_bytes));
    [row.count.to_string()]
        .into_iter()
        .chain(times.into_iter().chain(states).map(time))
        .chain(allocated)
        .collect()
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
        match char.is_control() || matches!(char, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
        {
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
    fn push_all(table: &mut Table, rows: &[Row], depth: usize) {
        for row in rows {
            table.push(cells(row, row.known), depth, row.name());
            push_all(table, row.children(), depth + 1);
        }
    }
    let mut table = Table::new(&headings(Known::of(rows)), heading);
    push_all(&mut table, rows, 0);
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
