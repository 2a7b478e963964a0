//! The stacks and wakers of waits, against programs that know them. Each test prints its counts.
//!
//! A busy machine can keep the profiler from seeing a wait, and the trace then says so. So most answers
//! must be there, and none may be wrong. `WAIT_ROUNDS` sets how often each case runs.

use crate::ordinary_user::Home;
use crate::project::{Project, workshop};
use crate::support::{repository, run};
use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

/// What the profile must say of the thread that ended a wait.
#[derive(Clone, Copy, PartialEq)]
enum Waker {
    /// Its name, and its stack.
    Calls,
    /// Only its name, since it ends the wait by exiting.
    Exits,
    /// Nothing: there is none, or it is of a kind that the profile does not follow.
    Unnamed,
}
use Waker::*;

/// The name of a case, and the call and the kind of its wait.
type Case = (&'static str, &'static str, &'static str, Waker);

const RUST: &[Case] = &[
    ("mutex", "Mutex::lock", "lock", Calls),
    ("rwlock_read", "RwLock::read", "lock", Calls),
    ("rwlock_write", "RwLock::write", "lock", Calls),
    ("condvar", "Condvar::wait", "condition", Calls),
    ("condvar_timed", "Condvar::wait", "condition", Calls),
    ("timeout", "Condvar::wait", "condition", Unnamed),
    ("barrier", "Barrier::wait", "condition", Calls),
    ("once", "Once::call_once", "lock", Calls),
    ("receive", "Receiver::recv", "channel", Calls),
    ("send", "Sender::send", "channel", Calls),
    ("park", "thread::park", "park", Calls),
    ("join", "JoinHandle::join", "join", Exits),
    ("lot_mutex", "Mutex::lock", "lock", Calls),
    ("lot_read", "RwLock::read", "lock", Calls),
    ("lot_write", "RwLock::write", "lock", Calls),
    ("lot_condvar", "Condvar::wait", "condition", Calls),
    ("sleep", "sleep", "sleep", Unnamed),
    ("pipe", "read", "read", Unnamed),
    ("accept", "accept", "poll", Unnamed),
    ("child", "waitpid", "child", Unnamed),
];

const C: &[Case] = &[
    ("mutex", "pthread_mutex_lock", "lock", Calls),
    ("signal", "pthread_cond_wait", "condition", Calls),
    ("broadcast", "pthread_cond_wait", "condition", Calls),
    ("join", "pthread_join", "join", Exits),
    ("rwlock", "pthread_rwlock_rdlock", "lock", Unnamed),
    // glibc leaves `sem_wait` by a jump, for a function that has no symbol.
    ("semaphore", "futex", "futex", Unnamed),
    ("pipe", "read", "read", Unnamed),
    ("poll", "poll", "poll", Unnamed),
    ("sleep", "sleep", "sleep", Unnamed),
];

/// The longest wait of each thread, with the thread and the stack that the arrow after it comes from.
const WAITS: &str = "select thread, name, kind, stack, waker, waker_stack, doubt from (
    with wait as (
      select thread.name thread, slice.name, track_id, ts, max(dur) dur, arg_set_id args from slice
      join thread_track track on track.id = track_id join thread using (utid)
      where dur > 0 and not is_main_thread group by utid
    ), arrow as (
      select tip.track_id, wake.ts, thread.name waker, extract_arg(wake.arg_set_id, 'debug.stack') stack from flow
      join slice wake on wake.id = slice_out join slice tip on tip.id = slice_in
      join thread_track track on track.id = wake.track_id join thread using (utid)
    )
    select thread, name, extract_arg(args, 'debug.kind') kind, extract_arg(args, 'debug.stack') stack,
      waker, arrow.stack waker_stack, iif(extract_arg(args, 'debug.waker_uncertain'), 'uncertain', '') doubt
    from wait left join arrow on arrow.track_id = wait.track_id and arrow.ts = wait.ts + dur)";

/// The functions of the cases in the text of a stack, as C would name them.
fn known_functions(stack: &str) -> Vec<String> {
    let names = stack.lines().map(|it| it.trim_start_matches("known_waits::").replace("::", "_"));
    let is_known = |name: &String| {
        let case = name.strip_suffix("_wait").or(name.strip_suffix("_wake"));
        ["inner", "outer", "decoy"].contains(&&**name)
            || RUST.iter().chain(C).any(|(known, ..)| Some(*known) == case)
    };
    names.filter(is_known).collect()
}

