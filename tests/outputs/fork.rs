//! Children that are forked and do not `exec`.

use crate::support::{Imported, Scratch, program, run};
use crate::{forked, has_text, names, numbered, run_of, wait_for};
use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use trackevent::*;

const CHILDREN: u64 = 30;

#[test]
fn children_leave_the_parents_trace_alone_and_can_start_their_own() {
    let program = program(|folder| {
        let mut recording = Some(Recording::from_env().unwrap());
        let stop = AtomicBool::new(false);
        std::thread::scope(|threads| {
            threads.spawn(|| {
                for id in (0..).take_while(|_| !stop.load(Relaxed)) {
                    numbered("busy", id);
                    span!("span").end();
                }
            });
            for id in 0..CHILDREN {
                let job = Flow::new();
                begin!(flow: job, "fork", id);
                // SAFETY: the child only traces and exits.
                let pid = unsafe { libc::fork() };
                if pid == 0 {
                    instant!("inherited");
                    let own = Recording::start(folder.join(id.to_string())).unwrap();
                    drop(recording.take());
                    instant!(flow_end: job, flow: Flow::new(), "child");
                    span!("own span").end();
                    end!();
                    if id % 2 == 0 {
                        own.finish().unwrap();
                    }
                    std::process::exit(0);
                }
                let mut status = -1;
                // SAFETY: the pointer is to a live integer.
                unsafe { libc::waitpid(pid, &mut status, 0) };
                assert_eq!(status, 0);
                end!(end_id = id);
            }
            stop.store(true, Relaxed);
        });
        recording.unwrap().finish().unwrap();
    });
    for output in ["file", "durable"] {
        let scratch = Scratch::new();
        run(program
            .with(scratch.dir.path())
            .env("TRACKEVENT", &scratch.path)
            .env("TRACKEVENT_OUTPUT", output));
        let joined: Vec<_> =
            scratch.files().iter().flat_map(|file| std::fs::read(file).unwrap()).collect();
        let trace = Imported::bytes(&joined);
        let (busy, last) = run_of(&trace, "busy");
        assert_eq!(busy, last + 1);
        assert_eq!(trace.flows(), ["fork|child"; CHILDREN as usize]);
        assert_eq!((trace.count("dur < 0"), trace.mispaired()), (0, 0));
        assert_eq!(trace.count("name = 'inherited'"), CHILDREN as i64);
        let processes =
            "select count(distinct upid) from slice s join thread_track t on t.id = track_id
            join thread using (utid) where s.name = 'child'";
        assert_eq!(trace.int(processes), CHILDREN as i64);
        let inside = "select count(*) from flow join slice a on a.id = slice_out
            join slice b on b.id = slice_in where b.ts between a.ts and a.ts + a.dur";
        assert_eq!(trace.int(inside), CHILDREN as i64);
    }
}

#[test]
fn each_worker_has_a_file_from_its_first_event_of_any_kind() {
    let program = program(|_| {
        let recording = Recording::from_env().unwrap();
        let known_site = |who: &str| instant!(who);
        known_site("parent");
        recording.set_filter("-noisy").unwrap();
        let first_events: [&dyn Fn(); 4] = [
            &|| known_site("known site"),
            &|| numbered("begin", 0),
            &|| span!("span").end(),
            &|| {
                let threads = [0; 4].map(|_| std::thread::spawn(|| instant!("thread")));
                threads.into_iter().for_each(|thread| thread.join().unwrap());
                assert_eq!(wait_for(forked(|| instant!("grandchild"))), 0);
            },
        ];
        for first_event in first_events {
            let worker = forked(|| {
                first_event();
                instant!(cat: "noisy", "noise");
                recording.flush().unwrap();
            });
            assert_eq!(wait_for(worker), 0);
        }
    });
    for output in ["file", "compressed", "ring=1M", "rotating=1Mx9,count-earlier-files"] {
        let scratch = Scratch::new();
        run(program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output));
        assert_eq!(scratch.files().len(), 6, "{output}");
        let joined: Vec<u8> =
            scratch.files().iter().flat_map(|file| std::fs::read(file).unwrap()).collect();
        let trace = Imported::bytes(&joined);
        assert_eq!(
            trace.rows("select name, count(*) from slice group by name order by min(ts)"),
            ["parent|1", "known site|1", "begin|1", "span|1", "thread|4", "grandchild|1"],
            "{output}"
        );
        assert_eq!(trace.int("select count(*) from process where pid > 0"), 6, "{output}");
    }
}

/// Both processes leave by `_exit`, and the child has changed its directory.
#[test]
fn a_daemon_loses_no_event_from_before_or_after() {
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        instant!("starting");
        // SAFETY: the child only traces and exits.
        #[allow(deprecated, reason = "only macOS says so")]
        unsafe {
            assert_eq!(libc::daemon(0, 1), 0);
            instant!("serving");
            libc::_exit(0);
        }
    });
    let scratch = Scratch::new();
    run(program.with("").current_dir(&scratch.dir).env("TRACKEVENT", "test.perfetto-trace"));
    let [child, parent] = &scratch.files()[..] else { panic!("{:?}", scratch.files()) };
    assert_eq!(Imported::file(child).outline(), ["serving"]);
    assert!(has_text(parent, "starting") && !has_text(parent, "serving"));
}

