//! Skims the packets of one of our own sequences, for outputs that must know what they hold.
//!
//! It finds a packet's time, kind and track without decoding the rest. That relies on the order in which
//! [`super::sequence`] and [`super::profile_packets`] write the fields, so it cannot read other traces.

use super::schema::field::{trace_packet, track_event};
use super::schema::track_event::Type;
use super::schema::{ClockSnapshot, Trace, TracePacket};
use super::sequence::SHORT_HEAD_BYTES;
use super::tracks::SEQUENCE_ID_BYTES;
use super::wire::WireType::{Delimited, Varint};
use super::wire::{short_key, take_varint};
use prost::Message;

const TIME_KEY: u8 = short_key(trace_packet::TIMESTAMP, Varint);
const SEQUENCE_KEY: u8 = short_key(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, Varint);
const SNAPSHOT_KEY: u8 = short_key(trace_packet::CLOCK_SNAPSHOT, Delimited);
const EVENT_KEY: u8 = short_key(trace_packet::TRACK_EVENT, Delimited);
const TRACK_KEY: u8 = short_key(track_event::TRACK_UUID, Varint);
pub const BEGIN: u8 = Type::SliceBegin as u8;
pub const END: u8 = Type::SliceEnd as u8;
pub const STATE: u8 = Type::State as u8;
pub const SAMPLE: u8 = Type::Counter as u8;

pub enum Skimmed<'a> {
    /// `track` is `None` for the default one.
    Event { kind: u8, time: u64, track: Option<u64> },
    /// One of the [profile's packets](super::profile_packets), with the field that it has.
    Profile { time: u64, field: u32, body: &'a [u8] },
    /// The sequence's start, or a rewind of its clock.
    Snapshot,
    /// Interned strings, a track's descriptor, or anything else that later packets may need.
    Declaration,
}

impl Skimmed<'_> {
    /// `None` for a packet that only prepares for others.
    #[inline]
    pub fn time(&self) -> Option<u64> {
        match *self {
            Self::Event { time, .. } | Self::Profile { time, .. } => Some(time),
            Self::Snapshot | Self::Declaration => None,
        }
    }
}

/// Takes one whole packet from the front of `packets`, and moves `clock` as Perfetto would.
#[inline]
pub fn take_packet<'a>(packets: &mut &'a [u8], clock: &mut u64) -> Option<(&'a [u8], Skimmed<'a>)> {
    // Most packets are short events with a step of two bytes, whose head has a fixed layout.
    if let Some(
        &[
            _,
            len @ 0..0x80,
            TIME_KEY,
            low @ 0x80..=0xFF,
            high @ 0..0x80,
            SEQUENCE_KEY,
            ..,
            EVENT_KEY,
            _,
            _,
            kind,
        ],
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
        (&SNAPSHOT_KEY, rest) if sets_delta_clock(rest) => {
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
        // The time is absolute, and the field that names its clock comes first.
        skip_varint_field(&mut rest);
    }
    rest = rest.get(1 + SEQUENCE_ID_BYTES..)?;
    if rest.is_empty() {
        return Some((packet, Skimmed::Declaration));
    }
    let key = take_varint(&mut rest)?;
    let _body_len = take_varint(&mut rest);
    if key != u64::from(EVENT_KEY) {
        return Some((packet, Skimmed::Profile { time, field: (key >> 3) as u32, body: rest }));
    }
    Some((packet, event(*rest.get(1)?, time, rest.get(2..)?)))
}

/// Decodes packets that we wrote ourselves. That happens one at a time, because a decoded packet takes
/// many times its bytes, and all of a sequence's declarations would take megabytes.
pub fn decode(mut packets: &[u8]) -> impl Iterator<Item = TracePacket> {
    std::iter::from_fn(move || take_packet(&mut packets, &mut 0))
        .flat_map(|(packet, _)| Trace::decode(packet).unwrap_or_default().packet)
}

#[inline]
fn skip_varint_field(bytes: &mut &[u8]) {
    let _key = take_varint(bytes);
    let _value = take_varint(bytes);
}

/// `snapshot` starts with its length.
#[cold]
fn sets_delta_clock(snapshot: &[u8]) -> bool {
    let snapshot = ClockSnapshot::decode_length_delimited(snapshot).unwrap_or_default();
    snapshot.clocks.iter().any(|clock| clock.is_incremental())
}

#[inline]
fn event(kind: u8, time: u64, after_type: &[u8]) -> Skimmed<'static> {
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
        skip_varint_field(&mut rest);
    }
    packet.len() - rest.len()
}
