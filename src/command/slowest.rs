//! `trackevent slowest`: the longest slices, as text or JSON.

use super::format::{Format, json_text};
use super::functions::{percent, short_name, short_path, short_place};
use super::messages::{NO_SLICES, say, warn};
use super::{recordings, slowest_task, waits};
use crate::read::json::record::Value;
use crate::read::model::Outcome;
use crate::read::slowest::{Slow, slowest};
use crate::read::summary::table::{printable, readable, readable_bytes};
use anyhow::Result;
use serde_json::json;
use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

/// The text shows this much of an annotation. JSON has all of it.
const MAX_VALUE_CHARS: usize = 200;
const PATHS_SHOWN: usize = 3;
/// The text leaves out any path but the first that has less of the running time.
const MIN_PERCENT_OF_PATH: f64 = 5.0;
const FUNCTIONS_IN_JSON: usize = 5;
/// That a slice has no samples is worth a line only if it ran for this long.
const MIN_UNSAMPLED_NANOS: u64 = 5_000_000;

#[derive(clap::Args)]
pub struct Arguments {
    /// The traces to search. A last word that is no file is taken as the --name
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// Lists only slices with this name, as `summary` prints it
    #[arg(long)]
    name: Option<String>,
    /// How many to list
    #[arg(short = 'n', long, default_value_t = 10)]
    count: usize,
    /// JSON gives times in nanoseconds
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

/// A slice, with its file if there are several.
struct Listed {
    slice: Slow,
    file: Option<String>,
}

pub fn run(Arguments { mut traces, name, count, format }: Arguments) -> Result<()> {
    let name = name.or_else(|| recordings::take_name(&mut traces));
    let mut all = Vec::new();
    for recording in recordings::open(&traces)? {
        let (slices, warnings) = recording.read(|trace| slowest(trace, name.as_deref(), count))?;
        warn(&recording, &warnings);
        let file = (traces.len() > 1).then(|| recording.to_string());
        all.extend(slices.into_iter().map(|slice| Listed { slice, file: file.clone() }));
        all.sort_by_key(|listed| Reverse(listed.slice.duration));
        all.truncate(count);
    }
    if all.is_empty() && count > 0 {
        match name {
            Some(name) => say(format_args!(
                "warning: no slice is named {name:?}: `trackevent summary` lists the names"
            )),
            None => say(format_args!("warning: {NO_SLICES}")),
        }
    }
    let text = match format {
        Format::Text => Vec::from_iter(all.iter().map(to_text)).join("\n"),
        Format::Json => json_text(&all.iter().map(to_json).collect()),
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

fn time(nanos: u64) -> String {
    readable(Duration::from_nanos(nanos))
}

fn length(nanos: u64, is_finished: bool) -> String {
    format!("{}{}", if is_finished { "" } else { "at least " }, time(nanos))
}

fn to_text(Listed { slice, file }: &Listed) -> String {
    let length_of_slice = length(slice.duration, slice.outcome == Outcome::Finished);
    let mut text = format!("{length_of_slice}  {}\n", printable(&slice.name));
    let mut line =
        |label: &str, value: String| text += &format!("  {label:<12}{}\n", printable(&value));

    match slice.outcome {
        Outcome::Unfinished => {
            line("unfinished", "it was still open when the trace ended".to_owned())
        }
        Outcome::Lost => line("unfinished", "packets were lost while it was open".to_owned()),
        Outcome::Finished | Outcome::Moved => {}
    }
    if let Some(file) = file {
        line("file", file.clone());
    }
    let (track, offset) = (&slice.track, Duration::from_nanos(slice.offset));
    line("when", format!("{offset:?} into the trace, at ts {}", slice.start));
    let ids = [("pid", track.pid().map(u64::from)), ("tid", track.tid())];
    let ids: String =
        ids.iter().filter_map(|(key, id)| Some(format!(", {key} {}", (*id)?))).collect();
    line(if track.tid().is_some() { "thread" } else { "track" }, format!("{}{ids}", track.name()));
    for (key, value) in &slice.annotations {
        let value = json!(Value(value)).to_string();
        let shown: String = value.chars().take(MAX_VALUE_CHARS).collect();
        let ellipsis = if shown.len() < value.len() { "..." } else { "" };
        line("annotation", format!("{key} = {shown}{ellipsis}"));
    }
    if let Some(task) = &slice.task {
        slowest_task::write_text(task, slice.duration, &mut line);
    }
    if let Some(split) = slice.split {
        let [running, sleeping, preempted] =
            [split.running, split.sleeping, split.preempted].map(time);
        line("split", format!("{running} running, {sleeping} sleeping, {preempted} preempted"));
    }
    waits::write_lines(&slice.waits, slice.duration, &mut line);
    if let Some(bytes) = slice.allocated {
        line("allocated", readable_bytes(bytes));
    }
    if slice.child_count > 0 {
        line("children", format!("{} in {}", time(slice.in_children), slice.child_count));
    }
    for child in &slice.children {
        line("child", format!("{:>7}  {}", length(child.duration, child.is_finished), child.name));
    }
    let running = slice.paths.total();
    if slice.samples > 0 || running >= MIN_UNSAMPLED_NANOS {
        line("samples", format!("{} in {} of running", slice.samples, time(running)));
        for (index, (path, nanos)) in slice.paths.hottest(PATHS_SHOWN).into_iter().enumerate() {
            let share = percent(nanos, running);
            if index == 0 || share >= MIN_PERCENT_OF_PATH {
                line("path", format!("{share:>3.0}%  {}", short_path(&path)));
            }
        }
        if let Some((place, function, nanos)) = slice.paths.hottest_place() {
            let (share, place) = (percent(nanos, running), short_place(place));
            line("line", format!("{share:>3.0}%  {place} in {}", short_name(function)));
        }
    }
    text
}

fn to_json(Listed { slice, file }: &Listed) -> serde_json::Value {
    let annotations: serde_json::Map<_, _> = slice
        .annotations
        .iter()
        .map(|(key, value)| (key.to_string(), json!(Value(value))))
        .collect();
    let children = slice.children.iter().map(|child| {
        json!({
            "name": *child.name,
            "start_ns": child.start,
            "duration_ns": child.duration,
            "finished": child.is_finished,
        })
    });
    let functions = slice.functions.iter().take(FUNCTIONS_IN_JSON);
    let functions = functions.map(|(name, samples)| json!({ "name": **name, "samples": samples }));
    let paths = slice.paths.hottest(PATHS_SHOWN).into_iter().map(|(path, nanos)| {
        json!({ "path": Vec::from_iter(path.iter().map(|it| &**it)), "total_ns": nanos })
    });
    json!({
        "name": *slice.name,
        "file": file,
        "category": *slice.category,
        "start_ns": slice.start,
        "duration_ns": slice.duration,
        "finished": slice.outcome == Outcome::Finished,
        "self_ns": slice.duration.saturating_sub(slice.in_children),
        "track": slice.track.name(),
        "pid": slice.track.pid(),
        "tid": slice.track.tid(),
        "annotations": annotations,
        "child_count": slice.child_count,
        "children": Vec::from_iter(children),
        "running_ns": slice.split.map(|it| it.running),
        "sleeping_ns": slice.split.map(|it| it.sleeping),
        "preempted_ns": slice.split.map(|it| it.preempted),
        "allocated_bytes": slice.allocated,
        "task": slice.task.as_ref().map(slowest_task::to_json),
        "waits": Vec::from_iter(slice.waits.iter().map(waits::blocked_to_json)),
        "samples": slice.samples,
        "functions": Vec::from_iter(functions),
        "line": slice.paths.hottest_place().map(|(place, function, nanos)| {
            json!({ "source": place, "function": function, "self_ns": nanos })
        }),
        "paths": Vec::from_iter(paths),
    })
}
