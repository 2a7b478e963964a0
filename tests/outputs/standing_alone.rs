//! What a snapshot or a rotated file says of the time before it.

use crate::support::{Imported, Scratch, on_thread, turn};
use trackevent::*;

fn counters_then_work() {
    on_thread("gone", || counter!("set by a thread that has gone", 7));
    counter!("pool size", 4);
    counter!("pool size", 8);
    for id in 0..5_000 {
        scope!("work", id);
    }
}

#[test]
fn each_has_the_last_value_of_each_counter_and_marks_its_start() {
    let (_turn, ring, rotated) = (turn(), Scratch::new(), Scratch::new());
    let recording = Recording::start(Output::ring(8192).dump_on_finish(&ring.path)).unwrap();
    let beside = Recording::builder()
        .concurrent()
        .start(Output::rotating(&rotated.path, 16 << 10, 2))
        .unwrap();
    counters_then_work();
    recording.finish().and(beside.finish()).unwrap();
    for path in [ring.files(), rotated.files()].concat() {
        let trace = Imported::file(&path);
        let values = trace
            .rows("select name, value from counter join track on track.id = track_id order by ts");
        assert_eq!(values, ["set by a thread that has gone|7.0", "pool size|8.0"]);
        let start = trace.times("record begins").start;
        assert_eq!(trace.count(&format!("name = 'work' and dur >= 0 and ts + dur < {start}")), 0);
    }
}

#[test]
fn carried_counters_are_bounded_and_the_newest_stay() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(Output::ring(8192).dump_on_finish(&scratch.path)).unwrap();
    (0..30_000).for_each(|id| counter!(format_args!("counter {id}"), id));
    (0..5_000).for_each(|id| instant!("work", id));
    recording.finish().unwrap();
    assert!(scratch.bytes().len() < (1 << 20) + 16_384);
    let trace = scratch.import();
    assert_eq!(trace.rows("select max(value), count(*) > 4000 from counter"), ["29999.0|1"]);
}

#[test]
fn a_quiet_threads_events_are_in_the_file_of_their_time() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording = Recording::start(Output::rotating(&scratch.path, 256 << 10, 1_000)).unwrap();
    let (ask, asked) = std::sync::mpsc::sync_channel(0);
    std::thread::scope(|threads| {
        threads.spawn(move || {
            asked.iter().for_each(|is_event: bool| _ = is_event.then(|| instant!("quiet")))
        });
        for id in 0..60_000 {
            instant!("busy", id);
            if id % 1_000 == 0 {
                // The second returns when the first has been written.
                ask.send(true).and(ask.send(false)).unwrap();
            }
        }
        drop(ask);
    });
    recording.finish().unwrap();
    assert!(scratch.files().len() > 4);
    for trace in scratch.files().iter().skip(1).map(|it| Imported::file(it)) {
        assert_eq!(trace.count(&format!("ts < {}", trace.times("record begins").start)), 0);
    }
}
