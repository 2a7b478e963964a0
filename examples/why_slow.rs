//! Four slices of one length, each slow for another reason.
//!
//! `TRACKEVENT=why.perfetto-trace TRACKEVENT_PROFILE=all cargo run --release --features profile --example why_slow`

use std::alloc::System;
use std::hint::black_box;
use std::sync::{Barrier, Mutex};
use std::time::{Duration, Instant};
use trackevent::{Allocator, Recording, scope};

#[global_allocator]
static ALLOCATOR: Allocator<System> = Allocator::new(System);

const LENGTH: Duration = Duration::from_millis(100);

/// It has no macro, so only the sampled stacks show it.
#[inline(never)]
fn hash_until(end: Instant) {
    let mut hash = 1_u64;
    while Instant::now() < end {
        for round in 0..10_000 {
            hash = black_box(hash.rotate_left(5) ^ round).wrapping_mul(0x517C_C1B7);
        }
    }
}

#[inline(never)]
fn build_strings_until(end: Instant) {
    let mut kept = Vec::new();
    while Instant::now() < end {
        kept.push((0..200).map(|number| format!("{number:100}")).reduce(|_, last| last));
    }
    black_box(kept);
}

fn main() -> trackevent::Result<()> {
    let _recording = Recording::from_env()?;
    {
        scope!("spin");
        hash_until(Instant::now() + LENGTH);
    }
    {
        scope!("sleep");
        std::thread::sleep(LENGTH);
    }
    let (lock, is_held) = (Mutex::new(()), Barrier::new(2));
    std::thread::scope(|threads| {
        let holder = std::thread::Builder::new().name("holder".into());
        let _ = holder.spawn_scoped(threads, || {
            let _held = lock.lock();
            is_held.wait();
            hash_until(Instant::now() + LENGTH);
        });
        is_held.wait();
        scope!("wait for a lock");
        drop(lock.lock());
    });
    scope!("allocate");
    build_strings_until(Instant::now() + LENGTH);
    Ok(())
}
