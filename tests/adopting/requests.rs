//! Following one request through `tracing` and tasks.

use crate::support::{Imported, on_thread};
use crate::{complete, import, pause, tree};
use std::{error::Error, fmt, io};
use tracing::dispatcher::with_default;
use tracing::field::Empty;
use tracing::{Dispatch, Instrument, info, info_span, warn};
use tracing_subscriber::{prelude::*, registry, reload};
use trackevent::{Capture, Captured, Layer, Traced, capture, layer};

fn traced(layer: Layer, work: impl FnOnce()) -> (Captured, Imported) {
    let captured = capture(|| with_default(&Dispatch::new(registry().with(layer)), work)).1;
    let trace = import(&captured);
    (captured, trace)
}

fn elsewhere(work: impl FnOnce() + Send) {
    let (capture, dispatch) =
        (Capture::current(), tracing::dispatcher::get_default(Dispatch::clone));
    on_thread("worker", || capture.join(|| with_default(&dispatch, work)));
}

#[test]
fn a_child_on_another_thread_has_a_flow_and_nests_in_the_tree() {
    let (captured, trace) = traced(layer(), || {
        trackevent::scope!("main");
        let request = info_span!("request");
        let later = request.in_scope(|| {
            info_span!("nested").in_scope(|| ());
            let during = info_span!("during");
            elsewhere(|| during.in_scope(|| info_span!("below").in_scope(|| ())));
            info_span!("later")
        });
        elsewhere(|| complete(pause().instrument(later)));
        elsewhere(|| info_span!(parent: &request, "given").in_scope(|| ()));
    });
    let mut flows = trace.flows();
    flows.sort();
    assert_eq!(flows, ["request|during", "request|given", "request|later"]);
    // `Instrumented` also enters its span to drop the future.
    let rows = [
        "main 1",
        " request 1",
        "  during 1",
        "   below 1",
        "  given 1",
        "  later 3",
        "  nested 1",
    ];
    assert_eq!(tree(captured.summary().tree()), rows);
}

#[test]
fn every_one_of_many_children_has_its_flow() {
    let (captured, trace) = traced(layer(), || {
        let children: Vec<_> =
            info_span!("accept").in_scope(|| (0..200).map(|_| info_span!("child")).collect());
        elsewhere(|| children.iter().for_each(|child| child.in_scope(|| ())));
    });
    assert_eq!(trace.flows(), ["accept|child"; 200]);
    assert_eq!(tree(captured.summary().tree()), ["accept 1", " child 200"]);
}

#[test]
fn a_child_follows_its_parents_track() {
    let (captured, trace) = traced(layer(), || {
        info_span!("parent", trackevent.track = "Job 1").in_scope(|| {
            info_span!("same thread").in_scope(|| ());
            let child = info_span!("other thread");
            elsewhere(|| child.in_scope(|| ()));
        });
    });
    assert_eq!(
        trace.rows("select t.name from slice join track t on t.id = track_id"),
        ["Job 1"; 3]
    );
    assert_eq!(tree(captured.summary().tree()), ["parent 1", " other thread 1", " same thread 1"]);
}

#[test]
fn a_life_and_its_polls_have_a_row_each() {
    let (captured, _) = traced(layer().with_lifetimes(), || {
        let request = info_span!("request");
        let siblings = [(); 2].map(|()| info_span!(parent: &request, "part"));
        (0..3).for_each(|_| request.in_scope(|| ()));
        drop(siblings);
        let spawned = complete(async { Some(pause().traced("spawned")) }.traced("task"));
        elsewhere(|| complete(spawned.unwrap()));
    });
    let rows = [
        "request 1",
        " part 2",
        "request (entered) 3",
        "spawned (poll) 2",
        "task 1",
        " spawned 1",
        "task (poll) 1",
    ];
    let found = tree(captured.summary().tree());
    assert_eq!(Vec::from_iter(found.iter().filter(|it| !it.contains("new task"))), rows);
    assert_eq!(["request", "spawned"].map(|name| captured.count(name)), [1, 1]);
}

