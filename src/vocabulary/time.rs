//! Times that a caller gives, on our clock or another.

use crate::clock::offsets;
use std::collections::VecDeque;
use std::time::{Instant, SystemTime};

/// A time for an event: a `u64` of nanoseconds as [`now`](crate::now) gives, an [`Instant`], a
/// [`SystemTime`], or a [`Timestamp`] from another clock.
///
/// It must fall between the clock's zero (on Linux, boot) and `i64::MAX`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a time",
    note = "give a `u64` of nanoseconds, an `Instant`, a `SystemTime` or a `Timestamp`"
)]
pub trait Time: sealed::Sealed {}

pub(crate) mod sealed {
    pub trait Sealed {
        fn timestamp(self) -> super::Timestamp;
    }
}
use sealed::Sealed;

macro_rules! times {
    ($($type:ty => $nanos:expr,)+) => {$(
        impl Time for $type {}
        impl Sealed for $type {
            #[inline]
            fn timestamp(self) -> Timestamp {
                Timestamp($nanos(self))
            }
        }
    )+};
}

times! {
    u64 => i128::from,
    Instant => offsets::from_instant,
    SystemTime => offsets::from_system_time,
    Timestamp => |time: Timestamp| time.0,
}

/// A reading of another clock, converted to the trace's. [`Clock::at`] makes one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Timestamp(pub(crate) i128);

impl Timestamp {
    /// Converts a reading of `CLOCK_MONOTONIC`, as drivers and the kernel report them.
    ///
    /// ```
    /// let vblank = trackevent::Timestamp::monotonic(81_000_000_000);
    /// ```
    #[cfg(unix)]
    pub fn monotonic(nanos: u64) -> Self {
        Self(offsets::from_monotonic(nanos))
    }

    /// `None` if Perfetto cannot hold the time.
    #[inline]
    pub(crate) fn nanos(self) -> Option<u64> {
        (0..=i64::MAX.into()).contains(&self.0).then_some(self.0 as u64)
    }
}

/// Another clock, such as a GPU's, tied to the trace's by sync points.
///
/// A reading between two sync points is interpolated, which cancels drift. Any other is counted
/// from the nearest point at the nominal rate. The newest 1,024 points are kept.
///
/// ```
/// use trackevent::Clock;
///
/// // At 1,000,000 ns the device's counter read 500. It should tick every 10 ns.
/// let mut gpu = Clock::new(500, 1_000_000).nanos_per_tick(10.0);
/// gpu.sync(1_500, 1_010_020); // It runs a little slow.
/// assert_eq!(gpu.at(1_000), Clock::new(0, 1_005_010).at(0));
/// ```
#[derive(Clone, Debug)]
pub struct Clock {
    /// Never empty, and sorted by ticks, which go on counting where the counter wraps.
    points: VecDeque<(i128, Timestamp)>,
    nanos_per_tick: f64,
    /// After how many ticks the counter wraps, if it does.
    period: Option<i128>,
}

impl Clock {
    const MAX_POINTS: usize = 1024;

    /// A clock that read `ticks` at `time`. Its ticks are nanoseconds, unless you say otherwise.
    pub fn new(ticks: u64, time: impl Time) -> Self {
        Self {
            points: [(ticks.into(), time.timestamp())].into(),
            nanos_per_tick: 1.0,
            period: None,
        }
    }

    /// Sets the nominal length of a tick, such as Vulkan's `timestampPeriod`.
    #[must_use]
    pub fn nanos_per_tick(mut self, nanos: f64) -> Self {
        self.nanos_per_tick = nanos;
        self
    }

    /// Says that the counter has this many bits, from 1 to 64, and then wraps to zero. Vulkan calls
    /// that `timestampValidBits`. Higher bits of a reading are ignored.
    ///
    /// A reading is taken to lie within half a turn of the newest sync point, so
    /// [`sync`](Self::sync) at least that often.
    ///
    /// ```
    /// use trackevent::Clock;
    ///
    /// let gpu = Clock::new(250, 1_000).counter_bits(8);
    /// assert_eq!(gpu.at(4), Clock::new(0, 1_010).at(0));
    /// ```
    #[must_use]
    pub fn counter_bits(mut self, bits: u32) -> Self {
        self.period = Some(1 << bits.clamp(1, 64));
        self
    }

    /// Says that the clock read `ticks` at `time`. If it went back, the points it passed are dropped.
    pub fn sync(&mut self, ticks: u64, time: impl Time) {
        // The time tells how many turns the counter has made since the last point.
        let (time, (last_ticks, last_time)) = (time.timestamp(), self.newest());
        let elapsed = time.0.saturating_sub(last_time.0) as f64 / self.nanos_per_tick;
        let ticks = self.unwrapped(ticks, last_ticks + i128::from(elapsed as i64));
        self.points.truncate(self.points.partition_point(|point| point.0 < ticks));
        if self.points.len() == Self::MAX_POINTS {
            self.points.pop_front();
        }
        self.points.push_back((ticks, time));
    }

    /// The moment at which the clock read `ticks`.
    pub fn at(&self, ticks: u64) -> Timestamp {
        let ticks = self.unwrapped(ticks, self.newest().0);
        let after = self.points.partition_point(|point| point.0 <= ticks);
        let (from_ticks, Timestamp(from)) = self.points[after.saturating_sub(1)];
        let elapsed = ticks - from_ticks;
        let rate = match self.points.get(after) {
            Some(&(to_ticks, Timestamp(to))) if after > 0 => {
                to.saturating_sub(from) as f64 / (to_ticks - from_ticks) as f64
            }
            _ => self.nanos_per_tick,
        };
        // Only the difference from 1 passes through a float, so a nanosecond clock stays exact.
        let correction = (elapsed as f64 * (rate - 1.0)).round() as i128;
        Timestamp(from.saturating_add(elapsed).saturating_add(correction))
    }

    fn newest(&self) -> (i128, Timestamp) {
        self.points[self.points.len() - 1]
    }

    /// Of all the counts that give this reading, the one that is closest to `near`.
    fn unwrapped(&self, reading: u64, near: i128) -> i128 {
        let Some(period) = self.period else { return reading.into() };
        let earliest = near - period / 2;
        earliest + (i128::from(reading) - earliest).rem_euclid(period)
    }
}
