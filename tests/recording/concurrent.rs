//! Several recordings at once.

use crate::support::{Imported, Scratch, TestSink, counts, on_thread, program, run, turn};
use std::cell::Cell;
use std::fmt;
use trackevent::*;

fn beside(filter: &str, output: impl Into<Output>) -> Recording {
    Recording::builder().concurrent().filter(filter).start(output).unwrap()
}

/// A concurrent recording into memory.
struct InMemory(Recording, TestSink);

impl InMemory {
    fn start(filter: &str) -> Self {
        let sink = TestSink::new();
        Self(beside(filter, Output::writer(sink.clone())), sink)
    }

    #[track_caller]
    fn finish(self) -> Vec<u8> {
        assert_eq!(counts(&self.0.finish().unwrap()), [0; 3]);
        self.1.bytes()
    }
}

fn nowhere() -> Output {
    Output::writer(std::io::sink())
}

#[test]
fn eight_run_at_once_and_only_one_of_the_plain_kind() {
    let _turn = turn();
    let first = InMemory::start("");
    let plain = Recording::start(nowhere()).unwrap();
    assert!(matches!(Recording::start(nowhere()), Err(Error::AlreadyRecording)));
    let others: Vec<_> = (0..6).map(|_| InMemory::start("")).collect();
    let refused = Recording::builder().concurrent().start(nowhere()).unwrap_err();
    assert!(refused.to_string().starts_with("8 recordings"), "{refused}");
    drop(plain);
    let last = InMemory::start("");
    instant!("everywhere");
    let traces = others.into_iter().chain([first, last]).flat_map(InMemory::finish);
    let trace = Imported::bytes(&traces.collect::<Vec<_>>());
    assert_eq!(trace.rows("select count(*), count(distinct ts) from slice"), ["8|1"]);
}

#[test]
fn each_has_its_own_filter_and_all_have_the_same_times() {
    let (_turn, queue) = (turn(), Track::new("queue"));
    let recordings = ["", "db", "-db"].map(InMemory::start);
    for round in 0..3 {
        scope!(cat: "app", "scope", round);
        begin!(cat: "db", "begin");
        begin!(cat: "app", "inner begin");
        let span = span!(cat: String::from("db"), "span");
        scope!(cat: "db", track: &queue, "on a track");
        instant!(cat: format_args!("d{}", 'b'), "instant");
        counter!(cat: "db", "depth", round);
        end!(inner = true);
        end!(outer = true);
        on_thread("other", || span.end());
        slice!(cat: "app", "slice", now()..now());
    }
    let [all, db, rest] = recordings.map(|it| Imported::bytes(&it.finish()));
    let slices = |trace: &Imported, category: &str| {
        trace.rows(&format!(
            "select name, ts, dur, extract_arg(arg_set_id, 'debug.inner'), extract_arg(arg_set_id, 'debug.outer')
             from slice where category glob '{category}' order by ts"
        ))
    };
    assert_eq!((slices(&all, "db").len(), slices(&all, "app").len()), (12, 9));
    assert_eq!((slices(&db, "*"), slices(&rest, "*")), (slices(&all, "db"), slices(&all, "app")));
    let samples = |trace: &Imported| trace.rows("select ts, value from counter");
    assert_eq!((samples(&db).len(), samples(&rest).len()), (3, 0));
    assert_eq!(samples(&db), samples(&all));
}

#[test]
fn they_start_and_finish_inside_each_others_slices() {
    let (_turn, queue) = (turn(), Track::new("queue"));
    let first = InMemory::start("");
    let (second, third);
    {
        scope!("first scope");
        scope!(track: &queue, "first on track");
        begin!("first begin");
        let first_span = span!("first span");
        second = InMemory::start("");
        {
            scope!("both");
            end!(track: &queue);
        }
        first_span.end();
        end!();
        begin!("second begin");
        let second_span = span!("second span");
        let first = Imported::bytes(&first.finish());
        let expected =
            ["first scope...", "first on track...", " first begin", "first span", "  both"];
        assert_eq!(
            first.outline(),
            [&expected[..], &[" second begin...", "second span..."]].concat()
        );
        // This one takes the first one's place among the eight.
        third = InMemory::start("");
        instant!("late");
        second_span.end();
        end!();
    }
    assert_eq!(
        Imported::bytes(&second.finish()).outline(),
        ["both", "second begin", "second span", " late"]
    );
    assert_eq!(Imported::bytes(&third.finish()).outline(), ["late"]);
}

#[test]
fn a_running_task_shows_in_a_recording_that_starts_later() {
    let (_turn, context) = (turn(), &mut std::task::Context::from_waker(std::task::Waker::noop()));
    let first = InMemory::start("-task::poll");
    let mut task = Box::pin(std::future::pending::<()>().traced("task"));
    assert!(task.as_mut().poll(context).is_pending());
    let second = InMemory::start("-task::poll");
    assert!(task.as_mut().poll(context).is_pending());
    drop(task);
    let [first, second] = [first, second].map(|it| Imported::bytes(&it.finish()).times("task"));
    assert!(first.start < second.start && first.end == second.end, "{first:?} {second:?}");
}

