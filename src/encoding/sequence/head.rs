//! How every event's packet starts: its time, its sequence, its type and its track.

use crate::encoding::header::TRACE_CLOCK;
use crate::encoding::schema::field::{trace, trace_packet, track_event};
use crate::encoding::schema::track_event::Type;
use crate::encoding::tracks::{EncodedUuid, SEQUENCE_ID_BYTES};
use crate::encoding::wire::WireType::{Delimited, Varint};
use crate::encoding::wire::{self, Nested, Out, short_key, varint_word};

/// The bytes up to and with the type, when the delta takes two.
pub const SHORT_HEAD_BYTES: usize = 14;
/// The keys of a packet and of its time. The packet's length stands between them.
pub const START_KEYS: [u8; 2] =
    [short_key(trace::PACKET, Delimited), short_key(trace_packet::TIMESTAMP, Varint)];
/// The rest of a packet's first five bytes: its length, which is below 128, and the two bytes that a
/// time always takes, as a little-endian number.
pub type PacketStart = (usize, u16);
/// At least what a time can take beyond those two bytes.
pub const MORE_TIME_BYTES: usize = 16;
/// The two bytes of a step of zero.
pub const NO_STEP: u16 = two_bytes(0);
/// A shorter step of the clock fits in the two bytes.
const LONG_STEP: u64 = 1 << 14;
/// A shorter step, which is a quarter of a second, fits in four bytes.
const PAUSE_STEP: u64 = 1 << 28;
/// After this many events in a row that are earlier than the delta clock, it follows them back.
const EARLY_EVENTS_TO_REWIND: u8 = 16;

#[inline(always)]
pub fn start_bytes((len, time): PacketStart) -> [u8; 5] {
    let [low, high] = time.to_le_bytes();
    [START_KEYS[0], len as u8, START_KEYS[1], low, high]
}

/// A number below 2^14 as a varint of two bytes, even if one would do.
#[inline(always)]
const fn two_bytes(number: u32) -> u16 {
    (number + (number & 0x3F80) + 0x80) as u16
}

/// Returns the first two bytes of a number's varint, and how many more it has put in `more`.
#[inline(always)]
fn any_number(number: u64, more: &mut [u8; MORE_TIME_BYTES]) -> (u16, usize) {
    if number < LONG_STEP {
        return (two_bytes(number as u32), 0);
    }
    crate::os::cold_path();
    let (mut high, mut len) = (number >> 14, 0);
    // A loop is less code than `Out::varint`, and code is what a rare event waits for.
    while high >= 0x80 {
        more[len % MORE_TIME_BYTES] = high as u8 | 0x80;
        high >>= 7;
        len += 1;
    }
    more[len % MORE_TIME_BYTES] = high as u8;
    (two_bytes(number as u32 & 0x3FFF) | 0x8000, (len + 1) % MORE_TIME_BYTES)
}

/// The time of the last event, from which the next gives its own as a step. An event that is earlier
/// gives its whole time, and leaves the clock as it is.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct DeltaClock {
    time: u64,
    /// How many events in a row were earlier. This counts only while `time` equals `counted_at`, so
    /// an event that moves the clock need not reset it.
    early_events: u8,
    counted_at: u64,
}

impl DeltaClock {
    pub fn time(&self) -> u64 {
        self.time
    }

    #[inline(always)]
    pub fn should_rewind(&self) -> bool {
        self.early_events >= EARLY_EVENTS_TO_REWIND && self.counted_at == self.time
    }

    #[inline(always)]
    pub fn is_after(&self, time: u64) -> bool {
        self.time > time
    }

    /// The two bytes of the step to `time`, unless that is long or goes back.
    #[inline(always)]
    fn short_step(&self, time: u64) -> Option<u16> {
        let step = time.wrapping_sub(self.time);
        (step < LONG_STEP).then(|| two_bytes(step as u32))
    }

    /// As [`encode`](Self::encode), unless the time goes back.
    #[inline(always)]
    pub fn step(&self, time: u64, more: &mut [u8; MORE_TIME_BYTES]) -> Option<(u16, usize)> {
        if let Some(step) = self.short_step(time) {
            return Some((step, 0));
        }
        crate::os::cold_path();
        Some(any_number(time.checked_sub(self.time)?, more))
    }

    /// Returns the first two bytes of any time, and how many more it has put in `more`.
    #[inline(always)]
    pub fn encode(&self, time: u64, more: &mut [u8; MORE_TIME_BYTES]) -> (u16, usize) {
        let is_early = self.is_after(time);
        let (first, mut len) = any_number(if is_early { time } else { time - self.time }, more);
        if is_early {
            let [a, b, ..] =
                const { varint_word(wire::key(trace_packet::TIMESTAMP_CLOCK_ID, Varint), 2) }
                    .to_le_bytes();
            more[len.min(8)..][..3].copy_from_slice(&[a, b, TRACE_CLOCK as u8]);
            len = len.min(8) + 3;
        }
        (first, len)
    }

