//! A profile in a session that also has the kernel's events, and the host's processes.

use crate::markers::kernel_session;
use crate::support::{Imported, program, run};
use crate::traced::{Sockets, joined};
use std::process::Command;
use std::time::Duration;
use trackevent::*;

const TRACK_EVENT: &str = "data_sources { config { name: 'track_event' } }";
const PROCESSES: &str = "data_sources { config { name: 'linux.process_stats'
    process_stats_config { scan_all_processes_on_start: true } } }";

fn profile_some_work() {
    let recording = joined(Recording::builder().profile(Profile::new().states().stacks()));
    std::thread::sleep(Duration::from_millis(100));
    begin!("work");
    for _ in 0..20 {
        let start = now();
        while now() < start + 5_000_000 {}
        std::thread::sleep(Duration::from_millis(1));
    }
    end!();
    recording.finish().unwrap();
}

/// How many rows of the table are about the slice's thread.
fn beside_the_slice(trace: &Imported, table: &str) -> i64 {
    trace.int(&format!(
        "select count(*) from {table} where utid in
         (select utid from slice join thread_track track on track.id = track_id where slice.name = 'work')"
    ))
}

#[test]
#[ignore = "needs traced_probes, tracefs and root: run .ci/system"]
fn beside_ftraces_switches_the_states_are_ftraces() {
    let sockets = Sockets::new();
    let (session, _daemons) = kernel_session(&sockets, TRACK_EVENT);
    profile_some_work();
    let trace = Imported::lenient(&session.stop());
    assert_eq!(
        trace.int("select value from stats where name = 'generic_task_state_invalid_order'"),
        0
    );
    assert!(
        beside_the_slice(&trace, "thread_state") > 20
            && beside_the_slice(&trace, "perf_sample") > 0
    );
    // No CPU runs two threads at once.
    let overlaps = "select count(*) from (select ts + dur - lead(ts) over (partition by cpu order by ts) overlap
        from sched where dur > 0) where overlap > 0";
    assert_eq!(trace.int(overlaps), 0);
}

#[test]
#[ignore = "needs traced_probes and root: run .ci/system"]
fn a_program_in_a_container_does_not_land_on_the_hosts_first_process() {
    let program = program(|_| profile_some_work());
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    let _probes = sockets.start_probes("linux.process_stats");
    let session = sockets.session("", PROCESSES);
    let inside = program.with("");
    let mut unshare = Command::new("unshare");
    unshare
        .args(["--pid", "--fork", "--mount-proc"])
        .arg(inside.get_program())
        .args(inside.get_args());
    run(unshare.envs(inside.get_envs().filter_map(|(name, value)| Some((name, value?)))));

    let trace = Imported::lenient(&session.stop());
    assert!(
        beside_the_slice(&trace, "thread_state") > 20
            && beside_the_slice(&trace, "perf_sample") > 0
    );
    let profiled = trace.rows(
        "select pid > 10000000, pid % 100000, process.name glob 'system-*' from process where upid in
         (select upid from thread where utid in (select utid from perf_sample union select utid from thread_state))",
    );
    assert_eq!(profiled, ["1|1|1"]);
}
