//! Reads a summary that was saved with `--format json`.

use crate::command::files::Input;
use crate::read::Row;
use crate::read::summary::columns::{Columns, KEYS};
use crate::vocabulary::limits::MAX_OPEN_SLICES;
use anyhow::{Context, Result, ensure};
use serde_json::Value;
use std::io::Read;
use std::iter::Peekable;

const MAX_BYTES: u64 = 256 << 20;
const NOT_A_SUMMARY: &str = "this JSON is not what `trackevent summary --format json` writes: \
    each row needs a name, and a whole number in each column";

struct Saved<'a> {
    key: (&'a str, Option<&'a str>),
    depth: u64,
    /// For each run, unless that lacks the row.
    runs: Vec<Option<Columns>>,
}

/// The rows of each run. `None` if the file does not start as a summary does, and so may be a trace.
pub fn read(input: &Input, is_tree: bool, has_category: bool) -> Result<Option<Vec<Vec<Row>>>> {
    let text = |limit| -> Result<String> {
        let mut bytes = Vec::new();
        input.file()?.take(limit).read_to_end(&mut bytes)?;
        Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    };
    let start = text(64 << 10)?;
    if !(start.trim_start().starts_with('[') && start.contains(r#""total_ns""#)) {
        return Ok(None);
    }
    ensure!(
        input.file()?.metadata()?.len() <= MAX_BYTES,
        "a saved summary may have 256 MiB at most"
    );
    let objects: Vec<Value> =
        serde_json::from_str(&text(MAX_BYTES)?).context("the JSON is broken")?;
    let rows = objects.iter().map(parse).collect::<Option<Vec<_>>>().context(NOT_A_SUMMARY)?;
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
    Ok(Some((0..count).map(|run| level(&mut rows.iter().peekable(), run, 0)).collect()))
}

fn parse(object: &Value) -> Option<Saved<'_>> {
    let columns = |object: &Value| -> Option<Columns> {
        KEYS.iter()
            .map(|key| object[key].as_u64().map(u128::from))
            .collect::<Option<Vec<_>>>()?
            .try_into()
            .ok()
    };
    let of_run = |run: &Value| if run.is_null() { Some(None) } else { columns(run).map(Some) };
    let runs = match object.get("runs") {
        Some(runs) => runs.as_array()?.iter().map(of_run).collect::<Option<_>>()?,
        None => vec![Some(columns(object)?)],
    };
    let depth = object
        .get("depth")
        .map_or(Some(0), Value::as_u64)
        .filter(|&it| it <= 2 * MAX_OPEN_SLICES as u64)?;
    Some(Saved { key: (object["name"].as_str()?, object["category"].as_str()), depth, runs })
}

/// Takes the rows that stand at this depth or deeper.
fn level<'a>(
    saved: &mut Peekable<impl Iterator<Item = &'a Saved<'a>>>,
    run: usize,
    depth: u64,
) -> Vec<Row> {
    let mut rows = Vec::new();
    while let Some(row) = saved.next_if(|row| row.depth >= depth) {
        let children = level(saved, run, row.depth + 1);
        rows.extend(
            row.runs
                .get(run)
                .copied()
                .flatten()
                .map(|columns| Row::from_columns(row.key, columns, children)),
        );
    }
    rows
}
