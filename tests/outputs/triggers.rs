//! Triggers, and the dumps that they cause.

use crate::support::{Imported, Scratch, counts, recorded, turn, wait_until};
use std::time::Duration;
use trackevent::*;

const MS: Duration = Duration::from_millis(1);

#[test]
fn a_trigger_shows_in_any_recording() {
    let trace = recorded(|_| trigger("slow request"));
    let shown = "select slice.name, track.name from slice join track on track.id = track_id";
    assert_eq!(trace.rows(shown), ["slow request|Trace Triggers"]);
}

#[test]
fn a_dump_has_its_window_and_the_triggers_that_joined_it() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let output = Output::ring(8 << 20).window(100 * MS, 500 * MS).dump_on_trigger(&scratch.path);
    let (recording, mut ticks) = (Recording::start(output).unwrap(), Vec::new());
    scope!("long");
    let mut tick = || {
        let time = now();
        instant!(at: time, "tick");
        ticks.push(time);
        std::thread::sleep(5 * MS);
    };
    (0..60).for_each(|_| tick());
    trigger("first");
    trigger("second");
    while recording.dumps().is_empty() {
        tick();
    }
    assert_eq!(recording.finish().unwrap().dumps(), [scratch.join("test.000001.perfetto-trace")]);
    let dump = Imported::file(&scratch.files()[0]);
    let window = dump.times("first").start - 100_000_000..=dump.times("second").start + 500_000_000;
    let shown = dump.rows("select ts from slice where name = 'tick' order by ts");
    let expected: Vec<_> =
        ticks.iter().filter(|it| window.contains(it)).map(u64::to_string).collect();
    assert!(
        expected.starts_with(&shown) && shown.len() + 1 >= expected.len(),
        "{shown:?}, {expected:?}"
    );
    assert_eq!(dump.times("record begins").start, *window.start());
    assert_eq!([dump.count("name = 'long'"), dump.count("name glob 'window cut*'")], [1, 0]);
}

#[test]
fn a_window_that_the_ring_cannot_hold_says_so_and_the_end_writes_it() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let hour = Duration::from_secs(3600);
    let recording =
        Recording::start(Output::ring(8 << 10).window(hour, hour).dump_on_trigger(&scratch.path))
            .unwrap();
    (0..10_000).for_each(|id| instant!("tick", id));
    trigger("late");
    let dump = Imported::file(&recording.finish().unwrap().dumps()[0]);
    assert_eq!([dump.count("name glob 'window cut short*'"), dump.count("name = 'late'")], [1, 1]);
}

#[test]
fn a_storm_is_limited_in_rate_and_in_files() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let output = Output::ring(1 << 20).dump_on_trigger(&scratch.path).dump_limits(Duration::MAX, 2);
    let recording = Recording::start(output).unwrap();
    for _ in 0..100 {
        trigger("storm");
        recording.flush().unwrap();
    }
    let report = recording.finish().unwrap();
    // Three at once, and the one that was still waiting at the end.
    let kept =
        ["test.000003.perfetto-trace", "test.000004.perfetto-trace"].map(|it| scratch.join(it));
    assert_eq!(
        (report.dumps(), &*scratch.files(), counts(&report)),
        (&kept[..], &kept[..], [0; 3])
    );
    assert_eq!(Imported::file(&kept[1]).count("name = 'storm'"), 100);
}

#[test]
fn more_triggers_than_a_recording_can_follow_are_counted() {
    let (trace, report) = crate::support::reported(|_| {
        std::thread::scope(|threads| {
            (0..4).for_each(|_| _ = threads.spawn(|| (0..5_000).for_each(|_| trigger("many"))))
        });
    });
    assert_eq!(trace.count("name = 'many'") as u64 + report.dropped_events(), 20_000);
}

#[test]
fn a_dump_is_never_seen_half_written() {
    let (_turn, scratch) = (turn(), Scratch::new());
    let recording =
        Recording::start(Output::ring(32 << 20).dump_on_trigger(&scratch.path)).unwrap();
    (0..1_000_000).for_each(|id| instant!("tick", id));
    trigger("now");
    let (path, mut first_len) = (scratch.join("test.000001.perfetto-trace"), None);
    wait_until(|| first_len.insert(path.metadata().map(|it| it.len()).ok()).is_some());
    recording.finish().unwrap();
    assert_eq!(first_len.flatten(), Some(path.metadata().unwrap().len()));
}
