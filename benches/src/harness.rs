//! Times one case, in its own process.

use crate::allocations;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Instant;

pub const TEXT: &str = "sixteen bytes ok";

#[derive(Clone)]
pub struct Case {
    /// `work: who`.
    pub name: String,
    pub iterations: u64,
    /// Iterations before the timing starts, so that names are known and clocks calibrated.
    pub warm_up: u64,
    /// The track events that each iteration must leave in the files, at least.
    pub events: u64,
    pub run: Rc<dyn Fn(&mut Run)>,
}

pub fn case(name: impl Into<String>, events: u64, run: impl Fn(&mut Run) + 'static) -> Case {
    Case { name: name.into(), iterations: 1_000_000, warm_up: 1_000, events, run: Rc::new(run) }
}

impl Case {
    pub fn times(self, iterations: u64) -> Self {
        Self { iterations, ..self }
    }

    pub fn warm_up(self, warm_up: u64) -> Self {
        Self { warm_up, ..self }
    }
}

/// Prints each figure as a line of its name and value. The last come when it is dropped, which must
/// be after the trace is on disk.
pub struct Run {
    folder: PathBuf,
    pub iterations: u64,
    pub warm_up: u64,
    started: Option<Instant>,
}

impl Run {
    pub fn new(folder: PathBuf, case: &Case) -> Self {
        Self { folder, iterations: case.iterations, warm_up: case.warm_up, started: None }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join("bench.perfetto-trace")
    }

    /// Times all the iterations together.
    pub fn time(&mut self, mut work: impl FnMut(u64)) {
        repeat(0..self.warm_up, &mut work);
        let (allocations, started) = (allocations::count(), *self.started.insert(Instant::now()));
        repeat(self.warm_up..self.warm_up + self.iterations, &mut work);
        let (nanos, allocations) =
            (started.elapsed().as_nanos(), allocations::count() - allocations);
        report("caller", nanos as f64 / self.iterations as f64);
        report("allocations", allocations as f64 / self.iterations as f64);
    }
}

#[inline(never)]
fn repeat(range: std::ops::Range<u64>, work: &mut impl FnMut(u64)) {
    for index in range {
        work(index);
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        if let Some(started) = self.started {
            report("on disk", started.elapsed().as_nanos() as f64 / self.iterations as f64);
            report("peak", peak_mib());
        }
    }
}

pub fn report(figure: &str, value: f64) {
    println!("{figure}={value}");
}

/// This process's largest resident size so far.
pub fn peak_mib() -> f64 {
    status_kib("VmHWM:") / 1024.0
}

pub fn status_kib(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.split(field).nth(1).unwrap().split_whitespace().next().unwrap().parse().unwrap()
}

/// Holds this thread, and those that it starts, to the core that it is on.
pub fn hold_to_one_core() {
    // SAFETY: the set is initialized, and is as long as the call is told.
    unsafe {
        let mut cores = std::mem::zeroed();
        libc::CPU_SET(libc::sched_getcpu() as usize, &mut cores);
        assert_eq!(libc::sched_setaffinity(0, size_of_val(&cores), &cores), 0);
    }
}
