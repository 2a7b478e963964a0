//! Turns counter ticks into the system's nanoseconds. Pure arithmetic: callers read the clocks.

/// Anchors closer than this are too noisy to give a rate.
const MIN_BASELINE_NANOS: u64 = 500_000;
/// Bounds the drift from a change of rate (NTP allows 0.1%), and the wrong time after a suspend.
const MAX_SEGMENT_NANOS: u64 = 8_000_000;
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

    #[inline]
    pub fn time_at(self, tick: u64) -> Option<u64> {
        let elapsed = tick.wrapping_sub(self.first_tick);
        (elapsed < self.ticks).then(|| self.after(elapsed))
    }

    /// Cannot overflow: the product is at most `MAX_SEGMENT_NANOS << FRACTION_BITS`.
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
}

impl Calibration {
    pub fn segment(&self) -> Segment {
        self.segment
    }

    /// The time at `tick`, which is now. Calls `measure` only outside the current segment.
    pub fn time_at(&mut self, tick: u64, measure: impl FnOnce() -> Anchor) -> u64 {
        self.segment.time_at(tick).unwrap_or_else(|| self.advance(measure()))
    }

    /// Starts a segment if the last two rates agree. Until then the system's time stands.
    fn advance(&mut self, now: Anchor) -> u64 {
        // No thread can have seen a later time than this.
        let reached = self.segment.after(self.segment.ticks);
        let lead = reached.saturating_sub(now.nanos);
        let before = *self.anchor.get_or_insert(now);
        let baseline = now.nanos.saturating_sub(before.nanos);
        let length = baseline.min(MAX_SEGMENT_NANOS);
        // With a larger lead the segment cannot have run out yet: the counter jumped.
        if baseline < MIN_BASELINE_NANOS || lead > length / RATE_TOLERANCE {
            return now.nanos;
        }

        let ticks = now.ticks.wrapping_sub(before.ticks).max(1);
        let rate = (u128::from(baseline) << FRACTION_BITS) / u128::from(ticks);
        let rate = u64::try_from(rate).unwrap_or(0);
        let is_steady = rate.abs_diff(self.rate) < rate / RATE_TOLERANCE;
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
            }
        }

        /// Reads the clock every 20 µs, and returns the worst error and the worst step back.
        fn run(&mut self, millis: u64) -> (u64, u64) {
            let (mut error, mut step_back, mut last) = (0, 0, 0_u64);
            for _ in 0..millis * 50 {
                self.nanos += 20_000;
                self.ticks += 20_000.0 * self.ticks_per_nano;
                let ticks = self.ticks as u64;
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
