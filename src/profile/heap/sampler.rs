//! One thread's choice of the allocations that a heap profile sees.
//!
//! The choice has two steps. Here, one byte in every 8 KiB that the thread allocates is picked at random,
//! and its allocation becomes a *candidate* that stands for those 8 KiB. That costs no copy of the stack,
//! and is fine enough that a site with 10 MB is off by under 3% in the mean. Then
//! [`thinning`](super::thinning) keeps only some candidates of each site.

use super::queue::{self, Allocation};
use super::thinning;
use crate::os::{self, stack::Position};
use crate::vocabulary::hash;
use std::cell::Cell;

/// A thread's allocated bytes are cut into stretches of this length, and one byte of each is picked.
const STRETCH_BYTES: u64 = thinning::LEAST_WEIGHT_BYTES;
/// An allocation of this size holds a whole stretch. It is always a candidate, and stands for itself.
const LARGE_BYTES: u64 = 2 * STRETCH_BYTES;

/// A byte, counted through all that the thread has allocated.
#[derive(Clone, Copy)]
struct Pick {
    byte: u64,
    stretch_end: u64,
}

pub struct Sampler {
    /// `None` while nothing samples.
    next: Cell<Option<Pick>>,
    random: Cell<u64>,
}

impl Sampler {
    pub const fn new() -> Self {
        Self { next: Cell::new(None), random: Cell::new(0) }
    }

    /// Takes the allocation that has brought the thread to `allocated` bytes in all, of which it has not
    /// freed `balance`. Returns the total at which this must be called next.
    pub fn advance(
        &self,
        position: &Position,
        allocation: Allocation,
        allocated: u64,
        balance: i64,
    ) -> u64 {
        if !queue::is_sampling() {
            self.next.set(None);
            return u64::MAX;
        }
        let bytes = allocation.bytes as u64;
        let mut next = self.next.get().unwrap_or_else(|| {
            self.random.set(hash::combine(os::boot_time(), allocation.address as u64));
            self.pick_from(allocated - bytes)
        });
        let mut stands_for = 0;
        if bytes >= LARGE_BYTES {
            // The stretches go on as if it had not been there.
            next = Pick { byte: next.byte + bytes, stretch_end: next.stretch_end + bytes };
            stands_for = bytes;
        }
        while next.byte < allocated {
            next = self.pick_from(next.stretch_end);
            stands_for += STRETCH_BYTES;
        }
        self.next.set(Some(next));
        if stands_for > 0 {
            self.offer(position, allocation, stands_for, balance);
        }
        next.byte + 1
    }

    fn offer(&self, position: &Position, allocation: Allocation, stands_for: u64, balance: i64) {
        // Whatever tells sites apart without unwinding.
        let landmarks = position.sum_of_landmarks(queue::own_code());
        let site = hash::combine(landmarks, allocation.bytes.ilog2().into());
        let candidate =
            thinning::Candidate { site, time: os::coarse_time(), bytes: stands_for, balance };
        if let Some(weight) = thinning::keep(candidate, queue::crowding(), self.next_random()) {
            queue::note_sample(allocation, weight, position);
        }
    }

    fn pick_from(&self, stretch_start: u64) -> Pick {
        let byte = stretch_start + self.next_random() % STRETCH_BYTES;
        Pick { byte, stretch_end: stretch_start + STRETCH_BYTES }
    }

    fn next_random(&self) -> u64 {
        self.random.set(self.random.get().wrapping_add(1));
        hash::combine(self.random.get(), 0)
    }
}
