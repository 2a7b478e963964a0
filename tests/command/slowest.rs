//! `trackevent slowest`.

use crate::profiles::{MS, PID, PREEMPTED, Profile, RUNNING, message};
use crate::support::{fixture, run};
use crate::{command, folder_of, printed, written};
use serde_json::{Value, json};
use trackevent::Track;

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
fn it_says_what_a_waker_ran_that_was_mostly_preempted() {
    let mut profile = Profile::new(Some(MS));
    for (millis, state) in [(0, RUNNING), (16, PREEMPTED), (210, RUNNING)] {
        profile.state(11, millis * MS, state);
    }
    for at in 0..6 {
        let leaf = ["core::cmp::lt", "<u64>::wrapping_add", "<i32 as core::Step>::forward"][at % 3];
        profile.sample(11, (10 + at as u64) * MS, &format!("main;refresh;rebuild;burn;{leaf}"));
    }
    profile.wait(PID.into(), 10 * MS..210 * MS, 11, ["main;Mutex::lock", "main;refresh;syscall"]);
    let main = Track::thread(PID, PID, "main");
    let events = written(|trace| trace.slice("", "request", 9 * MS..211 * MS).on(&main).emit());
    let text =
        printed(&folder_of(&[("trace", &[profile.bytes, events].concat())]), "slowest trace");
    assert!(text.contains("woken by \"waker\" in refresh, after rebuild\n"), "{text}");
    assert!(text.contains("194 ms preempted, 6.00 ms running in burn ← rebuild"), "{text}");
}

#[test]
fn a_profile_without_slices_leads_to_top() {
    let mut profile = Profile::new(Some(MS));
    profile.sample(11, MS, "main");
    let scratch = folder_of(&[("trace", &profile.bytes)]);
    for line in ["slowest trace", "summary trace"] {
        let said = String::from_utf8(run(&mut command(&scratch, line)).stderr).unwrap();
        assert!(said.contains("`trackevent top`"), "{line}: {said}");
    }
}

#[test]
fn it_reads_another_producers_trace() {
    let trace = fixture("peers/perfetto-sdk.perfetto-trace.gz");
    let found = printed(&folder_of(&[("trace", &trace)]), "slowest trace -n 1 --format json");
    let longest = crate::support::Imported::lenient(&trace).int("select max(dur) from slice");
    assert_eq!(serde_json::from_str::<Value>(&found).unwrap()[0]["duration_ns"], longest);
}

#[test]
fn a_slice_that_never_ended_counts_until_its_process_was_last_seen() {
    let hang = |pid: u32, start: u64, last_event: u64| {
        written(|trace| {
            let (stuck, busy) =
                (Track::thread(pid, pid, "stuck"), Track::thread(pid, pid + 1, "busy"));
            trace.slice("", "request", 0..10).on(&stuck).emit()?;
            trace.begin("", "request").on(&stuck).at(start).arg("id", pid).emit()?;
            trace.begin("", "lock").on(&stuck).at(start + 100).emit()?;
            trace.instant("", "tick").on(&busy).at(last_event).emit()
        })
    };
    let scratch = folder_of(&[("crashed", &hang(10, 100, 600)), ("hung", &hang(20, 5_000, 9_000))]);
    let text = printed(&scratch, "slowest hung request -n 1");
    assert!(text.starts_with("at least 4.00 µs  request\n"), "{text}");
    assert!(text.contains("at least 3.90 µs  lock") && text.contains("id = 20"), "{text}");

    printed(&scratch, "merge crashed hung -o both");
    let found: Value =
        serde_json::from_str(&printed(&scratch, "slowest both request --format json")).unwrap();
    let lengths = (0..3).map(|at| json!([found[at]["duration_ns"], found[at]["finished"]]));
    assert_eq!(lengths.collect::<Value>(), json!([[4_000, false], [500, false], [10, true]]));
}

#[test]
fn no_slice_spans_a_loss_of_packets() {
    let packet = |sequence: u64, time: u64, kind: u64, follows_loss: bool| {
        let event = message().number(9, kind).number(11, sequence);
        let event = if kind == 1 { event.text(23, "frame") } else { event };
        let packet = message().number(8, time * MS).number(10, sequence).message(11, event);
        message().message(1, packet.number(42, follows_loss.into())).0
    };
    // The daemon flags the first packet of each sequence too, and another sequence has lost nothing.
    let trace = [
        packet(3, 0, 1, true),
        packet(2, 1, 1, true),
        packet(2, 2, 2, false),
        packet(2, 3, 1, false),
        packet(2, 900, 2, true),
        packet(2, 901, 1, false),
        packet(2, 902, 2, false),
        packet(3, 5, 2, false),
    ];
    let scratch = folder_of(&[("trace", &trace.concat())]);
    let output = run(&mut command(&scratch, "summary trace --format json"));
    let rows: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!([&rows[0]["count"], &rows[0]["total_ns"]], [3, 7 * MS]);
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(said.contains("open where packets were lost: 1"), "{said}");
    assert!(printed(&scratch, "slowest trace").starts_with("5.00 ms  frame"));
}
