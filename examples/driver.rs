//! A graphics driver, with a simulated GPU that stamps its work on a clock of its own.
//!
//! `TRACKEVENT=driver.perfetto-trace cargo run --example driver`
//!
//! With `--features system` and `TRACKEVENT_OUTPUT=system`, it joins a session of Perfetto's daemon.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::{Duration, Instant};
use trackevent::{Clock, Flow, Recording, Track, counter, function, slice};

/// Its counter ticks every 52 ns.
struct Gpu {
    powered_on: Instant,
    busy_until: u64,
}

impl Gpu {
    fn ticks(&self) -> u64 {
        self.powered_on.elapsed().as_nanos() as u64 / 52
    }

    fn execute(&mut self, draws: u64) -> Range<u64> {
        let start = self.busy_until.max(self.ticks()) + 2_000;
        self.busy_until = start + 400 * draws;
        start..self.busy_until
    }
}

struct Queue {
    gpu: Gpu,
    clock: Clock,
    track: Track,
    in_flight: VecDeque<(Flow, Range<u64>)>,
}

impl Queue {
    fn submit(&mut self, draws: u64) {
        let flow = Flow::new();
        function!(flow: flow, draws);
        self.in_flight.push_back((flow, self.gpu.execute(draws)));
        counter!("batches in flight", self.in_flight.len());
    }

    fn wait_idle(&mut self) {
        function!();
        while let Some((flow, ticks)) = self.in_flight.pop_front() {
            while self.gpu.ticks() < ticks.end {
                std::thread::sleep(Duration::from_micros(100));
            }
            // With a sync point on each side of the work, the GPU's drift cancels out.
            self.clock.sync(self.gpu.ticks(), trackevent::now());
            let times = self.clock.at(ticks.start)..self.clock.at(ticks.end);
            slice!(track: &self.track, flow_end: flow, "render pass", times);
            counter!("batches in flight", self.in_flight.len());
        }
    }
}

fn main() -> trackevent::Result<()> {
    let recording = Recording::from_env()?;
    recording.wait_for_session(Duration::from_secs(2));
    let gpu = Gpu { powered_on: Instant::now(), busy_until: 0 };
    let clock = Clock::new(0, gpu.powered_on).nanos_per_tick(52.0);
    let mut queue = Queue { gpu, clock, track: Track::new("GPU"), in_flight: VecDeque::new() };
    for _frame in 0..3 {
        queue.submit(40);
        queue.submit(25);
        queue.wait_idle();
    }
    Ok(())
}
