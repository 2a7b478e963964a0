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
    by_counter().unwrap_or_else(by_any_means)
}

/// As [`now_unordered`], if that takes no call: the thread's segment gives a time, and that is later
/// than its last reading.
#[inline(always)]
pub fn by_counter() -> Option<NonZeroU64> {
    let tick = counter::read();
    os::with_local(
        &CLOCK,
        #[inline(always)]
        |clock| {
            let time = clock.segment.get().time_at(tick)?;
            if time <= clock.last.get() {
                os::cold_path();
                return None;
            }
            clock.last.set(time);
            #[expect(unsafe_code, reason = "a test here would be one more for every event")]
            // SAFETY: it is above an earlier reading.
            Some(unsafe { NonZeroU64::new_unchecked(time) })
        },
    )
}

/// For when the segment has run out, there is no counter, or that has not moved on.
#[cold]
#[inline(never)]
pub fn by_any_means() -> NonZeroU64 {
    CLOCK.with(|clock| {
        let time = clock.segment.get().time_at(counter::read());
        let time = time.unwrap_or_else(|| outside_segment(clock));
        let after_last =
            NonZeroU64::MIN.saturating_add(clock.last.get().max(time.saturating_sub(1)));
        clock.last.set(after_last.get());
        after_last
    })
}

/// Fetches the next segment, and returns the time.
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
