//! Several copies of the library in one process. The test's own program is one of them.
#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "it plays a host written in C")]

#[path = "programs/copy.rs"]
mod own_copy;

use crate::project::{Project, workshop};
use crate::support::{Imported, Program, Scratch, TestSink, counts, on_thread, program};
use crate::support::{repository, run, wait_until};
use std::ffi::{CString, c_char, c_void};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Barrier, LazyLock};
use tracing_subscriber::prelude::*;
use trackevent::*;

/// To the loader each file is another library, so one build gives any number of copies.
fn library(name: &str) -> PathBuf {
    workshop().join(format!("copy-{name}.so"))
}

/// The command that runs the host, with its trace's path.
fn command(host: &Program, scratch: &Scratch) -> Command {
    static BUILT: LazyLock<()> = LazyLock::new(|| {
        let dependency = format!("path = '{}', features = ['attributes']", repository().display());
        let project = Project::new("copy", &dependency, include_str!("programs/copy.rs"));
        project.add_to_manifest("[lib]\ncrate-type = ['cdylib']");
        std::fs::rename(project.scratch.join("src/main.rs"), project.scratch.join("src/lib.rs"))
            .unwrap();
        project.build(&[]);
        for name in ["a", "b"] {
            std::fs::copy(workshop().join("debug/libcopy.so"), library(name)).unwrap();
        }
    });
    LazyLock::force(&BUILT);
    host.with(&scratch.path)
}

fn trace_of(host: &Program) -> Imported {
    let scratch = Scratch::new();
    run(&mut command(host, &scratch));
    scratch.import()
}

#[derive(Clone, Copy)]
struct Plugin {
    handle: usize,
    obey: unsafe extern "C" fn(*const c_char, *const c_char),
}

const HOST: Plugin = Plugin { handle: 0, obey: own_copy::obey };

impl Plugin {
    fn load(name: &str) -> Self {
        let path = CString::new(library(name).to_str().unwrap()).unwrap();
        let handle = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_NOW) };
        assert!(!handle.is_null());
        let obey = unsafe { libc::dlsym(handle, c"obey".as_ptr()) };
        let obey = unsafe { std::mem::transmute::<*mut c_void, unsafe extern "C" fn(_, _)>(obey) };
        Self { handle: handle.expose_provenance(), obey }
    }

    fn unload(self) {
        assert_eq!(unsafe { libc::dlclose(std::ptr::with_exposed_provenance_mut(self.handle)) }, 0);
    }

    fn tell(self, command: &str, text: &str) {
        let [command, text] = [command, text].map(|it| CString::new(it).unwrap());
        unsafe { (self.obey)(command.as_ptr(), text.as_ptr()) };
    }

    fn start(self, trace: &Path) {
        self.tell("start", trace.to_str().unwrap());
    }
}

fn is_mapped(name: &str) -> bool {
    std::fs::read_to_string("/proc/self/maps").unwrap().contains(&format!("copy-{name}.so"))
}

#[test]
fn a_follower_writes_just_what_a_leader_does() {
    let host = program(|trace| {
        let (a, b) = (Plugin::load("a"), Plugin::load("b"));
        for (writer, path) in [(a, trace.to_owned()), (b, trace.with_extension("followed"))] {
            a.start(&path);
            a.tell("filter", "-unwanted");
            writer.tell("every kind", "");
            a.tell("finish", "");
        }
    });
    let scratch = Scratch::new();
    run(&mut command(&host, &scratch));
    // Before v57 Perfetto counts each state as an error, so the errors are compared too.
    let [own, followed] = [scratch.path.clone(), scratch.path.with_extension("followed")]
        .map(|path| Imported::lenient(&std::fs::read(path).unwrap()));
    let problems = "select name, value from stats where severity != 'info' and value > 0";
    assert_eq!(followed.rows(problems), own.rows(problems));
    assert_eq!(own.count("name = 'Worker::work' and dur >= 0"), 6);
    for sql in [
        "select slice.name, category, depth, dur < 0, track.name, track.type, parent.name from slice
         join track on track.id = track_id left join track parent on parent.id = track.parent_id
         order by ts, depth",
        "select name, key, display_value from slice join args using (arg_set_id)
         where key != 'correlation_id' order by ts, depth, key",
        "select name, unit, value from counter join counter_track on counter_track.id = track_id order by ts",
        "select name, key, display_value from track join args on arg_set_id = source_arg_set_id
         where key in ('description', 'sibling_order_rank', 'child_ordering') order by 1",
    ] {
        assert_eq!(followed.rows(sql), own.rows(sql), "{sql}");
        assert!(!own.rows(sql).is_empty(), "{sql}");
    }
    assert_eq!(followed.flows(), own.flows());
}

