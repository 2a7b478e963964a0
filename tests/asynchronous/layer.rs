use crate::support::{Imported, Scratch, TestSink, on_thread, recorded, turn};
use tracing::field::Empty;
use tracing::{Dispatch, Level, debug, dispatcher::with_default, info, info_span, warn};
use tracing_subscriber::{filter::LevelFilter, prelude::*, registry};
use trackevent::{Layer, Recording, layer, now};

fn traced(layer: Layer, work: impl FnOnce(&Dispatch)) -> Imported {
    recorded(|_| {
        let dispatch = Dispatch::new(registry().with(layer));
        with_default(&dispatch, || work(&dispatch));
    })
}

#[test]
fn a_span_shows_on_the_threads_that_entered_it() {
    let trace = traced(layer(), |_| {
        let span = info_span!("request");
        on_thread("B", || span.in_scope(|| trackevent::instant!("ours")));
        on_thread("C", || span.in_scope(|| ()));
    });
    assert_eq!(trace.threads_of("request"), ["B", "C"]);
    assert_eq!(trace.outline(), ["request", " ours", "request"]);
}

#[test]
fn fields_are_typed_and_shown_once() {
    let trace = traced(layer().with_lifetimes(), |_| {
        let span = info_span!(target: "db", "query", n = -1, size = 2_u64, hot = true, rate = 0.5, rows = Empty);
        let _entered = span.enter();
        span.record("rows", "many").record("n", -2);
        warn!(target: "net", peer = ?Some(1), "lost {} packets", 3);
    });
    let fields = ["hot|bool|1", "n|int|-2", "rate|real|0.5", "rows|string|many", "size|uint|2"];
    assert_eq!(trace.args("query"), [fields, fields].concat());
    assert_eq!(trace.args("lost 3 packets"), ["level|string|WARN", "peer|string|Some(1)"]);
    assert_eq!(trace.rows("select category from slice order by ts"), ["db", "db", "net"]);
}

#[test]
fn lifetimes_nest_under_their_parents() {
    let trace = traced(layer().with_lifetimes(), |_| {
        let parent = info_span!("parent");
        let (first, second) =
            (info_span!(parent: &parent, "first"), info_span!(parent: &parent, "second"));
        drop((first, second));
        drop(info_span!(parent: &parent, "third"));
    });
    assert_eq!(trace.outline(), ["parent", " first", "second", " third"]);
}

#[test]
fn spans_that_exit_out_of_order_keep_their_durations() {
    let mut between = [0; 3];
    let trace = traced(layer(), |_| {
        let first = info_span!("first", id = 1).entered();
        between[0] = now();
        let second = info_span!("second").entered();
        between[1] = now();
        drop(first);
        between[2] = now();
        drop(second);
    });
    let covers = |time| {
        trace.rows(&format!(
            "select name from slice where {time} between ts and ts + dur order by ts"
        ))
    };
    assert_eq!(between.map(covers), [&["first"][..], &["first", "second"], &["second"]]);
    // The begin that was already written stays, as a marked slice of no length.
    assert_eq!(trace.count("dur = 0 and extract_arg(arg_set_id, 'debug.trackevent_moved')"), 1);
    assert_eq!(trace.count("true"), 3);
}

#[test]
fn follows_from_is_a_flow() {
    let trace = traced(layer(), |_| {
        let (done, active) = (info_span!("done"), info_span!("active"));
        done.in_scope(|| ());
        let (next, other) = (info_span!("next"), info_span!("other"));
        next.follows_from(&done);
        active.in_scope(|| _ = other.follows_from(&active));
        next.in_scope(|| ());
        other.in_scope(|| ());
    });
    assert_eq!(trace.flows(), ["done|next", "active|other"]);
}

#[test]
fn special_fields_name_place_and_count() {
    let trace = traced(layer(), |_| {
        info_span!("request", trackevent.name = %"GET /", trackevent.track = "HTTP")
            .in_scope(|| ());
        info!(counter.connections = 12, counter.load = 0.5);
    });
    assert_eq!(
        trace.rows("select s.name, t.name from slice s join track t on t.id = track_id"),
        ["GET /|HTTP"]
    );
    assert_eq!(trace.args("GET /"), [""; 0]);
    let samples =
        "select name, value from counter join counter_track t on t.id = track_id order by name";
    assert_eq!(trace.rows(samples), ["connections|12.0", "load|0.5"]);
}

#[test]
fn it_works_under_a_filter_beside_fmt_with_log_and_a_late_start() {
    let (_turn, scratch, text) = (turn(), Scratch::new(), TestSink::new());
    let writer = text.clone();
    let fmt = tracing_subscriber::fmt::layer().with_writer(move || writer.clone());
    let _default = registry().with(fmt).with(layer().with_filter(LevelFilter::INFO)).set_default();
    let (early, entered) = (info_span!("early", id = 1), info_span!("entered").entered());

    let recording = Recording::builder().filter("-noisy").start(&scratch.path).unwrap();
    early.in_scope(|| {
        drop(entered);
        let _hidden = tracing::span!(Level::DEBUG, "hidden").entered();
        debug!("quiet");
        log::info!(target: "legacy", "bridged {}", 1);
        log::info!(target: "noisy", "filtered");
    });
    recording.finish().unwrap();

    let trace = scratch.import();
    assert_eq!(trace.outline(), ["early", " bridged 1"]);
    assert_eq!(trace.count("category = 'legacy'"), 1);
    assert_eq!(
        [trace.args("early"), trace.args("bridged 1")],
        [["id|int|1"], ["level|string|INFO"]]
    );
    assert!(String::from_utf8(text.bytes()).unwrap().contains("quiet"));
}

#[test]
fn an_event_with_no_message_is_not_named_by_its_files_path() {
    let line = line!() + 1;
    let trace = traced(layer(), |_| info!(target: "other", rows = 3));
    assert_eq!(trace.outline(), [format!("event asynchronous::layer:{line}")]);
}