    /// Notes that an event at `time` has been written.
    #[inline(always)]
    pub fn advance(&mut self, time: u64) {
        if self.is_after(time) {
            let before = if self.counted_at == self.time { self.early_events } else { 0 };
            self.early_events = before.saturating_add(1);
            self.counted_at = self.time;
        } else {
            self.time = time;
            self.early_events = 0;
        }
    }

    /// As [`advance`](Self::advance), for a time that does not go back.
    #[inline(always)]
    pub fn step_to(&mut self, time: u64) {
        self.time = time;
    }
}

// Places in a packet whose step is short.
const PACKET_LEN: usize = 1;
const STEP: usize = 3;
const AFTER_TIME: usize = 5;
const EVENT_LEN: usize = 11;

/// What all the packets of one sequence start with, and its clock.
#[repr(C)]
pub struct Head {
    pub clock: DeltaClock,
    /// Whole packets with a short step of zero and nothing after the type, and two spare bytes:
    /// `0A 0C 40 80 00 50 S S S S 5A 02 48 type`.
    short_begin: [u8; 16],
    short_end: [u8; 16],
}

impl Head {
    pub fn new(sequence_id: u32) -> Self {
        let short = |kind: Type| {
            let [a, b, c, d, ..] = varint_word(sequence_id.into(), SEQUENCE_ID_BYTES).to_le_bytes();
            let sequence_key = short_key(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, Varint);
            let event_key = short_key(trace_packet::TRACK_EVENT, Delimited);
            let type_key = short_key(track_event::TYPE, Varint);
            let mut packet = [0; 16];
            packet[..AFTER_TIME].copy_from_slice(&start_bytes((SHORT_HEAD_BYTES - 2, NO_STEP)));
            packet[AFTER_TIME..SHORT_HEAD_BYTES].copy_from_slice(&[
                sequence_key,
                a,
                b,
                c,
                d,
                event_key,
                2,
                type_key,
                kind as u8,
            ]);
            packet
        };
        Self {
            short_begin: short(Type::SliceBegin),
            short_end: short(Type::SliceEnd),
            clock: DeltaClock::default(),
        }
    }

    /// Steps the clock to `time`, unless that goes back or is very far. `write` gets the two bytes of a
    /// short step, must write packets of which the first has that step, and returns their length.
    #[inline(always)]
    pub fn write_at(
        &mut self,
        time: u64,
        out: &mut [u8],
        write: impl Fn(&Self, u16, &mut [u8]) -> usize,
    ) -> Option<usize> {
        let step = time.wrapping_sub(self.clock.time);
        if step < LONG_STEP {
            self.clock.step_to(time);
            return Some(write(self, two_bytes(step as u32), out));
        }
        crate::os::cold_path();
        let len = if step < LONG_STEP << 7 {
            self.write_after_pause::<1>(step as u32, out, write)
        } else if step < PAUSE_STEP {
            self.write_after_pause::<2>(step as u32, out, write)
        } else {
            return None;
        };
        self.clock.step_to(time);
        Some(len)
    }

    /// For a step that takes `MORE` bytes beyond the two. The packets are written that much later, with the
    /// step's last two bytes, and then get a new start in front. A constant spares the caller registers.
    #[inline(always)]
    fn write_after_pause<const MORE: usize>(
        &self,
        step: u32,
        out: &mut [u8],
        write: impl Fn(&Self, u16, &mut [u8]) -> usize,
    ) -> usize {
        let len = write(self, two_bytes(step >> (7 * MORE)), &mut out[MORE..]);
        let packet_len = usize::from(out[MORE + PACKET_LEN]) + MORE;
        let first_two = u16::from_le_bytes([step as u8 | 0x80, (step >> 7) as u8 | 0x80]);
        out[..AFTER_TIME].copy_from_slice(&start_bytes((packet_len, first_two)));
        MORE + len
    }

    /// Writes the first [`SHORT_HEAD_BYTES`] of a begin, which `more_bytes` will follow.
    #[inline(always)]
    pub fn write_short_begin(&self, step: u16, more_bytes: u8, out: &mut [u8]) {
        out[..16].copy_from_slice(&self.short_begin);
        out[STEP..AFTER_TIME].copy_from_slice(&step.to_le_bytes());
        out[PACKET_LEN] = more_bytes.wrapping_add(SHORT_HEAD_BYTES as u8 - 2);
        out[EVENT_LEN] = more_bytes.wrapping_add(2);
    }

    /// Writes the whole of an end that has nothing else.
    #[inline(always)]
    pub fn write_short_end(&self, step: u16, out: &mut [u8]) {
        out[..16].copy_from_slice(&self.short_end);
        out[STEP..AFTER_TIME].copy_from_slice(&step.to_le_bytes());
    }

    /// Writes what follows the time, and returns the event's body.
    #[inline(always)]
    pub fn write_after_time(
        &self,
        out: &mut impl Out,
        kind: Type,
        track: Option<EncodedUuid>,
    ) -> Nested {
        let [_, _, _, _, _, up_to_type @ .., _, _, _] = self.short_end;
        out.start_of(&up_to_type, up_to_type.len());
        let body = Nested(out.position() - 1);
        out.start_of(&[kind as u8], 1);
        if let Some(track) = track {
            track.write(out);
        }
        body
    }
}