/// Profiles the program `waits` in the home, and judges each of its waits.
fn check(home: &Home, build: &str, cases: &[Case]) {
    let rounds: usize = std::env::var("WAIT_ROUNDS").map_or(3, |it| it.parse().unwrap());
    let line = format!("./trackevent record -o $TRACE --profile waits -- ./waits {rounds}");
    assert_eq!(String::from_utf8(run(&mut home.shell(&line)).stderr).unwrap(), "");

    let (mut counts, mut right) = (BTreeMap::<&str, usize>::new(), Vec::new());
    let mut wrong = Vec::new();
    for row in home.scratch.import().cells(WAITS) {
        let row = Vec::from_iter(row.iter().map(|cell| cell.as_str().unwrap_or_default()));
        let [thread, call, kind, stack, waker, waker_stack, doubt] = row[..] else { panic!() };
        let Some(case) = cases.iter().find(|case| case.0 == thread) else { continue };
        if call == "[not seen]" {
            *counts.entry("not seen").or_default() += 1;
            continue;
        }
        let callers = [&format!("{thread}_wait"), "inner", "outer"];
        let is_whole = known_functions(stack) == callers && !stack.contains("[stack cut]");
        if (call, kind) != (case.1, case.2) || !is_whole {
            wrong.push(format!("{row:?}"));
            continue;
        }
        *counts.entry("stacks right").or_default() += 1;

        let verdict = match (case.3, waker) {
            (Unnamed, "") => "rightly no waker",
            (Calls | Exits, "") => "wakers left out",
            (Calls, "waker") if known_functions(waker_stack) == [format!("{thread}_wake")] => {
                if doubt.is_empty() {
                    "wakers right"
                } else {
                    "wakers right, and marked uncertain"
                }
            }
            (Exits, "waker") if waker_stack == "[thread exit]" => "wakers right",
            _ => {
                wrong.push(format!("{row:?}"));
                continue;
            }
        };
        *counts.entry(verdict).or_default() += 1;
        right.extend((verdict != "wakers left out").then_some(case.0));
    }
    println!("{build}, {} waits: {counts:?}", rounds * cases.len());
    assert!(wrong.is_empty(), "{build}: these are wrong:\n{}", wrong.join("\n"));
    for (name, ..) in cases {
        assert!(right.contains(name), "{build}: no round has the whole answer for `{name}`");
    }
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn rusts_waits_have_their_stacks_and_wakers_in_both_builds() {
    let project = Project::new("known_waits", "", include_str!("programs/known_waits.rs"));
    project.edit_manifest(|it| it.replace("trackevent = {  }", "parking_lot = '0.12'"));
    for (profile, folder) in [("dev", "debug"), ("release", "release")] {
        run(project.cargo().args(["build", "--profile", profile]));
        let (home, built) = (Home::new(), workshop().join(folder).join("known_waits"));
        run(Command::new("cp").arg(built).arg(home.scratch.join("waits")));
        check(&home, &format!("Rust, {folder}"), RUST);
    }
}

#[test]
#[ignore = "needs perf events: run .ci/system"]
fn cs_waits_have_their_stacks_and_wakers_in_both_builds() {
    for level in ["-O0", "-O2"] {
        let (home, source) =
            (Home::new(), repository().join("tests/profile/programs/known_waits.c"));
        run(Command::new("cc")
            .args([level, "-pthread", "-o"])
            .args([home.scratch.join("waits"), source]));
        check(&home, &format!("C, {level}"), C);
    }
}

/// The kernel's own record of who wakes the threads named `contended`, in a trace buffer of our own.
struct KernelWakes(PathBuf);

impl KernelWakes {
    fn start() -> Self {
        let name = format!("/sys/kernel/tracing/instances/wakers-{}", std::process::id());
        fs::create_dir(&name).unwrap();
        let wakes = Self(name.into());
        for (file, setting) in [
            ("trace_clock", "boot"),
            ("events/sched/sched_waking/filter", "comm == \"contended\""),
            ("events/sched/sched_waking/enable", "1"),
        ] {
            fs::write(wakes.0.join(file), setting).unwrap();
        }
        wakes
    }

    /// The waker's tid, by the woken thread's tid and the time in microseconds.
    fn read(&self) -> BTreeMap<(u64, u64), u64> {
        // A line is `NAME-TID [CPU] FLAGS SECONDS: sched_waking: comm=NAME pid=TID ...`.
        let parse = |line: &str| {
            let (head, fields) = line.split_once(": sched_waking:")?;
            let waker = head.split_once(" [")?.0.trim_end().rsplit('-').next()?.parse().ok()?;
            let micros = head.rsplit(' ').next()?.replace('.', "").parse().ok()?;
            let woken = fields.split_once(" pid=")?.1.split(' ').next()?.parse().ok()?;
            Some(((woken, micros), waker))
        };
        fs::read_to_string(self.0.join("trace")).unwrap().lines().filter_map(parse).collect()
    }
}

impl Drop for KernelWakes {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}

#[test]
#[ignore = "needs perf events, and root for tracefs: run .ci/system"]
fn under_contention_the_wakers_are_those_that_the_kernel_saw() {
    let (home, source) = (Home::new(), repository().join("tests/profile/programs/contended.rs"));
    run(Command::new("rustc")
        .args(["--edition=2024", "-O", "-o"])
        .args([home.scratch.join("contended"), source]));
    let kernel = KernelWakes::start();
    run(&mut home.shell("./trackevent record -o $TRACE --profile waits -- ./contended"));
    let wakes = kernel.read();

    let waits = "select tid, ts / 1000, extract_arg(slice.arg_set_id, 'debug.waker_tid'),
        extract_arg(slice.arg_set_id, 'debug.waker_uncertain'), slice.name from slice
        join thread_track track on track.id = track_id join thread using (utid)
        where dur > 0 and slice.name in ('Mutex::lock', 'Condvar::wait', '[not seen]')";
    let mut counts = BTreeMap::<&str, usize>::new();
    for wait in home.scratch.import().cells(waits) {
        let (tid, start) = (wait[0].as_u64().unwrap(), wait[1].as_u64().unwrap());
        let truth = wakes.range((tid, start)..(tid + 1, 0)).next().map(|(_, waker)| *waker);
        let verdict = match (wait[2].as_u64(), wait[3].is_null()) {
            (None, _) if wait[4] == "[not seen]" => "not seen",
            (None, _) => "no waker",
            (ours, true) if ours == truth => "right",
            (_, true) => "wrong",
            (ours, false) if ours == truth => "uncertain and right",
            (_, false) => "uncertain and wrong",
        };
        *counts.entry(verdict).or_default() += 1;
    }
    println!("contended: {counts:?}");
    let [right, wrong] = ["right", "wrong"].map(|it| counts.get(it).copied().unwrap_or(0));
    assert!(right > 50 && wrong * 50 <= right, "{counts:?}");
}
