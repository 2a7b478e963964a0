//! Our own outputs, and the traces of others.

use crate::judge::{assert_all, assert_events, assert_summary};
use crate::support::{Imported, built_by_python, random_trace, repository};
use crate::{read, summarized};
use trackevent::read::Data;

fn assert_all_in(folder: &str, count: usize) {
    let files = repository().join("tests/fixtures").join(folder).read_dir().unwrap();
    let paths: Vec<_> = files.map(|file| file.unwrap().path()).collect();
    assert_eq!(paths.len(), count);
    for path in paths {
        println!("{}", path.display());
        assert_all(&std::fs::read(path).unwrap());
    }
}

#[test]
fn random_traces() {
    (1..=4).for_each(|seed| assert_all(&random_trace(seed, 3_000)));
}

#[test]
fn traces_joined_with_cat() {
    assert_all(&[built_by_python("strings"), random_trace(5, 300)].concat());
}

#[test]
fn every_output_of_format_version_1() {
    assert_all_in("v1", 6);
}

/// Each is a case of the benchmark, as that peer wrote it, in gzip.
#[test]
fn other_rust_tracers() {
    assert_all_in("peers", 5);
}

#[test]
fn inline_and_interned_strings_across_resets() {
    let trace = built_by_python("strings");
    assert_all(&trace);
    let (events, warnings) = read(&trace).unwrap();
    assert_eq!((events[3].name(), warnings), ("second", vec![]));
    assert_eq!(events[3].annotation("key"), Some(&Data::Text("value".into())));
    let track = events[3].track();
    assert_eq!((track.name(), track.pid(), track.tid()), ("builder", Some(5), Some(6)));
}

#[test]
fn incremental_and_scaled_clocks_and_counters() {
    assert_all(&built_by_python("clocks"));
}

#[test]
fn events_far_out_of_order() {
    let trace = built_by_python("disorder");
    assert_summary(&trace, &Imported::bytes(&trace), "true");
    assert_eq!(summarized(&trace).tree()[0].children()[0].count(), 140_000);
}

#[test]
fn what_is_skipped_is_counted() {
    let trace = built_by_python("unknown");
    assert_events(&trace, &Imported::bytes(&trace), "name = 'known'");
    let expected = ["skipped packets that are not track events: 1", "skipped legacy events: 1"];
    assert_eq!(read(&trace).unwrap().1, expected);
}

#[test]
fn a_sequence_keeps_its_state_while_thousands_of_others_come_and_go() {
    let thread = |tid| trackevent::Track::thread(1, tid, "worker");
    let (first, mut file) = (crate::support::Scratch::new(), Vec::new());
    let mut lasting = trackevent::TraceWriter::create(&first.path).unwrap();
    let mut copied = 0;
    for round in 0..3_u64 {
        lasting
            .begin("app", "lasting")
            .on(&thread(1))
            .at(round * 100)
            .arg("key", "value")
            .emit()
            .unwrap();
        lasting.end().on(&thread(1)).at(round * 100 + 7).emit().unwrap();
        lasting.flush().unwrap();
        file.extend(&first.bytes()[copied..]);
        copied = first.bytes().len();
        for tid in 2..1_200 {
            file.extend(crate::written(|trace| {
                trace.instant("app", "short").on(&thread(tid)).at(5).emit()
            }));
        }
    }
    let (events, warnings) = read(&file).unwrap();
    let last = events.iter().rfind(|event| event.name() == "lasting").unwrap();
    assert_eq!(
        (last.time(), last.category(), last.track().tid(), warnings),
        (200, "app", Some(1), vec![])
    );
    assert_eq!(last.annotation("key"), Some(&Data::Text("value".into())));
    assert_eq!(summarized(&file).get("lasting").unwrap().total().as_nanos(), 21);
}
