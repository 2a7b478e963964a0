//! Runs each case in a process of its own, in shuffled rounds, and prints medians and ratios.
//!
//! `[WORD...]` runs only the cases whose names contain a word. `ROUNDS` sets the number of rounds.
//! `--case NAME FOLDER [ITERATIONS]` runs one case here, which suits a profiler.
//! The cases of the daemon and of kernel markers run only if `SYSTEM_TOOLS` is set, and need root.
//! Those of the shared C library run only if `C_LIBRARY` is the path of an installed `libtrackevent.so`.
//! `--lines` counts the cache lines that a scope touches instead.
//! `--reading` times the summary of a large file instead.

// The copies of the parser name this crate.
extern crate alloc;

mod allocations;
mod c;
mod census;
mod footprint;
mod harness;
mod layers;
mod ours;
mod parser;
mod peers;
mod profiling;
mod rare;
mod ratios;
mod reading;
mod results;
#[cfg(feature = "sdk")]
mod sdk;
mod system;
mod tracy;

use harness::{Case, Run};
use results::Results;
use std::process::Command;

fn cases() -> Vec<Case> {
    let mut all = [
        ours::cases(),
        peers::cases(),
        tracy::cases(),
        c::cases(),
        layers::cases(),
        parser::cases(),
        profiling::cases(),
        system::cases(),
    ]
    .concat();
    #[cfg(feature = "sdk")]
    all.extend(sdk::cases());
    all.sort_by_key(|case| case.name.split(':').next().map(str::to_owned));
    [all, rare::cases(), footprint::cases()].concat()
}

fn main() {
    let (args, mut cases): (Vec<String>, _) = (std::env::args().skip(1).collect(), cases());
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--case", name, folder, ref iterations @ ..] => {
            let case = cases.iter_mut().find(|case| case.name == name).expect("no such case");
            case.iterations = iterations.first().map_or(case.iterations, |it| it.parse().unwrap());
            return (case.run)(&mut Run::new(folder.into(), case));
        }
        ["--lines"] => return footprint::count_lines(),
        ["--marked", tracer, path] => return footprint::marked_scopes(tracer, path),
        ["--reading"] => return reading::compare(),
        ["--summarize", path] => return reading::summarize(path),
        _ => {}
    }

    cases.retain(|case| args.is_empty() || args.iter().any(|word| case.name.contains(word)));
    let rounds = std::env::var("ROUNDS").map_or(7, |rounds| rounds.parse().unwrap());
    let mut results = Results::default();
    for round in 1..=rounds {
        eprintln!("round {round} of {rounds}");
        let mut order = cases.clone();
        fastrand::shuffle(&mut order);
        order.iter().for_each(|case| measure(case, &mut results));
    }
    results.print(&cases);
    ratios::print(&results);
}

fn measure(case: &Case, results: &mut Results) {
    let folder = tempfile::tempdir().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--case", &case.name]).arg(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}: {}", case.name, String::from_utf8_lossy(&output.stderr));
    for line in String::from_utf8(output.stdout).unwrap().lines() {
        let (figure, value) = line.split_once('=').unwrap();
        results.add(&case.name, figure, value.parse().unwrap());
    }

    let ((events, bytes), iterations) =
        (census::count(folder.path()), case.iterations + case.warm_up);
    let expected = case.events * iterations;
    assert!(events >= expected, "{} wrote {events} of {expected} events", case.name);
    results.add(&case.name, "bytes", bytes as f64 / iterations as f64);
    results.add(&case.name, "events", events as f64 / iterations as f64);
}
