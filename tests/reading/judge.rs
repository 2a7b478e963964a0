//! Compares what we make of a trace with what Perfetto does.

use crate::support::Imported;
use crate::{exported, read, summarized};
use trackevent::read::EventKind;

const SAMPLES: &str = "select ts, printf('%.9g', value) from counter";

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

#[track_caller]
pub fn assert_json(trace: &[u8], perfetto: &Imported, slices: &str) {
    let json = Imported::bytes(&exported(trace));
    let slices_where = |condition: &str| {
        format!(
            "select ts, dur, ifnull(category, ''), ifnull(name, '') from slice where {condition}"
        )
    };
    let flows_where = |condition: &str| {
        format!(
            "select a.ts, a.name, b.ts, b.name from flow
             join (select * from slice where {condition}) a on a.id = slice_out
             join (select * from slice where {condition}) b on b.id = slice_in"
        )
    };
    assert_same_set(
        "slices",
        json.rows(&slices_where("true")),
        perfetto.rows(&slices_where(slices)),
    );
    assert_same_set("flows", json.rows(&flows_where("true")), perfetto.rows(&flows_where(slices)));
    assert_same_set("samples", json.rows(SAMPLES), perfetto.rows(SAMPLES));
}

#[track_caller]
pub fn assert_all(trace: &[u8]) {
    let perfetto = Imported::bytes(trace);
    assert!(perfetto.count("true") + perfetto.int("select count(*) from counter") > 0);
    assert_events(trace, &perfetto, "true");
    assert_summary(trace, &perfetto, "true");
    assert_json(trace, &perfetto, "true");
}
