//! Makes our packets fit for the daemon, and cuts them into its chunks.
//!
//! The daemon drops a packet that names its sequence, and its ring can overwrite a sequence's start.
//! So each packet loses its sequence id, and says instead that it needs that start.

use crate::encoding::restart::sequence::Restart;
use crate::encoding::scan::{self, Skimmed};
use crate::encoding::schema::TracePacket;
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::trace_packet::{Data, SequenceFlags};
use crate::encoding::wire::{Out, WireType::Varint, short_key, take_varint};
use prost::Message;

const NEEDS_START: u32 = SequenceFlags::SeqNeedsIncrementalState as u32;
/// That flag as a field, padded to the length of the sequence id that it replaces.
const NEEDS_START_FIELD: [u8; 5] =
    [short_key(trace_packet::SEQUENCE_FLAGS, Varint), 0x80 | NEEDS_START as u8, 0x80, 0x80, 0];

pub const CHUNK_HEADER_BYTES: usize = 8;
/// A chunk's header has ten bits for the count of its packets, and these flags above them.
const MAX_PACKETS: u16 = (1 << 10) - 1;
const CONTINUES_LAST_CHUNK: u16 = 1 << 10;
const CONTINUES_IN_NEXT_CHUNK: u16 = 1 << 11;
/// A piece of a packet has at most this many bytes of length.
const PIECE_LEN_BYTES: usize = 3;

/// Converts the packets of one of our sequences, and can start that sequence again at any point.
///
/// A converted packet is its length and its bytes.
#[derive(Default)]
pub struct Converter {
    restart: Restart,
}

impl Converter {
    /// Appends the converted packets, and returns how many of them are events.
    pub fn convert(&mut self, mut packets: &[u8], out: &mut Vec<u8>) -> u64 {
        let mut events = 0;
        out.reserve(packets.len());
        while let Some((packet, skimmed)) = scan::take_packet(&mut packets, &mut self.restart.clock)
        {
            events += u64::from(skimmed.time().is_some());
            if let Skimmed::Event { .. } = skimmed {
                append_event(packet, out);
                continue;
            }
            self.restart.follow(packet, &skimmed);
            match (skimmed.time(), self.restart.heap()) {
                (Some(_), None) => append_event(packet, out),
                (None, None) => append_declarations(packet, out),
                (Some(_), Some(heap)) => {
                    for packet in heap.standing_alone(self.restart.declarations()) {
                        append_without_sequence(packet, out);
                    }
                }
                // The next heap profile will carry this declaration itself.
                (None, Some(_)) => {}
            }
        }
        events
    }

    /// Appends what a reader lacks who has none of the packets so far.
    pub fn start_again(&self, out: &mut Vec<u8>) {
        if self.can_restart() {
            let mut packets = Vec::new();
            self.restart.write(&mut packets);
            append_declarations(&packets, out);
        }
    }

    /// False for heap profiles. Perfetto would count the heap once more after a restart, and also if the
    /// sequence moved to another [`Writer`].
    pub fn can_restart(&self) -> bool {
        self.restart.heap().is_none()
    }

    pub fn declared_bytes(&self) -> usize {
        self.restart.declarations().len()
    }
}

/// Overwrites the sequence's id in place, since events are too many to decode.
#[inline]
fn append_event(packet: &[u8], out: &mut Vec<u8>) {
    let without_key = &packet[1..];
    let id_position = out.len() + scan::sequence_id_position(without_key);
    out.extend_from_slice(without_key);
    out[id_position..][..NEEDS_START_FIELD.len()].copy_from_slice(&NEEDS_START_FIELD);
}

fn append_declarations(packets: &[u8], out: &mut Vec<u8>) {
    for mut packet in scan::decode(packets) {
        if !matches!(packet.data, Some(Data::ClockSnapshot(_) | Data::TrackDescriptor(_))) {
            packet.sequence_flags.get_or_insert(NEEDS_START);
        }
        append_without_sequence(packet, out);
    }
}

