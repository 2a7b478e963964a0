//! What JSON has no field for: the names of tracks, locations, correlation ids and states.

use crate::support::Imported;
use crate::{exported, read, written};
use trackevent::read::EventKind;
use trackevent::*;

#[test]
fn tracks_locations_and_correlation_ids_become_arguments() {
    let queue = Track::new("Queue 0").child_of(&Track::new("GPU"));
    let trace = written(|trace| {
        trace.slice("gpu", "draw", 1..5).on(&queue).location("src/gpu.rs", 12).correlation(7).emit()
    });
    let sql = "select key, display_value from slice join args using (arg_set_id) order by key";
    let expected = [
        "args.correlation_id|7",
        "args.source_location.file_name|src/gpu.rs",
        "args.source_location.line_number|12",
        "args.track|GPU/Queue 0",
    ];
    assert_eq!(Imported::bytes(&exported(&trace)).rows(sql), expected);
}

#[test]
fn each_state_becomes_a_slice() {
    let link = StateTrack::new("link");
    let states = [(10, "down"), (40, ""), (20, "up"), (30, "up"), (50, "down")];
    let trace = written(|trace| {
        states.iter().try_for_each(|(at, name)| trace.state(&link, name).at(*at).emit())
    });
    let (events, warnings) = read(&trace).unwrap();
    assert_eq!((events[0].kind(), events[0].name(), warnings), (EventKind::State, "down", vec![]));
    let sql = "select ts, dur, name, extract_arg(arg_set_id, 'args.track') from slice order by ts";
    let slices = Imported::bytes(&exported(&trace)).rows(sql);
    assert_eq!(slices, ["10|10|down|link", "20|20|up|link", "50|-1|down|link"]);
}
