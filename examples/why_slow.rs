//! Four slices of one length, each slow for another reason.
//!
//! `TRACKEVENT=why.perfetto-trace TRACKEVENT_PROFILE=all cargo run --release --features profile --example why_slow`
//!
//! `trackevent slowest why.perfetto-trace` then says what each did, and for whom `look up` waited.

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
fn hash_until(end: Instant) -> u64 {
    let mut hash = 1_u64;
    while Instant::now() < end {
        for round in 0..10_000 {
            hash = black_box(hash.rotate_left(5) ^ round).wrapping_mul(0x517C_C1B7);
        }
    }
    hash
}

#[inline(never)]
fn build_strings_until(end: Instant) {
    let mut kept = Vec::new();
    while Instant::now() < end {
        kept.push((0..200).map(|number| format!("{number:100}")).reduce(|_, last| last));
    }
    black_box(kept);
}

/// The culprit: it does its slow work while it holds the lock.
#[inline(never)]
fn rebuild_cache(cache: &Mutex<u64>, is_locked: &Barrier) {
    scope!("rebuild cache");
    let mut cache = cache.lock().unwrap();
    is_locked.wait();
    *cache = hash_until(Instant::now() + LENGTH);
}

#[inline(never)]
fn look_up(cache: &Mutex<u64>) -> u64 {
    scope!("look up");
    *cache.lock().unwrap()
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
    let (cache, is_locked) = (Mutex::new(0), Barrier::new(2));
    std::thread::scope(|threads| {
        let refresher = std::thread::Builder::new().name("refresher".into());
        refresher.spawn_scoped(threads, || rebuild_cache(&cache, &is_locked)).unwrap();
        is_locked.wait();
        black_box(look_up(&cache));
    });
    scope!("allocate");
    build_strings_until(Instant::now() + LENGTH);
    Ok(())
}
