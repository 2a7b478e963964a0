//! The manifest of an archive, which says what machine each trace is from, and how their clocks relate.
//!
//! The format is Perfetto's: <https://perfetto.dev/docs/reference/perfetto-manifest>. Here it becomes a
//! [`Placement`] for each trace, which merging applies. An error is the reason, as a text.

use super::decode::chrome;
use super::decode::framing::Frames;
use super::decode::machines::HOST;
use super::decode::packet::Packet;
use super::decode::sequences::Decoder;
use super::merge::{Anchor, Input, Placement};
use super::summary::table::printable;
use super::warning::Skips;
use crate::encoding::header::TRACE_CLOCK;
use crate::vocabulary::error::Error;
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::HashMap;
use std::io::Read;

const MAX_BYTES: u64 = 16 << 20;
const NOT_APPLIED: &str = "settings of the manifest that only Perfetto applies";

#[derive(Deserialize)]
struct Document {
    perfetto_manifest: Manifest,
}

#[derive(Deserialize)]
pub struct Manifest {
    version: u64,
    trace_time: Option<TraceTime>,
    #[serde(default)]
    files: Vec<FileEntry>,
    attributes: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct TraceTime {
    clock: Clock,
    file: Option<String>,
}

#[derive(Deserialize)]
struct FileEntry {
    path: String,
    machine: Option<Machine>,
    /// New names for the machines of a trace that has several.
    machines: Option<IgnoredAny>,
    clocks: Option<Relation>,
}

#[derive(Deserialize)]
struct Machine {
    name: String,
}

/// When `clock` reads some time, the clock of `sync_to` reads `offset_ns` more. A trace that has no
/// clocks, such as one in JSON, names none.
#[derive(Deserialize)]
struct Relation {
    clock: Option<Clock>,
    machine: Option<IgnoredAny>,
    sync_to: Reference,
    #[serde(default)]
    offset_ns: i64,
}

#[derive(Deserialize)]
struct Reference {
    file: String,
    clock: Option<Clock>,
    machine: Option<IgnoredAny>,
}

/// With Perfetto's numbers.
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Clock {
    Realtime = 1,
    RealtimeCoarse = 2,
    Monotonic = 3,
    MonotonicCoarse = 4,
    MonotonicRaw = 5,
    Boottime = 6,
}

/// By the first bytes of a file, since it can have any name.
pub fn is_manifest(head: &[u8]) -> bool {
    chrome::signs(head).starts_with(br#"{"perfetto_manifest""#)
}

impl Manifest {
    pub fn read(file: impl Read) -> Result<Self, String> {
        let document: Document = serde_json::from_reader(chrome::decoded(file.take(MAX_BYTES)))
            .map_err(|error| error.to_string())?;
        match document.perfetto_manifest {
            manifest @ Self { version: 1, .. } => Ok(manifest),
            Self { version, .. } => Err(format!("its version is {version}, and only 1 is known")),
        }
    }

    /// A placement for each trace. An entry for a file that is not among them is counted as skipped.
    pub fn place(self, traces: &[impl Input], skips: &mut Skips) -> Result<Vec<Placement>, String> {
        let places: HashMap<_, _> =
            traces.iter().zip(0..).map(|(it, at)| (it.name(), at)).collect();
        let find = |path: &str| {
            let at: Option<usize> = places.get(&*printable(path)).copied();
            at.ok_or_else(|| format!("{path} is not one of the archive's traces"))
        };
        let mut placements = vec![Placement::default(); traces.len()];
        for entry in &self.files {
            match find(&entry.path) {
                Ok(at) => placements[at].machine = entry.machine.as_ref().map(|it| it.name.clone()),
                Err(_) => skips.count("entries of the manifest that name no trace"),
            }
            if entry.machines.is_some() {
                skips.count(NOT_APPLIED);
            }
        }
        for entry in &self.files {
            let (Ok(at), Some(relation)) = (find(&entry.path), &entry.clocks) else { continue };
            if relation.machine.or(relation.sync_to.machine).is_some() {
                skips.count(NOT_APPLIED);
                continue;
            }
            let other = find(&relation.sync_to.file)?;
            let lead = boot_lead(&traces[other], relation.sync_to.clock)?
                .wrapping_sub(boot_lead(&traces[at], relation.clock)?)
                .wrapping_add(relation.offset_ns);
            let moves_machine =
                relation.clock.is_some() && placements[at].machine != placements[other].machine;
            let distance = other as isize - at as isize;
            placements[at].anchor = Some(Anchor { distance, lead, moves_machine });
        }
        if let Some(TraceTime { clock, file }) = &self.trace_time {
            if let Some(file) = file {
                placements[find(file)?].is_host = true;
            }
            if *clock as u32 != TRACE_CLOCK {
                skips.count(NOT_APPLIED);
            }
        }
        if self.attributes.is_some() {
            skips.count(NOT_APPLIED);
        }
        Ok(placements)
    }
}

/// Nanoseconds to add to one of a trace's clocks to get its boot clock.
fn boot_lead(trace: &impl Input, clock: Option<Clock>) -> Result<i64, String> {
    let Some(clock) = clock else { return Ok(0) };
    let (mut decoder, mut has_snapshots) = (Decoder::default(), false);
    let mut read = || {
        let mut frames = Frames::new(trace.open().map_err(Error::Read)?)?;
        let mut take = |packet: &mut Packet<'_>| {
            has_snapshots |= packet.snapshot.is_some();
            decoder.decode(packet).map(drop)
        };
        while frames.next(&mut take)?.is_some() {}
        Ok::<_, Error>(())
    };
    read().map_err(|error| format!("{}: {error}", trace.name()))?;
    let clocks = decoder.machines.clocks(HOST);
    match clocks.offset(clock as u32) {
        Some(offset) => Ok(offset.wrapping_sub(clocks.offset(TRACE_CLOCK).unwrap_or(0)) as i64),
        // Its times are on whatever clock the manifest says.
        None if !has_snapshots => Ok(0),
        None => Err(format!("{} has no snapshot of the clock that is named for it", trace.name())),
    }
}
