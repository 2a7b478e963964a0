//! The packets of thread states, stack samples and heap profiles.
//!
//! They start as track events do, with a time and the sequence's id. So [`super::scan`] can skim them
//! too, and whatever follows a sequence of events can follow one of these.
#![cfg(feature = "record")]

use super::header::TRACE_CLOCK;
use super::schema::field::{profile_packet, trace, trace_packet};
use super::tracks::SEQUENCE_ID_BYTES;
use super::wire::{Out, WireType::Varint, short_key, take_varint, varint_word};

/// A heap profile ends in its index, padded to this length so that a file can number its own in place.
const HEAP_INDEX_BYTES: usize = 4;
const HEAP_INDEX_KEY: u8 = short_key(profile_packet::INDEX, Varint);

#[derive(Clone, Copy)]
pub enum PacketTime {
    /// Nanoseconds by which the packet moves its sequence's clock.
    Step(u64),
    /// On the trace's clock. It leaves the sequence's clock where it is.
    Absolute(u64),
}

/// Appends a packet that has `body` in the given field.
pub fn append(out: &mut Vec<u8>, sequence_id: u32, time: PacketTime, field: u32, body: &[u8]) {
    let packet = out.open(trace::PACKET);
    match time {
        PacketTime::Step(step) => out.varint_field(trace_packet::TIMESTAMP, step),
        PacketTime::Absolute(time) => {
            out.varint_field(trace_packet::TIMESTAMP, time);
            out.varint_field(trace_packet::TIMESTAMP_CLOCK_ID, TRACE_CLOCK.into());
        }
    }
    out.push(short_key(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, Varint));
    out.word(varint_word(sequence_id.into(), SEQUENCE_ID_BYTES), SEQUENCE_ID_BYTES);
    out.bytes_field(field, body);
    out.close(packet);
}

/// Ends the body of a heap profile.
pub fn append_heap_index(profile: &mut Vec<u8>, index: u64) {
    profile.push(HEAP_INDEX_KEY);
    profile.word(varint_word(index, HEAP_INDEX_BYTES), HEAP_INDEX_BYTES);
}

/// The index of the heap profile that ends these bytes.
pub fn heap_index(profile: &[u8]) -> u64 {
    let index = profile.last_chunk::<HEAP_INDEX_BYTES>();
    index.and_then(|bytes| take_varint(&mut &bytes[..])).unwrap_or(0)
}

/// Replaces the index of the heap profile that ends these bytes.
pub fn set_heap_index(profile: &mut Vec<u8>, index: u64) {
    let key_position = profile.len() - HEAP_INDEX_BYTES - 1;
    debug_assert_eq!(profile[key_position], HEAP_INDEX_KEY);
    profile.truncate(key_position);
    append_heap_index(profile, index);
}
