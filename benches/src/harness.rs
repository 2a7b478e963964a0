//! Times one case, in its own process.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::path::PathBuf;
use std::time::Instant;

/// Iterations before the timing starts, so that names are known and clocks calibrated.
pub const WARM_UP: u64 = 1_000;
pub const TEXT: &str = "sixteen bytes ok";

#[derive(Clone, Copy)]
pub struct Case {
    /// `work: who`.
    pub name: &'static str,
    pub iterations: u64,
    /// The track events that each iteration must leave in the files.
    pub events: u64,
    pub run: fn(&mut Run),
}

pub fn case(name: &'static str, events: u64, run: fn(&mut Run)) -> Case {
    Case { name, iterations: 1_000_000, events, run }
}

impl Case {
    pub fn times(self, iterations: u64) -> Self {
        Self { iterations, ..self }
    }
}

/// Prints its figures when it is dropped, which must be after the trace is on disk.
pub struct Run {
    folder: PathBuf,
    pub iterations: u64,
    started: Instant,
    caller_seconds: f64,
    allocations: u64,
}

impl Run {
    pub fn new(folder: PathBuf, iterations: u64) -> Self {
        Self { folder, iterations, started: Instant::now(), caller_seconds: 0.0, allocations: 0 }
    }

    pub fn path(&self) -> PathBuf {
        self.folder.join("bench.perfetto-trace")
    }

    pub fn time(&mut self, mut work: impl FnMut(u64)) {
        repeat(0..WARM_UP, &mut work);
        let allocations = ALLOCATIONS.get();
        self.started = Instant::now();
        repeat(WARM_UP..WARM_UP + self.iterations, &mut work);
        self.caller_seconds = self.started.elapsed().as_secs_f64();
        self.allocations = ALLOCATIONS.get() - allocations;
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
        let each = |total: f64| total / self.iterations as f64;
        let on_disk = each(self.started.elapsed().as_secs_f64() * 1e9);
        let (caller, allocations) =
            (each(self.caller_seconds * 1e9), each(self.allocations as f64));
        println!("{caller} {on_disk} {allocations} {}", peak_mib());
    }
}

/// This process's largest resident size so far.
pub fn peak_mib() -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak_kib = status.split("VmHWM:").nth(1).and_then(|rest| rest.split_whitespace().next());
    peak_kib.map_or(f64::NAN, |kib| kib.parse::<f64>().unwrap() / 1024.0)
}

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn counted<T>(result: T) -> T {
    ALLOCATIONS.set(ALLOCATIONS.get() + 1);
    result
}

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        counted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        counted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        unsafe { System.dealloc(memory, layout) }
    }
}
