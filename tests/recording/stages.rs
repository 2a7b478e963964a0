//! `next!` ends one slice and begins another at the same moment.

use crate::support::{Imported, Scratch, recorded, turn};
use trackevent::*;

/// How many slices start just where another of their depth and track ends.
fn seamless(trace: &Imported) -> i64 {
    trace.int(
        "select count(*) from slice a join slice b
         on a.ts + a.dur = b.ts and a.depth = b.depth and a.id != b.id",
    )
}

fn stages(bytes: u64) {
    scope!("compile");
    begin!("lex");
    next!("parse", bytes);
    {
        scope!("inner");
    }
    next!(format_args!("pass {}", 1), ?bytes);
    next!("emit");
    end!();
}

#[test]
fn stages_are_siblings_with_no_gap_over_many_chunks() {
    const ROUNDS: i64 = 2_000;
    let trace = recorded(|_| (0..ROUNDS).for_each(|_| stages(7)));
    let rows = trace.rows(
        "select name, depth, count(*), min(dur) >= 0 from slice group by name, depth order by min(ts), depth",
    );
    let expected = ["compile|0", "lex|1", "parse|1", "inner|2", "pass 1|1", "emit|1"];
    assert_eq!(rows, expected.map(|row| format!("{row}|{ROUNDS}|1")));
    assert_eq!(
        trace.count("name = 'parse' and extract_arg(arg_set_id, 'debug.bytes') = 7"),
        ROUNDS
    );
    let sums = "select sum(dur) from slice where depth = 1";
    let spans = "select sum(iif(name = 'emit', ts + dur, 0) % 1000000000000
                      - iif(name = 'lex', ts, 0) % 1000000000000) from slice";
    assert_eq!(trace.int(sums), trace.int(spans).rem_euclid(1_000_000_000_000));
}

#[test]
fn a_stage_that_is_filtered_out_still_ends_the_one_before() {
    let trace = recorded(|recording| {
        recording.set_filter("-noise").unwrap();
        begin!("outer");
        begin!("first");
        next!(cat: "noise", "hidden", never = unreachable_value());
        instant!("between");
        next!("last");
        end!();
        instant!("after");
        end!();
    });
    assert_eq!(trace.outline(), ["outer", " first", " between", " last", " after"]);
}

fn unreachable_value() -> u8 {
    panic!("an annotation was evaluated")
}

#[test]
fn with_no_begin_it_only_begins_and_leaves_a_scope_alone() {
    let trace = recorded(|_| {
        scope!("scope");
        next!("only");
        end!();
    });
    assert_eq!(trace.outline(), ["scope", " only"]);
}

#[test]
fn it_takes_a_track_and_a_time() {
    let (gpu, start) = (Track::new("GPU"), now());
    let trace = recorded(|_| {
        begin!(track: &gpu, at: start, "upload");
        next!(track: &gpu, at: start + 100, "draw");
        end!(track: &gpu, at: start + 350);
    });
    assert_eq!(
        trace.rows("select name, dur, depth from slice order by ts"),
        ["upload|100|0", "draw|250|0"]
    );
}

#[test]
fn each_of_two_recordings_gets_its_own_stages() {
    let (all, some, _turn) = (Scratch::new(), Scratch::new(), turn());
    let first = Recording::start(&all.path).unwrap();
    let second = Recording::builder().concurrent().filter("-b").start(&some.path).unwrap();
    begin!(cat: "a", "one");
    next!(cat: "b", "two");
    next!(cat: "a", "three");
    end!();
    first.finish().unwrap();
    second.finish().unwrap();
    let (all, some) = (all.import(), some.import());
    assert_eq!((all.outline().join(" "), seamless(&all)), ("one two three".to_owned(), 2));
    assert_eq!(some.outline(), ["one", "three"]);
}
