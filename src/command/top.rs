//! `trackevent top`: the hottest functions and call paths, as text, JSON or folded stacks.

use super::format::json_text;
use super::functions::{percent, short_name, short_path, short_place};
use super::messages::{say, warn};
use super::{recordings, waits};
use crate::encoding::marks::NOT_SAMPLED;
use crate::read::summary::table::{Table, printable, readable, readable_bytes};
use crate::read::top::paths::{Function, Paths};
use crate::read::top::waits::{self as waiting, Places};
use crate::read::top::{Coverage, allocations, time};
use anyhow::{Result, ensure};
use serde_json::json;
use std::cmp::Reverse;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::time::Duration;

const FUNCTIONS_IN_TEXT: usize = 20;
const HOTTEST_PATHS: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// The traces to add up. They need a profile
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// Counts only what happened inside the slices of this name
    #[arg(long = "in", value_name = "NAME")]
    inside: Option<String>,
    /// Counts the time that threads were blocked, and ranks the places. Idle threads are listed apart
    #[arg(long, conflicts_with = "allocations")]
    waits: bool,
    /// Counts the bytes that were allocated, and not the time
    #[arg(long)]
    allocations: bool,
    /// Counts an inlined function as the function that it is in
    #[arg(long)]
    no_inline: bool,
    /// Sorts the functions by their own share, or with all that they call
    #[arg(long, value_enum, default_value = "self")]
    sort: Sort,
    /// Shows only this many functions [default: 20 as text, and else all]
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// JSON gives nanoseconds or bytes. Folded stacks, for flame graphs, give microseconds or bytes
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Sort {
    #[value(name = "self")]
    Own,
    Total,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Folded,
}

/// What the weights are of.
#[derive(Clone, Copy, PartialEq)]
enum Measure {
    Time,
    Waits,
    Allocations,
}

impl Measure {
    /// The word of a profile that records it.
    fn profile_words(self) -> &'static str {
        match self {
            Self::Time => "states,stacks",
            Self::Waits => "waits",
            Self::Allocations => "allocations",
        }
    }

    fn is_time(self) -> bool {
        self != Self::Allocations
    }

    fn readable(self, weight: u64) -> String {
        if self.is_time() { readable(Duration::from_nanos(weight)) } else { readable_bytes(weight) }
    }
}

/// All that the formats show.
struct Top {
    arguments: Arguments,
    measure: Measure,
    paths: Paths,
    /// Only for waits.
    places: Places,
    coverage: Coverage,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let measure = match arguments {
        Arguments { waits: true, .. } => Measure::Waits,
        Arguments { allocations: true, .. } => Measure::Allocations,
        _ => Measure::Time,
    };
    let mut places = Places::default();
    let mut paths = if arguments.no_inline { Paths::without_inlined() } else { Paths::default() };
    let mut coverage = Coverage::default();
    let inside = arguments.inside.as_deref();
    for recording in recordings::open(&arguments.traces)? {
        recording.read(|trace| match measure {
            Measure::Time => time::add(trace, inside, &mut paths, &mut coverage),
            Measure::Waits => waiting::add(trace, inside, &mut paths, &mut places, &mut coverage),
            Measure::Allocations => allocations::add(trace, inside, &mut paths, &mut coverage),
        })?;
        warn(&recording, &coverage.warnings);
    }
    if let Some(name) = inside {
        ensure!(
            coverage.slices > 0,
            "no slice is named {name:?}: `trackevent summary` lists the names"
        );
    }
    let words = measure.profile_words();
    let data = if measure == Measure::Waits { "waits" } else { "samples for this" };
    ensure!(coverage.has_data, "the trace has no {data}: record it with the profile `{words}`");
    if measure == Measure::Time && !coverage.has_all_running_time {
        say(
            "warning: the trace has no thread states, so time that gave no sample is missing: record it with the profile `states,stacks`",
        );
    }

    let top = Top { arguments, measure, paths, places, coverage };
    let mut out = BufWriter::new(io::stdout().lock());
    match top.arguments.format {
        Format::Text => top.write_text(&mut out)?,
        Format::Json => write!(out, "{}", json_text(&top.to_json()))?,
        Format::Folded => top.write_folded(&mut out)?,
    }
    Ok(out.flush()?)
}

impl Top {
    fn functions(&self, default_limit: usize) -> Vec<Function> {
        let mut functions = self.paths.functions();
        if self.arguments.sort == Sort::Total {
            functions.sort_by_key(|function| Reverse(function.total));
        }
        functions.truncate(self.arguments.limit.unwrap_or(default_limit));
        functions
    }

