//! `TraceWriter`, judged by Perfetto.

mod annotations;
mod bad_input;
mod events;
mod files;
mod intervals;
#[path = "../support/mod.rs"]
mod support;
mod times;
mod tracks;
mod wrapping;

use support::Imported;
use trackevent::{Result, TraceWriter};

type Writer = TraceWriter<Vec<u8>>;

fn written(write: impl FnOnce(&mut Writer) -> Result<()>) -> Vec<u8> {
    let mut trace = TraceWriter::new(Vec::new());
    write(&mut trace).unwrap();
    trace.finish().unwrap()
}

#[track_caller]
fn imported(write: impl FnOnce(&mut Writer) -> Result<()>) -> Imported {
    Imported::bytes(&written(write))
}
