//! Picks some allocations at random, and tells each heap profile when they are made and freed.

use crate::os::{self, PerProcess, stack::StackCopy};
use crate::vocabulary::hash::{self, KeySet};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

/// The mean bytes between two samples. A thread that allocates quickly takes longer steps, so that it
/// gives a few hundred samples a second at most.
const MIN_INTERVAL_BYTES: f64 = 32_768.0;
const SOON_NANOS: u64 = 2_000_000;
const LATE_NANOS: u64 = 8_000_000;
/// Bounds the copies of stacks that wait for a profile's thread.
const MAX_WAITING_STACKS: usize = 256;
const MAX_LIVE_SAMPLES: usize = 1 << 17;

pub enum Change {
    /// The sample stands for this many allocations of its size.
    Allocated {
        address: usize,
        bytes: usize,
        count: f64,
        time: u64,
        stack: Arc<StackCopy>,
    },
    Freed {
        address: usize,
    },
}

/// What has happened since a profile last asked.
#[derive(Default)]
pub struct News {
    pub changes: Vec<Change>,
    pub lost: u64,
    stacks: usize,
}

#[derive(Default)]
struct Shared {
    /// Each with a number that no other has had.
    subscribers: Vec<(u64, News)>,
    last_number: u64,
    live: KeySet,
}

static SHARED: PerProcess<Shared> = PerProcess::new();
static IS_SAMPLING: AtomicBool = AtomicBool::new(false);
/// How many live samples have each hash. Where that is zero, a free need not take the lock.
static SAMPLED: [AtomicU8; 1 << 18] = [const { AtomicU8::new(0) }; 1 << 18];

#[inline(always)]
fn sampled(address: usize) -> &'static AtomicU8 {
    &SAMPLED[(address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 46) % SAMPLED.len()]
}

/// `None` if this thread holds the lock already, and has come back through the allocator.
fn with_shared<R>(work: impl FnOnce(&mut Shared) -> R) -> Option<R> {
    thread_local!(static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) });
    (!HOLDS_LOCK.replace(true)).then(|| {
        let result = SHARED.with(work);
        HOLDS_LOCK.set(false);
        result
    })
}

#[inline(always)]
pub fn note_free(address: usize) {
    #[cold]
    fn look_up(address: usize) {
        with_shared(|shared| {
            if shared.live.remove(&(address as u64)) {
                // A count that has reached its top no longer knows how many it stands for.
                let _ = sampled(address).fetch_update(Relaxed, Relaxed, |it| {
                    (1..u8::MAX).contains(&it).then(|| it - 1)
                });
                shared
                    .subscribers
                    .iter_mut()
                    .for_each(|(_, news)| news.changes.push(Change::Freed { address }));
            }
        });
    }
    if IS_SAMPLING.load(Relaxed) && sampled(address).load(Relaxed) != 0 {
        look_up(address);
    }
}

fn note_allocation(address: usize, bytes: usize, count: f64) {
    let (time, stack) = (os::boot_time(), Arc::new(StackCopy::here()));
    with_shared(|Shared { subscribers, live, .. }| {
        let mut is_kept = false;
        for (_, news) in subscribers {
            if news.stacks < MAX_WAITING_STACKS && live.len() < MAX_LIVE_SAMPLES {
                news.changes.push(Change::Allocated {
                    address,
                    bytes,
                    count,
                    time,
                    stack: stack.clone(),
                });
                (news.stacks, is_kept) = (news.stacks + 1, true);
            } else {
                news.lost += 1;
            }
        }
        if is_kept && live.insert(address as u64) {
            sampled(address).store(sampled(address).load(Relaxed).saturating_add(1), Relaxed);
        }
    });
}

/// One thread's choice of samples. Each byte is as likely as any other to be picked.
pub struct Sampler {
    /// What the thread will have allocated in all at its next sample. `None` while nothing samples.
    next: Cell<Option<u64>>,
    interval: Cell<f64>,
    last_time: Cell<u64>,
}

impl Sampler {
    pub const fn new() -> Self {
        Self {
            next: Cell::new(None),
            interval: Cell::new(MIN_INTERVAL_BYTES),
            last_time: Cell::new(0),
        }
    }

    /// Samples the allocation that has brought the thread to `allocated`, if it is due. Returns the
    /// total at which the next is.
    pub fn advance(&self, allocated: u64, address: usize, bytes: usize) -> u64 {
        if !IS_SAMPLING.load(Relaxed) {
            self.next.set(None);
            return u64::MAX;
        }
        let mut next = self.next.get().unwrap_or_else(|| self.step_from(allocated - bytes as u64));
        if allocated >= next {
            let (interval, now) = (self.interval.get(), os::boot_time());
            note_allocation(address, bytes, 1.0 / -(-(bytes as f64) / interval).exp_m1());
            self.interval.set(match now - self.last_time.replace(now) {
                ..SOON_NANOS => interval * 1.25,
                SOON_NANOS..LATE_NANOS => interval,
                late => (interval * SOON_NANOS as f64 / late as f64).max(MIN_INTERVAL_BYTES),
            });
            next = self.step_from(allocated);
        }
        self.next.set(Some(next));
        next
    }

    fn step_from(&self, allocated: u64) -> u64 {
        let uniform = hash::combine(allocated, os::boot_time()) as f64 / u64::MAX as f64;
        allocated.saturating_add(1).saturating_add((-uniform.ln() * self.interval.get()) as u64)
    }
}

/// Allocations are sampled while one of these lives.
pub struct Subscription(u64);

impl Subscription {
    pub fn new() -> Self {
        let number = with_shared(|shared| {
            shared.last_number += 1;
            shared.subscribers.push((shared.last_number, News::default()));
            IS_SAMPLING.store(true, Relaxed);
            shared.last_number
        });
        Self(number.unwrap_or_default())
    }

    pub fn take(&self) -> News {
        let own = |shared: &mut Shared| {
            shared
                .subscribers
                .iter_mut()
                .find(|it| it.0 == self.0)
                .map(|it| std::mem::take(&mut it.1))
        };
        with_shared(own).flatten().unwrap_or_default()
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        with_shared(|shared| {
            shared.subscribers.retain(|(number, _)| *number != self.0);
            if shared.subscribers.is_empty() {
                IS_SAMPLING.store(false, Relaxed);
                std::mem::take(&mut shared.live)
                    .into_iter()
                    .for_each(|address| sampled(address as usize).store(0, Relaxed));
            }
        });
    }
}
