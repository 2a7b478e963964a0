//! Chrome's Trace Event JSON.
//!
//! A first pass [plans](plan) how each slice is written. The second writes them in the trace's own
//! order, so that ties between timestamps come out as they went in.

mod plan;
pub mod record;
mod rows;

use super::event::{Event, EventKind};
use super::pairing;
use super::reader::Reader;
use super::warning::Warning;
use crate::vocabulary::error::{Error, Result};
use plan::{Plan, Step};
use record::{Args, Micros, Record, Records};
use rows::{Place, Rows};
use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom, Write};

/// Converts a trace to Chrome's Trace Event JSON, for `chrome://tracing`, speedscope and scripts.
///
/// Times are microseconds with three decimals, so no nanosecond is lost. The trace is read twice or
/// more, and memory grows by 24 bytes for each begin, end and instant. `json` needs no buffer.
///
/// ```
/// use trackevent::{TraceWriter, read::write_json};
///
/// let mut trace = TraceWriter::new(Vec::new());
/// trace.begin("io", "load").at(1_001).emit()?;
/// trace.end().at(3_500).emit()?;
///
/// let mut json = Vec::new();
/// let warnings = write_json(std::io::Cursor::new(trace.finish()?), &mut json)?;
/// assert!(String::from_utf8_lossy(&json).contains(r#""ts":1.001,"dur":2.499"#));
/// assert_eq!(warnings, []);
/// # Ok::<(), trackevent::Error>(())
/// ```
pub fn write_json(trace: impl Read + Seek, json: impl Write) -> Result<Vec<Warning>> {
    convert(trace, json, |_| 0)
}

/// As [`write_json`], with times counted from the first event. It avoids [`Warning::LargeTimes`].
///
/// ```
/// use trackevent::{TraceWriter, read::write_json_from_zero};
///
/// let mut trace = TraceWriter::new(Vec::new());
/// trace.instant("io", "first").at(1 << 60).emit()?;
///
/// let mut json = Vec::new();
/// write_json_from_zero(std::io::Cursor::new(trace.finish()?), &mut json)?;
/// assert!(String::from_utf8_lossy(&json).contains(r#""first","cat":"io","ts":0.000"#));
/// # Ok::<(), trackevent::Error>(())
/// ```
pub fn write_json_from_zero(trace: impl Read + Seek, json: impl Write) -> Result<Vec<Warning>> {
    convert(trace, json, |plan| plan.first_time)
}

/// From here on, a 64-bit float of microseconds cannot hold every nanosecond.
const LARGE_TIME: u64 = 1000 << 42;

fn convert(
    mut trace: impl Read + Seek,
    json: impl Write,
    origin: fn(&Plan) -> u64,
) -> Result<Vec<Warning>> {
    let start = trace.stream_position().map_err(Error::Read)?;
    let plan = pairing::exactly(&mut trace, |trace, disordered| Plan::make(trace, disordered))?;
    // A trace that is still being written has grown since.
    let len = trace.stream_position().map_err(Error::Read)?.saturating_sub(start);
    trace.seek(SeekFrom::Start(start)).map_err(Error::Read)?;

    let mut reader = Reader::new(trace.take(len))?;
    let mut export = Export {
        out: Records::open(json).map_err(Error::Io)?,
        rows: Rows::new(&plan),
        plan: &plan,
        edges: 0,
        held: HashMap::new(),
    };
    export.rows.write_names(&mut export.out).map_err(Error::Io)?;
    let (origin, mut last_time) = (origin(&plan), 0);
    for event in reader.by_ref() {
        let mut event = event?;
        event.time = event.time.saturating_sub(origin);
        last_time = last_time.max(event.time);
        export.write(event).map_err(Error::Io)?;
    }
    export.out.close().map_err(Error::Io)?;
    let large = (last_time >= LARGE_TIME).then_some(Warning::LargeTimes);
    Ok(reader.warnings().into_iter().chain(plan.skips.warnings()).chain(large).collect())
}

struct Export<'a, W: Write> {
    out: Records<W>,
    rows: Rows<'a>,
    plan: &'a Plan,
    edges: usize,
    /// Begins that wait for the annotations of their ends, by index.
    held: HashMap<usize, Event>,
}

impl<W: Write> Export<'_, W> {
    fn write(&mut self, event: Event) -> io::Result<()> {
        let place = self.rows.place(event.track.uuid);
        if let EventKind::Counter(value) = event.kind {
            let (name, id) = self.rows.counter(event.track.uuid);
            let args = Args::Value(value);
            return self.out.write(&Record { name, id, args, ..place.record("C", event.time) });
        }
        let index = self.edges;
        self.edges += 1;
        let step = self.plan.steps.get(index).copied().unwrap_or(Step::Nothing);
        match (step, place) {
            (Step::Nothing, _) => Ok(()),
            (Step::Instant, Place::Async { .. }) => self.start("n", &event, index, None),
            (Step::Instant, _) => self.start("i", &event, index, None),

            (Step::Complete { duration, lacks_end: true }, Place::Async { .. }) => {
                self.start("b", &event, index, None)?;
                let (name, cat) = (event.name(), event.category());
                self.out.write(&Record { name, cat, ..place.record("e", event.time + duration) })
            }
            (Step::Begin | Step::Complete { .. } | Step::Held, Place::Async { .. }) => {
                self.start("b", &event, index, None)
            }
            (Step::End { name, category, .. }, _)
                if matches!(place, Place::Async { .. }) || self.plan.needs_end(step) =>
            {
                let phase = if let Place::Async { .. } = place { "e" } else { "E" };
                let (name, cat) = (self.plan.names.text(name), self.plan.categories.text(category));
                let args = Args::Entries(&event.annotations);
                self.out.write(&Record { name, cat, args, ..place.record(phase, event.time) })
            }

            (Step::Begin, _) => self.start("B", &event, index, None),
            (Step::Complete { duration, .. }, _) => self.start("X", &event, index, Some(duration)),
            (Step::Held, _) => Ok(_ = self.held.insert(index, event)),
            (Step::End { begin, .. }, _) => {
                let Some(mut whole) = self.held.remove(&begin) else { return Ok(()) };
                whole.annotations.extend(event.annotations);
                self.start("X", &whole, begin, Some(0))
            }
        }
    }

    /// Writes what starts a slice, and then its arrows, which attach to the innermost slice.
    fn start(
        &mut self,
        phase: &str,
        event: &Event,
        index: usize,
        duration: Option<u64>,
    ) -> io::Result<()> {
        let place = self.rows.place(event.track.uuid);
        self.out.write(&Record {
            name: event.name(),
            cat: event.category(),
            dur: duration.map(Micros),
            s: (phase == "i").then_some("t"),
            args: Args::Entries(&event.annotations),
            ..place.record(phase, event.time)
        })?;
        for end in self.plan.arrow_ends(index) {
            let (phase, bp) = if end.is_head { ("f", Some("e")) } else { ("s", None) };
            let id = Some(format!("{:#x}", end.arrow));
            let flow =
                Record { name: "flow", cat: "flow", id, bp, ..place.record(phase, event.time) };
            self.out.write(&flow)?;
        }
        Ok(())
    }
}
