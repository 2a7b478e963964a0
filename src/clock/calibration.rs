//! Turns counter ticks into the system's nanoseconds. Pure arithmetic: callers read the clocks.

/// Anchors closer than this are too noisy to give a rate.
const MIN_BASELINE_NANOS: u64 = 500_000;
/// Bounds the drift from a change of rate (NTP allows 0.1%), and the wrong time after a suspend.
const MAX_SEGMENT_NANOS: u64 = 8_000_000;
/// How far ahead a recording's thread plans the mapping. This bounds the same two.
const PLANNED_NANOS: u64 = 80_000_000;
/// Rates that differ by more than one part in this many mean that a clock jumped.
const RATE_TOLERANCE: u64 = 256;
/// A rate is nanoseconds per tick, as a fixed-point number.
const FRACTION_BITS: u32 = 32;

/// Both clocks at one moment.
#[derive(Clone, Copy, Debug)]
pub struct Anchor {
    pub ticks: u64,
    pub nanos: u64,
}

/// A straight piece of the mapping.
#[derive(Clone, Copy, Debug, Default)]
pub struct Segment {
    first_tick: u64,
    ticks: u64,
    first_nanos: u64,
    rate: u64,
}

impl Segment {
    pub const EMPTY: Self = Self { first_tick: 0, ticks: 0, first_nanos: 0, rate: 0 };

    #[inline(always)]
    pub fn time_at(self, tick: u64) -> Option<u64> {
        let elapsed = self.ticks_until(tick);
        if elapsed >= self.ticks {
            return None;
        }
        Some(self.after(elapsed))
    }

    #[inline(always)]
    pub fn ticks_until(self, tick: u64) -> u64 {
        tick.wrapping_sub(self.first_tick)
    }

    /// The first tick after it, and that tick's time.
    fn end(self) -> (u64, u64) {
        (self.first_tick.wrapping_add(self.ticks), self.after(self.ticks))
    }

    /// Cannot overflow: the product is about `PLANNED_NANOS << FRACTION_BITS`.
    #[inline]
    fn after(self, elapsed: u64) -> u64 {
        self.first_nanos + ((elapsed * self.rate) >> FRACTION_BITS)
    }
}

#[derive(Debug, Default)]
pub struct Calibration {
    anchor: Option<Anchor>,
    rate: u64,
    segment: Segment,
    /// Starts where `segment` ends.
    planned: Option<Segment>,
    last_plan: Option<Anchor>,
}

impl Calibration {
    pub fn segment(&self) -> Segment {
        self.segment
    }

    /// The time at `tick`, which is now. Calls `measure` only outside the current segment.
    pub fn time_at(&mut self, tick: u64, measure: impl FnOnce() -> Anchor) -> u64 {
        if self.segment.time_at(tick).is_none() {
            self.segment = self.planned.take().unwrap_or(self.segment);
        }
        self.segment.time_at(tick).unwrap_or_else(|| self.advance(measure()))
    }

    /// Adds a long segment after the current one, so that threads can go on without measuring.
    /// Threads may be using the current one, which therefore stays as it is.
    pub fn plan(&mut self, now: Anchor) {
        let time = self.time_at(now.ticks, || now);
        let before = *self.last_plan.get_or_insert(now);
        // A rate from anchors that are close together is too noisy to look this far ahead.
        if self.planned.is_some() || now.nanos < before.nanos + PLANNED_NANOS / 4 {
            return;
        }
        self.last_plan = Some(now);
        let rate = rate(before, now);
        // If a clock has jumped, the segment has to run out, and `advance` starts over.
        if self.segment.time_at(now.ticks).is_none()
            || !self.is_steady(rate)
            || time.abs_diff(now.nanos) > PLANNED_NANOS / RATE_TOLERANCE
        {
            return;
        }
        let (first_tick, first_nanos) = self.segment.end();
        let last_tick = now.ticks.wrapping_add((PLANNED_NANOS << FRACTION_BITS) / rate);
        let nanos = (now.nanos + PLANNED_NANOS).saturating_sub(first_nanos);
        if nanos >= MAX_SEGMENT_NANOS {
            // Aiming at the system's time works off any error so far.
            let ticks = last_tick.wrapping_sub(first_tick).max(1);
            let slope = (nanos << FRACTION_BITS) / ticks;
            self.planned = Some(Segment { first_tick, ticks, first_nanos, rate: slope });
            (self.anchor, self.rate) = (Some(now), rate);
        }
    }

    fn is_steady(&self, rate: u64) -> bool {
        rate.abs_diff(self.rate) < rate / RATE_TOLERANCE
    }

    /// Starts a segment if the last two rates agree. Until then the system's time stands.
    fn advance(&mut self, now: Anchor) -> u64 {
        // No thread can have seen a later time than this.
        let (_, reached) = self.segment.end();
        let lead = reached.saturating_sub(now.nanos);
        let before = *self.anchor.get_or_insert(now);
        let baseline = now.nanos.saturating_sub(before.nanos);
        let length = baseline.min(MAX_SEGMENT_NANOS);
        // With a larger lead the segment cannot have run out yet: the counter jumped.
        if baseline < MIN_BASELINE_NANOS || lead > length / RATE_TOLERANCE {
            return now.nanos;
        }

        let rate = rate(before, now);
        let is_steady = self.is_steady(rate);
        (self.anchor, self.rate) = (Some(now), rate);
        if !is_steady {
            return now.nanos;
        }
        // A lead is worked off by running slow until the segment's end.
        let ticks = ((2 * length).min(MAX_SEGMENT_NANOS) << FRACTION_BITS) / rate;
        let rate = rate - (lead << FRACTION_BITS) / ticks.max(1);
        self.segment =
            Segment { first_tick: now.ticks, ticks, first_nanos: reached.max(now.nanos), rate };
        self.segment.first_nanos
    }
}

