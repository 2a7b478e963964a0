//! Carries samples, and the frees of sampled allocations, from the program's threads to each heap profile.
//!
//! A sample goes into memory that is used again and again. A block of its own would lie among the program's,
//! and so keep a growing vector from growing in place.

use crate::os::stack::{Position, StackCopy};
use crate::os::{self, PerProcess};
use crate::vocabulary::hash::KeySet;
use std::cell::Cell;
use std::io;
use std::ops::Range;
use std::sync::atomic::{AtomicU8, AtomicU32, AtomicU64, Ordering::Relaxed};

/// Beyond this much that waits for a profile's thread, samples are lost.
const MAX_WAITING_BYTES: usize = 16 << 20;
/// Beyond this many sampled allocations that are live, too.
const MAX_LIVE_SAMPLES: usize = 1 << 17;
/// On the way to either limit, the samples get this many times half as dense.
const CROWDING_STEPS: usize = 8;
/// The list and the stacks each keep this much memory from one batch to the next.
const KEPT_BYTES: usize = 256 << 10;

#[derive(Clone, Copy)]
pub struct Allocation {
    pub address: usize,
    pub bytes: usize,
}

pub struct Sample {
    pub allocation: Allocation,
    /// How many allocated bytes it stands for.
    pub weight: u64,
    pub time: u64,
    pub registers: StackCopy<()>,
    /// Where the stack is in [`Changes::stacks`].
    pub stack: io::Result<Range<usize>>,
}

pub enum Change {
    Allocated(Sample),
    Freed { address: usize },
}

/// What has happened since a profile last asked, in order.
#[derive(Default)]
pub struct Changes {
    pub list: Vec<Change>,
    pub stacks: Vec<u8>,
    pub lost_samples: u64,
}

impl Changes {
    fn bytes(&self) -> usize {
        size_of_val(&self.list[..]) + self.stacks.len()
    }

    fn clear(&mut self) {
        self.list.clear();
        self.list.shrink_to(KEPT_BYTES / size_of::<Change>());
        self.stacks.clear();
        self.stacks.shrink_to(KEPT_BYTES);
        self.lost_samples = 0;
    }
}

#[derive(Default)]
struct Queues {
    /// Each with the number of its subscription.
    subscribers: Vec<(u64, Changes)>,
    /// The addresses of the sampled allocations that have not been freed.
    live: KeySet,
}

static QUEUES: PerProcess<Queues> = PerProcess::new();
/// The fork generation of the process that has subscribers, or else zero.
static SAMPLING_GENERATION: AtomicU32 = AtomicU32::new(0);
static CROWDING: AtomicU32 = AtomicU32::new(0);
static OWN_CODE: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];
/// How many live samples have each hash of an address. Where that is zero, a free need not take the lock.
static LIVE_BY_HASH: [AtomicU8; 1 << 18] = [const { AtomicU8::new(0) }; 1 << 18];

#[inline(always)]
fn live_with_hash_of(address: usize) -> &'static AtomicU8 {
    &LIVE_BY_HASH[(address.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 46) % LIVE_BY_HASH.len()]
}

/// `None` if this thread holds the lock already, and has come back through the allocator.
fn with_queues<R>(work: impl FnOnce(&mut Queues) -> R) -> Option<R> {
    thread_local!(static HOLDS_LOCK: Cell<bool> = const { Cell::new(false) });
    if HOLDS_LOCK.replace(true) {
        return None;
    }
    let result = QUEUES.with(|queues| {
        let result = work(queues);
        CROWDING.store(queues.crowding(), Relaxed);
        result
    });
    HOLDS_LOCK.set(false);
    Some(result)
}

impl Queues {
    fn crowding(&self) -> u32 {
        let waiting =
            self.subscribers.iter().map(|(_, changes)| changes.bytes()).max().unwrap_or(0);
        let by_waiting = CROWDING_STEPS * waiting / MAX_WAITING_BYTES;
        by_waiting.max(CROWDING_STEPS * self.live.len() / MAX_LIVE_SAMPLES) as u32
    }
}

