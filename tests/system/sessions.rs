//! Sessions of the real daemon. It loses events without an error, so each test counts rows.

use crate::support::{Imported, Scratch, counts, on_thread, wait_until};
use crate::traced::{Sockets, joined};
use std::sync::Barrier;
use std::task::{Context, Waker};
use tracing_subscriber::prelude::*;
use trackevent::*;

const STALL: &str = "buffer_exhausted_policy: BUFFER_EXHAUSTED_STALL_THEN_DROP";
/// A session that stalls has a slice for each wait, and the machine's load decides how many.
const NO_WAIT: &str = "slice.name is not 'waiting for the output'";

fn poll_once(future: impl Future) {
    let _ = std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop()));
}

fn everything() {
    let (job, gpu, started) = (Flow::new(), Track::new("GPU"), now());
    scope!(flow: job, "outer", number = 7, list = [1, 2], text = %"shown");
    instant!("large", text = "x".repeat(3 << 20));
    instant!(format_args!("formatted {}", std::process::id()));
    begin!(track: &gpu, "draw");
    end!(track: &gpu, pixels = 2);
    slice!("past", started..now());
    counter!("level", 1.5);
    let span = span!("span");
    on_thread("other", || {
        instant!(flow_end: job, "received");
        span.end();
    });
    poll_once(async {}.traced("task"));
    let _subscriber = tracing_subscriber::registry().with(layer()).set_default();
    tracing::info_span!("tracing", id = 1).in_scope(|| tracing::info!("event"));
    for id in 0..50_000 {
        scope!("work", id);
    }
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn a_session_has_exactly_what_a_file_has() {
    let (sockets, scratch) = (Sockets::new(), Scratch::new());
    let _daemon = sockets.start_daemon();
    let session = sockets.session(STALL, "");
    let (recording, file) =
        (joined(Recording::builder()), Recording::start(&scratch.path).unwrap());
    everything();
    file.finish().unwrap();
    // The session is stopped from outside, while this thread is idle.
    let (system, file) = (session.import(), scratch.import());
    assert_eq!(counts(&recording.finish().unwrap()), [0; 3]);
    for sql in [
        &format!(
            "select ts, dur, slice.name, category, track.name from slice join track on track.id = track_id where {NO_WAIT} order by ts, 1"
        ),
        "select name, key, length(display_value) from slice join args using (arg_set_id) where key glob 'debug.*' order by ts, key",
        "select ts, value from counter",
    ] {
        assert!(system.rows(sql) == file.rows(sql) && !file.rows(sql).is_empty(), "{sql}");
    }
    assert_eq!(system.flows(), file.flows());
    assert_eq!(system.threads_of("received"), ["other"]);
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn each_session_has_its_own_categories_and_privacy() {
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    let recording = Recording::builder().filter("-never").start(Output::system()).unwrap();
    wait_until(|| recording.is_connected());
    instant!(cat: "reached with no session", "too early");
    wait_until(|| sockets.query().contains("reached with no session"));
    assert!(!enabled!(cat: "db"));

    let only = |name| {
        format!("disabled_categories: '*' enabled_categories: '{name}' enabled_categories: 'both*'")
    };
    let open = sockets.session(&format!("track_event_config {{ {} }}", only("db")), "");
    let private = "filter_debug_annotations: true filter_dynamic_event_names: true";
    let private =
        sockets.session(&format!("track_event_config {{ {} {private} }}", only("gpu")), "");
    wait_until(|| enabled!(cat: "db") && enabled!(cat: "gpu"));
    let secret = String::from("secret");
    for _ in 0..2 {
        scope!(cat: "db", "query");
        scope!(cat: "gpu", "draw", secret);
        instant!(cat: "both::inner", format_args!("a {secret}"));
        instant!(cat: "never", "filtered by the program");
    }
    let private = private.stop();
    assert!(!private.windows(6).any(|it| it == b"secret"));
    assert_eq!(Imported::bytes(&private).outline(), ["draw", " FILTERED"].repeat(2));
    assert_eq!(open.import().outline(), ["query", " a secret"].repeat(2));
    wait_until(|| !enabled!(cat: "both"));
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn thousands_of_threads_arrive() {
    const THREADS: usize = 1_100;
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    let session = sockets.session("", "buffers { size_kb: 4096 }");
    let recording = joined(Recording::builder());
    (0..THREADS).for_each(|_| on_thread("short", || instant!("short")));
    let step = Barrier::new(THREADS + 1);
    std::thread::scope(|threads| {
        for _ in 0..THREADS {
            threads.spawn(|| {
                scope!("live");
                step.wait();
                step.wait();
            });
        }
        step.wait();
        recording.flush().unwrap();
        step.wait();
    });
    assert_eq!(counts(&recording.finish().unwrap()), [0; 3]);
    let trace = session.import();
    assert_eq!(
        [trace.count("name = 'short'"), trace.count("name = 'live' and dur > 0")],
        [THREADS as i64; 2]
    );
    assert_eq!(trace.int("select count(distinct track_id) from slice"), 2 * THREADS as i64);
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn slices_keep_their_names_and_times_after_the_ring_has_wrapped() {
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    for clearing in ["", "incremental_state_config { clear_period_ms: 20 }"] {
        let session = sockets.session(STALL, &format!("buffers {{ size_kb: 256 }} {clearing}"));
        let recording = joined(Recording::builder());
        instant!("quiet");
        recording.flush().unwrap();
        on_thread("busy", || {
            for time in (0..200_000).map(|_| now()) {
                instant!(at: time, "busy", time);
            }
        });
        recording.flush().unwrap();
        instant!("quiet");
        let trace = Imported::lenient(&session.stop());
        let right = trace.count("name = 'busy' and ts = extract_arg(arg_set_id, 'debug.time')");
        assert!((4_000..20_000).contains(&right), "{right}");
        assert_eq!([trace.count("name = 'quiet'"), trace.count(NO_WAIT)], [1, right + 1]);
    }
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn a_trigger_activates_the_daemons_and_a_profile_comes_along() {
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    let stops = "trigger_config { trigger_mode: STOP_TRACING trigger_timeout_ms: 60000 triggers { name: 'slow' } }";
    let session = sockets.session("", stops);
    let _recording =
        joined(Recording::builder().profile(Profile::new().states().stacks().cpu_time()));
    {
        scope!("spin");
        let start = now();
        while now() < start + 100_000_000 {}
    }
    trigger("slow");
    let trace = Imported::bytes(&session.wait());
    assert_eq!(trace.count("name = 'spin' and thread_dur > 0"), 1);
    assert!(
        trace.int("select count(*) from perf_sample") > 0
            && trace.int("select count(*) from thread_state") > 0
    );
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn a_session_chooses_a_producer_by_its_first_argument() {
    use std::os::unix::process::CommandExt;
    let program = crate::support::program(|_| {
        let _recording = joined(Recording::builder());
        instant!("chosen");
    });
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    let session = sockets.session_of(
        "buffers { size_kb: 4096 }
         data_sources { config { name: 'track_event' } producer_name_filter: '/opt/com.example.app' }",
    );
    crate::support::run(program.with("").arg0("/opt/com.example.app"));
    assert_eq!(session.import().outline(), ["chosen"]);
}

#[test]
#[ignore = "needs traced: run .ci/system"]
fn only_a_session_that_asks_for_thread_time_gets_it() {
    let sockets = Sockets::new();
    let _daemon = sockets.start_daemon();
    let _recording = Recording::start(Output::system()).unwrap();
    for (is_asked, measured) in [(true, 1), (false, 0)] {
        let config = format!("track_event_config {{ enable_thread_time_sampling: {is_asked} }}");
        let session = sockets.session(&config, "");
        wait_until(|| enabled!());
        {
            scope!("asleep");
            std::thread::sleep(std::time::Duration::from_millis(50));
        }
        let trace = session.import();
        assert_eq!(trace.count("name = 'asleep'"), 1);
        assert_eq!(trace.count("thread_dur between 1 and dur / 2"), measured);
    }
}
