//! What `TraceWriter` would refuse is cut or skipped, and counted.

use crate::support::{counts, recorded, reported};
use trackevent::*;

#[test]
fn scopes_deeper_than_512_are_skipped_whole() {
    fn descend(levels: u32) {
        if levels > 0 {
            scope!("level");
            descend(levels - 1);
        }
    }
    let (trace, report) = reported(|_| {
        descend(600);
        instant!("after");
    });
    assert_eq!(
        trace.rows("select count(*), max(depth) from slice where name = 'level' and dur > 0"),
        ["512|511"]
    );
    assert_eq!(trace.count("name = 'after' and depth = 0"), 1);
    assert_eq!(counts(&report), [2 * 88, 0, 0]);
}

#[test]
fn a_huge_or_deep_value_is_cut_with_a_mark() {
    struct Endless;
    impl Annotate for Endless {
        fn annotate(&self, value: Value<'_>) {
            value.array([Endless]);
        }
    }
    let huge = "x".repeat(17 << 20);
    let (trace, report) = reported(|_| {
        instant!("plain", small = 1, huge);
        instant!("formatted", small = 1, %huge);
        instant!("deep", value = Endless);
        scope!(huge);
    });
    for name in ["plain", "formatted"] {
        assert_eq!(trace.args(name), ["huge|string|[cut: too large]", "small|int|1"]);
    }
    assert!(trace.args("deep")[0].ends_with("[cut: nested too deep]"));
    assert_eq!(trace.count("name glob 'xxx* [[]cut: too large]' and dur >= 0"), 1);
    assert_eq!(counts(&report), [0, 4, 0]);
}

#[test]
fn an_event_larger_than_a_chunk_arrives_whole() {
    let large = "é".repeat(500_000);
    let trace = recorded(|_| {
        scope!("outer");
        instant!("large", large);
    });
    assert_eq!(
        trace.int("select length(string_value) from args where key = 'debug.large'"),
        500_000
    );
    assert_eq!(trace.outline(), ["outer", " large"]);
}

#[test]
fn impossible_times_are_skipped() {
    let (trace, report) = reported(|_| {
        let (early, late) = (100, 200);
        begin!("outer");
        instant!(at: u64::MAX, "instant");
        slice!("backwards", late..early);
        counter!(at: u64::MAX, "counter", 1);
        begin!(at: u64::MAX, "begin");
        end!();
        instant!("inside");
        end!();
    });
    assert_eq!(trace.outline(), ["outer", " inside", "dropped events in all"]);
    assert_eq!(counts(&report), [5, 0, 0]);
}

#[test]
fn fixed_names_stay_right_when_interning_starts_afresh() {
    let trace = recorded(|_| {
        for index in 0..30_000 {
            scope!("fixed");
            instant!(format_args!("name {index}"), index);
        }
    });
    assert_eq!(trace.count("name = 'fixed' and depth = 0 and dur > 0"), 30_000);
    assert_eq!(trace.count("name = 'name ' || extract_arg(arg_set_id, 'debug.index')"), 30_000);
}
