//! The limit on waiting for outputs where the program must not hang: in a panic, an exit or a drop.

use super::channel::Channel;
use crate::clock;
use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const LIMIT: Duration = Duration::from_secs(2);
/// An output that had been stuck for this long when some wait ran out is not waited for again,
/// until it moves. So a program that drops several stalled recordings waits only for the first.
const STALLED_NANOS: u64 = 1_000_000_000;

/// When a wait last ran out, on any thread.
static LAST_TIMEOUT: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// All the waits of one panic share the limit: that of the hook, and those of the unwinding.
    static WAITED_IN_PANIC: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// One wait, for any number of outputs.
pub struct Deadline {
    started: Instant,
    limit: Duration,
}

impl Deadline {
    pub fn start() -> Self {
        let used = if std::thread::panicking() { WAITED_IN_PANIC.get() } else { Duration::ZERO };
        Self { started: Instant::now(), limit: LIMIT.saturating_sub(used) }
    }

    pub fn for_new_panic() -> Self {
        WAITED_IN_PANIC.set(Duration::ZERO);
        Self::start()
    }

    pub fn has_passed(&self) -> bool {
        self.started.elapsed() >= self.limit
    }

    /// How much longer this channel's output may be waited for.
    pub fn left_for(&self, channel: &Channel) -> Duration {
        let has_stalled =
            channel.last_visit.load(Relaxed) + STALLED_NANOS < LAST_TIMEOUT.load(Relaxed);
        if has_stalled { Duration::ZERO } else { self.limit.saturating_sub(self.started.elapsed()) }
    }
}

impl Drop for Deadline {
    fn drop(&mut self) {
        let waited = self.started.elapsed();
        WAITED_IN_PANIC.set(WAITED_IN_PANIC.get() + waited);
        if waited >= self.limit {
            LAST_TIMEOUT.store(clock::now(), Relaxed);
        }
    }
}
