//! The one clock: the system's boot time, read through the CPU's counter where that is safe.
//!
//! All threads turn ticks into time with the same [`Segment`], so they are in step. Each keeps a
//! copy, and fetches the next when that runs out. A recording's thread plans the next
//! one in advance. Without that, the first thread that needs it measures it.

mod calibration;
mod counter;
pub mod offsets;

pub use counter::wait_for_earlier_loads;

use crate::os::{self, PerProcess};
use calibration::{Anchor, Calibration, Segment};
use std::cell::Cell;
use std::num::NonZeroU64;

struct ThreadClock {
    segment: Cell<Segment>,
    last: Cell<u64>,
}

static CALIBRATION: PerProcess<Calibration> = PerProcess::new();

thread_local! {
    static CLOCK: ThreadClock =
        const { ThreadClock { segment: Cell::new(Segment::EMPTY), last: Cell::new(0) } };
}

/// The time on the trace's clock, in nanoseconds.
///
/// On Linux that is `CLOCK_BOOTTIME`, which all processes share. Each reading on a thread is later
/// than the one before. Save one to give an event its time afterwards.
///
/// ```
/// let started = trackevent::now();
/// assert!(trackevent::now() > started);
/// ```
#[inline]
pub fn now() -> u64 {
    counter::wait_for_earlier_loads();
    now_unordered().get()
}

/// As [`now`], but the CPU may take the reading a little early: before it has seen another
/// thread's message, for instance.
#[inline(always)]
pub fn now_unordered() -> NonZeroU64 {
    os::with_local(
        &CLOCK,
        #[inline(always)]
        |clock| {
            let time = match clock.segment.get().time_at(counter::read()) {
                Some(time) => time,
                None => outside_segment(clock),
            };
            let time = time.max(clock.last.get() + 1);
            clock.last.set(time);
            #[expect(unsafe_code, reason = "a test here would be one more for every event")]
            // SAFETY: it is above the last reading, and 2^64 nanoseconds take 584 years.
            unsafe {
                NonZeroU64::new_unchecked(time)
            }
        },
    )
}

#[cold]
#[inline(never)]
fn outside_segment(clock: &ThreadClock) -> u64 {
    if !counter::is_trusted() {
        return os::boot_time();
    }
    let time = CALIBRATION.try_with(|calibration| {
        let time = calibration.time_at(counter::read(), anchor);
        clock.segment.set(calibration.segment());
        time
    });
    time.unwrap_or_else(os::boot_time)
}

/// Call this every 50 ms, and no other thread has to measure.
#[cfg(feature = "record")]
pub fn plan_ahead() {
    if counter::is_trusted() {
        CALIBRATION.try_with(|calibration| calibration.plan(anchor()));
    }
}

/// Reads both clocks at as nearly one moment as a few tries allow.
fn anchor() -> Anchor {
    let (ticks, nanos, _) = calibration::tightest(counter::read_ordered, os::boot_time);
    Anchor { ticks, nanos }
}
