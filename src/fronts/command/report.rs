//! Writes a summary's rows as text, CSV or JSON.

use crate::read::Row;
use crate::read::summary::table::{Table, cells, headings, printable, readable};
use serde::{Serialize, Serializer, ser::SerializeMap};
use std::io::{self, Write};
use std::time::Duration;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Csv,
    Json,
}

pub struct Line<'a> {
    pub name: &'a str,
    pub depth: usize,
    pub now: &'a Row,
    pub before: &'a Row,
}

pub struct Layout {
    pub heading: &'static str,
    pub has_depth: bool,
    pub has_baseline: bool,
    pub has_states: bool,
    pub has_allocations: bool,
}

pub fn write(lines: &[Line<'_>], layout: &Layout, format: Format) -> io::Result<()> {
    let mut out = Vec::new();
    match format {
        Format::Text if layout.has_baseline => {
            write!(out, "{}", comparison(lines, layout.heading))?
        }
        Format::Text => {
            let mut table = Table::new(&headings(lines.first().map(|it| it.now)), layout.heading);
            lines.iter().for_each(|line| table.push(cells(line.now), line.depth, line.name));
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
    for &Line { name, depth, now, before } in lines {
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
        table.push(vec![a, b, c, d, e, f, change, percent], depth, name);
    }
    table
}

/// The columns after the name, for CSV and JSON.
fn numbers(line: &Line<'_>, layout: &Layout) -> Vec<(String, i128)> {
    let nanos = |time: Duration| time.as_nanos() as i128;
    let of = |prefix: &'static str, row: &Row| {
        let figures = [
            ("count", row.count().into()),
            ("total_ns", nanos(row.total())),
            ("self_ns", nanos(row.self_time())),
            ("mean_ns", nanos(row.mean())),
            ("p50_ns", nanos(row.p50())),
            ("p99_ns", nanos(row.p99())),
            ("max_ns", nanos(row.max())),
            ("sum_ns", nanos(row.sum())),
        ];
        figures.map(|(key, value)| (format!("{prefix}{key}"), value))
    };
    let mut all =
        Vec::from_iter(layout.has_depth.then(|| ("depth".to_owned(), line.depth as i128)));
    all.extend(of("", line.now));
    if layout.has_baseline {
        all.extend(of("baseline_", line.before));
        all.push(("change_ns".to_owned(), nanos(line.now.total()) - nanos(line.before.total())));
    }
    let Line { now, .. } = line;
    let states = [
        ("running_ns", now.running()),
        ("sleeping_ns", now.sleeping()),
        ("preempted_ns", now.preempted()),
    ];
    let states = states.into_iter().filter(|_| layout.has_states);
    all.extend(states.map(|(key, time)| (key.to_owned(), nanos(time.unwrap_or_default()))));
    all.extend(
        layout
            .has_allocations
            .then(|| ("allocated_bytes".to_owned(), now.allocated().unwrap_or(0).into())),
    );
    all
}

fn csv(lines: &[Line<'_>], layout: &Layout, out: &mut Vec<u8>) -> io::Result<()> {
    let (mut out, none) = (csv::Writer::from_writer(out), Row::default());
    let keys = numbers(&Line { name: "", depth: 0, now: &none, before: &none }, layout);
    out.write_field("name")?;
    out.write_record(keys.iter().map(|(key, _)| key))?;
    for line in lines {
        // A spreadsheet would run these as formulas.
        let is_formula = line.name.trim_start().starts_with(['=', '+', '-', '@']);
        out.write_field(format!("{}{}", if is_formula { "'" } else { "" }, printable(line.name)))?;
        out.write_record(numbers(line, layout).iter().map(|(_, value)| value.to_string()))?;
    }
    out.flush()
}

struct Object<'a>(&'a Line<'a>, &'a Layout);

impl Serialize for Object<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let mut object = out.serialize_map(None)?;
        object.serialize_entry("name", self.0.name)?;
        numbers(self.0, self.1)
            .iter()
            .try_for_each(|(key, value)| object.serialize_entry(key, value))?;
        object.end()
    }
}
