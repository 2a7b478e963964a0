//! The summary of a stored trace.

use super::Summary;
use super::groups::Grouping;
use super::summarizer::Summarizer;
use crate::read::decode::legacy::Legacy;
use crate::read::decode::profile::{Finding, ThreadState, What};
use crate::read::pairing;
use crate::read::source::Packets;
use crate::read::usage::Timelines;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::hash::KeySet;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

impl Summary {
    /// Summarizes a file.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(File::open(path).map_err(Error::Read)?)
    }

    /// Summarizes any source. It is read again only if events or thread states are far out of order.
    pub fn read(trace: impl Read + Seek) -> Result<Self> {
        Self::read_grouped(trace, Grouping::ByName)
    }

    pub(crate) fn read_grouped(mut trace: impl Read + Seek, grouping: Grouping) -> Result<Self> {
        // A pipe cannot say where it is, and may need only one pass.
        let start = trace.stream_position().unwrap_or(0);
        let (summary, is_exact) = pairing::exactly(&mut trace, |trace, disordered| {
            pass(trace, disordered, Timelines::default(), grouping)
        })?;
        if is_exact {
            return Ok(summary);
        }
        trace.seek(SeekFrom::Start(start)).map_err(Error::Read)?;
        let changes = all_states(&mut trace)?;
        trace.seek(SeekFrom::Start(start)).map_err(Error::Read)?;
        pairing::exactly(&mut trace, |trace, disordered| {
            Ok(pass(trace, disordered, Timelines::complete(changes.clone()), grouping)?.0)
        })
    }
}

/// Also returns whether the thread states came in time.
fn pass(
    trace: impl Read,
    disordered: &mut KeySet,
    timelines: Timelines,
    grouping: Grouping,
) -> Result<(Summary, bool)> {
    let (mut packets, mut decoder) =
        (Packets::new(trace)?.taking(Legacy::AllButMarks), Summarizer::decoder());
    let mut summarizer = Summarizer::new(disordered, timelines, grouping);
    while packets.next(|packet| summarizer.add(&mut decoder, packet))?.is_some() {}
    let is_exact = !summarizer.timelines.is_inexact;
    let mut summary;
    (summary, *disordered) = summarizer.finish();
    summary.warnings.splice(..0, packets.warnings().into_iter().chain(decoder.skips.warnings()));
    Ok((summary, is_exact))
}

fn all_states(trace: impl Read) -> Result<Vec<(u64, u64, ThreadState)>> {
    let (mut packets, mut decoder, mut changes) =
        (Packets::new(trace)?, Summarizer::decoder(), Vec::new());
    while packets.next(|packet| decoder.decode(packet).map(drop))?.is_some() {
        if let Some(Finding { time, tid, what: What::State(state) }) = decoder.take_finding() {
            changes.push((time, tid, state));
        }
    }
    Ok(changes)
}