#[test]
fn a_child_that_has_no_event_leaves_no_file() {
    let program = program(|_| {
        let mut recording = Some(Recording::from_env().unwrap());
        let mut command = std::process::Command::new("true");
        // SAFETY: the closure does nothing. With it, the child is forked and not spawned.
        run(unsafe { command.pre_exec(|| Ok(())) });
        assert_eq!(wait_for(forked(|| ())), 0);
        let after_its_end = forked(|| {
            recording.take().unwrap().finish().unwrap();
            instant!("too late");
        });
        assert_eq!(wait_for(after_its_end), 0);
    });
    for output in ["file", "ring=1M"] {
        let scratch = Scratch::new();
        run(program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output));
        assert_eq!(names(&scratch), ["test.perfetto-trace"]);
    }
}

/// `tracing` holds a lock while it asks about a new call site.
#[cfg(feature = "tracing")]
#[test]
fn the_first_event_can_come_from_tracing() {
    use tracing_subscriber::prelude::*;
    let program = program(|_| {
        tracing_subscriber::registry().with(layer().on_demand()).init();
        let _recording = Recording::from_env().unwrap();
        assert_eq!(wait_for(forked(|| tracing::info!("in the child"))), 0);
    });
    let scratch = Scratch::new();
    assert!(
        crate::support::run_to_end(program.with("").env("TRACKEVENT", &scratch.path)).success()
    );
    assert!(has_text(&scratch.files()[0], "in the child"));
}

#[test]
fn recycled_workers_share_the_limit_on_dumps_and_earlier_runs_have_a_wider_one() {
    let program = program(|run| {
        let recording = Recording::from_env().unwrap();
        instant!("master");
        for worker in 0..12 {
            let worker = forked(|| {
                instant!(format_args!("run {}, worker {worker}.", run.display()));
                trigger("slow");
                recording.flush().unwrap();
            });
            assert_eq!(wait_for(worker), 0);
        }
    });
    let scratch = Scratch::new();
    let dumps_after = |name: &str, output: &str| {
        run(program.with(name).env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", output));
        let dumps = names(&scratch).into_iter().filter(|name| name.starts_with("test.0"));
        dumps.map(|name| scratch.join(&name)).collect::<Vec<_>>()
    };
    let first = dumps_after("one", "ring=64K");
    assert_eq!(first.len(), 10);
    assert!(has_text(&first[0], "worker 0.") && has_text(&first[9], "worker 11."));
    assert_eq!(dumps_after("two", "ring=64K")[..10], first);

    let numbered = |number: u32| scratch.join(&format!("test.{number:06}.perfetto-trace"));
    (100..200).for_each(|number| _ = std::fs::copy(&first[0], numbered(number)).unwrap());
    std::fs::write(numbered(99), "not ours").unwrap();
    assert_eq!(dumps_after("three", "ring=64K").len(), 10 + 64 + 1);
    assert!(numbered(99).exists());
    assert_eq!(dumps_after("four", "ring=64K,count-earlier-files").len(), 10);
}

#[test]
fn a_pool_that_is_larger_than_the_limit_has_a_dump_for_each_worker() {
    let program = program(|_| {
        let recording = Recording::from_env().unwrap();
        fn start_pool(recording: &Recording, size: u32) {
            let worker = forked(|| {
                instant!("worker");
                trigger("all");
                recording.flush().unwrap();
                if size > 1 {
                    start_pool(recording, size - 1);
                }
            });
            assert_eq!(wait_for(worker), 0);
        }
        start_pool(&recording, 12);
    });
    let scratch = Scratch::new();
    run(program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_OUTPUT", "ring=64K"));
    assert_eq!(names(&scratch).iter().filter(|name| name.starts_with("test.0")).count(), 12);
}

#[test]
fn a_run_keeps_all_its_workers_files_and_the_next_limits_them() {
    let program = program(|workers| {
        let _recording = Recording::from_env().unwrap();
        instant!("master");
        for worker in 0..workers.to_str().unwrap().parse().unwrap() {
            wait_for(forked(|| {
                instant!(format_args!("worker {worker}."));
                assert_ne!(worker, 5, "it panics");
            }));
        }
    });
    let scratch = Scratch::new();
    let start = |workers: &str| {
        run(program.with(workers).env("TRACKEVENT", &scratch.path).env("RUST_BACKTRACE", "0"));
    };
    start("70");
    assert_eq!(scratch.files().len(), 1 + 70);
    // As `%p` would have named it.
    let users_own = scratch.join("test.1.perfetto-trace");
    std::fs::copy(&scratch.path, &users_own).unwrap();
    start("0");
    assert_eq!(scratch.files().len(), 1 + 64 + 1 + 1);
    let is_kept = |text: &str| scratch.files().iter().any(|file| has_text(file, text));
    assert!(is_kept("worker 5.") && is_kept("worker 69.") && users_own.exists());
}
