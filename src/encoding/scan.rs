//! Skims the packets of one of our own sequences, relying on the layout in [`super::sequence`].

use super::schema::field::{trace_packet, track_event};
use super::schema::track_event::Type;
use super::sequence::SHORT_HEAD_BYTES;
use super::tracks::SEQUENCE_ID_BYTES;
use super::wire::WireType::{Delimited, Varint};
use super::wire::{short_key, take_varint};

const TIME_KEY: u8 = short_key(trace_packet::TIMESTAMP, Varint);
const SEQUENCE_KEY: u8 = short_key(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, Varint);
const SNAPSHOT_KEY: u8 = short_key(trace_packet::CLOCK_SNAPSHOT, Delimited);
const TRACK_KEY: u8 = short_key(track_event::TRACK_UUID, Varint);
pub const BEGIN: u8 = Type::SliceBegin as u8;
pub const END: u8 = Type::SliceEnd as u8;

pub enum Skimmed {
    /// `track` is `None` for the default one.
    Event {
        kind: u8,
        time: u64,
        track: Option<u64>,
    },
    /// The sequence's start, or a rewind of its clock.
    Snapshot,
    Declaration,
}

/// Takes one whole packet from the front of `packets`, and moves `clock` as Perfetto would.
#[inline]
pub fn take_packet<'a>(packets: &mut &'a [u8], clock: &mut u64) -> Option<(&'a [u8], Skimmed)> {
    if let Some(
        &[_, len @ 0..0x80, TIME_KEY, low @ 0x80..=0xFF, high @ 0..0x80, SEQUENCE_KEY, .., kind],
    ) = packets.first_chunk::<SHORT_HEAD_BYTES>()
    {
        let packet = packets.split_off(..2 + usize::from(len))?;
        *clock += u64::from(low & 0x7F) | u64::from(high) << 7;
        return Some((packet, event(kind, *clock, packet.get(SHORT_HEAD_BYTES..)?)));
    }

    let mut body = packets.get(1..)?;
    let len = take_varint(&mut body)? as usize;
    let packet = packets.split_off(..packets.len() - body.len() + len)?;
    let mut rest = match body[..len].split_first()? {
        (&TIME_KEY, rest) => rest,
        (&SNAPSHOT_KEY, _) => {
            *clock = 0;
            return Some((packet, Skimmed::Snapshot));
        }
        _ => return Some((packet, Skimmed::Declaration)),
    };
    let mut time = take_varint(&mut rest)?;
    if rest.first() == Some(&SEQUENCE_KEY) {
        *clock += time;
        time = *clock;
    } else {
        let _clock_key_and_id = (take_varint(&mut rest), take_varint(&mut rest));
    }
    rest = rest.get(1 + SEQUENCE_ID_BYTES + 1..)?;
    let _event_len = take_varint(&mut rest);
    Some((packet, event(*rest.get(1)?, time, rest.get(2..)?)))
}

#[inline]
fn event(kind: u8, time: u64, after_type: &[u8]) -> Skimmed {
    let track = after_type.strip_prefix(&[TRACK_KEY]).and_then(|mut uuid| take_varint(&mut uuid));
    Skimmed::Event { kind, time, track }
}

/// Where the field with the sequence's id starts, in an event's packet without its first byte.
#[cfg(has_daemon)]
#[inline]
pub fn sequence_id_position(packet: &[u8]) -> usize {
    if let [0..0x80, TIME_KEY, 0x80..=0xFF, 0..0x80, SEQUENCE_KEY, ..] = packet {
        return 4;
    }
    let mut rest = packet;
    let _len = take_varint(&mut rest);
    while rest.first().is_some_and(|&key| key != SEQUENCE_KEY) {
        let _key_and_value = (take_varint(&mut rest), take_varint(&mut rest));
    }
    packet.len() - rest.len()
}
