//! Each end closes its own begin.

use crate::support::{Scratch, counts, on_thread, recorded, reported, turn};
use trackevent::*;

#[test]
fn an_end_whose_begin_was_filtered_out_closes_nothing() {
    let trace = recorded(|recording| {
        recording.set_filter("-noise").unwrap();
        begin!("outer");
        begin!(cat: "noise", "hidden");
        end!(wrong = true);
        instant!("still inside");
        end!();
        end!();
        instant!("after");
    });
    assert_eq!(trace.outline(), ["outer", " still inside", "after"]);
    assert_eq!(trace.args("outer"), [""; 0]);
}

#[test]
fn a_recorded_begin_gets_its_end_whatever_the_filter() {
    let trace = recorded(|recording| {
        scope!("scope");
        begin!("begin");
        let span = span!("span");
        recording.set_filter("-*").unwrap();
        span.end();
        end!();
    });
    assert_eq!(trace.outline(), ["scope", " begin", "span"]);
}

#[test]
fn slices_of_an_earlier_recording_close_nothing_in_the_next() {
    let (_turn, first, second) = (turn(), Scratch::new(), Scratch::new());
    begin!("before any");
    let recording = Recording::start(&first.path).unwrap();
    let recording = {
        scope!("old scope");
        begin!("old begin");
        let span = span!("old span");
        recording.finish().unwrap();
        let recording = Recording::start(&second.path).unwrap();
        end!();
        end!();
        begin!("new");
        span.end();
        recording
    };
    instant!("inside");
    end!();
    assert_eq!(counts(&recording.finish().unwrap()), [0; 3]);
    assert_eq!(first.import().outline(), ["old scope...", " old begin...", "old span..."]);
    assert_eq!(second.import().outline(), ["new", " inside"]);
}

#[test]
fn a_begin_and_a_scope_that_cross_are_marked_and_counted() {
    let mut ended = 0..0;
    let (trace, report) = reported(|_| {
        scope!("outer");
        {
            begin!("a");
            scope!("b");
            ended.start = now();
            end!(of = "a");
            ended.end = now();
        }
        instant!("after");
    });
    assert_eq!(trace.outline(), ["outer", " a", "  b", " after"]);
    assert!(ended.contains(&trace.times("a").end));
    assert_eq!(trace.args("a"), ["of|string|a"]);
    assert!(trace.args("b")[0].starts_with("trackevent_adjusted|"));
    assert_eq!(counts(&report), [0, 0, 1]);
}

#[test]
fn a_scope_that_ends_around_a_begin_does_not_take_its_end() {
    let (trace, report) = reported(|_| {
        begin!("outer");
        {
            scope!("a");
            begin!("b");
        }
        end!();
        instant!("inside");
        end!();
    });
    assert_eq!(trace.outline(), ["outer", " a", "  b", " inside"]);
    assert_eq!(counts(&report), [0, 0, 1]);
}

#[test]
fn spans_overlap_and_end_on_other_threads() {
    let trace = recorded(|_| {
        let (mut first, second) = (span!(at: 200, "first", early = 1), span!(at: 280, "second"));
        on_thread("other", || {
            first.arg("late", 2);
            first.end_at(300);
        });
        second.end_at(350);
    });
    assert_eq!([trace.times("first"), trace.times("second")], [200..300, 280..350]);
    assert_eq!(trace.args("first"), ["early|int|1", "late|int|2"]);
}

#[test]
fn a_begin_on_a_named_track_ends_on_any_thread() {
    let trace = recorded(|_| {
        for _ in 0..100 {
            on_thread("opens", || begin!(track: &Track::new("queue"), "job", id = 1));
            end!(track: &Track::new("queue"), end_id = 1);
        }
    });
    assert_eq!(trace.outline(), ["job"; 100]);
    assert_eq!(trace.mispaired(), 0);
}

#[test]
fn a_backdated_begin_leaves_written_slices_alone() {
    let mut saved = 0;
    let trace = recorded(|_| {
        {
            scope!("written");
            saved = now();
        }
        begin!(at: saved, "backdated");
        instant!("between");
        end!();
    });
    let (written, backdated) = (trace.times("written"), trace.times("backdated"));
    assert_eq!(backdated.start, saved);
    assert!(
        written.end < trace.times("between").start && trace.times("between").start < backdated.end
    );
}

#[test]
fn random_intervals_spans_and_begins_keep_their_times() {
    let (mut random, gpu) = (fastrand::Rng::with_seed(3), Track::new("GPU"));
    let mut expected = Vec::new();
    let trace = recorded(|_| {
        for index in 0..3_000 {
            let start = random.u64(..2_000);
            let end = start + random.u64(..60);
            expected.push(format!("{index}|{start}|{end}"));
            let name = index.to_string();
            match random.u8(..5) {
                0 => slice!(name, start..end),
                1 => slice!(track: &gpu, name, start..end),
                2 => span!(track: &gpu, at: start, name).end_at(end),
                3 => {
                    begin!(track: &gpu, at: start, name);
                    end!(track: &gpu, at: end);
                }
                _ => {
                    begin!(at: start, name);
                    end!(at: end);
                }
            }
        }
    });
    assert_eq!(trace.rows("select name, ts, ts + dur from slice order by name + 0"), expected);
}

/// The quickest stamp does not look at the open slices' times, so it must stay off until the future
/// has come, also after the stream has set its clock back.
#[test]
fn scopes_never_split_a_slice_that_ends_in_the_future() {
    let trace = recorded(|_| {
        let empty_scope = || {
            scope!("work");
        };
        empty_scope();
        begin!("long");
        end!(at: now() + 3_600_000_000_000);
        (0..200).for_each(|_| empty_scope());
    });
    assert_eq!(trace.count("name = 'work' and depth = 0 and dur >= 0"), 201);
    assert_eq!(trace.count("name = 'long' and dur > 3600000000000"), 1);
}
