//! `trackevent slowest`: the longest slices, as text or JSON.

use super::files::Input;
use super::messages::{say, warn};
use crate::read::json::record::Value;
use crate::read::slowest::{Slow, slowest};
use crate::read::summary::table::{printable, readable, readable_bytes};
use crate::vocabulary::error::Error;
use anyhow::Result;
use serde_json::json;
use std::cmp::Reverse;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The text shows this much of an annotation. JSON has all of it.
const MAX_VALUE_CHARS: usize = 200;

#[derive(clap::Args)]
pub struct Arguments {
    /// The traces to search. A last word that is no file is taken as the --name
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// Lists only slices with exactly this name
    #[arg(long)]
    name: Option<String>,
    /// How many to list
    #[arg(short = 'n', long, default_value_t = 10)]
    count: usize,
    /// JSON gives times in nanoseconds
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(Arguments { mut traces, name, count, format }: Arguments) -> Result<()> {
    let is_name = |word: &mut PathBuf| {
        word != Path::new("-") && !word.metadata().is_ok_and(|it| !it.is_dir())
    };
    let last_word = (name.is_none() && traces.len() > 1).then(|| traces.pop_if(is_name)).flatten();
    let name = name.or(last_word.map(|word| word.to_string_lossy().into_owned()));
    // Each with its file, if there are several.
    let mut slices = Vec::new();
    for trace in &traces {
        let input = Input::new(trace)?;
        let found =
            input.read().map_err(Error::Read).and_then(|it| slowest(it, name.as_deref(), count));
        let (found, warnings) = found.map_err(|error| input.blame(error))?;
        warn(&input, &warnings);
        slices.extend(
            found.into_iter().map(|slice| (slice, (traces.len() > 1).then(|| input.to_string()))),
        );
        slices.sort_by_key(|(slice, _)| Reverse(slice.duration));
        slices.truncate(count);
    }
    if let (Some(name), []) = (name, &*slices) {
        say(format_args!(
            "warning: no finished slice is named {name:?}: `trackevent summary` lists the names"
        ));
    }
    let mut out = Vec::new();
    match format {
        Format::Text => slices.iter().try_for_each(|slice| write_text(&mut out, slice))?,
        Format::Json => {
            writeln!(out, "{:#}", slices.iter().map(to_json).collect::<serde_json::Value>())?
        }
    }
    Ok(io::stdout().write_all(&out)?)
}

fn write_text(out: &mut Vec<u8>, (slice, file): &(Slow, Option<String>)) -> io::Result<()> {
    let time = |nanos| readable(Duration::from_nanos(nanos));
    let separator = if out.is_empty() { "" } else { "\n" };
    writeln!(out, "{separator}{}  {}", time(slice.duration), printable(&slice.name))?;
    let mut line = |label: &str, text: String| writeln!(out, "  {label:<12}{}", printable(&text));

    file.clone().map(|file| line("file", file)).transpose()?;
    let (track, offset) = (&slice.track, Duration::from_nanos(slice.offset));
    line("when", format!("{offset:?} into the trace, at ts {}", slice.start))?;
    let ids = [("pid", track.pid().map(u64::from)), ("tid", track.tid())];
    let ids: String =
        ids.iter().filter_map(|(key, id)| Some(format!(", {key} {}", (*id)?))).collect();
    line(if track.tid().is_some() { "thread" } else { "track" }, format!("{}{ids}", track.name()))?;
    for (key, value) in &slice.annotations {
        let value = json!(Value(value)).to_string();
        let shown: String = value.chars().take(MAX_VALUE_CHARS).collect();
        line(
            "annotation",
            format!("{key} = {shown}{}", if shown.len() < value.len() { "..." } else { "" }),
        )?;
    }
    if let Some(split) = slice.split {
        let [running, sleeping, preempted] =
            [split.running, split.sleeping, split.preempted].map(time);
        line("split", format!("{running} running, {sleeping} sleeping, {preempted} preempted"))?;
    }
    slice.allocated.map(|bytes| line("allocated", readable_bytes(bytes))).transpose()?;
    if slice.child_count > 0 {
        line("children", format!("{} in {}", time(slice.in_children), slice.child_count))?;
    }
    for (name, _, duration) in &slice.children {
        line("child", format!("{:>7}  {name}", time(*duration)))?;
    }
    for (name, samples) in &slice.functions {
        line(
            "function",
            format!("{:>3}% of {} samples  {name}", 100 * samples / slice.samples, slice.samples),
        )?;
    }
    Ok(())
}

fn to_json((slice, file): &(Slow, Option<String>)) -> serde_json::Value {
    let annotations: serde_json::Map<_, _> = slice
        .annotations
        .iter()
        .map(|(key, value)| (key.to_string(), json!(Value(value))))
        .collect();
    let children = slice.children.iter().map(|(name, start, duration)| json!({ "name": **name, "start_ns": start, "duration_ns": duration }));
    let functions =
        slice.functions.iter().map(|(name, samples)| json!({ "name": name, "samples": samples }));
    json!({
        "name": *slice.name,
        "file": file,
        "category": *slice.category,
        "start_ns": slice.start,
        "duration_ns": slice.duration,
        "self_ns": slice.duration.saturating_sub(slice.in_children),
        "track": slice.track.name(),
        "pid": slice.track.pid(),
        "tid": slice.track.tid(),
        "annotations": annotations,
        "child_count": slice.child_count,
        "children": children.collect::<Vec<_>>(),
        "running_ns": slice.split.map(|it| it.running),
        "sleeping_ns": slice.split.map(|it| it.sleeping),
        "preempted_ns": slice.split.map(|it| it.preempted),
        "allocated_bytes": slice.allocated,
        "samples": slice.samples,
        "functions": functions.collect::<Vec<_>>(),
    })
}
