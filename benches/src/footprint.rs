//! What a scope and a thread take up: cache lines, pages and memory.

use crate::harness::{Case, Run, case, report, status_kib};
use std::collections::HashSet;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};
use std::sync::Barrier;
use std::sync::atomic::{AtomicU8, Ordering::Release};

const TRACERS: [&str; 2] = ["trackevent", "perfetto-recorder"];
const SCOPES: usize = 101;

/// A store to this tells the memory trace that a scope starts or has ended.
static MARKER: AtomicU8 = AtomicU8::new(0);

pub fn cases() -> Vec<Case> {
    let cases = [
        case("a thread: untraced", 0, idle_threads),
        case("a thread: trackevent", 1, |run| {
            crate::ours::recording(run.path().into(), || idle_threads(run))
        }),
    ];
    cases.map(|case| case.times(1_000).warm_up(0)).into()
}

fn idle_threads(run: &mut Run) {
    let (before, meeting) = (status_kib("VmRSS:"), Barrier::new(run.iterations as usize + 1));
    std::thread::scope(|threads| {
        for _ in 0..run.iterations {
            threads.spawn(|| (trackevent::instant!("started"), meeting.wait(), meeting.wait()));
        }
        meeting.wait();
        report("KiB", (status_kib("VmRSS:") - before) / run.iterations as f64);
        meeting.wait();
    });
}

/// Runs [`marked_scopes`] under Valgrind's Lackey, which lists each address that a program touches.
pub fn count_lines() {
    println!(
        "| One scope | Instructions | Lines of code | Lines of data | Pages |\n|---|--:|--:|--:|--:|"
    );
    for tracer in TRACERS {
        let folder = tempfile::tempdir().unwrap();
        let mut child = Command::new("valgrind")
            .args(["--tool=lackey", "--trace-mem=yes", "--log-fd=1", "--quiet"])
            .arg(std::env::current_exe().unwrap())
            .args(["--marked", tracer])
            .arg(folder.path().join("trace"))
            .stdout(Stdio::piped())
            .spawn()
            .expect("this needs valgrind");
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
        let marker: u64 =
            lines.find_map(|line| line.split_once("marker ")?.1.parse().ok()).unwrap();
        let mut accesses = lines.filter_map(|line| {
            let address = u64::from_str_radix(line.get(3..)?.split(',').next()?, 16).ok()?;
            Some((line.starts_with('I'), address))
        });
        let mut until_marker =
            || accesses.by_ref().take_while(|it| it.1 != marker).collect::<Vec<_>>();
        let mut scopes: Vec<_> = (0..SCOPES).map(|_| (until_marker(), until_marker()).1).collect();
        accesses.for_each(drop);
        assert!(child.wait().unwrap().success());

        // Valgrind is so slow that many scopes find the clock's segment over, so take a short one.
        scopes.sort_by_key(Vec::len);
        let (code, data): (Vec<_>, Vec<_>) = scopes[SCOPES / 10].iter().partition(|it| it.0);
        let count = |part: &[&(bool, u64)], bytes| {
            part.iter().map(|it| it.1 / bytes).collect::<HashSet<_>>().len()
        };
        let pages = count(&code, 4096) + count(&data, 4096);
        println!(
            "| {tracer} | {} | {} | {} | {pages} |",
            code.len(),
            count(&code, 64),
            count(&data, 64)
        );
    }
}

pub fn marked_scopes(tracer: &str, path: &str) {
    fn repeat(scope: impl Fn()) {
        println!("marker {}", MARKER.as_ptr().addr());
        for _ in 0..SCOPES {
            MARKER.store(1, Release);
            scope();
            MARKER.store(0, Release);
        }
    }
    if tracer == TRACERS[0] {
        crate::ours::recording(path.into(), || {
            std::thread::sleep(std::time::Duration::from_secs(1));
            repeat(|| {
                trackevent::scope!("work");
            })
        });
    } else {
        crate::peers::recording(path.into(), || {
            repeat(|| {
                perfetto_recorder::scope!("work");
            })
        });
    }
}
