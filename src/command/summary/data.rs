//! A summary's lines as CSV or JSON. The JSON is also what [`saved`](super::saved) reads back.

use super::figures::{ColumnId, Entry, Figures};
use super::layout::Layout;
use super::lines::Line;
use super::saved::{LACKS_EVENTS, LONGEST_UNFINISHED, UNFINISHED};
use crate::read::escape;
use crate::read::summary::columns::Shown;
use crate::read::summary::table::printable;
use serde::{Serialize, Serializer, ser::SerializeMap};
use std::collections::BTreeMap;
use std::io;

/// One of the numbers that follow a line's name.
#[derive(Clone, Copy)]
enum Field {
    Depth,
    Now(ColumnId),
    Before(ColumnId),
    /// Of the total.
    Change,
}

impl Field {
    /// Those that only some traces have come last, so that the others keep their places.
    fn all(layout: &Layout) -> Vec<Self> {
        let (optional, usual): (Vec<ColumnId>, Vec<ColumnId>) =
            layout.known.iter().partition(|it| matches!(it.shown, Shown::With(_)));
        let mut fields = Vec::from_iter(layout.has_depth.then_some(Self::Depth));
        fields.extend(usual.iter().copied().map(Self::Now));
        if layout.has_baseline {
            fields.extend(usual.into_iter().map(Self::Before));
            fields.push(Self::Change);
        }
        fields.extend(optional.iter().copied().map(Self::Now));
        if layout.has_baseline {
            fields.extend(optional.into_iter().map(Self::Before));
        }
        fields
    }

    fn key(self) -> String {
        match self {
            Self::Depth => "depth".to_owned(),
            Self::Now(column) => column.key(),
            Self::Before(column) => format!("baseline_{}", column.key()),
            Self::Change => "change_ns".to_owned(),
        }
    }

    /// `None` if it is not known.
    fn of(self, line: &Line<'_>) -> Option<i128> {
        let figure = |figures: &Figures, column: ColumnId| match figures[column] {
            None if figures.count() == 0 => Some(0),
            figure => figure.map(|it| it as i128),
        };
        match self {
            Self::Depth => Some(line.callers.len() as i128),
            Self::Now(column) => figure(&line.now.shown, column),
            Self::Before(column) => figure(&line.before.shown, column),
            Self::Change => Some(
                Self::Now(ColumnId::TOTAL).of(line)? - Self::Before(ColumnId::TOTAL).of(line)?,
            ),
        }
    }
}

pub fn csv(lines: &[Line<'_>], layout: &Layout) -> io::Result<Vec<u8>> {
    let (mut out, fields) = (csv::Writer::from_writer(Vec::new()), Field::all(layout));
    out.write_field("name")?;
    if layout.has_category {
        out.write_field("category")?;
    }
    out.write_record(fields.iter().map(|field| field.key()))?;
    for line in lines {
        out.write_field(without_formulas(line.name))?;
        if layout.has_category {
            out.write_field(without_formulas(line.category.unwrap_or_default()))?;
        }
        let text = |field: &Field| field.of(line).map(|it| it.to_string()).unwrap_or_default();
        out.write_record(fields.iter().map(text))?;
    }
    out.into_inner().map_err(|error| error.into_error())
}

/// Puts an apostrophe wherever a spreadsheet could start a cell and find a formula there. In many
/// countries they split at semicolons, and then quotes protect nothing. Tabs are escaped anyway.
fn without_formulas(name: &str) -> String {
    let defuse = |cell: &str| {
        let start = cell.trim_start_matches(|it: char| it.is_whitespace() || it == '"');
        let mark = if start.starts_with(['=', '+', '-', '@']) { "'" } else { "" };
        format!("{mark}{cell}")
    };
    printable(name).split_inclusive(';').map(defuse).collect()
}

pub fn json(lines: &[Line<'_>], layout: &Layout) -> io::Result<Vec<u8>> {
    let fields = &Field::all(layout);
    let objects: Vec<_> = lines.iter().map(|line| Object { line, layout, fields }).collect();
    Ok(format!("{}\n", escape::ascii(&serde_json::to_string_pretty(&objects)?)).into_bytes())
}

struct Object<'a> {
    line: &'a Line<'a>,
    layout: &'a Layout,
    fields: &'a [Field],
}

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let Self { line, layout, fields } = *self;
        let mut object = out.serialize_map(None)?;
        object.serialize_entry("name", line.name)?;
        if layout.has_category {
            object.serialize_entry("category", line.category.unwrap_or_default())?;
        }
        for field in fields {
            object.serialize_entry(&field.key(), &field.of(line))?;
        }
        match *line.now.runs {
            [] | [None] => {}
            [Some(only)] => {
                for (key, value) in caveats(only, layout.damaged_runs[0]) {
                    object.serialize_entry(&key, &value)?;
                }
            }
            // With these, a saved summary can be a baseline that knows its own spread.
            ref runs => {
                let runs = runs.iter().zip(&layout.damaged_runs);
                let runs: Vec<_> =
                    runs.map(|(entry, &is_damaged)| entry.map(|it| run(it, is_damaged))).collect();
                object.serialize_entry("runs", &runs)?;
            }
        }
        object.end()
    }
}

fn run(entry: &Entry, is_damaged: bool) -> BTreeMap<String, u128> {
    let known = ColumnId::all().filter_map(|column| Some((column.key(), entry.figures[column]?)));
    known.chain(caveats(entry, is_damaged)).collect()
}

/// What a row's figures leave out. Nothing, if all its slices ended and its run lacks no events.
fn caveats(entry: &Entry, is_damaged: bool) -> Vec<(String, u128)> {
    let mut caveats = Vec::new();
    if entry.unfinished.count > 0 {
        caveats.push((UNFINISHED.to_owned(), entry.unfinished.count.into()));
        caveats.push((LONGEST_UNFINISHED.to_owned(), entry.unfinished.longest));
    }
    if is_damaged {
        caveats.push((LACKS_EVENTS.to_owned(), 1));
    }
    caveats
}
