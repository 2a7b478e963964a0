//! Writes the packets out, without the events that go, and with their new ids.
//!
//! Times and some counters are steps from the packet before. The steps of what goes are owed to the
//! next packet that stays.

use super::ids::Renaming;
use super::input::{EdgeSet, Failure, Input, Part, each_packet};
use super::rewrite::{Changes, rewrite_packet};
use crate::encoding::compress::Compressor;
use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::schema::field::trace;
use crate::encoding::schema::{ClockSnapshot, clock_snapshot};
use crate::encoding::wire::Out;
use crate::read::decode::Decoded;
use crate::read::decode::details::Sample;
use crate::read::decode::fields::message;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::{Decoder, RawEvent};
use crate::read::decode::tracks::Tracks;
use crate::vocabulary::error::Error;
use prost::Message;
use std::collections::HashMap;
use std::io::{self, Write};

/// Perfetto's schema asks that a compressed packet stay under 512 KB.
const BATCH_BYTES: usize = 256 << 10;
/// The last of the ids that belong to a sequence.
const SPARE_CLOCK: u32 = 127;

pub fn copy(
    inputs: &[impl Input],
    parts: &[Part],
    left_out: &EdgeSet,
    compress: bool,
    mut out: impl Write,
) -> Result<(), Failure> {
    let mut compressor = compress.then(Compressor::new);
    let mut write = |batch: &mut Vec<u8>| -> io::Result<()> {
        match &mut compressor {
            Some(compressor) if !batch.is_empty() => out.write_all(&compressor.compress(batch)?)?,
            _ => out.write_all(batch)?,
        }
        batch.clear();
        out.flush()
    };
    let mut edges = 0;
    for (input, part) in inputs.iter().enumerate().zip(parts) {
        let (decoder, tracks, owed_time, owed_counts, batch) = Default::default();
        let renaming = &part.renaming;
        let mut copier =
            Copier { renaming, left_out, edges, decoder, tracks, owed_time, owed_counts, batch };
        let write_if_full = |copier: &mut Copier<'_>| match copier.batch.len() {
            BATCH_BYTES.. => write(&mut copier.batch).map_err(Error::Io),
            _ => Ok(()),
        };
        each_packet(input, part.packets, &mut copier, Copier::take, write_if_full)?;
        write(&mut copier.batch).map_err(|error| Failure(input.0, Error::Io(error)))?;
        edges = copier.edges;
    }
    Ok(())
}

struct Copier<'a> {
    renaming: &'a Renaming,
    left_out: &'a EdgeSet,
    edges: usize,
    decoder: Decoder,
    tracks: Tracks,
    /// By sequence and clock.
    owed_time: HashMap<(u32, u32), u64>,
    /// By sequence, its clears, and track.
    owed_counts: HashMap<(u32, u64, u64), f64>,
    batch: Vec<u8>,
}

impl Copier<'_> {
    fn take(&mut self, packet: &Packet<'_>) -> Decoded<()> {
        let mut changes = Changes::default();
        packet.descriptor.map(|it| self.tracks.describe(it)).transpose()?;
        if let Some(event) = self.decoder.decode(packet)? {
            changes.drops_event = event.kind.is_edge() && self.left_out.contains(self.edges);
            self.edges += usize::from(event.kind.is_edge());
            if changes.drops_event || !self.owed_counts.is_empty() {
                let owed = &mut self.owed_counts;
                changes.extra_samples =
                    settle_counts(owed, &self.tracks, &event, changes.drops_event)?;
            }
        }
        if let Some(snapshot) = packet.snapshot {
            let snapshot: ClockSnapshot = message(snapshot)?;
            for clock in &snapshot.clocks {
                self.owed_time.remove(&(packet.sequence, clock.clock_id()));
            }
            changes.snapshot = set_apart(snapshot).filter(|_| packet.sequence != 0);
        }

        let has_state = packet.clears_state
            || packet.follows_loss
            || packet.interned.or(packet.defaults).is_some();
        let moved = self.decoder.clock_moved_by(packet).map(|clock| (packet.sequence, clock));
        if changes.drops_event && !has_state {
            if let Some((clock, step)) = moved.zip(packet.timestamp) {
                let owed = self.owed_time.entry(clock).or_default();
                *owed = owed.wrapping_add(step);
            }
            return Ok(());
        }
        changes.added_time = moved.and_then(|clock| self.owed_time.remove(&clock)).unwrap_or(0);

        match changes {
            Changes { drops_event: false, added_time: 0, extra_samples: None, snapshot: None }
                if self.renaming.is_empty() =>
            {
                self.batch.bytes_field(trace::PACKET, packet.bytes);
                Ok(())
            }
            _ => rewrite_packet(&mut self.batch, packet.bytes, self.renaming, &changes),
        }
    }
}

/// For an event that stays, its samples with what was owed to them, if anything was.
fn settle_counts(
    owed: &mut HashMap<(u32, u64, u64), f64>,
    tracks: &Tracks,
    event: &RawEvent<'_>,
    goes: bool,
) -> Decoded<Option<[Vec<Sample>; 2]>> {
    let (mut samples, mut has_changed) = (event.details()?.extra_samples, false);
    for sample in samples.iter_mut().flatten() {
        let Some(track) = sample.track.and_then(|uuid| tracks.get(uuid)) else { continue };
        let key = (event.sequence.id, event.sequence.clears, track.uuid);
        if goes && track.counter.is_some_and(|it| it.is_incremental) {
            *owed.entry(key).or_default() += sample.value;
        } else if let Some(steps) = owed.remove(&key) {
            (sample.value, has_changed) = (sample.value + steps, true);
        }
    }
    Ok(has_changed.then_some(samples))
}

/// Perfetto rejects a snapshot that is earlier than the last one with the same clocks, which may
/// now be another input's. A clock of its own sequence sets it apart from those.
fn set_apart(mut snapshot: ClockSnapshot) -> Option<Vec<u8>> {
    let boot = *snapshot.clocks.iter().find(|it| it.clock_id() == TRACE_CLOCK)?;
    if snapshot.clocks.iter().any(|it| (64..=SPARE_CLOCK).contains(&it.clock_id())) {
        return None;
    }
    snapshot.clocks.push(clock_snapshot::Clock { clock_id: Some(SPARE_CLOCK), ..boot });
    Some(snapshot.encode_to_vec())
}
