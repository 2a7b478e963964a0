//! Compares what we make of a trace with what Perfetto does.

use crate::support::Imported;
use crate::{read, summarized};
use std::io::Cursor;
use trackevent::read::{EventKind, Warning, write_json, write_json_from_zero};

/// Shows only the first difference, since the lists can be long.
#[track_caller]
pub fn assert_same_set(what: &str, mut ours: Vec<String>, mut perfettos: Vec<String>) {
    ours.sort();
    perfettos.sort();
    let same = ours.iter().zip(&perfettos).take_while(|(a, b)| a == b).count();
    let lengths = (ours.len(), perfettos.len());
    assert_eq!(ours.get(same), perfettos.get(same), "{what}, with {lengths:?} rows");
}

/// `slices` is a condition on the rows of Perfetto's table that we should find too.
#[track_caller]
pub fn assert_events(trace: &[u8], perfetto: &Imported, slices: &str) {
    let (mut starts, mut samples) = (Vec::new(), Vec::new());
    for event in read(trace).unwrap().0 {
        match event.kind() {
            EventKind::End => {}
            EventKind::Counter(value) => samples.push(format!("{}|{value:.6}", event.time())),
            _ => starts.push(format!("{}|{}|{}", event.time(), event.category(), event.name())),
        }
    }
    let sql =
        format!("select ts, ifnull(category, ''), ifnull(name, '') from slice where {slices}");
    assert_same_set("starts", starts, perfetto.rows(&sql));
    assert_same_set(
        "samples",
        samples,
        perfetto.rows("select ts, printf('%.6f', value) from counter"),
    );
}

#[track_caller]
pub fn assert_summary(trace: &[u8], perfetto: &Imported, slices: &str) {
    let summary = summarized(trace);
    for (column, rows) in [("name", summary.by_name()), ("category", summary.by_category())] {
        let rows = rows.iter().map(|row| {
            let [sum, max] = [row.sum(), row.max()].map(|time| time.as_nanos());
            format!("{}|{}|{sum}|{max}", row.name(), row.count())
        });
        let sql = format!(
            "select ifnull({column}, ''), count(*), sum(dur), max(dur) from slice
             where dur >= 0 and {slices} group by ifnull({column}, '')"
        );
        assert_same_set(column, rows.collect(), perfetto.rows(&sql));
    }
    assert_eq!(summary.unfinished() as i64, perfetto.count(&format!("dur < 0 and {slices}")));
}

/// These show that the slices nest as they do in Perfetto.
#[track_caller]
pub fn assert_self_times(trace: &[u8], perfetto: &Imported) {
    let summary = summarized(trace);
    let rows =
        summary.by_name().iter().map(|it| format!("{}|{}", it.name(), it.self_time().as_nanos()));
    let sql = "select ifnull(name, ''), sum(dur - ifnull(inside, 0)) from slice
        left join (select parent_id id, sum(dur) inside from slice where dur >= 0 group by 1) using (id)
        where dur >= 0 group by ifnull(name, '')";
    assert_same_set("self times", rows.collect(), perfetto.rows(sql));
}

#[track_caller]
pub fn assert_json(trace: &[u8], perfetto: &Imported, slices: &str) {
    let (mut json, mut origin) = (Vec::new(), 0);
    if write_json(Cursor::new(trace), &mut json).unwrap().contains(&Warning::LargeTimes) {
        json.clear();
        let warnings = write_json_from_zero(Cursor::new(trace), &mut json).unwrap();
        assert!(!warnings.contains(&Warning::LargeTimes));
        origin = perfetto.int("select min(ts) from slice");
    }
    let queries = |slices: &str, origin: i64| {
        let slices = format!("(select *, ts - {origin} time from slice where {slices})");
        [
            format!("select time, dur, ifnull(category, ''), ifnull(name, '') from {slices}"),
            format!(
                "select a.time, a.name, b.time, b.name from flow
                 join {slices} a on a.id = slice_out join {slices} b on b.id = slice_in"
            ),
            format!("select ts - {origin}, printf('%.9g', value) from counter"),
        ]
    };
    let json = Imported::bytes(&json);
    for (of_json, of_trace) in queries("true", 0).iter().zip(queries(slices, origin)) {
        assert_same_set(of_json, json.rows(of_json), perfetto.rows(&of_trace));
    }
}

#[track_caller]
pub fn assert_all(trace: &[u8]) {
    let perfetto = Imported::bytes(trace);
    assert!(perfetto.count("true") + perfetto.int("select count(*) from counter") > 0);
    assert_events(trace, &perfetto, "true");
    assert_summary(trace, &perfetto, "true");
    assert_json(trace, &perfetto, "true");
}
