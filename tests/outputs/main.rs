//! Each output, with real processes and signals, judged by Perfetto.
#![cfg(unix)]
#![allow(unsafe_code, reason = "signals, limits and fork")]

mod compressed;
mod durable;
mod evidence;
mod exits;
mod fork;
mod lasting;
mod never_block;
mod other_users;
mod ring;
mod rotating;
mod settings;
mod signals;
mod standing_alone;
mod stored;
mod supervised;
#[path = "../support/mod.rs"]
mod support;
mod triggers;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use trackevent::{begin, end};

/// A slice that `Imported::mispaired` can check.
fn numbered(name: &str, id: u64) {
    begin!(name, id);
    end!(end_id = id);
}

/// The number of slices with this name, which must have consecutive ids, and the last id.
#[track_caller]
fn run_of(trace: &support::Imported, name: &str) -> (i64, i64) {
    let id = "extract_arg(arg_set_id, 'debug.id')";
    let of = |what: &str| trace.int(&format!("select {what} from slice where name = '{name}'"));
    let (count, last) = (of("count(*)"), of(&format!("max({id})")));
    assert_eq!(of(&format!("count(distinct {id})")), count, "{name} has repeats");
    assert_eq!(last - of(&format!("min({id})")) + 1, count, "{name} has holes");
    (count, last)
}

fn names(scratch: &support::Scratch) -> Vec<String> {
    scratch.files().iter().map(|it| it.file_name().unwrap().to_str().unwrap().to_owned()).collect()
}

/// For where an import of every file would take too long.
fn has_text(file: &Path, text: &str) -> bool {
    String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains(text)
}

/// Runs `work` in a forked child, which then exits. Returns the child's pid.
fn forked(work: impl FnOnce()) -> i32 {
    // SAFETY: the callers' other threads hold no lock that their children take.
    match unsafe { libc::fork() } {
        0 => std::process::exit(if catch_unwind(AssertUnwindSafe(work)).is_ok() { 0 } else { 101 }),
        pid => pid,
    }
}

/// Returns the status as `waitpid` gives it.
fn wait_for(pid: i32) -> i32 {
    let mut status = -1;
    // SAFETY: the pointer is to a live integer.
    unsafe { libc::waitpid(pid, &mut status, 0) };
    status
}
