//! The bare clock, perfetto-recorder and puffin.

use crate::harness::{Case, Run, TEXT, case};
use perfetto_recorder::{ThreadTraceData, TraceBuilder};
use std::hint::black_box;
use std::path::PathBuf;

pub fn cases() -> Vec<Case> {
    vec![
        #[cfg(target_arch = "x86_64")]
        case("scope: two bare rdtsc", 0, |run| {
            // SAFETY: every x86-64 CPU has the instruction.
            run.time(|_| {
                _ = black_box(unsafe { (std::arch::x86_64::_rdtsc(), std::arch::x86_64::_rdtsc()) })
            });
        }),
        case("scope: perfetto-recorder", 2, |run| {
            recorder(run, |_| {
                perfetto_recorder::scope!("work");
            });
        }),
        case("arguments: perfetto-recorder", 2, |run| {
            recorder(run, |index| {
                perfetto_recorder::scope!(
                    "work",
                    index = index as i64,
                    even = index % 2 == 0,
                    text = black_box(TEXT)
                );
            });
        }),
        case("scope: puffin, no file", 0, |run| {
            in_puffin(run, |_| {
                puffin::profile_scope!("work");
            });
        }),
        case("off: puffin", 0, |run| {
            run.time(|_| {
                puffin::profile_scope!("work");
            });
        })
        .times(200_000_000),
    ]
}

pub fn in_puffin(run: &mut Run, work: impl FnMut(u64)) {
    puffin::set_scopes_on(true);
    // Puffin hands its events over whenever a thread's outermost scope ends.
    puffin::profile_scope!("frame");
    run.time(work);
}

pub fn recorder(run: &mut Run, work: impl FnMut(u64)) {
    recording(run.path(), || run.time(work));
}

pub fn recording(path: PathBuf, work: impl FnOnce()) {
    perfetto_recorder::start().unwrap();
    work();
    let mut trace = TraceBuilder::new().unwrap();
    trace.process_thread_data(&ThreadTraceData::take_current_thread()).write_to_file(path).unwrap();
    // Freeing its memory is not part of getting to the disk.
    std::mem::forget(trace);
}
