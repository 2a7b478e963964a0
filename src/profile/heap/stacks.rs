//! Chooses the stack under which a sample counts, so that the table of stacks stays small.
//!
//! A heap profile can never forget a stack, and each rotated file or dump must repeat them all. While the
//! table is within its budget, every stack goes in. After that, one goes in only when it has allocated
//! enough to matter. Until then its samples count under the longest run of its innermost frames that
//! has, below a made-up root. So a function that allocates much is found however many stacks came
//! before it, and however many callers it has.

use crate::encoding::marks;
use crate::profile::code::frame::Frame;
use crate::profile::stack_table::{StackTable, key_of};
use crate::recording::outbox::Outbox;
use crate::vocabulary::hash::{self, KeyMap};

/// What a stack must have allocated to enter a table that is over its budget. It can lack this much.
const ENTRY_BYTES: u64 = 128 << 10;
/// With each such growth of the table, that doubles.
const TABLE_BYTES_PER_DOUBLING: usize = 1 << 20;
const MAX_WAITING_RUNS: usize = 1 << 16;

#[derive(Default)]
pub struct HeapStacks {
    table: StackTable,
    /// By the hash of a run of innermost frames: the bytes that have counted under shorter runs.
    waiting: KeyMap<u64>,
}

impl HeapStacks {
    /// The id for a sample that stands for `weight` bytes. `frames` start with the innermost.
    pub fn id(&mut self, frames: &[Frame], weight: u64, out: &mut Outbox) -> u64 {
        let has_room = out.declared_bytes() < 2 * out.to.declaration_budget;
        if has_room || self.table.has(frames) {
            return self.table.id(frames, out);
        }
        let doublings = (out.declared_bytes() / TABLE_BYTES_PER_DOUBLING).min(32);
        let len = self.longest_run_with(ENTRY_BYTES << doublings, frames, weight);
        if len == frames.len() {
            return self.table.id(frames, out);
        }
        self.table.id(&[&frames[..len], &[Frame::MadeUp(marks::RARE_CALLERS)]].concat(), out)
    }

    /// How many of the innermost frames have had `entry_bytes`, this sample included.
    fn longest_run_with(&mut self, entry_bytes: u64, frames: &[Frame], weight: u64) -> usize {
        if self.waiting.len() > MAX_WAITING_RUNS {
            self.forget_lighter_half();
        }
        let mut hash = 0;
        let mut extend = |frame: &Frame| {
            hash = hash::combine(hash, key_of(frame));
            hash
        };
        let runs: Vec<u64> = frames.iter().map(&mut extend).collect();
        for (index, run) in runs.iter().enumerate().rev() {
            let bytes = self.waiting.entry(*run).or_default();
            *bytes = bytes.saturating_add(weight);
            if *bytes >= entry_bytes {
                return index + 1;
            }
        }
        0
    }

    fn forget_lighter_half(&mut self) {
        let mut weights: Vec<u64> = self.waiting.values().copied().collect();
        let middle = weights.len() / 2;
        let median = *weights.select_nth_unstable(middle).1;
        self.waiting.retain(|_, bytes| *bytes > median);
    }
}
