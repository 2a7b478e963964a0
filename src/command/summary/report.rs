//! Writes a summary's rows as text, CSV or JSON.

use super::lines::Line;
use crate::read::Row;
use crate::read::summary::columns::KEYS;
use crate::read::summary::table::{Known, Table, cells, headings, printable, readable};
use serde::{Serialize, Serializer, ser::SerializeMap};
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::time::Duration;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Csv,
    Json,
}

pub struct Layout {
    pub heading: &'static str,
    pub has_depth: bool,
    pub has_category: bool,
    pub has_baseline: bool,
    pub known: Known,
}

pub fn write(lines: &[Line<'_>], layout: &Layout, format: Format) -> io::Result<()> {
    let mut out = Vec::new();
    match format {
        Format::Text if layout.has_baseline => {
            write!(out, "{}", comparison(lines, layout.heading))?
        }
        Format::Text => {
            let mut table = Table::new(&headings(layout.known), layout.heading);
            lines.iter().for_each(|line| {
                table.push(cells(&line.now.shown, layout.known), line.depth, &line.label())
            });
            write!(out, "{table}")?;
        }
        Format::Csv => csv(lines, layout, &mut out)?,
        Format::Json => {
            let objects: Vec<_> = lines.iter().map(|line| Object(line, layout)).collect();
            serde_json::to_writer_pretty(&mut out, &objects)?;
            writeln!(out)?;
        }
    }
    io::stdout().write_all(&out)
}

fn comparison(lines: &[Line<'_>], heading: &str) -> Table {
    let headings = ["count", "was", "mean", "was", "total", "was", "change", "%"];
    let mut table = Table::new(&headings, heading);
    for line in lines {
        let (now, before) = (&line.now.shown, &line.before.shown);
        let time = |row: &Row, of: fn(&Row) -> Duration| match row.count() {
            0 => "-".to_owned(),
            _ => readable(of(row)),
        };
        let (new, old) = (now.total(), before.total());
        let change =
            format!("{}{}", if new < old { '-' } else { '+' }, readable(new.abs_diff(old)));
        let percent = match (now.count(), before.count()) {
            (1.., 0) => "new".to_owned(),
            (0, 1..) => "gone".to_owned(),
            _ if old.is_zero() => "-".to_owned(),
            _ => format!("{:+.1}%", (new.div_duration_f64(old) - 1.0) * 100.0),
        };
        let [a, b] = [now, before].map(|row| row.count().to_string());
        let [c, d] = [now, before].map(|row| time(row, Row::mean));
        let [e, f] = [now, before].map(|row| time(row, Row::total));
        table.push(vec![a, b, c, d, e, f, change, percent], line.depth, &line.label());
    }
    table
}

/// The columns after the name, for CSV and JSON.
fn numbers(line: &Line<'_>, layout: &Layout) -> Vec<(String, i128)> {
    let nanos = |time: Duration| time.as_nanos() as i128;
    let of = |prefix: &'static str, row: &Row| {
        KEYS.iter()
            .zip(row.columns())
            .map(move |(key, value)| (format!("{prefix}{key}"), value as i128))
    };
    let (now, before) = (&line.now.shown, &line.before.shown);
    let mut all =
        Vec::from_iter(layout.has_depth.then(|| ("depth".to_owned(), line.depth as i128)));
    all.extend(of("", now));
    if layout.has_baseline {
        all.extend(of("baseline_", before));
        all.push(("change_ns".to_owned(), nanos(now.total()) - nanos(before.total())));
    }
    let states = [
        ("running_ns", now.running()),
        ("sleeping_ns", now.sleeping()),
        ("preempted_ns", now.preempted()),
    ];
    let states = states.into_iter().filter(|_| layout.known.states);
    all.extend(states.map(|(key, time)| (key.to_owned(), nanos(time.unwrap_or_default()))));
    all.extend(
        layout
            .known
            .allocations
            .then(|| ("allocated_bytes".to_owned(), now.allocated().unwrap_or(0).into())),
    );
    all
}

fn csv(lines: &[Line<'_>], layout: &Layout, out: &mut Vec<u8>) -> io::Result<()> {
    let (mut out, (name, category, depth, now, before)) =
        (csv::Writer::from_writer(out), Default::default());
    let keys = numbers(&Line { name, category, depth, now, before }, layout);
    out.write_field("name")?;
    layout.has_category.then(|| out.write_field("category")).transpose()?;
    out.write_record(keys.iter().map(|(key, _)| key))?;
    for line in lines {
        for text in [line.name]
            .into_iter()
            .chain(layout.has_category.then(|| line.category.unwrap_or_default()))
        {
            // A spreadsheet would run these as formulas.
            let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
            out.write_field(format!("{}{}", if is_formula { "'" } else { "" }, printable(text)))?;
        }
        out.write_record(numbers(line, layout).iter().map(|(_, value)| value.to_string()))?;
    }
    out.flush()
}

struct Object<'a>(&'a Line<'a>, &'a Layout);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut object = out.serialize_map(None)?;
        object.serialize_entry("name", self.0.name)?;
        if self.1.has_category {
            object.serialize_entry("category", self.0.category.unwrap_or_default())?;
        }
        numbers(self.0, self.1)
            .iter()
            .try_for_each(|(key, value)| object.serialize_entry(key, value))?;
        // With these, a saved summary can be a baseline that knows its own spread.
        if let runs @ [_, _, ..] = &*self.0.now.runs {
            let columns = |row: &Row| BTreeMap::from_iter(KEYS.into_iter().zip(row.columns()));
            object.serialize_entry(
                "runs",
                &Vec::from_iter(runs.iter().map(|row| row.map(columns))),
            )?;
        }
        object.end()
    }
}
