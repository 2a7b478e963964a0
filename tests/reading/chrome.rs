//! Chrome's Trace Event JSON, as other tools write it.

use crate::judge::{assert_json, assert_self_times, assert_summary};
use crate::support::{Imported, fixture, random_trace, tar_of, zip_of, zstd};
use crate::{exported, read, summarized};
use serde_json::Value;
use std::io::{Cursor, Read};
use trackevent::read::{Data, EventKind, Summary};

/// Each row as `name count sum self`, in microseconds and in order of name.
fn rows(trace: impl AsRef<[u8]>) -> Vec<String> {
    let summary = summarized(trace.as_ref());
    let row = |row: &trackevent::read::Row| {
        let [sum, own] = [row.sum(), row.self_time()].map(|time| time.as_micros());
        format!("{} {} {sum} {own}", row.name(), row.count())
    };
    let mut rows: Vec<_> = summary.by_name().iter().map(row).collect();
    rows.sort();
    rows
}

fn warnings(trace: impl AsRef<[u8]>) -> Vec<String> {
    summarized(trace.as_ref()).warnings().iter().map(ToString::to_string).collect()
}

fn unzipped(name: &str) -> Vec<u8> {
    let mut json = Vec::new();
    flate2::read::GzDecoder::new(&*fixture(name)).read_to_end(&mut json).unwrap();
    json
}

/// Clang 14 with `-ftime-trace`, Node with `--trace-event-categories`, and a stretch of
/// Chromium's `--trace-startup` as it loads a page.
#[test]
fn real_traces_read_as_in_perfetto() {
    for (tool, slices) in [("clang", 447), ("node", 215), ("chromium", 950)] {
        let trace = fixture(&format!("others/{tool}.json.gz"));
        let perfetto = Imported::lenient(&trace);
        assert!(perfetto.count("true") >= slices, "{tool}");
        assert_summary(&trace, &perfetto, "true");
        assert_self_times(&trace, &perfetto);
    }
}

#[test]
fn our_own_export_reads_as_the_trace_did() {
    let trace = random_trace(3, 3_000);
    let sums = |trace: &[u8]| {
        let summary = summarized(trace);
        let named = summary.by_name().iter().filter(|row| !["", "[No name]"].contains(&row.name()));
        let mut sums: Vec<_> =
            named.map(|it| (it.name().to_owned(), it.count(), it.sum())).collect();
        sums.sort();
        sums
    };
    assert_eq!(sums(&exported(&trace)), sums(&trace));
}

const EVERY_PHASE: &str = r#"{"displayTimeUnit": "ms", "otherData": {"a": ["]}"]}, "traceEvents": [
    {"ph": "X", "name": "inner", "ts": 10, "dur": 2.5, "pid": 1, "tid": 2, "tts": 100, "tdur": 2},
    {"ph": "X", "name": "outer", "cat": "a,b", "ts": "10", "dur": "20", "pid": 1, "tid": 2,
        "bind_id": "0x7", "flow_out": true,
        "args": {"n": -1, "f": 1.5, "s": "\u00e9\"", "list": [true, {"deep": 2}]}},
    {"ph": "B", "name": "paired", "ts": 15, "pid": 1, "tid": 2},
    {"ph": "s", "name": "post", "cat": "flow", "id": 9, "ts": 16, "pid": 1, "tid": 2},
    {"ph": "E", "ts": 18, "pid": 1, "tid": 2, "args": {"result": "ok"}},
    {"ph": "X", "name": "taker", "ts": 40, "dur": 5, "pid": "render", "tid": "main",
        "bind_id": "0x7", "flow_in": true},
    {"ph": "f", "bp": "e", "name": "post", "cat": "flow", "id": 9, "ts": 41, "pid": "render", "tid": "main"},
    {"ph": "X", "ts": 50, "dur": 1, "pid": 1},
    {"ph": "i", "name": "here", "ts": 20, "pid": 1, "tid": 2},
    {"ph": "I", "name": "process", "s": "p", "ts": 20, "pid": 1, "tid": 2},
    {"ph": "I", "name": "world", "s": "g", "ts": 20, "pid": 1, "tid": 2},
    {"ph": "b", "name": "load", "cat": "net", "id": "0x1", "ts": 11, "pid": 1, "tid": 2},
    {"ph": "b", "name": "load", "cat": "net", "id2": {"local": "0x2"}, "ts": 12, "pid": 1, "tid": 2},
    {"ph": "n", "name": "header", "cat": "net", "id": "0x1", "ts": 13, "pid": 1, "tid": 2},
    {"ph": "e", "name": "load", "cat": "net", "id": "0x1", "ts": 14, "pid": 1, "tid": 3},
    {"ph": "e", "name": "load", "cat": "net", "id2": {"local": "0x2"}, "ts": 19, "pid": 1, "tid": 2},
    {"ph": "C", "name": "heap", "ts": 12, "pid": 1, "args": {"used": 3, "free": "4.5"}},
    {"ph": "B", "name": "hangs", "ts": 60, "pid": 1, "tid": 2},
    {"ph": "M", "name": "thread_name", "pid": 1, "tid": 2, "args": {"name": "worker"}}
]}"#;