#[test]
fn arguments_are_evaluated_and_formatted_once() {
    struct Counted<'a>(&'a Cell<u32>);
    impl fmt::Display for Counted<'_> {
        fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            self.0.set(self.0.get() + 1);
            f.write_str("shown")
        }
    }
    let (_turn, uses) = (turn(), Cell::new(0));
    let recordings = ["", "-other", "shown,recording"].map(InMemory::start);
    let counted = || (uses.set(uses.get() + 100), Counted(&uses)).1;
    for _ in 0..2 {
        instant!("fixed", value = %counted());
        scope!(cat: format_args!("{}", counted()), format_args!("{}", counted()));
        begin!("begin");
        end!(value = %counted());
    }
    assert_eq!(uses.get(), 2 * 4 * 101);
    for trace in recordings.map(|it| Imported::bytes(&it.finish())) {
        assert_eq!(trace.outline(), ["fixed", "shown", " begin"].repeat(2));
    }
}

#[test]
fn one_that_stalls_or_fails_leaves_the_others_whole() {
    let (_turn, stalled, full) = (turn(), TestSink::new(), TestSink::failing_after(10_000));
    stalled.stall(true);
    let dropping = beside("", Output::writer(stalled.clone()).never_block());
    let (failing, whole) = (beside("", Output::writer(full)), InMemory::start(""));
    for id in 0..60_000 {
        scope!("work");
        span!("span", id).arg("end_id", id);
    }
    let whole = Imported::bytes(&whole.finish());
    assert_eq!(
        (whole.count("dur > 0 and category != 'trackevent'"), whole.mispaired()),
        (120_000, 0)
    );
    assert!(matches!(failing.finish(), Err(Error::Io(_))));
    stalled.stall(false);
    let report = dropping.finish().unwrap();
    let kept = Imported::bytes(&stalled.bytes()).count("dur > 0 and category != 'trackevent'");
    assert!(report.dropped_events() > 0 && report.time_waited().is_zero());
    assert_eq!(2 * kept as u64 + report.dropped_events(), 240_000);
}

#[test]
fn threads_race_with_many_starts_and_finishes() {
    use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
    let (_turn, stop, mut random) = (turn(), AtomicBool::new(false), fastrand::Rng::with_seed(9));
    let (mut running, mut joined) = (Vec::new(), [Vec::new(), Vec::new()]);
    std::thread::scope(|threads| {
        for _ in 0..2 {
            threads.spawn(|| {
                for id in (0_u64..).take_while(|_| !stop.load(Relaxed)) {
                    let mut span = span!(cat: "a", "span", id);
                    begin!(cat: "b", "begin", id);
                    begin!(cat: "a", "begin", id = id + 1);
                    end!(end_id = id + 1);
                    end!(end_id = id);
                    span.arg("end_id", id);
                    std::thread::yield_now();
                }
            });
        }
        for _ in 0..150 {
            let which = random.usize(..2);
            running.push((which, InMemory::start(["a", "b"][which])));
            std::thread::sleep(std::time::Duration::from_micros(100));
            if running.len() == 4 {
                let (which, recording) = running.swap_remove(random.usize(..4));
                joined[which].extend(recording.finish());
            }
        }
        stop.store(true, Relaxed);
    });
    for (bytes, category) in joined.iter().zip(["a", "b"]) {
        // Recordings that overlap share a thread's track, so only spans keep their own ends.
        let trace = Imported::bytes(bytes);
        let kept = "select category from slice where category != 'trackevent' group by category";
        assert_eq!(trace.rows(kept), [category]);
        let mispaired = "name = 'span' and dur >= 0 and extract_arg(arg_set_id, 'debug.id')
            is not extract_arg(arg_set_id, 'debug.end_id')";
        assert_eq!(trace.count(mispaired), 0);
    }
}

#[test]
#[cfg(unix)]
fn a_panic_and_an_exit_serve_all_within_one_wait() {
    let program = program(|folder| {
        let stalled = || {
            let sink = TestSink::new();
            sink.stall(true);
            beside("", Output::writer(sink))
        };
        let _recordings = [stalled(), stalled(), stalled(), stalled()];
        std::mem::forget([stalled(), stalled(), beside("", folder.join("file"))]);
        std::mem::forget(beside("", Output::ring(1 << 20).dump_on_finish(folder.join("ring"))));
        instant!("before");
        if std::env::var_os("PANICS").is_some() {
            panic!("on purpose");
        }
        std::process::exit(0);
    });
    for (variable, expected) in [("EXITS", &["before"][..]), ("PANICS", &["before", "panic"])] {
        let (scratch, started) = (Scratch::new(), std::time::Instant::now());
        let output = program.with(scratch.dir.path()).env(variable, "1").output().unwrap();
        // One wait for each stalled output would take twelve seconds or more.
        assert!(started.elapsed().as_secs() < 8);
        assert_eq!(String::from_utf8_lossy(&output.stderr).matches("has stalled").count(), 6);
        for file in ["file", "ring"] {
            assert_eq!(Imported::file(&scratch.join(file)).outline(), expected);
        }
    }
}

#[test]
#[cfg(unix)]
#[expect(unsafe_code, reason = "fork")]
fn a_forked_child_leaves_all_of_them_alone() {
    let program = program(|folder| {
        let recordings = ["a", "b"].map(|name| beside("", Output::durable(folder.join(name))));
        let emit = |name| instant!(name);
        {
            scope!("around");
            emit("before");
            // SAFETY: the child only traces and exits, and the parent waits for it.
            if unsafe { libc::fork() == 0 || libc::wait(&mut 0) < 0 } {
                emit("child");
                drop(recordings);
                return;
            }
        }
        emit("after");
        recordings.into_iter().for_each(|it| _ = it.finish().unwrap());
    });
    let scratch = Scratch::new();
    run(&mut program.with(scratch.dir.path()));
    for file in scratch.files() {
        assert_eq!(Imported::file(&file).outline(), ["around", " before", "after"]);
    }
}
