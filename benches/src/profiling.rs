//! What a profile costs.

use crate::allocations;
use crate::harness::{Case, Run, case};
use crate::ours::empty_scope;
use crate::parser;
use std::hint::black_box;
use std::path::Path;
use std::sync::{Arc, Barrier, mpsc};
use std::time::Duration;
use trackevent::Recording;

const ALL_BUT_CPU_TIME: &str = "states,stacks,allocations,process";

pub fn cases() -> Vec<Case> {
    let mut all = vec![
        case("profile: scope, states and stacks", 2, |run| {
            profiled(run, "states,stacks", |run| run.time(|_| empty_scope()))
        }),
        case("profile: scope, cpu-time", 2, |run| {
            profiled(run, "cpu-time", |run| run.time(|_| empty_scope()))
        }),
        case("profile: scope, allocations", 2, |run| {
            profiled(run, "allocations", |run| run.time(|_| empty_scope()))
        }),
        case("profile: scope that allocates, allocations", 2, |run| {
            profiled(run, "allocations", |run| {
                run.time(|index| {
                    trackevent::scope!("work");
                    drop(black_box(Box::new(index)));
                })
            })
        }),
        case("allocator: bare", 0, allocate).times(20_000_000),
        case("allocator: not recording", 0, |run| {
            allocations::wrap();
            allocate(run);
        })
        .times(20_000_000),
        case("allocator: recording", 0, |run| profiled(run, "allocations", allocate))
            .times(20_000_000),
        case("profile: starting", 0, start).times(1).warm_up(0),
        case("profile: starting beside 1,000 threads", 0, |run| beside_threads(|| start(run)))
            .times(1)
            .warm_up(0),
    ];
    type Program = (&'static str, u64, fn(&mut Run));
    let programs: [Program; 3] = [
        ("parsing", 4_000, |run| run.time(parser::untraced())),
        ("parsing beside 1,000 threads", 4_000, |run| {
            beside_threads(|| run.time(parser::untraced()))
        }),
        ("switching threads", 30_000, switch),
    ];
    for (name, iterations, program) in programs {
        all.push(case(format!("{name}: untraced"), 0, program).times(iterations).warm_up(10));
        let with_profile = move |run: &mut Run| profiled(run, ALL_BUT_CPU_TIME, program);
        all.push(case(format!("{name}: profiled"), 0, with_profile).times(iterations).warm_up(10));
    }
    let waiting: [Program; 3] = [
        ("parsing", 4_000, |run| run.time(parser::untraced())),
        ("switching threads", 30_000, switch),
        ("contending", 25_000, contend),
    ];
    for (name, iterations, program) in waiting {
        for (side, parts) in [("without", "states,stacks"), ("with", "states,stacks,waits")] {
            let work =
                move |run: &mut Run| profiled(run, parts, |run| beside_a_pool(|| program(run)));
            all.push(case(format!("waits, {name}: {side}"), 0, work).times(iterations).warm_up(10));
        }
    }
    all
}

fn begin(path: &Path, parts: &str) -> Recording {
    Recording::builder().profile(parts.parse().unwrap()).start(path).unwrap()
}

fn profiled(run: &mut Run, parts: &str, work: impl FnOnce(&mut Run)) {
    allocations::wrap();
    let recording = begin(&run.path(), parts);
    work(run);
    let report = recording.finish().unwrap();
    assert!(report.dropped_events() == 0 && report.warnings().is_empty(), "{report:?}");
}

fn allocate(run: &mut Run) {
    run.time(|index| drop(black_box(Box::new([index; 4]))));
}

fn start(run: &mut Run) {
    allocations::wrap();
    let (path, mut recording) = (run.path(), None);
    run.time(|_| recording = Some(begin(&path, ALL_BUT_CPU_TIME)));
}

/// Each iteration goes to another thread and back.
fn switch(run: &mut Run) {
    let ((ask, asked), (answer, answered)) = (mpsc::sync_channel(0), mpsc::sync_channel(0));
    std::thread::spawn(move || asked.iter().try_for_each(|index: u64| answer.send(index)));
    run.time(|index| assert_eq!(ask.send(index).map(|()| answered.recv()), Ok(Ok(index))));
}

/// Each iteration meets three other threads at a barrier, which is a lock and a condition variable.
fn contend(run: &mut Run) {
    let meeting = Arc::new(Barrier::new(4));
    for meeting in vec![meeting.clone(); 3] {
        std::thread::spawn(move || {
            loop {
                meeting.wait();
            }
        });
    }
    run.time(|_| _ = meeting.wait());
}

/// Another thread is woken 100 times a second. So a profile of waits has its breakpoints set.
fn beside_a_pool(work: impl FnOnce()) {
    const PAUSE: Duration = Duration::from_millis(10);
    let (jobs, for_jobs) = mpsc::channel();
    std::thread::spawn(move || for_jobs.iter().count());
    std::thread::spawn(move || {
        while jobs.send(()).is_ok() {
            std::thread::sleep(PAUSE);
        }
    });
    std::thread::sleep(10 * PAUSE);
    work();
}

fn beside_threads(work: impl FnOnce()) {
    let meeting = Barrier::new(1_001);
    std::thread::scope(|threads| {
        (0..1_000).for_each(|_| _ = threads.spawn(|| (meeting.wait(), meeting.wait())));
        meeting.wait();
        work();
        meeting.wait();
    });
}
