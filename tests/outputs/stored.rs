//! A trace from each output, as format version 1 wrote it, still opens whole.

use crate::support::{Imported, Scratch, fixture, turn};
use crate::{numbered, run_of};
use trackevent::*;

/// Only used to write a fixture that is missing.
fn record(kind: &str) -> Vec<u8> {
    let (_turn, scratch) = (turn(), Scratch::new());
    let output = match kind {
        "file" => Output::file(&scratch.path),
        "compressed" => Output::file(&scratch.path).compressed(),
        "durable" => Output::durable(&scratch.path),
        "ring" => Output::ring(4 << 10).dump_on_finish(&scratch.path),
        _ => Output::rotating(&scratch.path, 4 << 10, 1),
    };
    let recording = Recording::start(output).unwrap();
    begin!("session", id = 7);
    (0..150).for_each(|id| numbered("work", id));
    counter!("depth", 3);
    end!(end_id = 7);
    recording.finish().unwrap();
    std::fs::read(&scratch.files()[0]).unwrap()
}

#[test]
fn every_outputs_fixture_opens() {
    for kind in ["file", "compressed", "durable", "ring", "rotating"] {
        let trace =
            Imported::bytes(&fixture(&format!("v1/{kind}.perfetto-trace"), || record(kind)));
        let (count, last) = run_of(&trace, "work");
        assert_eq!((last, count < 150), (149, matches!(kind, "ring" | "rotating")), "{kind}");
        assert_eq!((trace.count("depth = 1 and dur > 0"), trace.mispaired()), (count, 0), "{kind}");
        assert_eq!(trace.rows("select value from counter"), ["3.0"], "{kind}");
    }
}