    /// Whether the paths are of slices, and not of functions.
    fn is_of_slices(&self) -> bool {
        self.measure == Measure::Allocations && self.arguments.inside.is_some()
    }

    fn heading(&self) -> String {
        let Coverage { slices, samples, .. } = self.coverage;
        let total = self.measure.readable(self.paths.total());
        let inside = self.arguments.inside.as_deref().map_or(String::new(), |name| {
            format!(
                " in {slices} {} named {}",
                if slices == 1 { "slice" } else { "slices" },
                printable(name)
            )
        });
        match self.measure {
            Measure::Time => format!("{total} running{inside}, from {samples} samples"),
            Measure::Waits => format!("{total} blocked{inside}"),
            Measure::Allocations if self.is_of_slices() => {
                format!(
                    "{total} allocated{inside}, by slice: a heap profile's stacks have no times"
                )
            }
            Measure::Allocations => format!("{total} allocated, estimated from samples"),
        }
    }

    fn write_text(&self, out: &mut impl Write) -> io::Result<()> {
        let total = self.paths.total();
        let cells = |weight: u64| {
            [format!("{:.1}%", percent(weight, total)), self.measure.readable(weight)]
        };
        writeln!(out, "{}\n", self.heading())?;
        if self.measure == Measure::Waits {
            let limit = self.arguments.limit.unwrap_or(FUNCTIONS_IN_TEXT);
            return waits::write_places(&self.places, limit, out);
        }

        let functions = self.functions(FUNCTIONS_IN_TEXT);
        let last_heading = if self.is_of_slices() { "slice" } else { "function" };
        let mut table = Table::new(&["self", "", "total", ""], last_heading);
        for function in &functions {
            let place = function.hottest_place.as_ref().map(|(place, weight)| {
                format!("  {:.1}% at {}", percent(*weight, total), short_place(place))
            });
            let name = short_name(&function.name) + &place.unwrap_or_default();
            table.push([cells(function.own), cells(function.total)].concat(), 0, &name);
        }
        writeln!(out, "{table}")?;

        let mut table = Table::new(&["total", ""], "hottest paths");
        for (path, weight) in self.paths.hottest(HOTTEST_PATHS) {
            table.push(cells(weight).into(), 0, &short_path(&path));
        }
        write!(out, "{table}")?;
        if functions.iter().any(|it| *it.name == *NOT_SAMPLED && percent(it.own, total) >= 5.0) {
            writeln!(
                out,
                "\n{NOT_SAMPLED} ran but gave no sample: for less than one period, or in the kernel."
            )?;
        }
        Ok(())
    }

    fn to_json(&self) -> serde_json::Value {
        let unit = if self.measure.is_time() { "ns" } else { "bytes" };
        let (own, total) = (format!("self_{unit}"), format!("total_{unit}"));
        let functions = self.functions(usize::MAX).into_iter().map(|function| {
            let place = function.hottest_place.as_ref().map(|(place, _)| &**place);
            json!({ "name": *function.name, &own: function.own, &total: function.total, "source": place })
        });
        let paths = self.paths.hottest(HOTTEST_PATHS).into_iter().map(|(path, weight)| {
            json!({ "path": Vec::from_iter(path.iter().map(|it| &**it)), &total: weight })
        });
        let mut all = json!({
            &total: self.paths.total(),
            "samples": (self.measure == Measure::Time).then_some(self.coverage.samples),
            "slices": self.arguments.inside.as_ref().map(|_| self.coverage.slices),
            "functions": Vec::from_iter(functions),
            "paths": Vec::from_iter(paths),
        });
        if self.measure == Measure::Waits {
            all["places"] = waits::places_to_json(&self.places.busy);
            all["idle"] = waits::places_to_json(&self.places.idle);
        }
        all
    }

    fn write_folded(&self, out: &mut impl Write) -> io::Result<()> {
        let per_unit = if self.measure.is_time() { 1_000 } else { 1 };
        // What rounding takes from one line is given to the next, so that the lines add up.
        let mut remainder = 0;
        for (path, weight) in self.paths.all() {
            let weight = weight.saturating_add(remainder);
            remainder = weight % per_unit;
            if weight >= per_unit {
                // A semicolon, as in `[u8; 4]`, would split the name in two.
                let names =
                    Vec::from_iter(path.iter().map(|name| printable(name).replace(';', ",")));
                writeln!(out, "{} {}", names.join(";"), weight / per_unit)?;
            }
        }
        Ok(())
    }
}