fn append_without_sequence(mut packet: TracePacket, out: &mut Vec<u8>) {
    packet.trusted_packet_sequence_id = None;
    if let Some(Data::ClockSnapshot(snapshot)) = &mut packet.data {
        // The session's config chooses the trace's clock.
        snapshot.primary_trace_clock = None;
    }
    out.extend(packet.encode_length_delimited_to_vec());
}

/// Packets that make Perfetto count a loss. It ignores that mark on a sequence's first packet.
pub fn loss_mark() -> Vec<u8> {
    let sequence_flags = Some(SequenceFlags::SeqIncrementalStateCleared as u32);
    let packet = |previous_packet_dropped| TracePacket {
        sequence_flags,
        previous_packet_dropped,
        ..Default::default()
    };
    [None, Some(1)].into_iter().flat_map(|it| packet(it).encode_length_delimited_to_vec()).collect()
}

/// One sequence, as the daemon knows it. Its chunks' ids must rise by exactly one.
pub struct Writer {
    pub id: u16,
    next_chunk: u32,
}

impl Writer {
    pub fn new(id: u16) -> Self {
        Self { id, next_chunk: 0 }
    }
}

/// Converted packets that are on their way into chunks.
pub struct Unsent<'a> {
    /// What the last chunk had no room for of its last packet.
    piece: &'a [u8],
    packets: &'a [u8],
}

impl<'a> Unsent<'a> {
    pub fn new(packets: &'a [u8]) -> Self {
        Self { piece: &[], packets }
    }

    /// The size of a chunk that would hold them all. `None` if there are none left.
    pub fn chunk_bytes(&self) -> Option<usize> {
        let len = self.piece.len() + self.packets.len();
        (len > 0).then_some(CHUNK_HEADER_BYTES + 2 * PIECE_LEN_BYTES + len)
    }

    /// Replaces `chunk` with the writer's next one, of at most `capacity` bytes.
    pub fn fill(&mut self, writer: &mut Writer, capacity: usize, chunk: &mut Vec<u8>) {
        chunk.clear();
        chunk.resize(CHUNK_HEADER_BYTES, 0);
        let (mut count, mut flags) = (0, 0);
        if !self.piece.is_empty() {
            (count, flags) = (1, CONTINUES_LAST_CHUNK);
            self.take_piece(capacity, chunk);
        }
        // Whole packets are already in the chunk's own form, so one copy takes them all.
        let (all, room) = (self.packets, capacity - chunk.len());
        while count < MAX_PACKETS
            && let Some((_, after)) =
                split_packet(self.packets).filter(|it| all.len() - it.1.len() <= room)
            && self.piece.is_empty()
        {
            (self.packets, count) = (after, count + 1);
        }
        chunk.extend_from_slice(&all[..all.len() - self.packets.len()]);
        if count == 0
            && let Some(large) = split_packet(self.packets)
        {
            ((self.piece, self.packets), count) = (large, 1);
            self.take_piece(capacity, chunk);
        }
        if !self.piece.is_empty() {
            flags |= CONTINUES_IN_NEXT_CHUNK;
        }
        chunk[..4].copy_from_slice(&writer.next_chunk.to_le_bytes());
        chunk[4..6].copy_from_slice(&writer.id.to_le_bytes());
        chunk[6..8].copy_from_slice(&(count | flags).to_le_bytes());
        writer.next_chunk = writer.next_chunk.wrapping_add(1);
    }

    fn take_piece(&mut self, capacity: usize, chunk: &mut Vec<u8>) {
        let len = self.piece.len().min(capacity - chunk.len() - PIECE_LEN_BYTES);
        chunk.varint(len as u64);
        chunk.extend_from_slice(self.piece.split_off(..len).unwrap_or_default());
    }
}

/// The first packet's bytes, and the other packets.
#[inline]
fn split_packet(mut packets: &[u8]) -> Option<(&[u8], &[u8])> {
    let len = take_varint(&mut packets)?;
    packets.split_at_checked(len as usize)
}
