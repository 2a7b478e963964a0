//! A heap profile through the real daemon, which makes every other sequence start again and again.

use crate::support::Imported;
use crate::traced::{Sockets, joined};
use std::alloc::System;
use std::hint::black_box;
use trackevent::*;

#[global_allocator]
static ALLOCATOR: Allocator<System> = Allocator::new(System);

const BLOCK_BYTES: i64 = 4 << 20;

#[inline(never)]
fn keep_a_block() -> Vec<u8> {
    black_box(Vec::with_capacity(BLOCK_BYTES as usize))
}

/// Keeps eight blocks, with many events and a flush after each. Returns the session's trace.
fn session_with(sockets: &Sockets, config: &str) -> Vec<u8> {
    let stall = "buffer_exhausted_policy: BUFFER_EXHAUSTED_STALL_THEN_DROP";
    let session = sockets.session(stall, config);
    let recording = joined(Recording::builder().profile(Profile::new().allocations()));
    let mut kept = Vec::new();
    for _ in 0..8 {
        (0..10_000).for_each(|id| instant!("filler", id));
        kept.push(keep_a_block());
        recording.flush().unwrap();
    }
    session.stop()
}

/// The bytes that were allocated, and those that are live, under `keep_a_block`.
fn blocks(trace: &Imported) -> Vec<String> {
    trace.rows(
        "select sum(max(size, 0)), sum(size) from heap_profile_allocation where callsite_id in (
           with recursive under(id) as (
             select site.id from stack_profile_callsite site join stack_profile_frame frame on frame.id = frame_id
             where frame.name glob '*::keep_a_block'
             union select site.id from stack_profile_callsite site join under on site.parent_id = under.id
           ) select id from under)",
    )
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn the_heap_counts_once_also_after_the_ring_has_wrapped() {
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    let expected = [format!("{0}|{0}", 8 * BLOCK_BYTES)];

    let whole = session_with(&sockets, "incremental_state_config { clear_period_ms: 20 }");
    assert_eq!(blocks(&Imported::bytes(&whole)), expected);

    let wrapped = Imported::lenient(&session_with(&sockets, "buffers { size_kb: 512 }"));
    assert!(wrapped.count("name = 'filler'") < 40_000);
    assert_eq!(blocks(&wrapped), expected);
}
