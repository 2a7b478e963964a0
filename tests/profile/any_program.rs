//! `trackevent record --profile`, on programs that know nothing of us and on one that does.

use crate::ordinary_user::{Home, assert_near};
use crate::support::{Imported, program, run, spawn_until_ready};
use crate::{MS, in_state, samples_under, spin};
use std::process::Stdio;
use trackevent::*;

/// The name of each thread that has run, after that of its process.
fn threads(trace: &Imported) -> Vec<String> {
    trace.rows(
        "select process.name, thread.name from thread left join process using (upid)
         where utid in (select utid from thread_state where state = 'Running') order by pid, tid",
    )
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_program_is_profiled_with_all_that_it_forks_and_starts() {
    let home = Home::new();
    let line = "./trackevent record -o $TRACE --profile all -- sh -c './known family; exit 7'";
    let ended = home.shell(line).output().unwrap();
    assert_eq!((ended.status.code(), &*String::from_utf8_lossy(&ended.stderr)), (Some(7), ""));

    let trace = home.scratch.import();
    let names: Vec<_> = threads(&trace).iter().map(|it| it.replace("./", "")).collect();
    assert_eq!(names, ["sh|sh", "known|known", "known|last", "known|known"]);
    assert_near(samples_under(&trace, "in_fork"), 50, 20);
    assert_near(samples_under(&trace, "outlive"), 50, 20);
    let parents =
        "select count(*) from process child join process parent on parent.upid = child.parent_upid
        where child.name glob '*known' and parent.name is not null";
    assert_eq!(trace.int(parents), 2);
    let counted = "select count(distinct upid) from process_counter_track where name = 'mem.rss'";
    assert!(trace.int(counted) >= 2);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_programs_slices_join_its_profile_and_nothing_is_sampled_twice() {
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        scope!("spin");
        spin(300 * MS);
    });
    let home = Home::new();
    let line = "TRACKEVENT_PROFILE=all ./trackevent record -o $TRACE --profile all -- \"$@\"";
    run(&mut home.shell_with(line, &program));
    let trace = home.scratch.import();
    assert_eq!(trace.count("name = 'spin' and thread_dur > 0"), 1);
    let inside = "select count(*) from slice join thread_track track on track.id = track_id
        join perf_sample sample using (utid) where slice.name = 'spin' and sample.ts between slice.ts and slice.ts + dur";
    assert_near(trace.int(inside) * 1_000_000, in_state(&trace, "spin", "Running"), 10);
    assert_eq!(
        trace.int("select max(count) from (select count(*) count from process group by pid)"),
        1
    );
    assert_eq!(trace.int("select count(*) from process_counter_track where name = 'mem.rss'"), 1);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_running_process_is_profiled_and_left_as_it_was() {
    let home = Home::new();
    let mut server = spawn_until_ready(home.shell("exec ./known serve").stdin(Stdio::piped()));
    let line = format!(
        "./trackevent record -o $TRACE --profile states,stacks --pid {} --for 400ms",
        server.id()
    );
    run(&mut home.shell(&line));
    assert!(server.try_wait().unwrap().is_none());
    drop(server.stdin.take());
    assert!(server.wait().unwrap().success());

    let trace = home.scratch.import();
    assert_eq!(threads(&trace), ["./known|known"; 2]);
    assert!(samples_under(&trace, "until_killed") > 5);
    assert_eq!(trace.int("select count(distinct utid) from thread_state where state = 'S'"), 4);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn memory_stays_level_over_many_short_processes() {
    let home = Home::new();
    let [early, late] = home.profile_known("swarm")[..] else { panic!() };
    assert!(late - early < 3_000, "it grew from {early} KiB to {late} KiB");
}

#[test]
fn what_cannot_be_recorded_is_said_with_what_to_add() {
    let home = Home::new();
    for (arguments, advice) in [
        ("-- true", "add `--profile states,stacks"),
        ("--profile allocations -- true", "its `profile` feature"),
        ("--profile stacks --pid 99999999", "there is no process 99999999"),
        ("--profile cpu-time --pid 1", "that `record` has started"),
        ("--for 1s -- true", "--for"),
    ] {
        let ended =
            home.shell(&format!("./trackevent record -o $TRACE {arguments}")).output().unwrap();
        let said = String::from_utf8(ended.stderr).unwrap();
        assert!(!ended.status.success() && said.contains(advice), "{arguments}: {said}");
        assert!(!home.scratch.path.exists());
    }
}
