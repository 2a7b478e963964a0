//! `trackevent summary`: chooses, compares and sorts the rows.

use super::files::Input;
use super::messages::{say, warn};
use super::report::{self, Format, Line};
use crate::read::{Row, Summary};
use crate::vocabulary::error::Error;
use anyhow::Result;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

#[derive(clap::Args)]
pub struct Arguments {
    /// The trace to summarize
    trace: PathBuf,
    /// CSV and JSON give times in nanoseconds
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The column to sort by, largest first. With a baseline, the size of its change
    #[arg(long, value_enum, default_value = "total")]
    sort: Column,
    /// Keeps the rows whose name contains this. In a tree, also their callers and callees
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Shows a call tree
    #[arg(long)]
    tree: bool,
    /// Shows a row for each category
    #[arg(long, conflicts_with = "tree")]
    by_category: bool,
    /// Shows what changed since this other trace
    #[arg(long, value_name = "OTHER")]
    baseline: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Column {
    Name,
    Count,
    Total,
    #[value(name = "self")]
    SelfTime,
    Mean,
    P50,
    P99,
    Max,
}

impl Column {
    fn of(self, row: &Row) -> u128 {
        match self {
            Self::Name => 0,
            Self::Count => row.count().into(),
            Self::Total => row.weight().as_nanos(),
            Self::SelfTime => row.self_time().as_nanos(),
            Self::Mean => row.mean().as_nanos(),
            Self::P50 => row.p50().as_nanos(),
            Self::P99 => row.p99().as_nanos(),
            Self::Max => row.max().as_nanos(),
        }
    }
}

pub fn run(arguments: Arguments) -> Result<()> {
    let summary = summarize(&arguments.trace)?;
    let baseline = arguments.baseline.as_deref().map(summarize).transpose()?;
    let (heading, rows): (_, fn(&Summary) -> &[Row]) = match arguments {
        Arguments { tree: true, .. } => ("call tree", Summary::tree),
        Arguments { by_category: true, .. } => ("category", Summary::by_category),
        _ => ("name", Summary::by_name),
    };
    let none = Row::default();
    let walk = Walk { sort: arguments.sort, none: &none };
    let filter = arguments.filter.as_deref().unwrap_or_default();
    let lines = walk.lines([rows(&summary), baseline.as_ref().map_or(&[], rows)], 0, filter);
    let example = summary.by_name().first();
    let layout = report::Layout {
        heading,
        has_depth: arguments.tree,
        has_baseline: baseline.is_some(),
        has_states: example.and_then(Row::running).is_some(),
        has_allocations: example.and_then(Row::allocated).is_some(),
    };
    Ok(report::write(&lines, &layout, arguments.format)?)
}

fn summarize(path: &Path) -> Result<Summary> {
    let input = Input::new(path)?;
    let summary = input.read().map_err(Error::Read).and_then(Summary::read);
    let summary = summary.map_err(|error| input.blame(error))?;
    warn(&input, summary.warnings());
    if let count @ 1.. = summary.unfinished() {
        say(format_args!("warning: {input}: skipped slices that never ended: {count}"));
    }
    Ok(summary)
}

struct Walk<'a> {
    sort: Column,
    /// Stands for a row that one of the two traces lacks.
    none: &'a Row,
}

impl<'a> Walk<'a> {
    /// Takes the rows of the trace and of the baseline.
    fn lines(&self, sides: [&'a [Row]; 2], depth: usize, filter: &str) -> Vec<Line<'a>> {
        let mut by_name = BTreeMap::new();
        for (side, rows) in sides.into_iter().enumerate() {
            for row in rows {
                by_name.entry(row.name()).or_insert([self.none; 2])[side] = row;
            }
        }
        let mut pairs: Vec<_> = by_name.into_iter().collect();
        pairs.sort_by_cached_key(|(_, [now, before])| {
            Reverse(self.sort.of(now).abs_diff(self.sort.of(before)))
        });

        let mut lines = Vec::new();
        for (name, [now, before]) in pairs {
            let matches = name.contains(filter);
            let inside = self.lines(
                [now.children(), before.children()],
                depth + 1,
                if matches { "" } else { filter },
            );
            if matches || !inside.is_empty() {
                lines.push(Line { name, depth, now, before });
                lines.extend(inside);
            }
        }
        lines
    }
}
