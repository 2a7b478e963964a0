//! How far the system's other clocks are from ours.
//!
//! An offset stays fixed until its clock really jumps, so that one saved time always converts to
//! one value, and a range keeps its exact length.

use super::calibration::tightest;
use crate::os;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

const CHECK_EVERY_NANOS: u64 = 10_000_000;
const JUMP_NANOS: u64 = 100_000;

/// Call this before any site is enabled. It allocates, and an allocator may give its event an `Instant`.
pub fn prepare() {
    zero_instant();
}

/// An `Instant` does not tell its value, so all are counted from this one.
fn zero_instant() -> Instant {
    static ZERO: os::RaceCell<Instant> = os::RaceCell::new();
    *ZERO.get_or_init(Instant::now)
}

pub fn from_instant(instant: Instant) -> i128 {
    static OFFSET: Offset = Offset::new();
    let zero = zero_instant();
    let nanos = |instant: Instant| match instant.checked_duration_since(zero) {
        Some(after) => signed(after),
        None => -signed(zero - instant),
    };
    nanos(instant) + OFFSET.get(|| nanos(Instant::now()))
}

pub fn from_system_time(time: SystemTime) -> i128 {
    static OFFSET: Offset = Offset::new();
    let nanos = |time: SystemTime| match time.duration_since(UNIX_EPOCH) {
        Ok(after) => signed(after),
        Err(before) => -signed(before.duration()),
    };
    nanos(time) + OFFSET.get(|| nanos(SystemTime::now()))
}

#[cfg(unix)]
pub fn from_monotonic(nanos: u64) -> i128 {
    static OFFSET: Offset = Offset::new();
    i128::from(nanos) + OFFSET.get(|| os::monotonic_time().into())
}

fn signed(duration: Duration) -> i128 {
    duration.as_nanos() as i128
}

struct Offset {
    nanos: AtomicI64,
    next_check: AtomicU64,
}

impl Offset {
    const UNKNOWN: i64 = i64::MIN;

    const fn new() -> Self {
        Self { nanos: AtomicI64::new(Self::UNKNOWN), next_check: AtomicU64::new(0) }
    }

    fn get(&self, read_other: impl Fn() -> i128) -> i128 {
        let now = super::now_unordered().get();
        if now >= self.next_check.load(Ordering::Acquire) {
            let (ours, other, uncertainty) = tightest(os::boot_time, read_other);
            let measured = (i128::from(ours) - other) as i64;
            let _ = self.nanos.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |known| {
                (known.abs_diff(measured) > JUMP_NANOS + uncertainty).then_some(measured)
            });
            self.next_check.store(now + CHECK_EVERY_NANOS, Ordering::Release);
        }
        self.nanos.load(Ordering::Relaxed).into()
    }
}
