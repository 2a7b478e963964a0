//! Waits in a trace, and what the commands say of them. `known_waits.rs` has the many kinds of wait.

use crate::ordinary_user::Home;
use crate::refusals::forbid;
use crate::support::{Imported, Scratch, program, run, spawn_until_ready, turn};
use crate::{MS, in_state, profiled, spin};
use serde_json::Value;
use std::hint::black_box;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::{Barrier, Mutex, mpsc};
use std::thread::{self, Scope};
use trackevent::read::Summary;
use trackevent::*;

fn text(command: &str, trace: &Path, arguments: &[&str]) -> String {
    let mut trackevent = Command::new(env!("CARGO_BIN_EXE_trackevent"));
    String::from_utf8(run(trackevent.arg(command).arg(trace).args(arguments)).stdout).unwrap()
}

fn json(command: &str, trace: &Path, arguments: &[&str]) -> Value {
    serde_json::from_str(&text(command, trace, &[arguments, &["--format=json"]].concat())).unwrap()
}

#[track_caller]
fn assert_says(said: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| said.contains(part)), "{parts:?} are not all in:\n{said}");
}

fn spawn<'a>(threads: &'a Scope<'a, '_>, name: &str, work: impl FnOnce() + Send + 'a) {
    thread::Builder::new().name(name.into()).spawn_scoped(threads, work).unwrap();
}

#[inline(never)]
fn look_up(cache: &Mutex<()>) {
    drop(cache.lock());
    black_box("look_up");
}

#[inline(never)]
fn resolve_name() {
    thread::sleep(100 * MS);
    black_box("resolve_name");
}

#[inline(never)]
fn rebuild() {
    spin(200 * MS);
    black_box("rebuild");
}

/// Runs `request` while the thread `refresher` holds the lock for 200 ms, in the slice `refresh`.
fn during_a_refresh(request: impl FnOnce(&Mutex<()>)) {
    let (cache, is_locked) = (Mutex::new(()), Barrier::new(2));
    thread::scope(|threads| {
        spawn(threads, "refresher", || {
            scope!("refresh");
            let _locked = cache.lock();
            is_locked.wait();
            rebuild();
        });
        is_locked.wait();
        request(&cache);
    });
}

/// Of 22 requests, one waits for a lock and one sleeps. Meanwhile a pool of eight has nothing to do.
fn serve() {
    thread::scope(|threads| {
        let idle = |_| {
            let (work, for_work) = mpsc::channel::<()>();
            spawn(threads, "pool", move || for_work.iter().for_each(drop));
            work
        };
        let _pool = Vec::from_iter((0..8).map(idle));
        for _ in 0..20 {
            scope!("request");
        }
        during_a_refresh(|cache| {
            scope!("request");
            look_up(cache);
        });
        scope!("request");
        resolve_name();
    });
}

