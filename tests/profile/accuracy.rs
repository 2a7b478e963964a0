//! The profile's figures, against the kernel's own counts and a program that knows the answer.

use crate::ordinary_user::{Home, assert_near, numbers};
use crate::support::{Imported, run};
use crate::{callsites_under, samples_under};
use std::process::Command;

const PERIOD_NANOS: i64 = 1_000_000;
const ALL_SAMPLES: &str = "select count(*) from perf_sample";

fn samples_under_both(trace: &Imported, [one, other]: [&str; 2]) -> i64 {
    let [one, other] = [one, other].map(callsites_under);
    trace.int(&format!("{ALL_SAMPLES} where callsite_id in ({one}) and callsite_id in ({other})"))
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn time_in_the_kernel_has_its_share() {
    let home = Home::new();
    let [reading, computing] = home.profile_known("kernel")[..] else { panic!() };
    let trace = home.scratch.import();
    let all = trace.int(ALL_SAMPLES);
    assert_near(
        all * PERIOD_NANOS,
        trace.int("select sum(dur) from thread_state where state = 'Running'"),
        3,
    );
    for (function, nanos) in [("[[]kernel]", reading), ("compute", computing)] {
        let (ours, expected) =
            (100 * samples_under(&trace, function) / all, 100 * nanos / (reading + computing));
        assert!((ours - expected).abs() <= 5, "{function} has {ours}% instead of {expected}%");
    }
}

#[test]
#[ignore = "needs perf events, and root: run .ci/system"]
fn with_privileges_the_kernels_time_goes_to_its_caller() {
    let home = Home::new();
    let mut record = Command::new(env!("CARGO_BIN_EXE_trackevent"));
    record.args(["record", "--profile=stacks", "-o"]).arg(&home.scratch.path);
    run(record.arg(home.scratch.join("known")).arg("kernel"));
    let trace = home.scratch.import();
    assert!(
        samples_under_both(&trace, ["*read", "[[]kernel]"]) * 100 > trace.int(ALL_SAMPLES) * 75
    );
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn threads_too_short_for_a_sample_still_count() {
    let home = Home::new();
    let cpu_time = home.profile_known("short")[0];
    let trace = home.scratch.import();
    // The threads do not count their own ends, and the kernel does not count what a hypervisor takes.
    assert_near(trace.int(ALL_SAMPLES) * PERIOD_NANOS, cpu_time, 20);
    assert!(samples_under(&trace, "[[]not sampled]") > 100);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_starved_thread_waits_as_long_as_schedstat_says() {
    let home = Home::new();
    let run_delay = home.profile_known("starve")[0];
    let trace = home.scratch.import();
    let in_state = |state: &str| {
        trace.int(&format!(
            "select sum(dur) from thread_state join thread using (utid) where name = 'starved' and state = '{state}'"
        ))
    };
    assert_near(in_state("R"), run_delay, 10);
    assert_near(in_state("S"), 60 * 5_000_000, 25);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_stack_reaches_its_root_or_is_marked_as_cut() {
    let home = Home::new();
    // With no locked memory to spare, the rings are as small as on a machine with many CPUs.
    numbers(
        &mut home
            .shell("ulimit -l 0; ./trackevent record -o $TRACE --profile stacks -- ./known deep"),
    );
    let trace = Imported::lenient(&home.scratch.bytes());
    let roots = trace.rows(
        "select frame.name from stack_profile_callsite join stack_profile_frame frame on frame.id = frame_id
         join stack_profile_mapping map on map.id = mapping where depth = 0 and map.name glob '*/known' group by frame.name",
    );
    assert_eq!(roots, ["_start"]);
    let marked = trace.int(&format!("{ALL_SAMPLES} where unwind_error is not null"));
    assert_eq!(marked, samples_under(&trace, "[[]stack cut]"));

    assert!(samples_under_both(&trace, ["_start", "large_frame"]) > 100);
    assert!(samples_under_both(&trace, ["_start", "recurse"]) > 50);
    // Of two callers that take turns, the stack as it is later tells nothing.
    assert!(samples_under(&trace, "*_caller") < 40 && marked > 100);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_stack_in_the_dynamic_linker_is_whole() {
    let home = Home::new();
    let starts = "sh -c 'for i in $(seq 300); do /bin/true; done'";
    run(&mut home.shell(&format!("./trackevent record -o $TRACE --profile stacks=5000 {starts}")));
    let trace = Imported::lenient(&home.scratch.bytes());
    let in_linker = "select count(*) from perf_sample
        join stack_profile_callsite site on site.id = callsite_id
        join stack_profile_frame frame on frame.id = frame_id
        join stack_profile_mapping map on map.id = mapping where map.name glob '*/ld-*'";
    let (all, cut) =
        (trace.int(in_linker), trace.int(&format!("{in_linker} and unwind_error is not null")));
    assert!(cut * 4 < all, "{cut} of {all} are cut");
}
