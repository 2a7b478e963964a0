//! The outermost fields of a packet.

use super::Decoded;
use super::compression::Codec;
use super::fields::{Payload::*, each_field};
use super::legacy::Legacy;
use super::tracks::{Described, Form};
use crate::encoding::schema::field::trace_packet::*;
use crate::encoding::schema::trace_packet::SequenceFlags;
use std::cell::Cell;

const OTHER_PACKETS: &str = "packets that are not track events";

/// Why a packet is given to the decoder a second time.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Revisit {
    /// No snapshot had given its clock. As in Perfetto, it is tried again at the end of the trace.
    Retry,
    /// It is a complete legacy event, and this is its end, at the given time.
    End(u64),
}

#[derive(Default)]
pub struct Packet<'a> {
    pub bytes: &'a [u8],
    pub machine: u32,
    pub sequence: u32,
    pub timestamp: Option<u64>,
    pub clock: Option<u32>,
    pub event: Option<&'a [u8]>,
    pub descriptor: Option<Described<'a>>,
    pub snapshot: Option<&'a [u8]>,
    pub interned: Option<&'a [u8]>,
    pub defaults: Option<&'a [u8]>,
    /// The number and the body of a field that has part of a profile.
    pub profile: Option<(u32, &'a [u8])>,
    pub compressed: Option<(Codec, &'a [u8])>,
    /// The number and the body of a field that is about the trace, its machine or its kernel.
    pub note: Option<(u32, &'a [u8])>,
    pub clears_state: bool,
    pub needs_state: bool,
    pub follows_loss: bool,
    /// What it holds that we do not read.
    pub unread: Option<&'static str>,

    /// The rest is not from the file. It passes between the decoder and what feeds it.
    pub legacy: Legacy,
    pub can_retry: bool,
    pub revisit: Option<Revisit>,
    pub wanted_revisit: Cell<Option<Revisit>>,
    /// Whether the decoder found an event in it, or part of a profile.
    pub was_read: Cell<bool>,
}

impl<'a> Packet<'a> {
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Decoded<Self> {
        let mut packet = Self { bytes, ..Self::default() };
        each_field(
            bytes,
            #[inline(always)]
            |number, payload| {
                match (number, payload) {
                    (TIMESTAMP, Varint(time)) => packet.timestamp = Some(time),
                    (TRUSTED_PACKET_SEQUENCE_ID, Varint(id)) => packet.sequence = id as u32,
                    (TRACK_EVENT, Bytes(body)) => packet.event = Some(body),
                    (TIMESTAMP_CLOCK_ID, Varint(id)) => packet.clock = Some(id as u32),
                    (MACHINE_ID, Varint(id)) => packet.machine = id as u32,
                    (TRACK_DESCRIPTOR, Bytes(body)) => packet.describes(Form::Track, body),
                    (THREAD_DESCRIPTOR, Bytes(body)) => packet.describes(Form::Thread, body),
                    (PROCESS_DESCRIPTOR, Bytes(body)) => packet.describes(Form::Process, body),
                    (CLOCK_SNAPSHOT, Bytes(body)) => packet.snapshot = Some(body),
                    (INTERNED_DATA, Bytes(body)) => packet.interned = Some(body),
                    (TRACE_PACKET_DEFAULTS, Bytes(body)) => packet.defaults = Some(body),
                    (COMPRESSED_PACKETS, Bytes(body)) => {
                        packet.compressed = Some((Codec::Deflate, body))
                    }
                    (SEQUENCE_FLAGS, Varint(flags)) => {
                        let has = |flag: SequenceFlags| flags & flag as u64 != 0;
                        packet.clears_state |= has(SequenceFlags::SeqIncrementalStateCleared);
                        packet.needs_state = has(SequenceFlags::SeqNeedsIncrementalState);
                    }
                    (INCREMENTAL_STATE_CLEARED, Varint(1..)) => packet.clears_state = true,
                    (PREVIOUS_PACKET_DROPPED, Varint(1..)) => packet.follows_loss = true,
                    (ZSTD_COMPRESSED_PACKETS, Bytes(body)) => {
                        packet.compressed = Some((Codec::Zstd, body))
                    }
                    (
                        SYSTEM_INFO
                        | TRACE_ATTRIBUTES
                        | REMOTE_CLOCK_SYNC
                        | SERVICE_EVENT
                        | TRACE_CONFIG
                        | TRACE_STATS
                        | TRACE_UUID
                        | SYNCHRONIZATION_MARKER
                        | TRACE_PROVENANCE
                        | EXTENSION_DESCRIPTOR
                        | FTRACE_STATS
                        | MODULE_SYMBOLS
                        | PROCESS_TREE,
                        Bytes(body),
                    ) => packet.note = Some((number, body)),
                    // Merging copies these as they are, and so does not read them.
                    (FTRACE_EVENTS, Bytes(body)) => {
                        (packet.note, packet.unread) = (Some((number, body)), Some(OTHER_PACKETS));
                    }
                    (FIRST_PACKET_ON_SEQUENCE | TRUSTED_UID | TRUSTED_PID, _) => {}
                    (INCREMENTAL_STATE_CLEARED | PREVIOUS_PACKET_DROPPED, _) => {}
                    (
                        PROFILE_PACKET | PERF_SAMPLE | GENERIC_KERNEL_TASK_STATE_EVENT,
                        Bytes(body),
                    ) => {
                        (packet.profile, packet.unread) =
                            (Some((number, body)), Some(OTHER_PACKETS));
                    }
                    _ => packet.unread = Some(OTHER_PACKETS),
                }
                Ok(())
            },
        )?;
        packet.descriptor.iter_mut().for_each(|it| it.machine = packet.machine);
        Ok(packet)
    }

    fn describes(&mut self, form: Form, bytes: &'a [u8]) {
        self.descriptor = Some(Described { form, bytes, machine: self.machine });
    }

    /// Tells its sequence from all others, on any machine.
    #[inline(always)]
    pub fn sequence_key(&self) -> u64 {
        u64::from(self.machine) << 32 | u64::from(self.sequence)
    }

    /// The body of its [note](Self::note), if that is in the given field.
    pub fn note_in(&self, field: u32) -> Option<&'a [u8]> {
        self.note.filter(|note| note.0 == field).map(|note| note.1)
    }

    /// Whether later packets of its sequence depend on it, apart from its time.
    #[inline(always)]
    pub fn has_state(&self) -> bool {
        self.clears_state || self.follows_loss || self.interned.or(self.defaults).is_some()
    }
}
