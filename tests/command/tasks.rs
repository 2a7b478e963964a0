//! What `summary` and `slowest` say of tasks, in traces whose answers are known.

use crate::profiles::{MS, PID, Profile, RUNNING, SLEEPING};
use crate::{folder_of, printed, written};
use serde_json::{Value, json};
use std::ops::Range;
use trackevent::{Flow, Result, TraceWriter, Track};

type Writer = TraceWriter<Vec<u8>>;

const READY: &str = "trackevent_ready_ns";

fn worker() -> Track {
    Track::thread(PID, 11, "worker")
}

fn nanos(millis: Range<u64>) -> Range<u64> {
    millis.start * MS..millis.end * MS
}

fn life(trace: &mut Writer, name: &str, id: u64, millis: Range<u64>) -> Result<()> {
    trace.slice("task", name, nanos(millis)).on(&Track::new("Tasks")).correlation(id).emit()
}

/// `ready` is in milliseconds. A poll that was ready ends the flow with the task's id.
fn poll(
    trace: &mut Writer,
    name: &str,
    id: u64,
    millis: Range<u64>,
    ready: Option<u64>,
) -> Result<()> {
    let (thread, times) = (worker(), nanos(millis));
    let begin = trace.begin("task::poll", name).on(&thread).at(times.start).correlation(id);
    let begin = begin.arg(READY, ready.map(|millis| millis * MS));
    match ready {
        Some(1..) => begin.flow_end(Flow::from_id(id)).emit()?,
        _ => begin.emit()?,
    }
    trace.end().on(&thread).at(times.end).arg("trackevent_allocated_bytes", 100_u64).emit()
}

/// `victim` waits from 2 ms until `unlock` wakes it at 30 ms, with one needless poll in between. It is
/// then ready while its worker runs `hog`. Nothing listened for the wake-ups of `deaf`.
fn service() -> Vec<u8> {
    let mut profile = Profile::new(Some(MS));
    for (millis, state) in [(0, RUNNING), (56, SLEEPING), (58, RUNNING)] {
        profile.state(11, millis * MS, state);
    }
    (31..55).for_each(|millis| profile.sample(11, millis * MS, "run;burn"));
    profile.sample(11, 59 * MS, "run;respond");
    let events = written(|trace| {
        life(trace, "victim", 1, 1..60)?;
        life(trace, "deaf", 2, 70..80)?;
        life(trace, "unpolled", 3, 90..95)?;
        poll(trace, "victim", 1, 1..2, None)?;
        poll(trace, "victim", 1, 10..11, Some(0))?;
        trace.begin("app", "hog").on(&worker()).at(20 * MS).emit()?;
        trace.end().on(&worker()).at(54 * MS).emit()?;
        poll(trace, "victim", 1, 55..60, Some(25))?;
        poll(trace, "deaf", 2, 70..71, None)?;
        poll(trace, "deaf", 2, 79..80, None)?;
        let other = Track::thread(PID, 12, "other");
        trace.begin("app", "unlock").on(&other).at(29 * MS).emit()?;
        trace.instant("task::wake", "wake").on(&other).at(30 * MS).flow(Flow::from_id(1)).emit()?;
        trace.end().on(&other).at(31 * MS).emit()
    });
    [events, profile.bytes].concat()
}

fn row(trace: &[u8], name: &str, keys: &[&str]) -> Value {
    let csv = printed(&folder_of(&[("trace", trace)]), "summary trace --format csv");
    let mut lines = csv.lines().map(|line| Vec::from_iter(line.split(',')));
    let (headings, cells) = (lines.next().unwrap(), lines.find(|cells| cells[0] == name).unwrap());
    let cell =
        |key: &&str| cells[headings.iter().position(|it| it == key).unwrap()].parse::<u64>().ok();
    keys.iter().map(cell).collect()
}

#[test]
fn a_tasks_row_has_the_figures_of_its_polls_and_is_blank_where_they_are_not_known() {
    let (trace, keys) = (service(), ["running_ns", "sleeping_ns", "allocated_bytes", "ready_ns"]);
    assert_eq!(row(&trace, "victim", &keys), json!([5 * MS, 2 * MS, 300, 25 * MS]));
    assert_eq!(row(&trace, "deaf", &keys), json!([2 * MS, 0, 200, null]));
    assert_eq!(row(&trace, "unpolled", &keys), json!([null, null, null, null]));
}

