//! The heap profile: what was allocated and freed under each call stack.

use super::code::{frame::Frame, unwinder::Unwinder};
use super::heap_samples::{Change, News, Subscription};
use super::stack_table::StackTable;
use crate::clock::offsets;
use crate::encoding::header::{self, DELTA_CLOCK, TRACE_CLOCK};
use crate::encoding::profile_packets;
use crate::encoding::schema::field::trace_packet;
use crate::encoding::schema::profile_packet::{HeapSample, ProcessHeapSamples};
use crate::encoding::schema::{
    BuiltinClock, ClockSnapshot, ProfilePacket, TracePacket, trace_packet::Data,
};
use crate::os;
use crate::recording::outbox::{Destination, Outbox};
use crate::vocabulary::hash::KeyMap;
use prost::Message;
use std::collections::BTreeMap;

/// Each profile is whole, since it may be the only one in a file. A large one comes less often.
const MIN_PERIOD_NANOS: u64 = 1_000_000_000;
const NANOS_PER_BYTE: u64 = 100_000;
/// Once the table is this full, a new stack keeps only its innermost frames.
const SHORT_STACK_FRAMES: usize = 6;

struct Live {
    stack: u64,
    bytes: u64,
    count: u64,
}

pub struct Heap {
    pub out: Outbox,
    subscription: Subscription,
    collected: News,
    /// The sequence never starts afresh: Perfetto would add a stack's totals up under each of its ids.
    table: StackTable,
    totals: BTreeMap<u64, HeapSample>,
    live: KeyMap<Live>,
    /// How far the trace's clock is ahead of the one that heap profiles are on.
    clock_offset: u64,
    written: u64,
    has_changed: bool,
    next_time: u64,
}

impl Heap {
    pub fn new(to: Destination) -> Self {
        let (mut out, clock_offset) = (Outbox::new(to), offsets::from_monotonic(0).max(0) as u64);
        out.start();
        // The third clock keeps Perfetto from comparing this snapshot with those of other sequences.
        let clocks = [
            (TRACE_CLOCK, clock_offset),
            (BuiltinClock::MonotonicCoarse as u32, 0),
            (DELTA_CLOCK + 1, 0),
        ];
        let clocks = clocks.map(|(id, time)| header::reading(id, time)).into();
        let data = Some(Data::ClockSnapshot(ClockSnapshot {
            clocks,
            primary_trace_clock: Some(TRACE_CLOCK as i32),
        }));
        out.declare(TracePacket { data, ..Default::default() });
        let (table, totals, live) = Default::default();
        Self {
            out,
            subscription: Subscription::new(),
            collected: News::default(),
            table,
            totals,
            live,
            clock_offset,
            written: 0,
            has_changed: false,
            next_time: os::boot_time() + MIN_PERIOD_NANOS,
        }
    }

    /// Takes the changes for the next [`poll`](Self::poll). Returns whether any needs unwinding.
    pub fn collect(&mut self) -> bool {
        self.collected = self.subscription.take();
        self.collected.changes.iter().any(|it| matches!(it, Change::Allocated { .. }))
    }

    /// Returns how many samples were lost.
    pub fn poll(&mut self, unwinder: &mut Unwinder, must_write: bool) -> u64 {
        let news = std::mem::take(&mut self.collected);
        for change in news.changes {
            match change {
                Change::Allocated { address, bytes, count, time, stack } => {
                    let stack = self.stack_id(&unwinder.unwind(os::process_id(), time, &stack));
                    let live = Live {
                        stack,
                        bytes: (bytes as f64 * count).round() as u64,
                        count: count.round() as u64,
                    };
                    let total = self
                        .totals
                        .entry(stack)
                        .or_insert(HeapSample { callstack_id: Some(stack), ..Default::default() });
                    *total.self_allocated.get_or_insert(0) += live.bytes;
                    *total.alloc_count.get_or_insert(0) += live.count;
                    self.live.insert(address as u64, live);
                }
                Change::Freed { address } => {
                    let Some(live) = self.live.remove(&(address as u64)) else { continue };
                    let total = self.totals.entry(live.stack).or_default();
                    *total.self_freed.get_or_insert(0) += live.bytes;
                    *total.free_count.get_or_insert(0) += live.count;
                }
            }
            self.has_changed = true;
        }
        let now = os::boot_time();
        if self.has_changed && (must_write || now >= self.next_time) {
            self.write(now);
        }
        news.lost
    }

    fn stack_id(&mut self, frames: &[Frame]) -> u64 {
        let is_ours = |frame: &Frame| {
            let Frame::Code { module, address } = frame else { return false };
            module.function_name(*address).is_some_and(|it| is_sampling(&it))
        };
        let outermost_of_ours = frames.iter().take(SHORT_STACK_FRAMES).rposition(is_ours);
        let frames = &frames[outermost_of_ours.map_or(0, |it| it + 1)..];
        let short = &frames[..frames.len().min(SHORT_STACK_FRAMES)];
        match self.out.declared_bytes() / self.out.to.declaration_budget {
            0..=1 => self.table.id(frames, &mut self.out),
            2 => self.table.known(frames).unwrap_or_else(|| self.table.id(short, &mut self.out)),
            _ => self
                .table
                .known(frames)
                .or(self.table.known(short))
                .unwrap_or_else(|| self.table.id(&[], &mut self.out)),
        }
    }

    fn write(&mut self, now: u64) {
        let dump = ProcessHeapSamples {
            pid: Some(os::process_id().into()),
            samples: self.totals.values().copied().collect(),
            timestamp: Some(now.saturating_sub(self.clock_offset)),
            heap_name: Some(crate::encoding::marks::HEAP_NAME.to_owned()),
        };
        let mut body =
            ProfilePacket { process_dumps: vec![dump], ..Default::default() }.encode_to_vec();
        profile_packets::append_heap_index(&mut body, self.written);
        self.out.write(now, trace_packet::PROFILE_PACKET, &body);
        (self.written, self.has_changed) = (self.written + 1, false);
        self.next_time = now + MIN_PERIOD_NANOS.max(NANOS_PER_BYTE * body.len() as u64);
    }
}

/// Whether the function is one of those that take a sample.
fn is_sampling(name: &str) -> bool {
    name.contains("trackevent::")
        && (name.contains("after_limit")
            || name.contains("StackCopy")
            || name.contains("heap_samples"))
}
