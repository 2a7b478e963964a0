//! Compressed recordings.

use crate::support::{Imported, TestSink, turn};
use trackevent::*;

#[test]
fn a_slice_with_random_timing_takes_at_most_eight_bytes() {
    const SLICES: usize = 100_000;
    let (_turn, sink, mut random) = (turn(), TestSink::new(), fastrand::Rng::with_seed(5));
    let recording = Recording::start(Output::writer(sink.clone()).compressed()).unwrap();
    let (mut time, mut total) = (0, 0);
    for _ in 0..SLICES {
        let (gap, length) = (random.u64(1..2_000), random.u64(1..2_000));
        begin!(at: time + gap, "work");
        (time, total) = (time + gap + length, total + length);
        end!(at: time);
    }
    recording.finish().unwrap();
    let bytes = sink.bytes();
    assert!(bytes.len() <= 8 * SLICES, "{} bytes", bytes.len());
    let sums = Imported::bytes(&bytes).rows("select count(*), sum(dur) from slice");
    assert_eq!(sums, [format!("{SLICES}|{total}")]);
}
