//! Writes the packets out, without the events that go, and with their new ids.
//!
//! Times and some counters are steps from the packet before. The steps of what goes are owed to the
//! next packet that stays.

use super::input::{Failure, PacketSet};
use super::recording::{Recording, is_observed};
use super::rewrite::{Changes, rewrite_packet};
use super::snapshots::{self, Syncs};
use crate::encoding::header::{KEEP_KEY, RUN_KEY, WALL_CLOCK};
use crate::encoding::restart::heap;
use crate::encoding::schema::field::{trace, trace_packet, tracing_service_event};
use crate::encoding::schema::{ClockSnapshot, TraceAttributes};
use crate::encoding::wire::Out;
use crate::read::decode::Decoded;
use crate::read::decode::clocks::SEQUENCE_CLOCKS;
use crate::read::decode::details::Sample;
use crate::read::decode::fields::{find_varint, message};
use crate::read::decode::machines::HOST;
use crate::read::decode::packet::Packet;
use crate::read::decode::sequences::{Decoder, RawEvent};
use crate::read::decode::tracks::Descriptor;
use crate::vocabulary::error::Error;
use crate::vocabulary::hash::KeySet;
use std::collections::{HashMap, HashSet};
use std::io;

/// Perfetto's schema asks that a compressed packet stay under 512 KB.
const BATCH_BYTES: usize = 256 << 10;

/// `batch` has the packets that go first.
pub fn copy(
    recordings: &[Recording<'_>],
    mut batch: Vec<u8>,
    short: &PacketSet,
    write: &mut dyn FnMut(&[u8]) -> io::Result<()>,
) -> Result<(), Failure> {
    let mut flush = |batch: &mut Vec<u8>| write(batch).map(|()| batch.clear()).map_err(Error::Io);
    let (mut earlier_packets, mut introduced) = (0, HashSet::new());
    let syncs = &mut Syncs::default();
    for recording in recordings {
        let (renaming, mut heaps) = (&recording.renaming, heap::Joiner::default());
        let is_new = introduced.insert(renaming.machine);
        if is_new && renaming.machine != HOST {
            syncs.append(&mut batch, renaming.machine, renaming.lead);
        }
        for piece in &recording.pieces {
            let mut copier = Copier {
                recording,
                decoder: Decoder::default(),
                incremental: KeySet::default(),
                owed_time: HashMap::new(),
                owed_counts: HashMap::new(),
                heaps: &mut heaps,
                syncs,
                batch: &mut batch,
            };
            let take = |copier: &mut Copier<'_>, number, packet: &Packet<'_>| {
                copier.take(
                    packet,
                    piece.left_out.contains(number) || short.contains(earlier_packets + number),
                )
            };
            let flush_if_full = |copier: &mut Copier<'_>| match copier.batch.len() {
                BATCH_BYTES.. => flush(copier.batch),
                _ => Ok(()),
            };
            piece.file.each_packet_then(&mut copier, take, flush_if_full)?;
            earlier_packets += piece.file.packets;
        }
        if let Some(name) =
            renaming.machine_name.as_ref().filter(|_| is_new && !renaming.labels_processes)
        {
            snapshots::append_name(&mut batch, renaming.machine, name);
        }
    }
    if batch.is_empty() { Ok(()) } else { flush(&mut batch).map_err(|error| Failure(0, error)) }
}

struct Copier<'a> {
    recording: &'a Recording<'a>,
    decoder: Decoder,
    /// The counters whose samples are steps.
    incremental: KeySet,
    /// The steps of the packets that went, by sequence and clock.
    owed_time: HashMap<(u64, u32), u64>,
    /// The steps of the counters' values that went, by sequence, its number of clears, and track.
    owed_counts: HashMap<(u32, u64, u64), f64>,
    heaps: &'a mut heap::Joiner,
    syncs: &'a mut Syncs,
    batch: &'a mut Vec<u8>,
}

