//! The limit on waiting for outputs where the program must not hang: in a panic, an exit or a drop.
//!
//! It limits a stall, and not the wait. An output that keeps making progress, such as a large ring on its
//! way to the disk, has only so much to write, and gets the time that it needs.

use super::channel::Channel;
use crate::os;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

const LIMIT_NANOS: u64 = 2_000_000_000;
/// An output that had been stuck for this long when some wait ran out is not waited for again,
/// until it moves. So a program that drops several stalled recordings waits only for the first.
const STALLED_NANOS: u64 = 1_000_000_000;

/// When a wait last ran out, on any thread.
static LAST_TIMEOUT: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// All the stalls of one panic share the limit: that of the hook, and those of the unwinding.
    static STALLED_IN_PANIC: Cell<u64> = const { Cell::new(0) };
}

/// One wait, for any number of outputs. Its times are those of [`os::boot_time`].
pub struct Deadline {
    started: u64,
    limit_nanos: u64,
    /// Since when the output that was last asked about has not moved.
    quiet_since: Cell<u64>,
    longest_stall_nanos: Cell<u64>,
}

impl Deadline {
    pub fn start() -> Self {
        let used = if std::thread::panicking() { STALLED_IN_PANIC.get() } else { 0 };
        let started = os::boot_time();
        Self {
            started,
            limit_nanos: LIMIT_NANOS.saturating_sub(used),
            quiet_since: Cell::new(started),
            longest_stall_nanos: Cell::new(0),
        }
    }

    pub fn for_new_panic() -> Self {
        STALLED_IN_PANIC.set(0);
        Self::start()
    }

    /// For waiting on something that shows no progress, such as a lock.
    pub fn has_passed(&self) -> bool {
        os::boot_time() - self.started >= self.limit_nanos
    }

    /// How much longer this channel's output may be waited for, unless it moves meanwhile.
    pub fn left_for(&self, channel: &Channel) -> Duration {
        let last_progress = channel.tally.progress.last();
        if last_progress + STALLED_NANOS < LAST_TIMEOUT.load(Relaxed) {
            return Duration::ZERO;
        }
        self.quiet_since.set(last_progress.max(self.started));
        Duration::from_nanos(self.limit_nanos.saturating_sub(self.measure_stall()))
    }

    fn measure_stall(&self) -> u64 {
        let stall = os::boot_time().saturating_sub(self.quiet_since.get());
        self.longest_stall_nanos.set(self.longest_stall_nanos.get().max(stall));
        stall
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        self.measure_stall();
        let stall = self.longest_stall_nanos.get();
        STALLED_IN_PANIC.set(STALLED_IN_PANIC.get() + stall);
        if stall >= self.limit_nanos {
            LAST_TIMEOUT.store(os::boot_time(), Relaxed);
        }
    }
}
