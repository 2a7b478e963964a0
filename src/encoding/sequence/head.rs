//! How every event's packet starts: its time, its sequence, its type and its track.

use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::schema::field::{trace, trace_packet, track_event};
use crate::encoding::schema::track_event::Type;
use crate::encoding::tracks::{SEQUENCE_ID_BYTES, UUID_BYTES};
use crate::encoding::wire::WireType::{Delimited, Varint};
use crate::encoding::wire::{Nested, Out, short_key, varint_word};

/// The bytes up to and with the type, when the delta takes two.
pub const SHORT_HEAD_BYTES: usize = 14;
/// A time always takes two bytes or more, which hold this many of its bits.
const SHORT_TIME_BITS: u32 = 14;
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

    /// The first five bytes of a packet at `time`, as a little-endian word with zero for the length.
    #[inline(always)]
    pub fn first_bytes(clock: DeltaClock, time: u64) -> u64 {
        const KEYS: u64 = short_key(trace::PACKET, Delimited) as u64
            | (short_key(trace_packet::TIMESTAMP, Varint) as u64) << 16;
        let value = if clock.is_after(time) { time } else { time - clock.time };
        let (low, goes_on) = (value % (1 << SHORT_TIME_BITS), value >> SHORT_TIME_BITS != 0);
        KEYS | ((low + (low & !0x7F)) | 0x80 | u64::from(goes_on) << 15) << 24
    }

    /// Writes what follows [those](Self::first_bytes), moves `clock`, and returns the event's body.
    #[inline(always)]
    pub fn write_rest(
        &self,
        out: &mut impl Out,
        clock: &mut DeltaClock,
        time: u64,
        kind: Type,
        uuid: Option<u64>,
    ) -> Nested {
        if clock.is_after(time) {
            clock.early_events += 1;
            write_high_bits(out, time);
            out.varint_field(trace_packet::TIMESTAMP_CLOCK_ID, TRACE_CLOCK.into());
        } else {
            write_high_bits(out, time - clock.time);
            *clock = DeltaClock { time, early_events: 0 };
        }
        out.word(self.after_time, 8);
        let body = Nested(out.position() - 1);
        out.start_of(&[kind as u8], 1);
        if let Some(uuid) = uuid {
            write_track(out, uuid);
        }
        body
    }
}

#[inline(always)]
fn write_high_bits(out: &mut impl Out, time: u64) {
    if let high @ 1.. = time >> SHORT_TIME_BITS {
        out.varint(high);
    }
}

#[inline(always)]
pub fn write_track(out: &mut impl Out, uuid: u64) {
    out.start_of(&[short_key(track_event::TRACK_UUID, Varint)], 1);
    out.word(varint_word(uuid, UUID_BYTES), UUID_BYTES);
}
