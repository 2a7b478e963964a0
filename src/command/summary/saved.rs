//! Reads a summary that was saved with `--format json`.
//!
//! It is an array of rows, in which a tree's rows follow their callers and have a `depth`. A row has a
//! key for each column. With several runs it also has `runs`: their own columns, or `null` for one
//! that lacks the row. Beside its columns, a run notes the slices that never ended, and whether its
//! trace lacked events.

use super::figures::{ColumnId, Entry, Figures, Run, Unfinished};
use crate::command::files::Input;
use crate::read::summary::columns::Shown;
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::io::Read;
use std::iter::Peekable;

/// The keys of a row or a run that are not columns.
pub const UNFINISHED: &str = "unfinished";
pub const LONGEST_UNFINISHED: &str = "longest_unfinished_ns";
pub const LACKS_EVENTS: &str = "lacks_events";

const MAX_BYTES: u64 = 256 << 20;
const HEAD_BYTES: u64 = 64 << 10;
const NOT_A_SUMMARY: &str = "this JSON is not what `trackevent summary --format json` writes: \
    each row needs a name, and a whole number in each column";

struct SavedRow<'a> {
    name: &'a str,
    category: Option<&'a str>,
    depth: u64,
    /// For each run, unless that lacks the row.
    runs: Vec<Option<SavedRun>>,
}

/// One row in one run.
#[derive(Clone)]
struct SavedRun {
    figures: Figures,
    unfinished: Unfinished,
    lacks_events: bool,
}

/// Whether the file starts as a summary does. Chrome's JSON is an array too, but of events, each
/// of which has a phase.
pub fn is_summary(input: &Input) -> Result<bool> {
    let head = text(input, HEAD_BYTES)?;
    Ok(head.trim_start().starts_with('[')
        && head.contains(r#""total_ns""#)
        && !head.contains(r#""ph":"#))
}

pub fn read(input: &Input, is_tree: bool, has_category: bool) -> Result<Vec<Run>> {
    ensure!(
        input.file()?.metadata()?.len() <= MAX_BYTES,
        "a saved summary may have 256 MiB at most"
    );
    let objects: Vec<Value> =
        serde_json::from_str(&text(input, MAX_BYTES)?).context("the JSON is broken")?;
    let rows = objects.iter().map(row).collect::<Option<Vec<_>>>().context(NOT_A_SUMMARY)?;
    for (key, option, is_wanted) in
        [("depth", "--tree", is_tree), ("category", "--with-category", has_category)]
    {
        let was = if is_wanted { "without" } else { "with" };
        ensure!(
            objects.iter().all(|it| it.get(key).is_some() == is_wanted),
            "this summary was saved {was} {option}"
        );
    }
    let count = rows.iter().map(|row| row.runs.len()).max().unwrap_or(1);
    let damage = |run: usize| {
        let mut of_run = rows.iter().filter_map(|row| row.runs.get(run)?.as_ref());
        let lacks_events = of_run.any(|it| it.lacks_events);
        lacks_events.then(|| format!("run {} of {input} was cut short or lost events", run + 1))
    };
    let run = |run| Run {
        entries: level(&mut rows.iter().peekable(), run, 0),
        damage: damage(run),
        start: None,
    };
    Ok((0..count).map(run).collect())
}

/// A byte order mark chooses the encoding, since some shells save as UTF-16.
fn text(input: &Input, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    input.file()?.take(limit).read_to_end(&mut bytes)?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn row(object: &Value) -> Option<SavedRow<'_>> {
    let of_run = |run: &Value| if run.is_null() { Some(None) } else { saved_run(run).map(Some) };
    let runs = match object.get("runs") {
        Some(runs) => runs.as_array()?.iter().map(of_run).collect::<Option<_>>()?,
        None => vec![Some(saved_run(object)?)],
    };
    let depth = object
        .get("depth")
        .map_or(Some(0), Value::as_u64)
        .filter(|&it| it <= 2 * MAX_OPEN_SLICES as u64)?;
    let (name, category) = (object["name"].as_str()?, object["category"].as_str());
    Some(SavedRow { name, category, depth, runs })
}

/// `None` if a figure is damaged, or one that every summary has is missing.
fn saved_run(object: &Value) -> Option<SavedRun> {
    let figures = Figures::from_fn(|column| object[column.key()].as_u64().map(u128::from));
    let is_sound = |column: ColumnId| {
        let may_be_unknown = matches!(column.shown, Shown::With(_));
        figures[column].is_some() || may_be_unknown && object[column.key()].is_null()
    };
    let optional = |key| object.get(key).map_or(Some(0), Value::as_u64);
    let unfinished =
        Unfinished { count: optional(UNFINISHED)?, longest: optional(LONGEST_UNFINISHED)?.into() };
    let lacks_events = optional(LACKS_EVENTS)? > 0;
    ColumnId::all().all(is_sound).then_some(SavedRun { figures, unfinished, lacks_events })
}

/// Takes the rows that stand at this depth or deeper, and gives those that one run has.
fn level<'a>(
    saved: &mut Peekable<impl Iterator<Item = &'a SavedRow<'a>>>,
    run: usize,
    depth: u64,
) -> Vec<Entry> {
    let mut entries = Vec::new();
    while let Some(row) = saved.next_if(|row| row.depth >= depth) {
        let children = level(saved, run, row.depth + 1);
        if let Some(SavedRun { figures, unfinished, .. }) = row.runs.get(run).cloned().flatten() {
            let (name, category) = (row.name.to_owned(), row.category.map(str::to_owned));
            entries.push(Entry { name, category, figures, unfinished, children });
        }
    }
    entries
}