#[test]
fn every_phase_reads_as_in_perfetto() {
    let trace = EVERY_PHASE.as_bytes();
    let perfetto = Imported::bytes(trace);
    assert_eq!(perfetto.flows(), ["outer|taker", "paired|taker"]);
    assert_summary(trace, &perfetto, "true");
    assert_self_times(trace, &perfetto);
    assert_json(trace, &perfetto, "true");

    let events = read(trace).unwrap().0;
    let event = |name| events.iter().find(|it| it.name() == name).unwrap();
    assert_eq!([event("outer").track().name(), event("taker").track().name()], ["worker", "main"]);
    assert_eq!(event("heap free").kind(), EventKind::Counter(4.5));
    let list = vec![Data::Bool(true), Data::Dict(vec![("deep".into(), Data::Int(2))])];
    let values = [Data::Int(-1), Data::Float(1.5), Data::Text("é\"".into()), Data::Array(list)];
    assert!(event("outer").annotations().map(|(_, value)| value).eq(&values));

    let export: Value = serde_json::from_slice(&exported(trace)).unwrap();
    let records = export["traceEvents"].as_array().unwrap().iter();
    assert!(records.filter_map(|it| it["tts"].as_u64()).eq([100, 102]));
}

/// Perfetto v52 drops the first of these, and mispairs the second.
#[test]
fn slices_that_overlap_or_have_no_length_keep_their_times() {
    let overlapping = r#"[{"ph":"X","name":"a","ts":0,"dur":10}, {"ph":"X","name":"b","ts":5,"dur":10},
        {"ph":"B","name":"c","ts":6}, {"ph":"E","ts":30}, {"ph":"X","name":"d","ts":7,"dur":1}]"#;
    assert_eq!(rows(overlapping), ["a 1 10 9", "b 1 10 10", "c 1 24 24", "d 1 1 1"]);
    let tied = r#"[{"ph":"B","name":"late","ts":9}, {"ph":"E","ts":12}, {"ph":"B","name":"outer","ts":1},
        {"ph":"B","name":"empty","ts":4}, {"ph":"E","ts":4}, {"ph":"E","ts":9},
        {"ph":"X","name":"x","ts":20,"dur":1}]"#;
    assert_eq!(rows(tied), ["empty 1 0 0", "late 1 3 3", "outer 1 8 8", "x 1 1 1"]);
    let exact = r#"[{"ph":"i","name":"now","ts":1767225600000000.123}]"#;
    assert_eq!(read(exact.as_bytes()).unwrap().0[0].time(), 1_767_225_600_000_000_123);
}

const STEP: &str = r#"{"name":"stép","ph":"X","ts":1000,"dur":5000,"pid":7,"tid":7}"#;

