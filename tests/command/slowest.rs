//! `trackevent slowest`.

use crate::support::fixture;
use crate::{folder_of, printed, written};
use serde_json::{Value, json};

fn requests() -> Vec<u8> {
    written(|trace| {
        for id in 0..10_000_u64 {
            let (start, query) = (id * 10_000, if id == 7_777 { 8_000 } else { 100 + id % 50 });
            trace.begin("app", "request").at(start).arg("id", id).emit()?;
            trace.begin("app", "parse").at(start + 1).emit()?;
            trace.end().at(start + 11).emit()?;
            trace.begin("db", "query\u{1b}").at(start + 20).emit()?;
            trace.end().at(start + 20 + query).emit()?;
            trace.end().at(start + 30 + query).arg("status", "ok").emit()?;
        }
        Ok(())
    })
}

#[test]
fn it_finds_the_one_slow_request_among_ten_thousand() {
    let scratch = folder_of(&[("trace", &requests())]);
    let found: Value =
        serde_json::from_str(&printed(&scratch, "slowest trace request -n 2 --format json"))
            .unwrap();
    assert_eq!(
        [&found[0]["start_ns"], &found[0]["duration_ns"], &found[0]["self_ns"]],
        [77_770_000, 8_030, 20]
    );
    assert_eq!(found[0]["annotations"], json!({ "id": 7_777, "status": "ok" }));
    assert_eq!(
        [&found[0]["children"][0]["name"], &found[0]["children"][1]["name"]],
        ["query\u{1b}", "parse"]
    );
    assert_eq!((&found[1]["annotations"]["id"], &found[2]), (&json!(49), &Value::Null));

    let text = printed(&scratch, "slowest trace -n 2");
    let headings: Vec<_> = text.lines().filter(|it| it.starts_with(char::is_numeric)).collect();
    assert_eq!(headings, ["8.03 µs  request", "8.00 µs  query\\u{1b}"]);
    assert!(text.contains("id = 7777") && text.contains("77.77ms into the trace"), "{text}");
}

#[test]
fn it_reads_another_producers_trace() {
    let trace = fixture("peers/perfetto-sdk.perfetto-trace.gz");
    let found = printed(&folder_of(&[("trace", &trace)]), "slowest trace -n 1 --format json");
    let longest = crate::support::Imported::lenient(&trace).int("select max(dur) from slice");
    assert_eq!(serde_json::from_str::<Value>(&found).unwrap()[0]["duration_ns"], longest);
}
