//! What the reader gives back of what was written.

use crate::{read, written};
use std::time::Duration;
use trackevent::read::{Data, EventKind};
use trackevent::*;

#[test]
fn annotations_keep_their_types() {
    let trace = written(|trace| {
        let event =
            trace.instant("app", "all").arg("flag", true).arg("int", -1).arg("uint", u64::MAX);
        let event =
            event.arg("float", 0.5).arg("text", "größe").arg("wait", Duration::from_millis(3));
        let event = event.arg("pointer", std::ptr::without_provenance::<u8>(16));
        event.arg("nested", [dict(|it| _ = it.entry("key", 1_u8))]).emit()
    });
    let event = &read(&trace).unwrap().0[0];
    let expected = [
        ("flag", &Data::Bool(true)),
        ("int", &Data::Int(-1)),
        ("uint", &Data::Uint(u64::MAX)),
        ("float", &Data::Float(0.5)),
        ("text", &Data::Text("größe".into())),
        ("wait", &Data::Uint(3_000_000)),
        ("pointer", &Data::Pointer(16)),
        ("nested", &Data::Array(vec![Data::Dict(vec![("key".into(), Data::Uint(1))])])),
    ];
    assert_eq!(event.annotations().collect::<Vec<_>>(), expected);
}

#[test]
fn tracks_flows_and_samples_are_resolved() {
    let (flow, gpu) = (Flow::new(), Track::new("GPU").child_of(&Track::process(7, "renderer")));
    let trace = written(|trace| {
        trace.begin("gpu", "draw").on(&gpu).at(500).flow(flow).emit()?;
        trace.end().on(&gpu).at(900).flow_end(flow).emit()?;
        trace.counter(&Counter::new("heap").multiplier(1024), 3).at(100).emit()
    });
    let [begin, end, sample] = &*read(&trace).unwrap().0 else { panic!("expected three events") };
    assert_eq!((begin.flows(), end.ending_flows()), (&[flow][..], &[flow][..]));
    assert_eq!(
        (end.kind(), end.time(), end.track().uuid()),
        (EventKind::End, 900, begin.track().uuid())
    );
    let (track, parent) = (begin.track(), begin.track().parent().unwrap());
    assert_eq!((track.name(), track.pid(), parent.name()), ("GPU", Some(7), "renderer"));
    assert_eq!(
        (sample.kind(), sample.name(), sample.time()),
        (EventKind::Counter(3072.0), "heap", 100)
    );
}

#[test]
fn the_largest_event_that_we_write_is_within_the_limits() {
    let text = "x".repeat(15 << 20);
    let mut trace = TraceWriter::new(Vec::new()).compressed();
    trace.instant("app", "large").arg("text", &text).emit().unwrap();
    let events = read(&trace.finish().unwrap()).unwrap().0;
    assert!(events[0].annotation("text") == Some(&Data::Text(text.into())));
}