#[test]
fn it_reads_however_it_was_saved() {
    let array = format!("[\r\n  {STEP},\r\n  {STEP}\r\n]\r\n");
    let utf16 = format!("\u{FEFF}{array}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let loose = STEP.replace('}', ",\"args\":{\"loss\":NaN,\"tab\":\"\t\",\"half\":\"\\ud800\"},}");
    for file in [
        format!("\u{FEFF}{array}").into_bytes(),
        format!("\n{array}").into_bytes(),
        utf16,
        zstd(array.as_bytes()),
        format!("[{STEP},\n{STEP},\n").into_bytes(),
        format!("[{loose},,{STEP},{{}}]").into_bytes(),
        format!("[{STEP}]\n{{\"traceEvents\":[{STEP}]}}").into_bytes(),
        tar_of(&[("a.json", array.as_bytes())]),
        zip_of(&[
            ("a.json", format!("[{STEP}]").as_bytes()),
            ("b", &zstd(format!("[{STEP}]").as_bytes())),
        ]),
        array.into_bytes(),
    ] {
        let (summary, text) = (summarized(&file), String::from_utf8_lossy(&file));
        let row = summary.get("stép").unwrap();
        assert_eq!(
            (row.count(), row.sum().as_millis(), summary.warnings()),
            (2, 10, &[][..]),
            "{text}"
        );
    }
}

#[test]
fn a_cut_anywhere_gives_the_whole_events_and_a_warning() {
    let head = r#"{"traceEvents":["#;
    let trace = format!("{head}{STEP},{STEP},{STEP}],\"more\":{{\"a\":1}}}}").into_bytes();
    for len in head.len() + STEP.len()..trace.len() {
        let whole = ((len - head.len() + 1) / (STEP.len() + 1)).min(3);
        let offset = head.len() + whole * (STEP.len() + 1) - 1;
        for zeros in [0, 100] {
            let cut = [&trace[..len], &vec![0; zeros]].concat();
            assert_eq!(summarized(&cut).get("stép").unwrap().count(), whole as u64);
            assert!(warnings(&cut)[0].ends_with(&format!("end at byte {offset}")), "{len}");
        }
    }
    let compressed = fixture("others/chromium.json.gz");
    let half = &compressed[..compressed.len() / 2];
    assert!(rows(half).len() > 20 && warnings(half)[0].contains("cut short"));
}

#[test]
fn what_is_left_out_is_counted_and_what_is_damaged_is_an_error() {
    let odd = format!(
        r#"{{"traceEvents": [{STEP}, {{"ph":"X","ts":1}}, {{"ph":"B"}}, {{"ph":"b","ts":1}},
        {{"ph":"P","ts":1}}, {{"ph":"E","ts":1}}], "systemTraceEvents": "a line"}}"#
    );
    assert_eq!((rows(&odd).len(), warnings(&odd).len()), (1, 6), "{:?}", warnings(&odd));
    for (file, cause) in [
        (format!("[{STEP}, 12]"), "at byte 65: the trace is damaged: no event starts here"),
        (format!("[{STEP}] done"), "other text follows"),
        (r#"{"name": "package"}"#.to_owned(), "this is JSON with no trace events"),
        (r#"[{"name": "a row"}]"#.to_owned(), "this is JSON with no trace events"),
        (
            r#"[{"ph": "B"}]"#.to_owned(),
            "nothing in the trace could be read: skipped events with no time",
        ),
        (r#"{"traceEvents": [{"ph""#.to_owned(), "nothing in the trace could be read"),
    ] {
        let error = Summary::read(Cursor::new(&file)).unwrap_err().to_string();
        assert!(error.contains(cause), "{file}: {error}");
    }
    assert_eq!(rows(r#"{"traceEvents": []}"#), [""; 0]);
}

/// A quick relative of the fuzzer in `fuzz/`.
#[test]
fn changed_bytes_never_panic() {
    let mut random = fastrand::Rng::with_seed(3);
    let originals = [EVERY_PHASE.into(), unzipped("others/system-compact.perfetto-trace.gz")];
    for (original, rounds) in originals.into_iter().zip([500, 20]) {
        let mut read_ones = 0;
        for _ in 0..rounds {
            let mut trace: Vec<u8> = original.clone();
            for _ in 0..3 {
                trace[random.usize(..original.len())] = original[random.usize(..original.len())];
            }
            read_ones += usize::from(Summary::read(Cursor::new(&trace)).is_ok());
        }
        assert!(read_ones > rounds / 10);
    }
}
