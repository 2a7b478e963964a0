//! Memory stays bounded, and known events allocate nothing.
#![allow(unsafe_code, reason = "a counting allocator")]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::io::sink;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use support::turn;
use trackevent::*;

static LIVE: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);
thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: every call goes to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        PEAK.fetch_max(LIVE.fetch_add(layout.size(), Relaxed) + layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        LIVE.fetch_sub(layout.size(), Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[track_caller]
fn assert_peak_below(mib: usize, work: impl FnOnce()) {
    let (_turn, before) = (turn(), LIVE.load(Relaxed));
    PEAK.store(before, Relaxed);
    work();
    let growth = PEAK.load(Relaxed) - before;
    assert!(growth < mib << 20, "it grew by {growth} bytes");
}

#[test]
fn the_writer_allocates_nothing_for_known_strings() {
    let (_turn, gpu, depth) = (turn(), Track::new("GPU"), Counter::new("depth"));
    let mut trace = TraceWriter::new(sink());
    let mut round = |index: u64| {
        trace
            .begin("io", "load")
            .arg("path", "a.txt")
            .arg("shown", display(1))
            .flow(Flow::new())
            .emit()
            .unwrap();
        trace.end().emit().unwrap();
        trace.slice("gpu", "draw", 10 * index..10 * index + 5).on(&gpu).emit().unwrap();
        trace.counter(&depth, index).emit().unwrap();
    };
    (0..5_000).for_each(&mut round);
    let before = ALLOCATIONS.get();
    (5_000..20_000).for_each(&mut round);
    assert_eq!(ALLOCATIONS.get() - before, 0);
}

#[test]
fn the_macros_allocate_only_chunks() {
    let _turn = turn();
    let _recording = Recording::start(Output::writer(sink())).unwrap();
    let round = |index: u64| {
        scope!(format_args!("stage {}", index % 10), index, shown = %1);
        instant!("instant");
        counter!("depth", index);
        span!("span").end();
    };
    (0..20_000).for_each(round);
    let before = ALLOCATIONS.get();
    (0..100_000).for_each(round);
    // The pool of chunks may still grow, up to what two producers can have waiting.
    assert!(ALLOCATIONS.get() - before <= 40, "{} allocations", ALLOCATIONS.get() - before);
}

#[test]
fn ten_million_names_do_not_add_up() {
    assert_peak_below(2, || {
        let (mut trace, mut name) = (TraceWriter::new(sink()), String::new());
        for index in 0..10_000_000_u32 {
            name.clear();
            name.extend(
                [index >> 12, index & 0xFFF].map(|part| char::from_u32(part + 32).unwrap()),
            );
            trace.instant("", &name).at(u64::from(index)).emit().unwrap();
        }
    });
}

#[test]
fn endless_intervals_and_tracks_do_not_add_up() {
    assert_peak_below(16, || {
        let _recording = Recording::start(Output::ring(1 << 20)).unwrap();
        for index in 0..300_000_u64 {
            let track = Track::new("request").id(index);
            slice!(track: &track, "interval", index..index + 10);
            span!(track: &track, format_args!("span {index}")).end();
        }
    });
}

#[test]
fn ten_thousand_threads_do_not_add_up() {
    for output in [Output::writer(sink()), Output::ring(1 << 20)] {
        assert_peak_below(4, || {
            let recording = Recording::start(output).unwrap();
            for _ in 0..10_000 {
                let work = || (0..100).for_each(|_| begin!("left open", shown = %1));
                std::thread::spawn(work).join().unwrap();
            }
            assert_eq!(recording.finish().unwrap().dropped_events(), 0);
        });
    }
}
