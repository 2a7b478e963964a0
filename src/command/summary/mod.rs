//! `trackevent summary`.

mod column;
mod gate;
mod lines;
mod report;
mod saved;

use super::files::Input;
use super::messages::{say, warn};
use crate::read::summary::groups::Grouping;
use crate::read::summary::table::Known;
use crate::read::{Row, Summary};
use crate::vocabulary::error::Error;
use anyhow::{Context, Result, bail, ensure};
use column::Column;
use gate::Rule;
use report::{Format, Layout};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Arguments {
    /// The traces to add up. With a baseline or a rule, each is one run of the same work
    #[arg(value_name = "TRACE", required_unless_present = "baseline")]
    traces: Vec<PathBuf>,
    /// CSV and JSON give times in nanoseconds
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// The column to sort by, largest first. With a baseline, the size of its change
    #[arg(long, value_enum, default_value = "total")]
    sort: Column,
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
    /// Tells apart equal names from different categories
    #[arg(long, conflicts_with = "by_category")]
    with_category: bool,
    /// Shows what changed since these runs: traces, or summaries that were saved as JSON
    #[arg(long, value_name = "OTHER", num_args = 1..)]
    baseline: Vec<PathBuf>,
    /// Exits with 3 if a row breaks this rule: 'p50>+10%' or 'count>+0' against the baseline, or 'max>5ms'
    #[arg(long, value_name = "RULE")]
    fail_if: Vec<Rule>,
}

pub fn run(mut arguments: Arguments) -> Result<ExitCode> {
    // In `--baseline OLD NEW`, the option has taken both.
    if arguments.traces.is_empty() {
        ensure!(arguments.baseline.len() > 1, "name a trace to compare with the baseline");
        arguments.traces.extend(arguments.baseline.pop());
    }
    let has_baseline = !arguments.baseline.is_empty();
    if let Some(rule) = arguments.fail_if.iter().find(|rule| rule.needs_baseline() && !has_baseline)
    {
        bail!("the rule `{rule}` needs a --baseline");
    }
    let [now, before] = [&arguments.traces, &arguments.baseline].map(|paths| {
        paths
            .iter()
            .map(|path| arguments.runs_in(path))
            .collect::<Result<Vec<_>>>()
            .map(|runs| runs.concat())
    });
    let (now, before) = (now?, before?);
    let layout = Layout {
        heading: match arguments {
            Arguments { tree: true, .. } => "call tree",
            Arguments { by_category: true, .. } => "category",
            _ => "name",
        },
        has_depth: arguments.tree,
        has_category: arguments.with_category,
        has_baseline,
        known: Known::of(now.iter().flatten()),
    };
    let lines =
        lines::list(&now, &before, arguments.sort, arguments.filter.as_deref().unwrap_or_default());
    let failures = gate::check(&arguments.fail_if, &lines)?;
    let shown = &lines[..lines.len().min(arguments.limit.unwrap_or(usize::MAX))];
    let written = report::write(shown, &layout, arguments.format);
    if failures.is_empty() {
        return Ok(written.map(|()| ExitCode::SUCCESS)?);
    }
    failures.iter().for_each(|failure| say(format_args!("failed: {failure}")));
    Ok(ExitCode::from(3))
}

impl Arguments {
    /// The rows of each run in a file. A trace has one run.
    fn runs_in(&self, path: &Path) -> Result<Vec<Vec<Row>>> {
        let input = Input::new(path)?;
        let saved = saved::read(&input, self.tree, self.with_category)
            .with_context(|| input.to_string())?;
        if let Some(runs) = saved {
            let is_compared = !self.baseline.is_empty() || !self.fail_if.is_empty();
            ensure!(is_compared, "{input} is a saved summary, which needs --baseline or --fail-if");
            return Ok(runs);
        }
        let grouping =
            if self.with_category { Grouping::ByNameAndCategory } else { Grouping::ByName };
        let summary =
            input.read().map_err(Error::Read).and_then(|it| Summary::read_grouped(it, grouping));
        let summary = summary.map_err(|error| input.blame(error))?;
        warn(&input, summary.warnings());
        if let count @ 1.. = summary.unfinished() {
            say(format_args!("warning: {input}: skipped slices that never ended: {count}"));
        }
        let rows = match self {
            Self { tree: true, .. } => summary.tree(),
            Self { by_category: true, .. } => summary.by_category(),
            _ => summary.by_name(),
        };
        Ok(vec![rows.to_vec()])
    }
}
