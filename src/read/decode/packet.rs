//! The outermost fields of a packet.

use super::Decoded;
use super::fields::{Payload::*, each_field};
use crate::encoding::schema::field::trace_packet::*;
use crate::encoding::schema::trace_packet::SequenceFlags;

const OTHER_PACKETS: &str = "packets that are not track events";

#[derive(Default)]
pub struct Packet<'a> {
    #[cfg(feature = "cli")]
    pub bytes: &'a [u8],
    pub sequence: u32,
    pub timestamp: Option<u64>,
    pub clock: Option<u32>,
    pub event: Option<&'a [u8]>,
    pub descriptor: Option<&'a [u8]>,
    pub snapshot: Option<&'a [u8]>,
    pub interned: Option<&'a [u8]>,
    pub defaults: Option<&'a [u8]>,
    /// The number and the body of a field that has part of a profile.
    pub profile: Option<(u32, &'a [u8])>,
    pub compressed: Option<&'a [u8]>,
    pub clears_state: bool,
    pub needs_state: bool,
    pub follows_loss: bool,
    /// What it holds that we do not read.
    pub unread: Option<&'static str>,
}

impl<'a> Packet<'a> {
    #[inline(always)]
    pub fn parse(bytes: &'a [u8]) -> Decoded<Self> {
        let mut packet = Self {
            #[cfg(feature = "cli")]
            bytes,
            ..Self::default()
        };
        each_field(
            bytes,
            #[inline(always)]
            |number, payload| {
                match (number, payload) {
                    (TIMESTAMP, Varint(time)) => packet.timestamp = Some(time),
                    (TRUSTED_PACKET_SEQUENCE_ID, Varint(id)) => packet.sequence = id as u32,
                    (TRACK_EVENT, Bytes(body)) => packet.event = Some(body),
                    (TIMESTAMP_CLOCK_ID, Varint(id)) => packet.clock = Some(id as u32),
                    (TRACK_DESCRIPTOR, Bytes(body)) => packet.descriptor = Some(body),
                    (CLOCK_SNAPSHOT, Bytes(body)) => packet.snapshot = Some(body),
                    (INTERNED_DATA, Bytes(body)) => packet.interned = Some(body),
                    (TRACE_PACKET_DEFAULTS, Bytes(body)) => packet.defaults = Some(body),
                    (COMPRESSED_PACKETS, Bytes(body)) => packet.compressed = Some(body),
                    (SEQUENCE_FLAGS, Varint(flags)) => {
                        let has = |flag: SequenceFlags| flags & flag as u64 != 0;
                        packet.clears_state |= has(SequenceFlags::SeqIncrementalStateCleared);
                        packet.needs_state = has(SequenceFlags::SeqNeedsIncrementalState);
                    }
                    (INCREMENTAL_STATE_CLEARED, Varint(1..)) => packet.clears_state = true,
                    (PREVIOUS_PACKET_DROPPED, Varint(1..)) => packet.follows_loss = true,
                    (ZSTD_COMPRESSED_PACKETS, _) => packet.unread = Some("zstd-compressed packets"),
                    (FIRST_PACKET_ON_SEQUENCE | TRUSTED_UID | TRUSTED_PID, _) => {}
                    (INCREMENTAL_STATE_CLEARED | PREVIOUS_PACKET_DROPPED, _) => {}
                    (
                        PROCESS_TREE
                        | PROFILE_PACKET
                        | PERF_SAMPLE
                        | GENERIC_KERNEL_TASK_STATE_EVENT,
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
        Ok(packet)
    }
}