#[derive(Debug)]
struct SaveFailed(io::Error);

impl fmt::Display for SaveFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("save failed")
    }
}

impl Error for SaveFailed {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(&self.0)
    }
}

#[test]
fn nothing_that_tracing_was_told_is_lost() {
    let (captured, trace) = traced(layer(), || {
        let error = SaveFailed(io::Error::other("disk is read-only"));
        warn!(error = &error as &dyn Error, "gave up");

        let answered = info_span!("answered", status = Empty);
        answered.in_scope(|| ());
        answered.record("status", 200);
        let closed = answered.id();
        drop(answered);

        let routed = info_span!("routed", trackevent.name = Empty);
        routed.follows_from(closed);
        routed.in_scope(|| _ = routed.record("trackevent.name", "GET /"));
        routed.in_scope(|| ());

        let unknown = info_span!("unknown");
        unknown.follows_from(tracing::Id::from_u64(777));
        unknown.in_scope(|| ());
    });
    let causes = [
        "error|string|save failed",
        "error_sources[0]|string|disk is read-only",
        "level|string|WARN",
    ];
    assert_eq!(trace.args("gave up"), causes);
    assert!(trace.args("answered").contains(&"status|int|200".to_owned()));
    assert_eq!((captured.count("answered"), captured.count("GET /")), (1, 1));
    assert_eq!(trace.args("routed"), ["trackevent_name|string|GET /"]);
    assert_eq!(trace.flows(), ["answered|routed"]);
    assert_eq!(trace.args("unknown"), ["follows_from|uint|777"]);
}

#[test]
fn a_reload_leaves_no_slice_open() {
    for replacement in [Some(layer().with_lifetimes()), None] {
        let (has_layer, (reloadable, handle)) =
            (replacement.is_some(), reload::Layer::new(Some(layer().with_lifetimes())));
        let ((), captured) = capture(|| {
            let _default = tracing::subscriber::set_default(registry().with(reloadable));
            let around = info_span!("around");
            around.in_scope(|| match has_layer {
                true => elsewhere(|| handle.reload(replacement).unwrap()),
                false => handle.reload(replacement).unwrap(),
            });
            around.in_scope(|| ());
        });
        let trace = import(&captured);
        assert_eq!(
            [trace.count("dur < 0"), trace.count("true")],
            [0, if has_layer { 4 } else { 2 }]
        );
    }
}

#[test]
fn spans_of_others_are_named_from_a_field() {
    fn physics_step() {
        profiling::function_scope!();
    }
    let (_, trace) = traced(layer().name_from_field("name"), || {
        ["audio", "render"].into_iter().for_each(|name| info_span!("system", name).in_scope(|| ()));
        info_span!("system", name = "hidden", trackevent.name = "chosen").in_scope(physics_step);
    });
    assert_eq!(trace.outline()[..3], ["audio", "render", "chosen"]);
    assert!(trace.outline()[3].ends_with("::physics_step"), "{:?}", trace.outline());
}

#[test]
fn log_lines_reach_the_log_table_and_share_rows() {
    let long = "x".repeat(3000);
    let (captured, trace) = traced(layer(), || {
        [0, 1, 1].iter().for_each(|id| info!("request {id}"));
        warn!("{long}");
        tracing::trace!("request 0");
        info!(trackevent.track = "Job", "on a track");
    });
    let lines = ["4|request 0", "4|request 1", "4|request 1", &format!("5|{long}"), "2|request 0"];
    assert_eq!(trace.rows("select prio, msg from android_logs order by ts"), lines);
    assert_eq!(trace.count("extract_arg(arg_set_id, 'source.file_name') glob '*requests.rs'"), 6);
    let rows = ["(log: INFO) 3", "(log: TRACE) 1", "(log: WARN) 1", "on a track 1"];
    assert_eq!(
        (tree(captured.summary().by_name()), captured.count("request 1")),
        (rows.map(String::from).into(), 2)
    );
}