#[test]
fn slices_flows_filters_and_triggers_cross_copies_whenever_they_were_loaded() {
    let trace = trace_of(&program(|trace| {
        let early = Plugin::load("a");
        on_thread("unnamed", || {
            HOST.tell("instant", "too early");
            HOST.tell("name the thread", "named early");
            early.start(trace);
            let late = Plugin::load("b");
            for (copy, name) in [(HOST, "host"), (early, "early"), (late, "late")] {
                copy.tell("begin", name);
            }
            HOST.tell("send", "sent");
            late.tell("receive", "received");
            late.tell("in another category", "wanted");
            early.tell("filter", "copy");
            late.tell("in another category", "unwanted");
            // A copy may end what another has begun.
            for copy in [HOST, late, early] {
                copy.tell("end", "");
            }
            late.tell("from another thread", "visit");
            late.tell("trigger", "alarm");
            late.tell("panic", "in a follower");
        });
    }));
    let outline = ["host", " early", "  late", "   sent", "   received", "   wanted", "visit"];
    assert_eq!(trace.outline(), [&outline[..], &["alarm", "panic"]].concat());
    assert_eq!(trace.flows(), ["sent|received"]);
    assert_eq!(trace.threads_of("visit"), ["named early"]);
    assert_eq!(trace.args("panic")[1], "message|string|in a follower");
}

