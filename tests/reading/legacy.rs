//! What only other producers write: legacy events, late snapshots, and several machines.

use crate::judge::{assert_all, assert_json, assert_same_set, assert_summary};
use crate::support::{Imported, built_by_python};
use crate::{exported, read};
use trackevent::read::{Event, EventKind, Reader};

fn with_legacy_events(trace: &[u8]) -> Vec<Event> {
    let mut reader = Reader::new(trace).unwrap().with_legacy_events();
    let events = reader.by_ref().map(Result::unwrap).collect();
    assert_eq!(reader.warnings(), []);
    events
}

#[test]
fn legacy_events_and_their_flows_read_as_in_perfetto() {
    for name in ["legacy", "oldest"] {
        let trace = built_by_python(name);
        let (perfetto, events) = (Imported::bytes(&trace), with_legacy_events(&trace));
        let starts =
            events.iter().filter(|it| matches!(it.kind(), EventKind::Begin | EventKind::Instant));
        let starts = starts.map(|it| format!("{}|{}", it.time(), it.name())).collect();
        assert_same_set(name, starts, perfetto.rows("select ts, name from slice"));
        assert_summary(&trace, &perfetto, "true");
        assert_json(&trace, &perfetto, "true");
    }
    let arrows = ["complete|first taker", "complete|second taker", "complete|second taker"];
    assert_eq!(Imported::bytes(&exported(&built_by_python("legacy"))).flows(), arrows);
}

#[test]
fn times_inside_events_and_encoded_annotations_reach_the_json() {
    let trace = built_by_python("legacy_times");
    let json = exported(&trace);
    let sql = "select name, ts, dur, thread_ts, thread_dur from slice order by ts";
    let expected = ["paired|108000|30000|55000|7000", "whole|300000|9000|80000|4000"];
    assert_eq!(Imported::lenient(&trace).rows(sql), expected);
    assert_eq!(Imported::bytes(&json).rows(sql), expected);
    let annotation = r#""key":{"proto_type":".app.Key","proto_hex":"082a"}"#;
    assert!(String::from_utf8(json).unwrap().contains(annotation));
}

#[test]
fn events_ahead_of_their_snapshot_are_not_lost() {
    let trace = built_by_python("late_snapshot");
    let json = Imported::bytes(&exported(&trace));
    assert_eq!((json.times("early"), json.times("also early")), (9_050..9_250, 9_070..9_070));
    // Perfetto v52 drops them itself, as out of order.
    let dropped = "select sum(value) from stats where name = 'sorter_push_event_out_of_order'";
    if Imported::lenient(&trace).int(dropped) == 0 {
        assert_all(&trace);
    }
}

#[test]
fn machines_with_equal_ids_stay_apart() {
    let trace = built_by_python("machines");
    assert_all(&trace);
    let events = read(&trace).unwrap().0;
    let places: Vec<_> = events.iter().map(|it| (it.time(), it.track().machine())).collect();
    assert_eq!(places, [(6_000, 0), (6_600, 0), (6_300, 7), (6_900, 7)]);
    let sql = "select process.name from slice join thread_track on track_id = thread_track.id
        join thread using (utid) join process using (upid) order by ts";
    assert_eq!(Imported::bytes(&exported(&trace)).rows(sql), ["python", "remote"]);
}

#[test]
fn the_daemons_own_packets_are_no_loss() {
    let (events, warnings) = read(&built_by_python("daemon")).unwrap();
    assert_eq!((events.len(), warnings), (20, vec![]));
}