/// Whether this process has a heap profile. A forked child has none of its parent's.
pub fn is_sampling() -> bool {
    let generation = SAMPLING_GENERATION.load(Relaxed);
    let is_inherited = generation != 0 && generation != os::fork_generation();
    if is_inherited {
        // From now on, the child's frees skip the look-up too.
        let _ = SAMPLING_GENERATION.compare_exchange(generation, 0, Relaxed, Relaxed);
    }
    generation != 0 && !is_inherited
}

/// How many times samples should get half as dense, so that none need be lost.
pub fn crowding() -> u32 {
    CROWDING.load(Relaxed)
}

/// As [`os::stack::own_code`], which takes a lock that an allocator must not wait for.
pub fn own_code() -> Range<u64> {
    let [start, bytes] = OWN_CODE.each_ref().map(|it| it.load(Relaxed));
    start..start + bytes
}

pub fn note_sample(allocation: Allocation, weight: u64, position: &Position) {
    let time = os::boot_time();
    with_queues(|Queues { subscribers, live }| {
        let mut is_kept = false;
        for (_, changes) in subscribers {
            if changes.bytes() < MAX_WAITING_BYTES && live.len() < MAX_LIVE_SAMPLES {
                let (registers, start) = (position.registers(), changes.stacks.len());
                let stack = position
                    .append_stack(&mut changes.stacks)
                    .map(|()| start..changes.stacks.len());
                changes.list.push(Change::Allocated(Sample {
                    allocation,
                    weight,
                    time,
                    registers,
                    stack,
                }));
                is_kept = true;
            } else {
                changes.lost_samples += 1;
            }
        }
        if is_kept && live.insert(allocation.address as u64) {
            let count = live_with_hash_of(allocation.address);
            count.store(count.load(Relaxed).saturating_add(1), Relaxed);
        }
    });
}

/// Is called for every free of the program.
#[inline(always)]
pub fn note_free(address: usize) {
    if SAMPLING_GENERATION.load(Relaxed) != 0 && live_with_hash_of(address).load(Relaxed) != 0 {
        note_free_if_sampled(address);
    }
}

#[cold]
fn note_free_if_sampled(address: usize) {
    with_queues(|Queues { subscribers, live }| {
        if !live.remove(&(address as u64)) {
            return;
        }
        // A count that has reached its top no longer knows how many it stands for, and stays there.
        let count = live_with_hash_of(address);
        let known = count.load(Relaxed);
        if (1..u8::MAX).contains(&known) {
            count.store(known - 1, Relaxed);
        }
        for (_, changes) in subscribers {
            changes.list.push(Change::Freed { address });
        }
    });
}

/// Allocations are sampled while one of these lives.
pub struct Subscription {
    /// No other has had the same, not even in a parent process.
    number: u64,
}

impl Subscription {
    pub fn new() -> Self {
        static NEXT_NUMBER: AtomicU64 = AtomicU64::new(0);
        let (number, code) = (NEXT_NUMBER.fetch_add(1, Relaxed), os::stack::own_code());
        OWN_CODE[0].store(code.start, Relaxed);
        OWN_CODE[1].store(code.end - code.start, Relaxed);
        with_queues(|queues| {
            queues.subscribers.push((number, Changes::default()));
            SAMPLING_GENERATION.store(os::fork_generation(), Relaxed);
        });
        Self { number }
    }

    /// Replaces `batch` with what has happened since the last call.
    pub fn take(&self, batch: &mut Changes) {
        batch.clear();
        with_queues(|queues| {
            let own = queues.subscribers.iter_mut().find(|(number, _)| *number == self.number);
            own.map(|(_, changes)| std::mem::swap(changes, batch))
        });
    }
}

impl Drop for Subscription {
    fn drop(&mut self) {
        with_queues(|queues| {
            queues.subscribers.retain(|(number, _)| *number != self.number);
            if queues.subscribers.is_empty() {
                SAMPLING_GENERATION.store(0, Relaxed);
                for address in std::mem::take(&mut queues.live) {
                    live_with_hash_of(address as usize).store(0, Relaxed);
                }
            }
        });
    }
}
