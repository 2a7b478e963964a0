//! Traces that several tests read.

use super::{Scratch, repository, run, upstream_python};
use std::process::Command;
use trackevent::*;

/// Every kind of event, on every kind of track, with many ties between times.
#[cfg(feature = "writer")]
pub fn random_trace(seed: u64, events: usize) -> Vec<u8> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut trace = TraceWriter::with_seed(Vec::new(), seed);
    let process = Track::process(7, "renderer");
    let gpu = Track::new("GPU").child_of(&process);
    let tracks = [Track::thread(7, 7, "main"), Track::thread(7, 8, "worker"), gpu];
    let counter = Counter::new("depth").child_of(&process);
    let (mut now, mut depths, mut flows) = (1_000, [0; 3], Vec::new());
    for id in 0..events as u64 {
        now += random.choice([0, 1, 40, 1_001, 70_000]).unwrap();
        let name = random.choice(["load", "parse", "draw", "größe"]).unwrap();
        let (category, at) = (random.choice(["app", "io"]).unwrap(), random.usize(..3));
        let event = match random.u8(..10) {
            0..4 if depths[at] > 0 => {
                depths[at] -= 1;
                let end = trace.end().on(&tracks[at]).at(now);
                end.arg("result", random.bool().then_some(id)).emit().unwrap();
                continue;
            }
            0..7 => {
                depths[at] += 1;
                trace.begin(category, name).at(now)
            }
            7 => trace.instant(category, name).at(now),
            8 => trace.slice(category, name, now.saturating_sub(random.u64(..99_000))..now),
            _ => {
                trace.counter(&counter, random.f64() * 100.0).at(now).emit().unwrap();
                continue;
            }
        };
        let event = event.on(&tracks[at]).arg("id", id);
        match random.u8(..8) {
            0 => {
                flows.push(Flow::from_id(seed << 32 | (id + 1)));
                event.flow(flows[flows.len() - 1])
            }
            1 => event.flow_end(flows.pop()),
            _ => event,
        }
        .emit()
        .unwrap();
    }
    trace.finish().unwrap()
}

/// One of the traces that `tests/reading/built.py` makes with Perfetto's own Python builder.
pub fn built_by_python(arguments: &str) -> Vec<u8> {
    run(upstream_python()
        .arg(repository().join("tests/reading/built.py"))
        .args(arguments.split(' ')))
    .stdout
}

pub fn recorded_by_chromium() -> Vec<u8> {
    let scratch = Scratch::new();
    run(Command::new(repository().join("tests/perfetto/record-chromium")).arg(&scratch.path));
    scratch.bytes()
}
