//! Runs each case in a process of its own, in shuffled rounds, and prints medians and ratios.
//!
//! `[WORD...]` runs only the cases whose names contain a word. `ROUNDS` sets the number of rounds.
//! `--case NAME FOLDER [ITERATIONS]` runs one case here, which suits a profiler.
//! `--reading` times the summary of a large file instead.

mod census;
mod harness;
mod layers;
mod ours;
mod peers;
mod reading;
#[cfg(feature = "sdk")]
mod sdk;
mod targets;

use harness::{Case, Run};
use std::collections::BTreeMap;
use std::process::Command;

/// Per iteration, except for the last.
#[derive(Clone, Copy, Default)]
pub struct Figures {
    pub caller_ns: f64,
    pub on_disk_ns: f64,
    pub allocations: f64,
    pub peak_mib: f64,
    pub bytes: f64,
}

fn cases() -> Vec<Case> {
    let mut all = [ours::cases(), peers::cases(), layers::cases()].concat();
    #[cfg(feature = "sdk")]
    all.extend(sdk::cases());
    all.sort_by_key(|case| case.name.split(':').next());
    all
}

fn main() {
    let (args, mut cases): (Vec<String>, _) = (std::env::args().skip(1).collect(), cases());
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["--case", name, folder, ref iterations @ ..] => {
            let case = cases.iter().find(|case| case.name == name).expect("no such case");
            let iterations = iterations.first().map_or(case.iterations, |it| it.parse().unwrap());
            return (case.run)(&mut Run::new(folder.into(), iterations));
        }
        ["--reading"] => return reading::compare(),
        ["--summarize", path] => return reading::summarize(path),
        _ => {}
    }

    cases.retain(|case| args.is_empty() || args.iter().any(|word| case.name.contains(word)));
    let rounds = std::env::var("ROUNDS").map_or(7, |rounds| rounds.parse().unwrap());
    let mut samples: BTreeMap<_, Vec<Figures>> = BTreeMap::new();
    for round in 1..=rounds {
        eprintln!("round {round} of {rounds}");
        let mut order = cases.clone();
        fastrand::shuffle(&mut order);
        order.iter().for_each(|case| samples.entry(case.name).or_default().push(measure(case)));
    }

    println!("| Case | Caller, ns | Until on disk, ns | Bytes | Allocations | Peak MiB |");
    println!("|---|--:|--:|--:|--:|--:|");
    let at_rank = |rank| samples.iter().map(|(&name, all)| (name, ranked(all, rank))).collect();
    let medians: BTreeMap<_, _> = at_rank(rounds / 2);
    for Case { name, .. } in &cases {
        let Figures { caller_ns, on_disk_ns, allocations, peak_mib, bytes } = medians[name];
        println!(
            "| {name} | {caller_ns:.1} | {on_disk_ns:.1} | {bytes:.1} | {allocations:.2} | {peak_mib:.1} |"
        );
    }
    targets::print(&medians, &at_rank(0));
}

fn measure(case: &Case) -> Figures {
    let folder = tempfile::tempdir().unwrap();
    let mut child = Command::new(std::env::current_exe().unwrap());
    let output = child.args(["--case", case.name]).arg(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}: {}", case.name, String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let numbers: Vec<f64> = text.split_whitespace().map(|number| number.parse().unwrap()).collect();

    let (events, bytes) = census::count(folder.path());
    let expected = case.events * (case.iterations + harness::WARM_UP);
    assert!(events >= expected, "{} wrote {events} of {expected} events", case.name);
    let bytes = bytes as f64 / (case.iterations + harness::WARM_UP) as f64;
    Figures {
        caller_ns: numbers[0],
        on_disk_ns: numbers[1],
        allocations: numbers[2],
        peak_mib: numbers[3],
        bytes,
    }
}

/// Of each figure, the one that has `rank` smaller ones.
fn ranked(samples: &[Figures], rank: usize) -> Figures {
    let of = |figure: fn(&Figures) -> f64| {
        let mut values: Vec<_> = samples.iter().map(figure).collect();
        values.sort_by(f64::total_cmp);
        values[rank]
    };
    Figures {
        caller_ns: of(|it| it.caller_ns),
        on_disk_ns: of(|it| it.on_disk_ns),
        allocations: of(|it| it.allocations),
        peak_mib: of(|it| it.peak_mib),
        bytes: of(|it| it.bytes),
    }
}
