//! The heap profile: what was allocated and freed under each call stack.
//!
//! On the program's threads, the [`sampler`] and then [`thinning`] pick a few allocations, and give each
//! the number of bytes that it stands for. The [`queue`] carries those, with copies of their stacks, to
//! the profiler's thread. There a [`Heap`] unwinds them, gives them their [`stacks`], and writes the
//! totals.
//!
//! Its sequence never starts afresh: `encoding::restart::heap` says why.

pub mod queue;
pub mod sampler;
mod stacks;
mod thinning;

use super::code::frame::Frame;
use super::code::unwinder::Unwinder;
use crate::clock::offsets;
use crate::encoding::header::{self, HEADER_CLOCK, TRACE_CLOCK};
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::profile_packet::{HeapSample, ProcessHeapSamples};
use crate::encoding::schema::{
    BuiltinClock, ClockSnapshot, ProfilePacket, TracePacket, trace_packet::Data,
};
use crate::encoding::{marks, profile_packets};
use crate::os;
use crate::outputs::tally::Tally;
use crate::recording::outbox::{Destination, Outbox};
use crate::vocabulary::hash::KeyMap;
use prost::Message;
use queue::{Change, Changes, Sample, Subscription};
use stacks::HeapStacks;
use std::collections::BTreeMap;
use std::sync::Arc;

/// Each profile is whole, since it may be the only one in a file. A large one comes less often.
const MIN_PERIOD_NANOS: u64 = 1_000_000_000;
const PERIOD_NANOS_PER_BYTE: u64 = 100_000;

/// What a sampled allocation that has not been freed stands for.
struct Live {
    stack: u64,
    bytes: u64,
    count: u64,
}

pub struct Heap {
    pub out: Outbox,
    tally: Arc<Tally>,
    subscription: Subscription,
    collected: Changes,
    stacks: HeapStacks,
    /// By the id of the stack.
    totals: BTreeMap<u64, HeapSample>,
    /// By address.
    live: KeyMap<Live>,
    /// How far the trace's clock is ahead of the one that heap profiles are on.
    clock_offset: u64,
    profiles_written: u64,
    has_changed: bool,
    next_profile_time: u64,
}

impl Heap {
    pub fn new(to: Destination, tally: Arc<Tally>) -> Self {
        let clock_offset = offsets::from_monotonic(0).max(0) as u64;
        let mut out = Outbox::new(to);
        out.start();
        out.declare(snapshot_of_coarse_clock(clock_offset));
        Self {
            out,
            tally,
            subscription: Subscription::new(),
            collected: Changes::default(),
            stacks: HeapStacks::default(),
            totals: BTreeMap::new(),
            live: KeyMap::default(),
            clock_offset,
            profiles_written: 0,
            has_changed: false,
            next_profile_time: os::boot_time() + MIN_PERIOD_NANOS,
        }
    }

    /// Takes the samples so far. Each call needs one [`poll`](Self::poll), before which the unwinder must learn of all
    /// the code that was mapped up to now. Returns whether any has a stack to unwind.
    pub fn collect(&mut self) -> bool {
        self.subscription.take(&mut self.collected);
        self.collected.list.iter().any(|change| matches!(change, Change::Allocated(_)))
    }

    /// Adds up what was collected, and writes a profile if one is due. Returns how many samples were lost.
    pub fn poll(&mut self, unwinder: &mut Unwinder, must_write: bool) -> u64 {
        let changes = std::mem::take(&mut self.collected);
        self.has_changed |= !changes.list.is_empty();
        for change in &changes.list {
            match change {
                Change::Allocated(sample) => {
                    self.add(sample, &self.frames_of(sample, &changes.stacks, unwinder))
                }
                Change::Freed { address } => self.free(*address),
            }
        }
        self.collected = changes;
        let now = os::boot_time();
        if self.has_changed && (must_write || now >= self.next_profile_time) {
            self.write(now);
        }
        self.collected.lost_samples
    }

    fn add(&mut self, sample: &Sample, frames: &[Frame]) {
        let stack = self.stacks.id(frames, sample.weight, &mut self.out);
        let count = (sample.weight as f64 / sample.allocation.bytes as f64).round() as u64;
        let live = Live { stack, bytes: sample.weight, count: count.max(1) };
        let total = self.totals.entry(stack).or_default();
        total.callstack_id = Some(stack);
        *total.self_allocated.get_or_insert(0) += live.bytes;
        *total.alloc_count.get_or_insert(0) += live.count;
        self.live.insert(sample.allocation.address as u64, live);
    }

    fn frames_of(&self, sample: &Sample, stacks: &[u8], unwinder: &mut Unwinder) -> Vec<Frame> {
        match &sample.stack {
            Ok(place) => {
                let stack = sample.registers.with_bytes(&stacks[place.clone()]);
                let mut frames = unwinder.unwind(os::process_id(), sample.time, &stack);
                // The innermost frame is that of `os::stack::at_this_call`.
                if frames.len() > 1 {
                    frames.remove(0);
                }
                frames
            }
            Err(error) => {
                self.tally.warn(format!(
                    "the heap profile lacks some stacks, since the system refuses process_vm_readv: {error}; \
                     let the container call it, as with `--cap-add SYS_PTRACE`"
                ));
                vec![Frame::MadeUp(marks::STACK_REFUSED)]
            }
        }
    }

    fn free(&mut self, address: usize) {
        let Some(live) = self.live.remove(&(address as u64)) else { return };
        let total = self.totals.entry(live.stack).or_default();
        *total.self_freed.get_or_insert(0) += live.bytes;
        *total.free_count.get_or_insert(0) += live.count;
    }

    fn write(&mut self, now: u64) {
        let dump = ProcessHeapSamples {
            pid: Some(self.out.to.ids.shown_id(os::process_id(), os::process_id()).into()),
            samples: self.totals.values().copied().collect(),
            timestamp: Some(now.saturating_sub(self.clock_offset)),
            heap_name: Some(marks::HEAP_NAME.to_owned()),
        };
        let profile = ProfilePacket { process_dumps: vec![dump], ..Default::default() };
        let mut body = profile.encode_to_vec();
        profile_packets::append_heap_index(&mut body, self.profiles_written);
        self.out.write(now, trace_packet::PROFILE_PACKET, &body);
        self.profiles_written += 1;
        self.has_changed = false;
        let period = MIN_PERIOD_NANOS.max(PERIOD_NANOS_PER_BYTE * body.len() as u64);
        self.next_profile_time = now + period;
    }
}

/// Perfetto reads a heap profile's time on the coarse monotonic clock, and needs a snapshot of that.
fn snapshot_of_coarse_clock(clock_offset: u64) -> TracePacket {
    let clocks = vec![
        header::reading(TRACE_CLOCK, clock_offset),
        header::reading(BuiltinClock::MonotonicCoarse as u32, 0),
        // A clock of this sequence keeps Perfetto from comparing the snapshot with those of others.
        header::reading(HEADER_CLOCK, 0),
    ];
    let snapshot = ClockSnapshot { clocks, primary_trace_clock: Some(TRACE_CLOCK as i32) };
    TracePacket { data: Some(Data::ClockSnapshot(snapshot)), ..Default::default() }
}
