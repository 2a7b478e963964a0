//! How every event's packet starts: its time, its sequence, its type and its track.

use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::schema::field::{trace, trace_packet, track_event};
use crate::encoding::schema::track_event::Type;
use crate::encoding::tracks::{EncodedUuid, SEQUENCE_ID_BYTES};
use crate::encoding::wire::WireType::{Delimited, Varint};
use crate::encoding::wire::{self, Nested, Out, short_key, varint_word};

/// The bytes up to and with the type, when the delta takes two.
pub const SHORT_HEAD_BYTES: usize = 14;
pub const PACKET_KEY: u8 = short_key(trace::PACKET, Delimited);
/// The four bytes after that key, as a little-endian word: the packet's length, the time's key, and
/// the two bytes that a time always takes.
pub type PacketStart = u32;
/// At least what a time can take beyond those.
pub const MORE_TIME_BYTES: usize = 16;
/// After this many events in a row that are earlier than the delta clock, it follows them back.
const EARLY_EVENTS_TO_REWIND: u8 = 16;

/// The time of the last event, from which the next gives its own as a step.
#[derive(Clone, Copy, Default)]
pub struct DeltaClock {
    time: u64,
    early_events: u8,
}

impl DeltaClock {
    #[inline(always)]
    pub fn should_rewind(self) -> bool {
        self.early_events >= EARLY_EVENTS_TO_REWIND
    }

    #[inline(always)]
    pub fn is_after(self, time: u64) -> bool {
        self.time > time
    }

    /// Moves the clock, and returns the start of a packet at `time`. The rest of the time goes to
    /// `more`, and how many bytes that took is returned too.
    #[inline(always)]
    pub fn advance(&mut self, time: u64, more: &mut [u8; MORE_TIME_BYTES]) -> (PacketStart, usize) {
        let is_early = self.is_after(time);
        let value = if is_early { time } else { time - self.time };
        let key = u32::from(short_key(trace_packet::TIMESTAMP, Varint));
        let first_two = |bits: u32| key << 8 | 0x80 << 16 | bits.wrapping_add(bits & !0x7F) << 16;
        let (mut start, mut len) = (first_two(value as u32), 0);
        if value >= 1 << 14 {
            let mut high = value >> 14;
            start = first_two(value as u32 & 0x3FFF) | 0x80 << 24;
            // A loop is less code than `Out::varint`, and code is what a rare event waits for.
            while high >= 0x80 {
                more[len % MORE_TIME_BYTES] = high as u8 | 0x80;
                (high, len) = (high >> 7, len + 1);
            }
            more[len % MORE_TIME_BYTES] = high as u8;
            len = (len + 1) % MORE_TIME_BYTES;
        }
        if is_early {
            let [a, b, ..] =
                const { varint_word(wire::key(trace_packet::TIMESTAMP_CLOCK_ID, Varint), 2) }
                    .to_le_bytes();
            more[len.min(8)..][..3].copy_from_slice(&[a, b, TRACE_CLOCK as u8]);
            (len, self.early_events) = (len.min(8) + 3, self.early_events + 1);
        } else {
            *self = Self { time, early_events: 0 };
        }
        (start, len)
    }
}

#[repr(C)]
pub struct Head {
    /// `50 S S S S 5A 00 48`.
    after_time: u64,
    pub clock: DeltaClock,
}

impl Head {
    pub fn new(sequence_id: u32) -> Self {
        let [a, b, c, d, ..] = varint_word(sequence_id.into(), SEQUENCE_ID_BYTES).to_le_bytes();
        let sequence = short_key(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, Varint);
        let event = short_key(trace_packet::TRACK_EVENT, Delimited);
        let kind = short_key(track_event::TYPE, Varint);
        let after_time = u64::from_le_bytes([sequence, a, b, c, d, event, 0, kind]);
        Self { after_time, clock: DeltaClock::default() }
    }

    /// Writes what follows the time, and returns the event's body.
    #[inline(always)]
    pub fn write_after_time(
        &self,
        out: &mut impl Out,
        kind: Type,
        track: Option<EncodedUuid>,
    ) -> Nested {
        out.word(self.after_time, 8);
        let body = Nested(out.position() - 1);
        out.start_of(&[kind as u8], 1);
        if let Some(track) = track {
            track.write(out);
        }
        body
    }
}
