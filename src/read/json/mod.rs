//! Chrome's Trace Event JSON.
//!
//! A first pass [plans](plan) how each slice is written. The second writes them in the trace's own
//! order, so that ties between timestamps come out as they went in.

mod plan;
pub mod record;
mod rows;

use super::event::{Data, Event, EventKind};
use super::pairing;
use super::reader::Reader;
use super::source::Packets;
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
    convert(trace, json, Origin::Clock)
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
    convert(trace, json, Origin::FirstEvent)
}

/// Where the exported times count from.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Clock,
    FirstEvent,
}

/// From here on, a 64-bit float of microseconds cannot hold every nanosecond.
const LARGE_TIME: u64 = 1000 << 42;

pub fn convert(
    mut trace: impl Read + Seek,
    json: impl Write,
    origin: Origin,
) -> Result<Vec<Warning>> {
    let start = trace.stream_position().map_err(Error::Read)?;
    let mut plan = pairing::exactly(&mut trace, |trace, disordered| {
        Plan::make(Packets::new(trace)?, disordered)
    })?;
    // A trace that is still being written has grown since.
    let len = trace.stream_position().map_err(Error::Read)?.saturating_sub(start);
    trace.seek(SeekFrom::Start(start)).map_err(Error::Read)?;

    let packets = Packets::new(trace.take(len))?;
    let (rows, mut out) = (Rows::new(&plan), Records::open(json).map_err(Error::Io)?);
    rows.write_names(&plan.tracks, &mut out).map_err(Error::Io)?;
    let mut reader = Reader::for_export(packets, std::mem::take(&mut plan.tracks));
    let (held, states) = (HashMap::new(), Vec::new());
    let mut export = Export { out, rows, plan: &plan, edges: 0, held, states };
    let origin = if origin == Origin::FirstEvent { plan.first_time } else { 0 };
    let mut last_time = 0;
    for event in reader.by_ref() {
        let mut event = event?;
        event.time = event.time.saturating_sub(origin);
        last_time = last_time.max(event.time);
        export.write(event).map_err(Error::Io)?;
    }
    export.write_states().map_err(Error::Io)?;
    export.out.close().map_err(Error::Io)?;
    let large = (last_time >= LARGE_TIME).then_some(Warning::LargeTimes);
    Ok(reader.warnings().into_iter().chain(plan.skips.warnings()).chain(large).collect())
}

/// How long a slice is that is written as one record.
#[derive(Clone, Copy)]
struct Length {
    nanos: u64,
    thread_micros: Option<u64>,
}

struct Export<'a, W: Write> {
    out: Records<W>,
    rows: Rows,
    plan: &'a Plan,
    edges: usize,
    /// Begins that wait for the annotations of their ends, by index.
    held: HashMap<usize, Event>,
    /// A state lasts until the next in time, which may be anywhere in the file.
    states: Vec<Event>,
}

impl<W: Write> Export<'_, W> {
    fn write(&mut self, mut event: Event) -> io::Result<()> {
        let place = self.rows.place(&event.track);
        if let (EventKind::Begin | EventKind::Instant | EventKind::State, Place::Async { .. }) =
            (event.kind, place)
            && let Some(path) = rows::path(&event.track)
        {
            event.annotations.insert(0, ("track".into(), Data::Text(path.into())));
        }
        match (event.kind, event.link) {
            (EventKind::Counter(value), _) => {
                let (name, id) = (event.name(), self.rows.counter_id(&event.track));
                let args = Args::Value(value);
                return self.out.write(&Record { name, id, args, ..place.record("C", event.time) });
            }
            (EventKind::State, _) => {
                self.states.push(event);
                return Ok(());
            }
            (EventKind::Flow, None) => return Ok(()),
            (EventKind::Flow, Some(link)) => {
                return self.out.write(&Record {
                    name: event.name(),
                    cat: event.category(),
                    id: Some(format!("{:#x}", link.id)),
                    bp: link.is_enclosed.then_some("e"),
                    ..place.record(link.phase, event.time)
                });
            }
            (EventKind::Begin | EventKind::End | EventKind::Instant, _) => {}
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
                let tts = event.thread_micros;
                self.out.write(&Record { name, cat, args, tts, ..place.record(phase, event.time) })
            }

            (Step::Begin, _) => self.start("B", &event, index, None),
            (Step::Complete { duration, .. }, _) => self.start(
                "X",
                &event,
                index,
                Some(Length { nanos: duration, thread_micros: None }),
            ),
            (Step::Held, _) => Ok(_ = self.held.insert(index, event)),
            (Step::End { begin, .. }, _) => {
                let Some(mut whole) = self.held.remove(&begin) else { return Ok(()) };
                whole.annotations.extend(event.annotations);
                let thread_times = whole.thread_micros.zip(event.thread_micros);
                let thread_micros = thread_times.map(|(start, end)| end.saturating_sub(start));
                self.start("X", &whole, begin, Some(Length { nanos: 0, thread_micros }))
            }
        }
    }

    /// Each state becomes an async slice. As in Perfetto, repeating a state only extends it.
    fn write_states(&mut self) -> io::Result<()> {
        self.states.sort_by_key(|it| (it.track.uuid, it.time));
        self.states.dedup_by(|a, b| (a.track.uuid, a.name()) == (b.track.uuid, b.name()));
        for (at, state) in self.states.iter().enumerate().filter(|(_, it)| !it.name.is_empty()) {
            let (place, name, cat) =
                (self.rows.place(&state.track), state.name(), state.category());
            let args = Args::Entries(&state.annotations);
            self.out.write(&Record { name, cat, args, ..place.record("b", state.time) })?;
            if let Some(next) =
                self.states.get(at + 1).filter(|it| it.track.uuid == state.track.uuid)
            {
                self.out.write(&Record { name, cat, ..place.record("e", next.time) })?;
            }
        }
        Ok(())
    }

    /// Writes what starts a slice, and then its arrows, which attach to the innermost slice.
    fn start(
        &mut self,
        phase: &str,
        event: &Event,
        index: usize,
        length: Option<Length>,
    ) -> io::Result<()> {
        let place = self.rows.place(&event.track);
        self.out.write(&Record {
            name: event.name(),
            cat: event.category(),
            dur: length.map(|it| Micros(it.nanos)),
            tts: event.thread_micros,
            tdur: length.and_then(|it| it.thread_micros),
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
