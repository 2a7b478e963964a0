//! The figures that Perfetto's tables do not give directly.

use crate::support::{Imported, random_trace};
use crate::{summarized, written};
use trackevent::read::Row;

#[test]
fn self_time_equals_perfettos() {
    let trace = random_trace(3, 3_000);
    let summary = summarized(&trace);
    let rows =
        summary.by_name().iter().map(|it| format!("{}|{}", it.name(), it.self_time().as_nanos()));
    let sql = "select name, sum(dur - ifnull(inside, 0)) from slice
        left join (select parent_id parent, sum(dur) inside from slice group by parent) on parent = id
        where dur >= 0 group by name";
    crate::judge::assert_same_set("self time", rows.collect(), Imported::bytes(&trace).rows(sql));
}

#[test]
fn recursion_counts_once_in_a_total() {
    let summary = summarized(&written(|trace| {
        trace.slice("app", "walk", 0..10_000).emit()?;
        trace.slice("io", "visit", 1_000..9_000).emit()?;
        trace.slice("app", "walk", 2_000..5_000).emit()?;
        trace.begin("app", "stuck").at(0).emit()
    }));
    assert_eq!(summary.get("walk").unwrap().sum().as_nanos(), 13_000);
    let expected = "\
count    total     self     mean      p50      p99      max  name
    2  10.0 µs  5.00 µs  6.50 µs  3.00 µs  10.0 µs  10.0 µs  walk
    1  8.00 µs  5.00 µs  8.00 µs  8.00 µs  8.00 µs  8.00 µs  visit

count    total     self     mean      p50      p99      max  category
    2  10.0 µs  5.00 µs  6.50 µs  3.00 µs  10.0 µs  10.0 µs  app
    1  8.00 µs  5.00 µs  8.00 µs  8.00 µs  8.00 µs  8.00 µs  io

count    total     self     mean      p50      p99      max  call tree
    1  10.0 µs  2.00 µs  10.0 µs  10.0 µs  10.0 µs  10.0 µs  walk
    1  8.00 µs  5.00 µs  8.00 µs  8.00 µs  8.00 µs  8.00 µs    visit
    1  3.00 µs  3.00 µs  3.00 µs  3.00 µs  3.00 µs  3.00 µs      walk

Slices that never ended, and are not counted: 1
";
    assert_eq!(summary.to_string(), expected);
}

#[test]
fn percentiles_are_within_one_percent() {
    let mut random = fastrand::Rng::with_seed(4);
    for count in [1, 2, 3, 7, 100, 101, 5_000].repeat(20) {
        let bits = random.u32(1..40);
        let mut durations: Vec<_> =
            (0..count).map(|_| random.u64(..1 << bits) >> random.u32(..bits)).collect();
        let summary = summarized(&written(|trace| {
            let mut slices = (0..).step_by(1 << 40).zip(&durations);
            slices.try_for_each(|(start, len)| trace.slice("", "work", start..start + len).emit())
        }));
        durations.sort();
        let row = summary.get("work").unwrap();
        for (percent, estimate) in [(50, row.p50()), (99, row.p99())] {
            let exact = durations[usize::div_ceil(count * percent, 100) - 1];
            let error = exact.abs_diff(estimate.as_nanos() as u64);
            assert!(error * 100 <= exact, "p{percent} of {count} is {exact}, and not {estimate:?}");
        }
    }
}

#[test]
fn names_past_the_limit_share_a_row() {
    let summary = summarized(&written(|trace| {
        (0..12_000).try_for_each(|at| trace.slice("", &at.to_string(), at * 10..at * 10 + 5).emit())
    }));
    for rows in [summary.by_name(), summary.tree()] {
        assert_eq!((rows.len(), rows[0].name(), rows[0].count()), (10_001, "(other)", 2_000));
        assert_eq!(rows.iter().map(Row::total).sum::<std::time::Duration>().as_nanos(), 60_000);
    }
}

#[test]
fn past_the_limit_what_matters_most_keeps_its_row() {
    let summary = summarized(&written(|trace| {
        for at in 0..45_000 {
            trace.slice("", &at.to_string(), at * 100..at * 100 + 50).emit()?;
            if at > 15_000 && at % 10 == 0 {
                trace.slice("", "often", at * 100 + 60..at * 100 + 61).emit()?;
            }
        }
        trace.slice("", "outer", 10_000_000..19_000_000).emit()?;
        trace.slice("", "inner", 11_000_000..18_000_000).emit()
    }));
    for rows in [summary.by_name(), summary.tree()] {
        let find = |name| rows.iter().find(|row| row.name() == name).unwrap();
        assert_eq!((find("outer").max().as_millis(), find("often").count()), (9, 2_999));
        assert_eq!(find("(other)").max().as_nanos(), 50);
    }
    assert_eq!(summary.tree()[0].children()[0].name(), "inner");
}