/// Zero if the counter has all but stood still.
fn rate(from: Anchor, to: Anchor) -> u64 {
    let (nanos, ticks) = (to.nanos.saturating_sub(from.nanos), to.ticks.wrapping_sub(from.ticks));
    u64::try_from((u128::from(nanos) << FRACTION_BITS) / u128::from(ticks.max(1))).unwrap_or(0)
}

/// Reads `inner` between two readings of `outer`, a few times over, since any try may be
/// interrupted. Of the shortest, returns the middle of `outer`, `inner`, and the width.
pub fn tightest<T>(outer: impl Fn() -> u64, inner: impl Fn() -> T) -> (u64, T, u64) {
    let attempt = || {
        let (before, value, after) = (outer(), inner(), outer());
        (before.midpoint(after), value, after.abs_diff(before))
    };
    (0..2).fold(attempt(), |best, _| std::cmp::min_by_key(best, attempt(), |read| read.2))
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Machine {
        calibration: Calibration,
        ticks: f64,
        nanos: u64,
        ticks_per_nano: f64,
        noise: fastrand::Rng,
        measurements: u64,
        /// Whether a recording's thread plans ahead, every 50 ms.
        is_recording: bool,
    }

    impl Machine {
        fn new() -> Self {
            Self {
                calibration: Calibration::default(),
                ticks: 5e12,
                nanos: 1_000_000_000,
                ticks_per_nano: 2.9,
                noise: fastrand::Rng::with_seed(1),
                measurements: 0,
                is_recording: false,
            }
        }

        /// Reads the clock every 20 µs, and returns the worst error and the worst step back.
        fn run(&mut self, millis: u64) -> (u64, u64) {
            let (mut error, mut step_back, mut last) = (0, 0, 0_u64);
            for _ in 0..millis * 50 {
                self.nanos += 20_000;
                self.ticks += 20_000.0 * self.ticks_per_nano;
                let ticks = self.ticks as u64;
                if self.is_recording && self.nanos.is_multiple_of(50_000_000) {
                    self.calibration
                        .plan(Anchor { ticks, nanos: self.nanos + self.noise.u64(..60) });
                }
                let time = self.calibration.time_at(ticks, || {
                    self.measurements += 1;
                    Anchor { ticks, nanos: self.nanos + self.noise.u64(..60) }
                });
                error = error.max(time.abs_diff(self.nanos));
                step_back = step_back.max(last.saturating_sub(time));
                last = time;
            }
            (error, step_back)
        }

        fn assert_follows_by_counter(&mut self) {
            self.measurements = 0;
            let (error, step_back) = self.run(1_000);
            assert!(error < 500 && step_back == 0, "off by {error}, back by {step_back}");
            assert!(self.measurements < 250, "{} measurements", self.measurements);
        }
    }

    #[test]
    fn is_right_from_the_first_reading_and_after_a_minute() {
        let mut machine = Machine::new();
        for _ in 0..60 {
            machine.assert_follows_by_counter();
        }
    }

    #[test]
    fn threads_measure_nothing_while_a_recording_plans_ahead() {
        let mut machine = Machine { is_recording: true, ..Machine::new() };
        machine.run(110);
        for _ in 0..10 {
            machine.assert_follows_by_counter();
            assert_eq!(machine.measurements, 0);
        }
        for parts_per_million in [500.0, -500.0, 0.0] {
            machine.ticks_per_nano = 2.9 * (1.0 + parts_per_million / 1e6);
            let (error, step_back) = machine.run(203);
            assert!(error < 130_000 && step_back == 0, "off by {error}, back by {step_back}");
        }
    }

    #[test]
    fn a_planned_clock_is_right_within_100_ms_of_a_suspend() {
        const HOUR: u64 = 3_600_000_000_000;
        let counters: [fn(f64) -> f64; 3] = [|t| t, |_| 0.0, |t| t + 2.9 * HOUR as f64];
        for counter_after in counters {
            for millis_before in [200, 201, 225, 249] {
                let mut machine = Machine { is_recording: true, ..Machine::new() };
                machine.run(millis_before);
                machine.nanos += HOUR;
                machine.ticks = counter_after(machine.ticks);
                assert_eq!(machine.run(100).1, 0);
                machine.assert_follows_by_counter();
            }
        }
    }

    #[test]
    fn follows_the_largest_slew_that_ntp_makes() {
        let mut machine = Machine::new();
        for parts_per_million in [0.0, 500.0, -500.0, 500.0, 0.0] {
            machine.ticks_per_nano = 2.9 * (1.0 + parts_per_million / 1e6);
            let (error, step_back) = machine.run(203);
            assert!(error < 10_000 && step_back == 0, "off by {error}, back by {step_back}");
        }
    }

    #[test]
    fn is_right_soon_after_any_kind_of_suspend() {
        const HOUR: u64 = 3_600_000_000_000;
        let counters: [fn(f64) -> f64; 3] = [|t| t, |_| 0.0, |t| t + 2.9 * HOUR as f64];
        for counter_after in counters {
            for millis_before in [0, 1, 2, 100] {
                let mut machine = Machine::new();
                machine.run(millis_before);
                machine.nanos += HOUR;
                machine.ticks = counter_after(machine.ticks);
                assert_eq!(machine.run(10).1, 0);
                machine.assert_follows_by_counter();
            }
        }
    }

    #[test]
    fn a_jump_of_the_counter_alone_does_not_move_the_time() {
        for jump in [-1e12, -1e8, 1e8, 1e15] {
            let mut machine = Machine::new();
            machine.run(101);
            machine.ticks += jump;
            assert!(machine.run(20).0 < 500);
            machine.assert_follows_by_counter();
        }
    }
}