#[track_caller]
fn assert_blames_the_refresher(trace: &Path) {
    assert_says(
        &text("slowest", trace, &["request", "-n2"]),
        &[
            "blocked in Mutex::lock ← profile::waits::look_up",
            ", in request; woken by \"refresher\" in refresh",
            // After the waker's name or, if it got little of a CPU during the wait, on the next line.
            " profile::waits::rebuild",
            "blocked in sleep ← profile::waits::resolve_name",
        ],
    );
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn the_commands_name_each_wait_and_its_culprit() {
    // In this process, the waits of other tests would be ranked too.
    let program = program(|path| {
        let recording = Recording::builder().profile(Profile::new().stacks().waits());
        let recording = recording.start(path).unwrap();
        serve();
        assert_eq!(recording.finish().unwrap().warnings(), [""; 0]);
    });
    let (_turn, scratch) = (turn(), Scratch::new());
    run(&mut program.with(&scratch.path));
    assert_eq!(scratch.import().count("name = 'request'"), 22);
    assert_blames_the_refresher(&scratch.path);
    assert_says(
        &text("explain", &scratch.path, &["request", "--over=50ms"]),
        &[
            "request was blocked in Mutex::lock ← profile::waits::look_up",
            "; woken by \"refresher\"",
            "request was blocked in sleep ← profile::waits::resolve_name",
        ],
    );

    let top = json("top", &scratch.path, &["--waits"]);
    let kinds =
        |list: &str| Vec::from_iter(top[list].as_array().unwrap().iter().map(|it| &it["kind"]));
    assert_eq!(kinds("places")[..2], ["lock", "sleep"], "{top}");
    assert_eq!(top["places"][0]["woken_by"][0]["thread"], "refresher");
    assert_eq!(top["places"][0]["slice"], "request");
    assert_eq!(kinds("idle")[0], "channel", "{top}");
    let folded = text("top", &scratch.path, &["--waits", "--format=folded"]);
    let micros = folded.lines().map(|it| it.rsplit(' ').next().unwrap().parse::<u64>().unwrap());
    assert!(micros.sum::<u64>().abs_diff(top["total_ns"].as_u64().unwrap() / 1000) < 10);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_wait_has_an_arrow_and_leaves_the_programs_slices_as_they_are() {
    let (trace, scratch) = profiled(Profile::new().waits(), |_| serve());
    assert!(trace.flows().contains(&"wake|woken by refresher".to_owned()));
    let beside = "track_id in (select track_id from slice where name = 'request')";
    assert_eq!(trace.count(&format!("{beside} and (name != 'request' or depth > 0)")), 0);
    let summary = Summary::open(&scratch.path).unwrap();
    let request = summary.get("request").unwrap();
    assert_eq!(request.self_time(), request.total());
    assert!(summary.get("Mutex::lock").is_none() && summary.get("wake").is_none());

    let blocked = json("top", &scratch.path, &["--waits", "--in=request"])["total_ns"].as_i64();
    crate::ordinary_user::assert_near(blocked.unwrap(), in_state(&trace, "request", "S"), 10);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_task_has_the_waits_of_its_polls_and_not_those_between_them() {
    let (_, scratch) = profiled(Profile::new().waits(), |_| {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap();
        during_a_refresh(|cache| {
            let task = async {
                look_up(cache);
                tokio::time::sleep(100 * MS).await;
                resolve_name();
            };
            runtime.block_on(task.traced("task"));
        });
    });
    let waits = &json("slowest", &scratch.path, &["task"])[0]["waits"];
    let mut kinds =
        Vec::from_iter(waits.as_array().unwrap().iter().map(|it| it["kind"].to_string()));
    kinds.sort();
    assert_eq!(kinds, ["\"lock\"", "\"sleep\""], "{waits}");
    assert_says(
        &text("slowest", &scratch.path, &["task"]),
        &[", in task (poll); woken by \"refresher\" in refresh"],
    );
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn record_adds_waits_to_a_programs_slices_once() {
    let program = program(|_| {
        let _recording = Recording::from_env().unwrap();
        serve();
    });
    let home = Home::new();
    let line = "TRACKEVENT_PROFILE=waits ./trackevent record -o $TRACE --profile states,stacks,waits -- \"$@\"";
    run(&mut home.shell_with(line, &program));
    assert_blames_the_refresher(&home.scratch.path);
    assert_eq!(home.scratch.import().count("name = 'Mutex::lock' and dur > 50e6"), 1);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn a_running_process_shows_where_its_threads_are_stuck() {
    let home = Home::new();
    let mut server = spawn_until_ready(home.shell("exec ./known serve").stdin(Stdio::piped()));
    let line =
        format!("./trackevent record -o $TRACE --profile waits --pid {} --for 300ms", server.id());
    assert_eq!(String::from_utf8(run(&mut home.shell(&line)).stderr).unwrap(), "");
    drop(server.stdin.take());
    assert!(server.wait().unwrap().success());
    let unfinished = "name = 'read' and extract_arg(arg_set_id, 'debug.unfinished')";
    assert_eq!(home.scratch.import().count(unfinished), 2, "the process and its fork");
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn the_dump_of_a_hang_has_a_wait_that_began_before_the_ring_did() {
    let (_turn, scratch, cache) = (turn(), Scratch::new(), Mutex::new(()));
    let recording = Recording::builder().profile(Profile::new().waits());
    let recording = recording.start(Output::ring(256 << 10)).unwrap();
    thread::scope(|threads| {
        let _locked = cache.lock();
        spawn(threads, "stuck", || {
            scope!("request");
            look_up(&cache);
        });
        for _ in 0..100 {
            thread::sleep(4 * MS);
            (0..500).for_each(|id| instant!("filler", id));
        }
        recording.snapshot(&scratch.path).unwrap();
    });
    let trace = Imported::lenient(&scratch.bytes());
    assert!(trace.count("name = 'filler'") < 25_000);
    // Other tests wait for their turn in the same function.
    let of_stuck = "select thread_track.id from thread_track join thread using (utid) where thread.name = 'stuck'";
    assert_eq!(
        trace.count(&format!("name = 'Mutex::lock' and dur < 0 and track_id in ({of_stuck})")),
        1
    );
    let said = text("slowest", &scratch.path, &["request"]);
    assert_says(&said, &["at least", "blocked in Mutex::lock ← profile::waits::look_up"]);
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn without_the_right_to_read_stacks_the_waits_remain_and_the_remedy_is_said_once() {
    let program = program(|_| {
        forbid(libc::SYS_process_vm_readv, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32);
        let _recording = Recording::from_env().unwrap();
        (0..3).for_each(|_| resolve_name());
    });
    let (_turn, scratch) = (turn(), Scratch::new());
    let said =
        run(program.with("").env("TRACKEVENT", &scratch.path).env("TRACKEVENT_PROFILE", "waits"));
    let said = String::from_utf8(said.stderr).unwrap();
    assert_eq!(said.matches("no seccomp rule against process_vm_readv").count(), 1, "{said}");
    assert_eq!(scratch.import().count("name = '[not seen]' and dur > 50e6"), 3);
}
