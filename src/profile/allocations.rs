//! What [`Allocator`](crate::Allocator) counts.
//!
//! Each thread counts for itself, whether or not anything records, so that the live bytes are right
//! from a recording's start. All else happens only each time that a count passes a limit.

use super::heap::queue::{self, Allocation};
use super::heap::sampler::Sampler;
use crate::os::{self, exit::FreedAtExit, stack::Position};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

/// A thread publishes its counts after this many bytes, so this is how far off it can be.
const PUBLISH_BYTES: u64 = 16 << 10;

static LIVE_BYTES: AtomicI64 = AtomicI64::new(0);
static IS_INSTALLED: AtomicBool = AtomicBool::new(false);

struct Counts {
    allocated: Cell<u64>,
    allocated_limit: Cell<u64>,
    calls: Cell<u64>,
    freed: Cell<u64>,
    freed_limit: Cell<u64>,
    /// How much of `allocated` less `freed` is in `LIVE_BYTES`.
    published: Cell<i64>,
    /// How much of `freed` the sampler has freed itself. It must not take that for the program's doing.
    freed_by_sampler: Cell<u64>,
    has_exited: Cell<bool>,
    sampler: Sampler,
}

thread_local!(static COUNTS: FreedAtExit<Counts> = const {
    FreedAtExit::new(Counts {
        allocated: Cell::new(0),
        allocated_limit: Cell::new(0),
        calls: Cell::new(0),
        freed: Cell::new(0),
        freed_limit: Cell::new(0),
        published: Cell::new(0),
        freed_by_sampler: Cell::new(0),
        has_exited: Cell::new(false),
        sampler: Sampler::new(),
    })
});

/// Counts one of the program's allocations. If this returns true, call [`after_limit`] while muted.
#[inline(always)]
pub fn count_allocation(bytes: usize) -> bool {
    os::with_local(&COUNTS, |counts| {
        counts.calls.set(counts.calls.get().wrapping_add(1));
        counts.allocated.set(counts.allocated.get().wrapping_add(bytes as u64));
        counts.allocated.get() >= counts.allocated_limit.get()
    })
}

/// Counts one of the library's own allocations, which no slice and no heap profile is to blame for.
#[cold]
pub fn count_own_allocation(bytes: usize) {
    LIVE_BYTES.fetch_add(bytes as i64, Relaxed);
}

/// Call this before the memory is freed, when no other thread can have got its address.
#[inline(always)]
pub fn forget_address(address: usize) {
    queue::note_free(address);
}

#[inline(always)]
pub fn count_free(bytes: usize) {
    os::with_local(&COUNTS, |counts| {
        counts.freed.set(counts.freed.get().wrapping_add(bytes as u64));
        if counts.freed.get() >= counts.freed_limit.get() {
            publish();
        }
    });
}

/// Publishes the thread's counts, samples the allocation if it is due, and sets the next limit.
pub fn after_limit(position: &Position, allocation: Allocation) {
    if !IS_INSTALLED.load(Relaxed) {
        IS_INSTALLED.store(true, Relaxed);
    }
    let step = publish();
    COUNTS.with(|counts| {
        let (allocated, freed) = (counts.allocated.get(), counts.freed.get());
        let by_sampler = counts.freed_by_sampler.get();
        let balance = counts.published.get().wrapping_add_unsigned(by_sampler);
        let next_sample = counts.sampler.advance(position, allocation, allocated, balance);
        counts
            .freed_by_sampler
            .set(by_sampler.wrapping_add(counts.freed.get().wrapping_sub(freed)));
        counts.allocated_limit.set(next_sample.min(allocated.wrapping_add(step)));
    });
}

/// Adds the thread's counts to the live bytes. Returns after how many more bytes it must do so again.
#[cold]
fn publish() -> u64 {
    fn at_exit() {
        COUNTS.with(|counts| {
            counts.disarm().has_exited.set(true);
            counts.allocated_limit.set(0);
        });
        publish();
    }
    COUNTS.with(|counts| {
        let balance = counts.allocated.get().wrapping_sub(counts.freed.get()) as i64;
        LIVE_BYTES.fetch_add(balance.wrapping_sub(counts.published.replace(balance)), Relaxed);
        let step = if !counts.has_exited.get() && counts.arm(at_exit) { PUBLISH_BYTES } else { 0 };
        counts.freed_limit.set(counts.freed.get().wrapping_add(step));
        step
    })
}

/// Bytes and calls, since the thread began.
#[inline]
pub fn of_this_thread() -> [u64; 2] {
    COUNTS.with(|counts| [counts.allocated.get(), counts.calls.get()])
}

pub fn live_bytes() -> i64 {
    LIVE_BYTES.load(Relaxed).max(0)
}

/// The runtime allocates before `main`, so this is known by the time that a recording starts.
pub fn is_installed() -> bool {
    IS_INSTALLED.load(Relaxed)
}
