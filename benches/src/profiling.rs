//! What a profile costs.

use crate::allocations;
use crate::harness::{Case, Run, case, peak_mib, report};
use crate::ours::empty_scope;
use crate::parser;
use std::hint::black_box;
use std::path::Path;
use std::sync::{Arc, Barrier, mpsc};
use std::time::{Duration, Instant};
use trackevent::Recording;

const ALL_BUT_CPU_TIME: &str = "states,stacks,allocations,process";
/// Each is a program, the parts that it is timed with, and the parts that this is compared with.
pub const COMPARISONS: [(Program, &str, Option<&str>); 9] = [
    (PARSING, "states,stacks", None),
    (PARSING, ALL_BUT_CPU_TIME, None),
    (
        Program("parsing beside 1,000 threads", parse_beside_threads, SETTLING_OF_MANY_THREADS),
        ALL_BUT_CPU_TIME,
        None,
    ),
    (SWITCHING, "states,stacks", None),
    (SWITCHING, ALL_BUT_CPU_TIME, None),
    (PARSING, "states,stacks,waits", Some("states,stacks")),
    (
        Program("parsing beside a pool", parse_beside_a_pool, SETTLING),
        "states,stacks,waits",
        Some("states,stacks"),
    ),
    (SWITCHING, "states,stacks,waits", Some("states,stacks")),
    (Program("contending", contend, SETTLING), "states,stacks,waits", Some("states,stacks")),
];
const PARSING: Program = Program("parsing", || Box::new(parser::untraced()), SETTLING);
const SWITCHING: Program = Program("switching threads", switch, SETTLING);

/// The machine's speed changes by more than a profile costs, so the two sides take many short turns.
const TURNS: usize = 15;
/// A turn's timing leaves out this much at its start, in which a profile loads symbols.
const SETTLING: Duration = Duration::from_millis(60);
/// It also opens an event for each thread and CPU then, and closes them as the next turn starts.
const SETTLING_OF_MANY_THREADS: Duration = Duration::from_millis(300);
const TURN: Duration = Duration::from_millis(120);

type Step = Box<dyn FnMut(u64)>;

/// A name, what sets the program up, and how long a turn takes to settle.
#[derive(Clone, Copy)]
pub struct Program(&'static str, fn() -> Step, Duration);

pub fn name_of((Program(name, ..), parts, base): (Program, &str, Option<&str>)) -> String {
    format!("profiled, {name}: {parts} over {}", base.unwrap_or("no recording"))
}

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
        case("profile: starting beside 1,000 threads", 0, |run| {
            start_idle_threads();
            start(run);
        })
        .times(1)
        .warm_up(0),
    ];
    all.extend(COMPARISONS.map(|comparison @ (program, parts, base)| {
        case(name_of(comparison), 0, move |run| compare(&run.path(), program, parts, base))
    }));
    all
}

/// Reports the median of the turns with `parts`, each over the mean of the two turns around it.
fn compare(path: &Path, Program(_, set_up, settling): Program, parts: &str, base: Option<&str>) {
    allocations::wrap();
    let mut step = set_up();
    let mut nanos_of_step = |parts: Option<&str>| {
        let recording = parts.map(|parts| begin(path, parts));
        let [_, nanos] = [settling, TURN].map(|length| {
            let (started, mut steps) = (Instant::now(), 0);
            while started.elapsed() < length {
                step(steps);
                steps += 1;
            }
            started.elapsed().as_nanos() as f64 / steps as f64
        });
        recording.into_iter().for_each(finish);
        nanos
    };
    let mut before = nanos_of_step(base);
    let (peak_before, mut peak_of_one) = (peak_mib(), None);
    let mut ratios = [0.0; TURNS].map(|_| {
        let (with, after) = (nanos_of_step(Some(parts)), nanos_of_step(base));
        peak_of_one.get_or_insert_with(peak_mib);
        with / std::mem::replace(&mut before, after).midpoint(after)
    });
    ratios.sort_by(f64::total_cmp);
    report("ratio", ratios[TURNS / 2]);
    if let (Some(peak), None) = (peak_of_one, base) {
        report("MiB", peak - peak_before);
    }
}

fn begin(path: &Path, parts: &str) -> Recording {
    Recording::builder().profile(parts.parse().unwrap()).start(path).unwrap()
}

fn profiled(run: &mut Run, parts: &str, work: impl FnOnce(&mut Run)) {
    allocations::wrap();
    let recording = begin(&run.path(), parts);
    work(run);
    finish(recording);
}

fn finish(recording: Recording) {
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

/// Each step goes to another thread and back.
fn switch() -> Step {
    let ((ask, asked), (answer, answered)) = (mpsc::sync_channel(0), mpsc::sync_channel(0));
    std::thread::spawn(move || asked.iter().try_for_each(|index: u64| answer.send(index)));
    Box::new(move |index| assert_eq!(ask.send(index).map(|()| answered.recv()), Ok(Ok(index))))
}

/// Each step meets three other threads at a barrier, which is a lock and a condition variable.
fn contend() -> Step {
    let meeting = Arc::new(Barrier::new(4));
    for meeting in vec![meeting.clone(); 3] {
        std::thread::spawn(move || {
            loop {
                meeting.wait();
            }
        });
    }
    Box::new(move |_| _ = meeting.wait())
}

/// Another thread is woken 100 times a second. So a profile of waits has its breakpoints set.
fn parse_beside_a_pool() -> Step {
    let (jobs, for_jobs) = mpsc::channel();
    std::thread::spawn(move || for_jobs.iter().count());
    std::thread::spawn(move || {
        while jobs.send(()).is_ok() {
            std::thread::sleep(Duration::from_millis(10));
        }
    });
    Box::new(parser::untraced())
}

fn parse_beside_threads() -> Step {
    start_idle_threads();
    Box::new(parser::untraced())
}

fn start_idle_threads() {
    let meeting = Arc::new(Barrier::new(1_001));
    for meeting in vec![meeting.clone(); 1_000] {
        std::thread::spawn(move || (meeting.wait(), meeting.wait()));
    }
    meeting.wait();
}
