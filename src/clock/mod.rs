//! The one clock: the system's boot time, read through the CPU's counter where that is safe.
//!
//! All threads turn ticks into time with the same [`Segment`], so they are in step. Each keeps a
//! copy, and fetches the next when that runs out. A recording's thread plans the next
//! one in advance. Without that, the first thread that needs it measures it.
//!
//! Where another copy of the library records, this one [follows](follow) that copy's clock. Its threads then
//! have no segment, so each reading misses, and the miss asks the other copy.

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

/// A reading of the counter that gave no time. On a thread that has no segment, it is the tick itself.
#[derive(Clone, Copy)]
pub struct Missed(pub u64);

/// The clock of the copy that this one follows, which is given the tick.
static FOLLOWED: os::Callback<extern "C" fn(u64) -> u64> = os::Callback::new();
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
pub fn by_counter() -> Result<NonZeroU64, Missed> {
    by_tick(counter::read())
}

/// As [`by_counter`], for a reading that the calling thread has just taken. Any other number misses.
#[inline(always)]
pub fn by_tick(tick: u64) -> Result<NonZeroU64, Missed> {
    os::with_local(
        &CLOCK,
        #[inline(always)]
        |clock| {
            let segment = clock.segment.get();
            // To keep the tick itself for a miss would cost every event an instruction.
            let time = segment.time_at(tick).ok_or(Missed(segment.ticks_until(tick)))?;
            if time <= clock.last.get() {
                os::cold_path();
                return Err(Missed(0));
            }
            clock.last.set(time);
            #[expect(unsafe_code, reason = "a test here would be one more for every event")]
            // SAFETY: it is above an earlier reading.
            Ok(unsafe { NonZeroU64::new_unchecked(time) })
        },
    )
}

/// For when the segment has run out, there is no counter, or that has not moved on.
#[cold]
#[inline(never)]
pub fn by_any_means(Missed(tick): Missed) -> NonZeroU64 {
    os::with_local(&CLOCK, |clock| {
        let time = match FOLLOWED.get() {
            Some(time_at) => time_at(tick),
            None => (clock.segment.get().time_at(counter::read()))
                .unwrap_or_else(|| outside_segment(clock)),
        };
        let after_last =
            NonZeroU64::MIN.saturating_add(clock.last.get().max(time.saturating_sub(1)));
        clock.last.set(after_last.get());
        after_last
    })
}

/// As [`now_unordered`], for a reading of the counter that another copy has taken on this thread.
#[inline(always)]
pub fn at_tick(tick: u64) -> NonZeroU64 {
    by_tick(tick).unwrap_or_else(by_any_means)
}

/// Whether the calling thread has not read the clock since it got this time.
#[inline(always)]
pub fn is_latest(time: NonZeroU64) -> bool {
    os::with_local(&CLOCK, |clock| clock.last.get() == time.get())
}

/// From now on the time is what another copy's [`at_tick`] says.
pub fn follow(at_tick: extern "C" fn(u64) -> u64) {
    FOLLOWED.set(at_tick);
}

/// For a thread that may have read the clock before this copy began to follow another.
pub fn forget_segment() {
    CLOCK.with(|clock| clock.segment.set(Segment::EMPTY));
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
