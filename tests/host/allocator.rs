//! An allocator that traces, so that an event can come from inside any of our own calls.

use crate::support::{Imported, Scratch, program, run_to_end};
use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use tracing_subscriber::prelude::*;
use trackevent::*;

struct Emitting;

#[global_allocator]
static ALLOCATOR: Emitting = Emitting;
static EMITS: AtomicBool = AtomicBool::new(false);

fn emit(name: &'static str, size: usize) {
    thread_local!(static IS_INSIDE: std::cell::Cell<bool> = const { std::cell::Cell::new(false) });
    if EMITS.load(Relaxed) && !IS_INSIDE.replace(true) {
        scope!(cat: name, name, size);
        span!("in the allocator").end();
        IS_INSIDE.set(false);
    }
}

// SAFETY: `System` does the work.
unsafe impl GlobalAlloc for Emitting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        emit("alloc", layout.size());
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        emit("free", layout.size());
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The thread that holds the perf events has descriptors of its own, so it cannot grow a durable file.
#[cfg(feature = "profile")]
#[test]
fn a_profile_cannot_fail_a_durable_recording() {
    let program = program(|path| {
        EMITS.store(true, Relaxed);
        let step = std::sync::Barrier::new(101);
        std::thread::scope(|threads| {
            // To watch these, that thread allocates for longer than the start waits for it.
            (0..100).for_each(|_| _ = threads.spawn(|| step.wait()));
            let builder = Recording::builder().profile(Profile::new().states());
            let recording = builder.start(Output::durable(path)).unwrap();
            for _ in 0..50 {
                instant!("kept");
                std::thread::sleep(std::time::Duration::from_millis(2));
            }
            step.wait();
            recording.finish().unwrap();
        });
    });
    let scratch = Scratch::new();
    assert!(run_to_end(&mut program.with(&scratch.path)).success());
    let trace = scratch.import();
    assert_eq!(trace.count("name = 'kept'"), 50);
    let on_our_threads = "select count(*) from slice join thread_track track on track.id = track_id
        join thread using (utid) where thread.name = 'trackevent' and slice.name = 'alloc'";
    assert!(trace.int(on_our_threads) < 50);
}

#[test]
fn no_call_deadlocks() {
    let program = program(|folder| {
        tracing_subscriber::registry().with(layer()).init();
        EMITS.store(true, Relaxed);
        let recording = Recording::from_env().unwrap();
        let ring = Output::ring(1 << 16).dump_on_panic(folder.join("dump"));
        let ring = Recording::builder().concurrent().start(ring).unwrap();
        std::thread::scope(|threads| {
            // Rust allocates while it starts a thread, so its first event comes before it has begun.
            for name in ["short", "a name that Linux cuts short"] {
                let _ = std::thread::Builder::new().name(name.into()).spawn_scoped(threads, || {
                    for round in 0..100 {
                        let span = tracing::info_span!("round", text = %round, later = 0).entered();
                        span.record("later", round);
                        (0..3).try_for_each(|_| recording.flush()).unwrap();
                        recording.set_filter("").unwrap();
                    }
                });
            }
            for _ in 0..20 {
                ring.snapshot(folder.join("snapshot")).unwrap();
            }
        });
        std::panic::catch_unwind(|| panic!("as asked")).unwrap_err();
        ring.finish().unwrap();
        recording.finish().unwrap();
    });
    for output in ["file", "durable"] {
        let scratch = Scratch::new();
        let mut command = program.with(scratch.dir.path());
        command.env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output);
        assert!(run_to_end(command.env("RUST_BACKTRACE", "0")).success());
        let trace = scratch.import();
        assert_eq!(trace.count("name = 'round' and dur >= 0"), 200);
        assert!(trace.count("name = 'alloc'") > 0 && trace.count("name = 'free'") > 0);
        assert_eq!(Imported::file(&scratch.join("dump")).count("name = 'panic'"), 1);
    }
}
