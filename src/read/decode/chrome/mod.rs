//! Translates Chrome's Trace Event JSON into packets, by the rules of Perfetto's importer.
//!
//! The [scanner] streams the events out of the file, with the help of [syntax]. Each [event] gets its
//! [track](tracks), and waits in a sorter as a [record], because tracers write a slice when it ends.
//! A thread's begins and ends become whole slices first, in [pairs]. Then everything is written in
//! order of time, and [nesting] gives each thread's slices their begins and ends.

mod event;
mod nesting;
mod pairs;
mod record;
mod scanner;
mod syntax;
mod tracks;

use super::translation::{Emitter, Sorter};
use crate::encoding::schema::field::track_event;
use crate::encoding::schema::track_event::Type;
use crate::encoding::wire::Out;
use crate::read::warning::{Skips, Warning};
use crate::vocabulary::error::{BadTrace, Error, Result};
use encoding_rs_io::DecodeReaderBytesBuilder;
use event::Event;
use nesting::Nesting;
use pairs::Pairs;
use record::{ENDLESS, Record};
use scanner::Scanner;
use std::collections::BTreeMap;
use std::io::{self, BufReader, Read};
use tempfile::SpooledTempFile;
use tracks::Tracks;

/// What a JSON file is, if it is no trace.
const OTHER_JSON: &str = "JSON with no trace events";

/// Returns the packets, and what was left out. `corruption` is what to say if the compression
/// that `json` comes through is corrupt.
pub fn translate(
    json: impl Read,
    corruption: Option<BadTrace>,
) -> Result<(SpooledTempFile, Vec<Warning>)> {
    let mut translator = Translator::default();
    let text = BufReader::with_capacity(64 << 10, decoded(json));
    let mut scanner = Scanner::new(text, corruption);
    let has_list = scanner.each_event(|object| translator.add(Event::parse(object)))?;
    let cut = scanner.cut();
    if !translator.has_phases && (translator.index > 0 || !has_list && cut.is_none()) {
        return Err(Error::NotATrace(OTHER_JSON));
    }
    let (packets, skips) = translator.finish().map_err(Error::Read)?;
    Ok((packets, cut.into_iter().chain(scanner.skips.warnings()).chain(skips.warnings()).collect()))
}

/// As UTF-8. A byte order mark chooses the encoding, since some shells save as UTF-16.
pub fn decoded<R: Read>(text: R) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(text)
}

/// The first bytes of a text as UTF-8, without their white space.
pub fn signs(head: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    // Reading from a slice cannot fail.
    let _ = decoded(head).read_to_end(&mut text);
    text.retain(|byte| !byte.is_ascii_whitespace());
    text
}

#[derive(Default)]
struct Translator {
    tracks: Tracks,
    pairs: Pairs,
    records: Sorter,
    /// How many events have been read.
    index: u64,
    /// Whether any of them has a phase, without which they are some other array's objects.
    has_phases: bool,
    skips: Skips,
}

impl Translator {
    fn add(&mut self, event: Event<'_>) {
        self.index += 1;
        self.has_phases |= event.phase != 0;
        match (event.phase, event.time) {
            // Some writers close their array with an empty object.
            (0, None) if event.name.is_empty() => {}
            (b'M', _) => self.tracks.rename(&event),
            (_, Some(time @ 0..)) => self.add_at(event, time as u64),
            (_, Some(_)) => self.skips.count("events whose time is out of range"),
            (_, None) => self.skips.count("events with no time"),
        }
    }

    fn add_at(&mut self, mut event: Event<'_>, time: u64) {
        if event.name.is_empty() && b"BXbIiR".contains(&event.phase) {
            event.name = "[No name]".into();
        }
        let (mut first, mut last, mut duration) = (Vec::new(), Vec::new(), 0);
        if event.phase != b'E' {
            event.write_labels(&mut first);
        }
        match (event.phase, event.id) {
            (b's' | b't' | b'f', Some(id)) => event.write_flow_step(&mut first, id),
            _ => event.write_details(&mut first),
        }
        let (track, kind) = match (event.phase, event.id) {
            (b'B' | b'E', _) => {
                let track = self.tracks.thread(&event);
                return self.pairs.add(&event, track, time, self.index, &first);
            }
            (b'X', _) => {
                let fits = |nanos: &i64| *nanos >= 0 && nanos.checked_add(time as i64).is_some();
                let Some(nanos) = event.duration.filter(fits) else {
                    return self.skips.count("complete events with no valid duration");
                };
                duration = nanos as u64;
                let thread_times = event.thread_time.zip(event.thread_duration);
                event::write_thread_time(
                    &mut last,
                    thread_times.and_then(|(a, b)| a.checked_add(b)),
                );
                (self.tracks.thread(&event), Type::SliceBegin)
            }
            (b'I' | b'i' | b'R', _) => (self.tracks.of_instant(&event), Type::Instant),
            (b'C', _) => return self.add_samples(&event, time),
            (b'b', Some(id)) => (self.tracks.of_async(&event, id), Type::SliceBegin),
            (b'e', Some(id)) => (self.tracks.of_async(&event, id), Type::SliceEnd),
            (b'n', Some(id)) => (self.tracks.of_async(&event, id), Type::Instant),
            (b's' | b't' | b'f', Some(_)) => (self.tracks.thread(&event), Type::Unspecified),
            (b'b' | b'e' | b'n' | b's' | b't' | b'f', None) => {
                return self.skips.count("async and flow events with no id");
            }
            _ => return self.skips.count("events that are not slices, counters or flows"),
        };
        let key = record::key(time, duration, self.index);
        Record { track, kind, first: &first, last: &last }.add_to(&mut self.records, key);
    }

    fn add_samples(&mut self, event: &Event<'_>, time: u64) {
        for (key, value) in event.args.members() {
            let Ok(number) = value.unquoted().parse::<f64>() else {
                self.skips.count("samples that are not numbers");
                continue;
            };
            let (track, mut first) = (self.tracks.of_counter(event, &key), Vec::new());
            first.fixed64_field(track_event::DOUBLE_COUNTER_VALUE, number.to_bits());
            self.index += 1;
            Record { track, kind: Type::Counter, first: &first, last: &[] }
                .add_to(&mut self.records, record::key(time, 0, self.index));
        }
    }

    fn finish(self) -> io::Result<(SpooledTempFile, Skips)> {
        let Self { tracks, pairs, mut records, mut skips, .. } = self;
        pairs.finish(&mut records, &mut skips)?;
        let (mut out, mut threads) = (Emitter::new(), BTreeMap::<u64, Nesting>::new());
        out.start_sequence(false);
        tracks.describe(&mut out)?;
        records.each_in_order(|key, bytes| {
            let (record, time) = (Record::read(bytes), key.time);
            if tracks.is_thread(record.track) {
                let thread = threads.entry(record.track).or_default();
                match record.kind {
                    Type::SliceBegin => {
                        return thread.add_slice(&mut out, &record, time, record::duration(key));
                    }
                    // A slice still takes a flow's step at the moment that it ends, but no instant.
                    Type::Unspecified => thread.end_before(&mut out, record.track, time)?,
                    _ => thread.end_before(&mut out, record.track, time + 1)?,
                }
            }
            out.event(time, record.track, record.kind, record.first)
        })?;
        for (track, mut thread) in threads {
            thread.end_before(&mut out, track, ENDLESS)?;
        }
        Ok((out.finish()?, skips))
    }
}