#[test]
fn the_list_of_categories_has_those_that_a_follower_reached_before_any_recording() {
    let host = program(|trace| {
        Plugin::load("a").tell("in another category", "unwanted");
        Recording::builder().filter("absent").start(trace).unwrap().finish().unwrap();
    });
    let said = String::from_utf8(run(&mut command(&host, &Scratch::new())).stderr).unwrap();
    assert!(said.contains(r#"the categories seen were "another";"#), "{said}");
}

#[test]
fn copies_that_start_at_once_share_the_recording_from_the_environment() {
    let host = program(|_| {
        let (copies, ready) = ([HOST, Plugin::load("a"), Plugin::load("b")], Barrier::new(3));
        std::thread::scope(|threads| {
            for (copy, ready) in copies.map(|copy| (copy, &ready)) {
                threads.spawn(move || {
                    ready.wait();
                    copy.tell("start from the environment", "");
                });
            }
        });
        // It runs until the last of them finishes it.
        for copy in copies {
            copy.tell("instant", "once");
            copy.tell("finish", "");
        }
        HOST.tell("instant", "too late");
    });
    for output in ["file", "ring=1M", "durable"] {
        let scratch = Scratch::new();
        run(command(&host, &scratch)
            .env("TRACKEVENT", &scratch.path)
            .env("TRACKEVENT_OUTPUT", output));
        assert_eq!(scratch.files(), std::slice::from_ref(&scratch.path), "{output}");
        assert_eq!(scratch.import().outline(), ["once"; 3], "{output}");
    }
    let (scratch, mut record) = (Scratch::new(), Command::new(env!("CARGO_BIN_EXE_trackevent")));
    let host = command(&host, &scratch);
    record.args(["record", "-o"]).arg(&scratch.path).arg("--").arg(host.get_program());
    run(record
        .args(host.get_args())
        .envs(host.get_envs().map(|(key, value)| (key, value.unwrap()))));
    let trace = scratch.import();
    assert_eq!(trace.outline(), ["once"; 3]);
    assert_eq!(trace.int("select count(*) from process where name glob '*package-*'"), 1);
}

#[test]
fn a_copy_that_lacks_a_feature_leaves_the_lead_to_one_that_has_it() {
    let trace = trace_of(&program(|trace| {
        let lacking = Plugin::load("a");
        lacking.tell("fail to start a summary", "");
        let recording = Recording::start(Output::file(trace).compressed()).unwrap();
        lacking.tell("instant", "recorded");
        recording.finish().unwrap();
    }));
    assert_eq!(trace.outline(), ["recorded"]);
}

#[test]
fn a_follower_controls_recordings_of_its_own() {
    let trace = trace_of(&program(|trace| {
        let leader = Plugin::load("a");
        leader.start(&trace.with_extension("first"));
        leader.tell("finish", "");
        tracing_subscriber::registry().with(layer().on_demand()).init();
        let tracing_span = || drop(tracing::info_span!("from tracing").entered());
        tracing_span();

        let Err(Error::Create { path, .. }) = Recording::start("/dev/null/trace") else {
            panic!("the error is not that of a file");
        };
        assert_eq!(path, Path::new("/dev/null/trace"));
        let failing = Recording::start(Output::writer(TestSink::failing_after(0)));
        assert!(matches!(failing.and_then(Recording::finish), Err(Error::Io(_))));
        let lacking = Recording::start(Output::file(trace).compressed()).unwrap_err().to_string();
        assert!(lacking.contains("another copy") && lacking.contains("`compress`"), "{lacking}");

        let ring = Recording::start(Output::ring(1 << 20)).unwrap();
        assert!(matches!(Recording::start(trace), Err(Error::AlreadyRecording)));
        let ((), captured) = capture(|| {
            leader.tell("instant", "captured");
            on_thread("other", || instant!("elsewhere"));
        });
        assert_eq!((captured.count("captured"), captured.count("elsewhere")), (1, 0));
        ring.set_filter("-another").unwrap();
        leader.tell("in another category", "unwanted");
        tracing_span();
        ring.snapshot(trace).unwrap();
        instant!("huge", text = %"x".repeat(17 << 20));
        slice!("backwards", now()..1);
        assert_eq!(counts(&ring.finish().unwrap()), [1, 1, 0]);
    }));
    assert_eq!(trace.outline(), ["captured", "elsewhere", "from tracing"]);
}

#[test]
fn a_followers_event_starts_the_recording_of_a_forked_child() {
    let host = program(|_| {
        let (leader, follower) = (Plugin::load("a"), Plugin::load("b"));
        leader.tell("start from the environment", "");
        follower.tell("instant", "parent");
        let (child, mut status) = (unsafe { libc::fork() }, 0);
        if child == 0 {
            follower.tell("instant", "child");
            unsafe { libc::_exit(0) };
        }
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
    });
    let scratch = Scratch::new();
    run(command(&host, &scratch).env("TRACKEVENT", &scratch.path));
    let outlines = scratch.files().into_iter().map(|file| Imported::file(&file).outline());
    assert_eq!(outlines.collect::<Vec<_>>(), [["child"], ["parent"]]);
}

#[test]
fn a_follower_is_unloaded_a_thousand_times_with_level_memory() {
    let host = program(|trace| {
        let bytes_after = |loads: usize| {
            let (recording, is_done) = (Recording::start(trace).unwrap(), AtomicBool::new(false));
            std::thread::scope(|threads| {
                // Each change calls the follower, which may just then be unloading.
                threads.spawn(|| {
                    while !is_done.load(Relaxed) {
                        recording.set_filter("-unwanted").unwrap();
                        std::thread::sleep(std::time::Duration::from_micros(200));
                    }
                });
                for _ in 0..loads {
                    let plugin = Plugin::load("a");
                    plugin.tell("every kind", "");
                    plugin.tell("name the thread", "loader");
                    plugin.unload();
                }
                is_done.store(true, Relaxed);
            });
            assert!(!is_mapped("a"));
            assert_eq!(counts(&recording.finish().unwrap()), [0; 3]);
            wait_until(|| {
                std::fs::read_dir("/proc/self/task").unwrap().all(|it| {
                    !std::fs::read(it.unwrap().path().join("comm"))
                        .is_ok_and(|it| it == b"trackevent\n")
                })
            });
            unsafe { libc::mallinfo2() }.uordblks
        };
        let (before, after) = (bytes_after(20), bytes_after(1_000));
        // The smallest allocation takes 32 bytes.
        assert!(after < before + 24 * 1_000, "from {before} to {after} bytes");
    });
    let scratch = Scratch::new();
    // The allocator counts what it caches for a thread as being in use.
    run(command(&host, &scratch).env("GLIBC_TUNABLES", "glibc.malloc.tcache_count=0"));
    let trace = Imported::lenient(&scratch.bytes());
    assert_eq!(trace.count("name = 'Worker::work' and dur >= 0"), 6_000);
}

#[test]
fn a_leader_that_is_unloaded_goes_on_recording_for_the_others() {
    let trace = trace_of(&program(|trace| {
        let (leader, follower) = (Plugin::load("a"), Plugin::load("b"));
        leader.start(trace);
        leader.unload();
        follower.tell("instant", "after the leader");
        follower.unload();
        assert!(is_mapped("a") && !is_mapped("b"));
        // Neither of these may call into what is gone.
        let child = unsafe { libc::fork() };
        if child == 0 {
            unsafe { libc::_exit(0) };
        }
        let mut status = 0;
        assert_eq!((unsafe { libc::waitpid(child, &mut status, 0) }, status), (child, 0));
        Plugin::load("a").tell("finish", "");
    }));
    assert_eq!(trace.outline(), ["after the leader"]);
}
