//! Dropping events where threads would wait.

use crate::support::{Imported, TestSink, turn};
use trackevent::*;

#[test]
fn what_is_written_is_true_and_the_rest_is_counted() {
    const ROUNDS: u64 = 30_000;
    let (_turn, sink) = (turn(), TestSink::new());
    let recording = Recording::start(Output::writer(sink.clone()).never_block()).unwrap();
    let work = || {
        scope!(cat: "test", "life");
        for id in 0..ROUNDS {
            let start = now();
            begin!(cat: "test", at: start, "begin", id);
            let mut span = span!(cat: "test", at: start, "span", id);
            span.arg("end_id", id).flow(None);
            span.end_at(start + 1);
            {
                scope!(cat: "test", "scope");
                instant!(cat: "test", "instant");
            }
            end!(end_id = id);
            counter!("depth", id);
        }
    };
    for _ in 0..2 {
        sink.stall(true);
        std::thread::scope(|threads| _ = threads.spawn(work));
        work();
        sink.stall(false);
        recording.flush().unwrap();
    }
    instant!(cat: "test", "instant");
    let dropped = recording.finish().unwrap().dropped_events() as i64;

    let trace = Imported::bytes(&sink.bytes());
    let slices = trace.count("category = 'test' and name != 'instant'");
    let written =
        2 * slices + trace.count("name = 'instant'") + trace.int("select count(*) from counter");
    assert!(dropped > 0 && written > 10_000);
    assert_eq!(written + dropped, 4 * (2 + 8 * ROUNDS as i64) + 1);
    assert_eq!((trace.mispaired(), trace.count("dur < 0 or name = 'span' and dur != 1")), (0, 0));
    assert!(
        trace.count("name = 'dropping events'") > 0 && trace.count("name = 'dropped events'") > 0
    );
    assert_eq!(trace.args("dropped events in all"), [format!("count|uint|{dropped}")]);
}
