//! The timing summary of a large file, beside Perfetto's import and query of it.

use crate::harness::peak_mib;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;
use trackevent::{TraceWriter, Track, read::Summary};

/// One row for each name, in the form that [`summarize`] prints.
const QUERY: &str =
    "select name || ' ' || count(*) || ' ' || sum(dur) from slice group by name order by name\n";

pub fn compare() {
    println!("| Slices | File, MB | Summary, s | Peak MiB | Perfetto, s | Perfetto / ours |");
    println!("|--:|--:|--:|--:|--:|--:|");
    for slices in [1_000_000, 10_000_000] {
        let file = tempfile::NamedTempFile::new().unwrap();
        write(file.path(), slices).unwrap();

        let mut ours = Command::new(std::env::current_exe().unwrap());
        let (our_seconds, said) = time(ours.arg("--summarize").arg(file.path()), "");
        let (their_seconds, their_rows) = ask_perfetto(file.path());

        let (our_rows, peak_mib) = said.trim().rsplit_once('\n').unwrap();
        assert_eq!(our_rows, their_rows.trim());
        let megabytes = file.as_file().metadata().unwrap().len() / 1_000_000;
        println!(
            "| {slices} | {megabytes} | {our_seconds:.2} | {peak_mib} | {their_seconds:.1} | {:.1} |",
            their_seconds / our_seconds
        );
    }
}

/// Uses the native build that `TRACE_PROCESSOR_SHELL` names, or else the WebAssembly one.
fn ask_perfetto(trace: &Path) -> (f64, String) {
    let Some(shell) = std::env::var_os("TRACE_PROCESSOR_SHELL") else {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/perfetto/serve.mjs");
        let input = format!("import {}\n{QUERY}", trace.display());
        return time(Command::new("node").arg(script), &input);
    };
    let (seconds, csv) = time(Command::new(shell).args(["-Q", QUERY]).arg(trace), "");
    let rows: Vec<_> = csv.trim().lines().skip(1).map(|row| row.trim_matches('"')).collect();
    (seconds, rows.join("\n"))
}

/// The child's part: what `trackevent summary` does.
pub fn summarize(path: &str) {
    let summary = Summary::open(path).unwrap();
    let mut rows: Vec<_> = summary.by_name().iter().collect();
    rows.sort_by_key(|row| row.name());
    for row in rows {
        println!("{} {} {}", row.name(), row.count(), row.sum().as_nanos());
    }
    println!("{:.1}", peak_mib());
}

/// Slices of 50 names and random lengths, up to six deep, on four threads.
fn write(path: &Path, slices: u64) -> trackevent::Result<()> {
    let (mut trace, mut random) = (TraceWriter::create(path)?, fastrand::Rng::with_seed(1));
    let names: Vec<_> = (0..50).map(|number| format!("step {number}")).collect();
    let threads = [1, 2, 3, 4].map(|tid| Track::thread(1, tid, "worker"));
    let (mut time, mut left) = (0, slices);
    while left > 0 {
        let thread = &threads[random.usize(..threads.len())];
        let (depth, first_name) = (random.u64(1..=6).min(left), random.usize(..=44));
        for name in &names[first_name..][..depth as usize] {
            time += random.u64(1..2_000);
            trace.begin("bench", name).on(thread).at(time).emit()?;
        }
        for _ in 0..depth {
            time += random.u64(1..2_000);
            trace.end().on(thread).at(time).emit()?;
        }
        left -= depth;
    }
    trace.finish().map(drop)
}

fn time(command: &mut Command, input: &str) -> (f64, String) {
    let started = Instant::now();
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{command:?} failed");
    (started.elapsed().as_secs_f64(), String::from_utf8(output.stdout).unwrap())
}
