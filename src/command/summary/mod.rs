//! `trackevent summary`.
//!
//! Each trace is summed up by the library and becomes a run of plain [figures], as does each run of a
//! [saved] summary. [`lines`] matches the rows of all the runs by name. The [gate] judges those lines,
//! and [`text`] or [`data`] writes them.
//!
//! With a baseline or a rule, the files are runs of the same work, and a line shows their median.
//! Otherwise they are added up.

mod data;
mod figures;
mod gate;
mod layout;
mod lines;
mod saved;
mod text;

use super::files::Input;
use super::messages::{NO_SLICES, say, warn};
use super::recordings::{self, Recording};
use crate::read::model::groups::Grouping;
use crate::read::summary::columns::Shown;
use crate::read::summary::of_trace::Options;
use crate::read::{Row, Summary, Warning};
use anyhow::{Context, Result, bail, ensure};
use figures::{ColumnId, Entry, Run};
use gate::{Gate, Rule};
use layout::Layout;
use lines::{Level, Line, Order};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Arguments {
    /// The traces to add up. With a baseline or a rule, each is one run of the same work
    #[arg(value_name = "TRACE", required_unless_present = "baseline")]
    traces: Vec<PathBuf>,
    /// CSV and JSON give times in nanoseconds
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// `name`, or any column, largest first. With a baseline, the size of its change
    /// [default: the first rule's column, or total]
    #[arg(long, value_name = "COLUMN")]
    sort: Option<Order>,
    /// Keeps the rows whose name contains this. In a tree, also their callers and callees
    #[arg(long, value_name = "TEXT")]
    filter: Option<String>,
    /// Shows only this many rows
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Shows a call tree
    #[arg(long)]
    tree: bool,
    /// Shows a row for each category
    #[arg(long, conflicts_with = "tree")]
    by_category: bool,
    /// Shows a row for each value of this annotation, such as a route
    #[arg(long, value_name = "KEY", conflicts_with_all = ["tree", "by_category"])]
    by: Option<String>,
    /// Counts only the slices that ended this near the trace's end, such as 5s. The file may be growing
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    last: Option<Duration>,
    /// Tells apart equal names from different categories
    #[arg(long, conflicts_with = "by_category")]
    with_category: bool,
    /// Shows what changed since these runs: traces, or summaries that were saved as JSON
    #[arg(long, value_name = "OTHER", num_args = 1..)]
    baseline: Vec<PathBuf>,
    /// Exits with 3 if a row breaks this rule, and with 4 if it cannot tell: 'p50>+10%' or
    /// 'count>+0' against the baseline, or 'max>5ms'
    #[arg(long, value_name = "RULE")]
    fail_if: Vec<Rule>,
    /// Lets the row of this name be new, gone or unfinished
    #[arg(long, value_name = "NAME", requires = "fail_if")]
    accept: Vec<String>,
    /// Compares a row of the baseline with the row that has its new name
    #[arg(long, value_names = ["OLD", "NEW"], num_args = 2, requires = "baseline")]
    renamed: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
}

pub fn run(arguments: Arguments) -> Result<ExitCode> {
    let (traces, baseline) = arguments.sides()?;
    if let Some(rule) = arguments.fail_if.iter().find(|rule| rule.needs_baseline())
        && baseline.is_empty()
    {
        bail!("the rule `{rule}` needs a --baseline");
    }
    let (now, sum) = if baseline.is_empty() && arguments.fail_if.is_empty() {
        arguments.add_up(traces)?
    } else {
        (arguments.runs(traces)?, Vec::new())
    };
    let mut before = arguments.runs(baseline)?;
    for [old, new] in arguments.renamed.as_chunks().0 {
        before.iter_mut().for_each(|run| Entry::rename(&mut run.entries, old, new));
    }

    let named = arguments.named_columns();
    let usual_order = Order::LargestFirst(named.first().copied().unwrap_or(ColumnId::TOTAL));
    let filter = arguments.filter.as_deref().unwrap_or_default();
    let mut lines =
        Level::new(&now, &before, &sum).lines(arguments.sort.unwrap_or(usual_order), filter);
    let gate =
        Gate { rules: &arguments.fail_if, accepted: &arguments.accept, now: &now, before: &before };
    let outcome = gate.check(&lines)?;
    gate.show_judged_figures(&mut lines);

    let layout = arguments.layout(&now, &sum, named);
    lines.truncate(arguments.limit.unwrap_or(usize::MAX));
    let written = write(&lines, &layout, arguments.format);
    outcome.failures.iter().for_each(|it| say(format_args!("failed: {it}")));
    outcome.doubts.iter().for_each(|it| say(format_args!("cannot tell: {it}")));
    // A closed pipe must not turn a verdict into a success.
    match outcome.status() {
        Some(status) => Ok(status),
        None => Ok(written.map(|()| ExitCode::SUCCESS)?),
    }
}