#[test]
fn slowest_says_who_ended_the_wait_and_what_kept_the_worker() {
    let scratch = folder_of(&[("trace", &service())]);
    let found: Value =
        serde_json::from_str(&printed(&scratch, "slowest trace victim --format json")).unwrap();
    let task = &found[0]["task"];
    assert_eq!(
        ["polls", "polling_ns", "waiting_ns", "ready_ns"].map(|key| &task[key]),
        [3, 7 * MS, 27 * MS, 25 * MS]
    );
    let waker = json!({ "thread": "other", "tid": 12, "slices": ["unlock"] });
    assert_eq!(task["longest_wait"], json!({ "duration_ns": 27 * MS, "woken_by": waker }));
    let ready = &task["longest_ready"];
    assert_eq!(ready["slices"], json!([{ "name": "hog", "total_ns": 24 * MS }]));
    assert_eq!(ready["paths"][0], json!({ "path": ["run", "burn"], "total_ns": 24 * MS }));
    assert_eq!(found[0]["functions"], json!([{ "name": "respond", "samples": 1 }]));

    let text = printed(&scratch, "slowest trace victim");
    for line in [
        "7.00 ms in 3 polls, 27.0 ms waiting, 25.0 ms ready",
        "27.0 ms, until unlock woke it, on other (tid 12)",
        "24.0 ms  burn ← run",
    ] {
        assert!(text.contains(line), "{line}\n{text}");
    }
    let text = printed(&scratch, "slowest trace deaf");
    assert!(text.contains("2.00 ms in 2 polls, 8.00 ms waiting or ready"), "{text}");
}

#[test]
fn time_with_no_wake_up_is_not_called_a_wait() {
    let trace = written(|trace| {
        (1..=20).try_for_each(|id| {
            // A span is entered once more as it is dropped, and its thread may be preempted before that.
            let (start, gap) = (id * 100, if id == 7 { 30 } else { 0 });
            life(trace, "fast", id, start..start + gap + 2)?;
            poll(trace, "fast", id, start..start + 1, None)?;
            poll(trace, "fast", id, start + gap + 1..start + gap + 2, Some(0))
        })
    });
    let scratch = folder_of(&[("trace", &trace)]);
    let text = printed(&scratch, "explain trace fast");
    assert!(text.contains("fast was not polled, and no wake-up was recorded"), "{text}");
    assert!(!text.contains("wait"), "{text}");
    let text = printed(&scratch, "slowest trace fast -n 1");
    assert!(text.contains("0 ns waiting, 0 ns ready, 30.0 ms with no wake-up"), "{text}");
    assert!(!text.contains("waited"), "{text}");
}

#[test]
fn a_poll_finds_its_life_however_late_it_comes_in_the_file() {
    let trace = written(|trace| {
        life(trace, "early", 1, 1..10)?;
        poll(trace, "early", 1, 1..2, None)?;
        let busy = Track::thread(PID, 12, "busy");
        for micros in 0..700_000 {
            trace.instant("", "tick").on(&busy).at(micros * 10_000).emit()?;
        }
        poll(trace, "early", 1, 9..10, Some(3))
    });
    assert_eq!(row(&trace, "early", &["allocated_bytes", "ready_ns"]), json!([200, 3 * MS]));
}

#[test]
fn explain_tells_ready_from_waiting_and_finds_the_scopes_in_polls() {
    let trace = written(|trace| {
        for id in 1..=40 {
            let start = id * 100;
            // When its second poll begins and ends, and how long it was ready before that.
            let (second, ready) = match id % 10 {
                1 => (start + 31..start + 32, 30),
                2 => (start + 21..start + 22, 1),
                4 => (start + 8..start + 9, 0),
                3 => (start + 2..start + 14, 0),
                _ => (start + 2..start + 3, 0),
            };
            life(trace, "fetch", id, start..second.end)?;
            poll(trace, "fetch", id, start..start + 1, None)?;
            let times = nanos(second);
            let thread = worker();
            let begin = trace.begin("task::poll", "fetch").on(&thread).at(times.start);
            begin.correlation(id).arg(READY, ready * MS).emit()?;
            trace.begin("", "decode").on(&thread).at(times.start).emit()?;
            trace.end().on(&thread).at(times.end).emit()?;
            trace.end().on(&thread).at(times.end).emit()?;
        }
        Ok(())
    });
    let found = printed(&folder_of(&[("trace", &trace)]), "explain trace fetch --format json");
    let groups = serde_json::from_str::<Value>(&found).unwrap()["groups"].take();
    let causes =
        groups.as_array().unwrap().iter().map(|it| json!([it["count"], it["cause"], it["place"]]));
    let expected = json!([
        [4, "ready", []],
        [4, "waiting", []],
        [4, "longer", ["decode"]],
        [4, "not_polled", []]
    ]);
    assert_eq!(causes.collect::<Value>(), expected);
}
