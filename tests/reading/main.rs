//! The reader, the summary and the JSON export, judged by Perfetto.

mod bad_input;
mod chrome;
mod chromium;
mod containers;
mod context;
mod events;
mod ftrace;
mod json;
mod judge;
mod legacy;
mod live;
mod producers;
mod summary;
#[path = "../support/mod.rs"]
mod support;

use std::io::Cursor;
use trackevent::read::{Event, Reader, Summary};
use trackevent::{Result, TraceWriter};

fn written(write: impl FnOnce(&mut TraceWriter<Vec<u8>>) -> Result<()>) -> Vec<u8> {
    let mut trace = TraceWriter::new(Vec::new());
    write(&mut trace).unwrap();
    trace.finish().unwrap()
}

/// The events, and the text of each warning.
fn read(trace: &[u8]) -> Result<(Vec<Event>, Vec<String>)> {
    let mut reader = Reader::new(trace)?;
    let events = reader.by_ref().collect::<Result<_>>()?;
    Ok((events, reader.warnings().iter().map(ToString::to_string).collect()))
}

fn summarized(trace: &[u8]) -> Summary {
    Summary::read(Cursor::new(trace)).unwrap()
}

fn exported(trace: &[u8]) -> Vec<u8> {
    let mut json = Vec::new();
    trackevent::read::write_json(Cursor::new(trace), &mut json).unwrap();
    json
}
