//! Why a slice was slow. Many machines forbid perf events, so `.ci/system` runs the tests that need them.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "seccomp, limits and loading a library")]

mod accuracy;
mod allocations;
mod any_program;
mod heap_accuracy;
mod joined_heaps;
mod kernel;
mod known_waits;
mod names;
mod ordinary_user;
#[path = "../package/project.rs"]
#[allow(dead_code, reason = "the package's tests use the rest")]
mod project;
mod refusals;
mod released;
#[path = "../support/mod.rs"]
mod support;
mod surroundings;
mod unloaded;
mod waits;

use std::alloc::System;
use std::time::{Duration, Instant};
use support::{Imported, Scratch, turn};
use trackevent::*;

#[global_allocator]
static ALLOCATOR: Allocator<System> = Allocator::new(System);

const MS: Duration = Duration::from_millis(1);

#[inline(never)]
fn spin(time: Duration) {
    let started = Instant::now();
    while started.elapsed() < time {}
}

#[track_caller]
fn profiled(profile: Profile, work: impl FnOnce(&Recording)) -> (Imported, Scratch) {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::builder().profile(profile).start(&scratch.path).unwrap();
    work(&recording);
    assert_eq!(recording.finish().unwrap().warnings(), [""; 0]);
    (scratch.import(), scratch)
}

/// The nanoseconds that the threads of these slices spent in a state, by Perfetto's tables.
fn in_state(trace: &Imported, slice: &str, state: &str) -> i64 {
    trace.int(&format!(
        "select coalesce(sum(min(t.ts + t.dur, s.ts + s.dur) - max(t.ts, s.ts)), 0) from slice s
         join thread_track track on track.id = s.track_id join thread_state t using (utid)
         where s.name = '{slice}' and t.state = '{state}' and t.ts < s.ts + s.dur and t.ts + t.dur > s.ts"
    ))
}

/// How many samples have a function like this anywhere in their stacks.
fn samples_under(trace: &Imported, function: &str) -> i64 {
    trace.int(&format!(
        "select count(*) from perf_sample where callsite_id in ({})",
        callsites_under(function)
    ))
}

fn callsites_under(function: &str) -> String {
    format!(
        "with recursive under(id) as (
           select site.id from stack_profile_callsite site join stack_profile_frame frame on frame.id = frame_id
           where frame.name glob '{function}'
           union select site.id from stack_profile_callsite site join under on site.parent_id = under.id
         ) select id from under"
    )
}
