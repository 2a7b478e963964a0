//! `trackevent explain`: how the slow slices of one name differ from the typical ones.
//!
//! The analysis is [`crate::read::explain`]. This folder reads the files for it, and writes its
//! result as [`text`] or as [`json`].

mod json;
mod text;

use super::format::{Format, json_text};
use super::messages::warn;
use super::recordings;
use crate::read::explain::Surveying;
use anyhow::{Context, Result};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Arguments {
    /// The traces to search
    #[arg(value_name = "TRACE", required = true)]
    traces: Vec<PathBuf>,
    /// The name of the slices, as `summary` prints it
    name: String,
    /// Takes those that are longer than this as the slow ones, such as 16ms
    /// [default: those that stand out]
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    over: Option<Duration>,
    /// JSON gives times in nanoseconds, and has every group
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

pub fn run(Arguments { traces, name, over, format }: Arguments) -> Result<()> {
    let recordings = recordings::open(&traces)?;
    let mut surveying = Surveying::new(&name);
    for recording in &recordings {
        warn(recording, &recording.read(|trace| surveying.add(trace))?);
    }
    let over = over.map(|time| time.as_nanos().try_into().unwrap_or(u64::MAX));
    let mut comparing = surveying.finish(over).with_context(|| {
        format!("no slice is named {name:?}: `trackevent summary` lists the names")
    })?;
    for recording in &recordings {
        recording.read(|trace| comparing.add(trace))?;
    }
    let explanation = comparing.finish();

    let files = Vec::from_iter(recordings.iter().map(ToString::to_string));
    let output = match format {
        Format::Text => {
            text::Report { explanation: &explanation, name: &name, files: &files }.to_string()
        }
        Format::Json => json_text(&json::of(&explanation, &name, &files)),
    };
    Ok(io::stdout().write_all(output.as_bytes())?)
}
