//! A sequence of thread states, stack samples or heap profiles.
//!
//! Its packets start as events do, with a step of the delta clock and the sequence's id. So whatever
//! follows a sequence of events can follow this too.
#![cfg(feature = "record")]

use super::schema::field::{profile_packet, trace, trace_packet};
use super::tracks::SEQUENCE_ID_BYTES;
use super::wire::{Out, WireType::Varint, short_key, take_varint, varint_word};

/// A heap profile ends in its index, padded to this length so that a file can number its own.
const HEAP_INDEX_BYTES: usize = 4;

/// Appends a packet that has `body` in the given field. `step` is on `clock`, or else the delta clock.
pub fn append(
    out: &mut Vec<u8>,
    sequence_id: u32,
    (step, clock): (u64, Option<u32>),
    field: u32,
    body: &[u8],
) {
    let packet = out.open(trace::PACKET);
    out.varint_field(trace_packet::TIMESTAMP, step);
    clock.inspect(|&id| out.varint_field(trace_packet::TIMESTAMP_CLOCK_ID, id.into()));
    out.push(short_key(trace_packet::TRUSTED_PACKET_SEQUENCE_ID, Varint));
    out.word(varint_word(sequence_id.into(), SEQUENCE_ID_BYTES), SEQUENCE_ID_BYTES);
    out.bytes_field(field, body);
    out.close(packet);
}

#[cfg(has_profiler)]
pub fn append_heap_index(profile: &mut Vec<u8>, index: u64) {
    profile.push(short_key(profile_packet::INDEX, Varint));
    profile.word(varint_word(index, HEAP_INDEX_BYTES), HEAP_INDEX_BYTES);
}

/// Takes `count` off the index of the heap profile that ends these bytes.
pub fn lower_heap_index(profile: &mut [u8], count: u64) {
    let Some((&mut key, bytes)) =
        profile.last_chunk_mut::<{ 1 + HEAP_INDEX_BYTES }>().and_then(|it| it.split_first_mut())
    else {
        return;
    };
    debug_assert_eq!(key, short_key(profile_packet::INDEX, Varint));
    let index = take_varint(&mut &*bytes).unwrap_or(0).saturating_sub(count);
    bytes.copy_from_slice(&varint_word(index, HEAP_INDEX_BYTES).to_le_bytes()[..HEAP_INDEX_BYTES]);
}
