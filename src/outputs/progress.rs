//! When an output last got something done. An exit or a panic waits for one that is moving, however long
//! it takes, and gives up on one that has stalled.

use crate::os;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};

static LAST_OF_ANY_OUTPUT: AtomicU64 = AtomicU64::new(0);

/// When any output last moved. A signal handler may ask.
#[cfg(unix)]
pub fn last_of_any_output() -> u64 {
    LAST_OF_ANY_OUTPUT.load(Relaxed)
}

/// Its times are those of [`os::boot_time`].
#[derive(Default)]
pub struct Progress {
    of_sink: AtomicU64,
    of_dumps: AtomicU64,
    unfinished_dumps: AtomicU32,
}

/// For so long, work that cannot report its progress is taken to be moving.
const TRUSTED_NANOS: u64 = 10_000_000_000;

fn stamp(place: &AtomicU64, time: u64) {
    place.store(time, Relaxed);
    LAST_OF_ANY_OUTPUT.store(time, Relaxed);
}

impl Progress {
    /// The sink has taken something, or has nothing to do.
    pub fn note(&self) {
        stamp(&self.of_sink, os::boot_time());
    }

    /// Runs work of the drain's that waits for no output, but may take seconds in one step.
    #[allow(dead_code, reason = "only an optional feature has such work")]
    pub fn trust(&self, work: impl FnOnce()) {
        stamp(&self.of_sink, os::boot_time() + TRUSTED_NANOS);
        work();
        self.note();
    }

    pub fn note_in_dump(&self) {
        stamp(&self.of_dumps, os::boot_time());
    }

    pub fn begin_dump(&self) {
        if !self.is_dumping() {
            self.note_in_dump();
        }
        self.unfinished_dumps.fetch_add(1, SeqCst);
    }

    pub fn end_dump(&self) {
        self.note();
        self.note_in_dump();
        self.unfinished_dumps.fetch_sub(1, SeqCst);
    }

    pub fn is_dumping(&self) -> bool {
        self.unfinished_dumps.load(SeqCst) > 0
    }

    /// A ring takes events even while its disk has stalled, so during a dump only the dump counts.
    pub fn last(&self) -> u64 {
        if self.is_dumping() { self.of_dumps.load(Relaxed) } else { self.of_sink.load(Relaxed) }
    }
}