fn write(lines: &[Line<'_>], layout: &Layout, format: Format) -> io::Result<()> {
    io::stdout().write_all(&match format {
        Format::Text => text::table(lines, layout).to_string().into_bytes(),
        Format::Csv => data::csv(lines, layout)?,
        Format::Json => data::json(lines, layout)?,
    })
}

impl Arguments {
    /// The traces and the baseline.
    fn sides(&self) -> Result<(Vec<Input>, Vec<Input>)> {
        let open = |paths: &[PathBuf]| paths.iter().map(|it| Input::new(it)).collect::<Result<_>>();
        let (mut traces, mut baseline): (Vec<_>, Vec<_>) =
            (open(&self.traces)?, open(&self.baseline)?);
        if traces.is_empty() {
            // In `--baseline OLD NEW`, the option has taken the files of both sides.
            ensure!(baseline.len() > 1, "name a trace to compare with the baseline");
            let is_saved = baseline.iter().map(saved::is_summary).collect::<Result<Vec<_>>>()?;
            let old = match is_saved.iter().take_while(|&&it| it).count() {
                _ if baseline.len() == 2 => 1,
                saved @ 1.. if saved < baseline.len() => saved,
                _ => bail!(
                    "it is not clear which of these files are the baseline: name the new runs \
                     first, as in `summary NEW... --baseline OLD...`"
                ),
            };
            traces = baseline.split_off(old);
        }
        Ok((traces, baseline))
    }

    /// A trace is one run, and a saved summary has any number.
    fn runs(&self, inputs: Vec<Input>) -> Result<Vec<Run>> {
        let mut runs = Vec::new();
        for input in inputs {
            if saved::is_summary(&input).with_context(|| input.to_string())? {
                let saved = saved::read(&input, self.tree, self.with_category);
                runs.extend(saved.with_context(|| input.to_string())?);
            } else {
                let recording = Recording::of_one(input);
                runs.push(self.run_of(&recording, &self.summarize(&recording)?));
            }
        }
        Ok(runs)
    }

    /// Each recording as a run, and all of them added up.
    fn add_up(&self, inputs: Vec<Input>) -> Result<(Vec<Run>, Vec<Entry>)> {
        for input in &inputs {
            ensure!(
                !saved::is_summary(input).with_context(|| input.to_string())?,
                "{input} is a saved summary, which needs --baseline or --fail-if"
            );
        }
        let (mut runs, mut rows) = (Vec::new(), Vec::new());
        for recording in recordings::join(inputs)? {
            let summary = self.summarize(&recording)?;
            runs.push(self.run_of(&recording, &summary));
            rows.extend_from_slice(self.rows(&summary));
        }
        Ok((runs, Entry::all_of(&Row::combine(rows))))
    }

    fn summarize(&self, input: &Recording) -> Result<Summary> {
        let grouping =
            if self.with_category { Grouping::ByNameAndCategory } else { Grouping::ByName };
        let options = Options {
            grouping,
            // JSON may be saved, and then stands for its traces in a gate.
            lists_unfinished: !self.fail_if.is_empty() || self.format == Format::Json,
            by: self.by.clone(),
            last: self.last.map(|time| time.as_nanos().try_into().unwrap_or(u64::MAX)),
        };
        let summary = input.read(|trace| Summary::read_with(trace, &options))?;
        warn(input, summary.warnings());
        if let (Some(key), []) = (&self.by, summary.by_name()) {
            say(format_args!("warning: {input}: no slice has the annotation {key:?}"));
        } else if summary.by_name().is_empty() && summary.unfinished() == 0 && self.last.is_none() {
            say(format_args!("warning: {input}: {NO_SLICES}"));
        }
        if let count @ 1.. = summary.unfinished() {
            say(format_args!("warning: {input}: skipped slices that never ended: {count}"));
        }
        Ok(summary)
    }

    fn run_of(&self, input: &Recording, summary: &Summary) -> Run {
        let is_loss = |it: &&Warning| {
            matches!(it, Warning::Cut { .. } | Warning::Dropped { .. } | Warning::Stopped)
        };
        let damage = summary
            .warnings()
            .iter()
            .chain(&input.warnings)
            .find(is_loss)
            .map(|it| format!("in {input}, {it}"));
        Run { entries: Entry::all_of(self.rows(summary)), damage, start: Some(summary.start) }
    }

    fn rows<'a>(&self, summary: &'a Summary) -> &'a [Row] {
        match self {
            Self { tree: true, .. } => summary.tree(),
            Self { by_category: true, .. } => summary.by_category(),
            _ => summary.by_name(),
        }
    }

    /// The columns of the rules and of `--sort`, each once.
    fn named_columns(&self) -> Vec<ColumnId> {
        let mut named = Vec::new();
        let sorted = match self.sort {
            Some(Order::LargestFirst(column)) => Some(column),
            Some(Order::Name) | None => None,
        };
        for column in self.fail_if.iter().map(|rule| rule.column).chain(sorted) {
            if !named.contains(&column) {
                named.push(column);
            }
        }
        named
    }

    fn layout(&self, now: &[Run], sum: &[Entry], named: Vec<ColumnId>) -> Layout {
        let entries = || now.iter().flat_map(|run| &run.entries).chain(sum);
        let is_known = |column: &ColumnId| {
            !matches!(column.shown, Shown::With(_))
                || entries().any(|entry| entry.has_figure(*column))
        };
        Layout {
            heading: match self {
                Self { tree: true, .. } => "call tree",
                Self { by_category: true, .. } => "category",
                _ => "name",
            },
            has_depth: self.tree,
            has_category: self.with_category,
            has_baseline: !self.baseline.is_empty(),
            known: ColumnId::all().filter(is_known).collect(),
            named,
            damaged_runs: now.iter().map(|run| run.damage.is_some()).collect(),
        }
    }
}