impl Copier<'_> {
    fn take(&mut self, packet: &Packet<'_>, drops_event: bool) -> Decoded<()> {
        let (renaming, sequence) = (&self.recording.renaming, packet.sequence_key());
        let mut changes = Changes { drops_event, ..Changes::default() };
        if let Some(event) = self.decoder.decode(packet)?
            && !self.incremental.is_empty()
            && (drops_event || !self.owed_counts.is_empty())
        {
            changes.extra_samples =
                settle_counts(&mut self.owed_counts, &self.incremental, &event, drops_event)?;
        }
        if (packet.descriptor.is_some() || packet.note.is_some())
            && !self.takes_declaration(packet)?
        {
            return Ok(());
        }
        if let Some(snapshot) = packet.snapshot {
            let snapshot: ClockSnapshot = message(snapshot)?;
            for clock in &snapshot.clocks {
                self.owed_time.remove(&(sequence, clock.clock_id()));
            }
            changes.snapshot = snapshots::adapt(snapshot, packet.sequence, renaming.shift());
        }

        let moved = self.decoder.clock_moved_by(packet).map(|clock| (sequence, clock));
        if drops_event && !packet.has_state() {
            if let Some((clock, step)) = moved.zip(packet.timestamp) {
                let owed = self.owed_time.entry(clock).or_default();
                *owed = owed.wrapping_add(step);
            }
            return Ok(());
        }
        changes.added_time = moved.and_then(|clock| self.owed_time.remove(&clock)).unwrap_or(0);
        if renaming.shift() != 0 {
            // The other clocks follow through their snapshots.
            let clock = self.decoder.clock_of(packet);
            if clock != WALL_CLOCK && !SEQUENCE_CLOCKS.contains(&clock) {
                changes.added_time = renaming.shift();
            }
        }
        self.join_heaps(packet, &mut changes);

        if changes.is_empty() && renaming.is_empty() {
            self.batch.bytes_field(trace::PACKET, packet.bytes);
            return Ok(());
        }
        rewrite_packet(self.batch, packet, renaming, &changes)
    }

    /// Makes the heap profiles of all the recording's files count as one run.
    fn join_heaps(&mut self, packet: &Packet<'_>, changes: &mut Changes) {
        let sequence = packet.sequence_key();
        if packet.follows_loss {
            self.heaps.forget(sequence);
        }
        changes.drops_clear = packet.clears_state && self.heaps.must_not_clear(sequence);
        match packet.profile {
            Some((trace_packet::PROFILE_PACKET, body)) if !changes.drops_event => {
                changes.heap_index = self.heaps.number(sequence, body);
            }
            _ if packet.event.is_some() || packet.profile.is_some() => self.heaps.forget(sequence),
            _ => {}
        }
    }

    /// Returns whether the packet stays.
    fn takes_declaration(&mut self, packet: &Packet<'_>) -> Decoded<bool> {
        let Recording { renaming, described_ahead, command_line, .. } = self.recording;
        if let Some(track) = packet.descriptor.map(Descriptor::parse).transpose()? {
            self.incremental
                .extend(track.counter().filter(|it| it.is_incremental).map(|_| track.uuid));
            // A profile from outside gives its descriptions a time, but no later time depends on it.
            let is_timed = match is_observed(&track) {
                true => self.decoder.clock_moved_by(packet).is_some(),
                false => packet.timestamp.is_some(),
            };
            return Ok(!described_ahead.contains(&track.uuid) || packet.has_state() || is_timed);
        }
        Ok(match packet.note {
            // After two of these, Perfetto expects no earlier event, and discards any that comes.
            Some((trace_packet::SERVICE_EVENT, event)) => {
                use tracing_service_event::{
                    ALL_DATA_SOURCES_FLUSHED, READ_TRACING_BUFFERS_COMPLETED,
                };
                let flush = find_varint(event, ALL_DATA_SOURCES_FLUSHED)?;
                flush.or(find_varint(event, READ_TRACING_BUFFERS_COMPLETED)?).is_none()
            }
            Some((trace_packet::REMOTE_CLOCK_SYNC, sync)) => {
                let (sync, machine) = (message(sync)?, renaming.machine(packet.machine));
                // It ties a machine to the input's host, which may no longer be the host.
                let stays = renaming.machine == HOST && self.syncs.keep(machine, &sync);
                if !stays {
                    let lead = self.decoder.machines.synced(packet.machine).unwrap_or(0);
                    self.syncs.replace(self.batch, sync, machine, lead.wrapping_add(renaming.lead));
                }
                stays
            }
            Some((trace_packet::TRACE_ATTRIBUTES, body)) if describes_one_file(body) => false,
            // A recording that is moved to the host's clock must not describe the host as its own machine.
            Some((trace_packet::SYSTEM_INFO | trace_packet::TRACE_ATTRIBUTES, _)) => {
                renaming.shift() == 0
            }
            _ => command_line.as_deref() != Some(packet.bytes),
        })
    }
}

/// Whether these attributes say how long an input is kept, which does not hold for the merged trace.
fn describes_one_file(attributes: &[u8]) -> bool {
    message(attributes).is_ok_and(|TraceAttributes { attribute }| {
        attribute.iter().any(|it| [KEEP_KEY, RUN_KEY].contains(&it.key()))
    })
}

/// If the event `goes`, adds its counters' steps to `owed`. If it stays, returns its samples with the
/// owed steps added, or `None` if nothing was owed.
fn settle_counts(
    owed: &mut HashMap<(u32, u64, u64), f64>,
    incremental: &KeySet,
    event: &RawEvent<'_>,
    goes: bool,
) -> Decoded<Option<[Vec<Sample>; 2]>> {
    let (mut samples, mut has_changed) = (event.details()?.extra_samples, false);
    for sample in samples.iter_mut().flatten() {
        let Some(track) = sample.track.filter(|uuid| incremental.contains(uuid)) else { continue };
        let key = (event.sequence.id, event.sequence.clears, track);
        if goes {
            *owed.entry(key).or_default() += sample.value;
        } else if let Some(steps) = owed.remove(&key) {
            sample.value += steps;
            has_changed = true;
        }
    }
    Ok(has_changed.then_some(samples))
}
