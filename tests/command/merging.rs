//! What the tests of several traces and processes share.

use crate::command;
use crate::support::{Imported, Scratch, run};
use std::process::Command;

/// The merged trace, and what the command said.
#[track_caller]
pub fn merge(scratch: &Scratch, arguments: &str) -> (Imported, String) {
    let output = run(&mut command(scratch, &format!("merge -o merged {arguments}")));
    (Imported::file(&scratch.join("merged")), String::from_utf8(output.stderr).unwrap())
}

/// Has `outer` run `inner`.
pub fn through(mut outer: Command, inner: Command) -> Command {
    let variables = inner.get_envs().filter_map(|(name, value)| Some((name, value?)));
    outer.arg(inner.get_program()).args(inner.get_args()).envs(variables);
    outer
}

/// Runs `inner` in the new namespaces that the flags ask for.
pub fn unshared(flags: &str, inner: Command) -> Command {
    let mut unshare = Command::new("unshare");
    unshare.args(["--user", "--map-root-user", "--fork"]).args(flags.split(' '));
    through(unshare, inner)
}

/// These columns of each slice, with its thread and process, in order of time.
pub fn on_threads(trace: &Imported, columns: &str) -> Vec<String> {
    trace.rows(&format!(
        "select {columns} from slice join thread_track on track_id = thread_track.id
         join thread using (utid) join process using (upid) order by ts, slice.name"
    ))
}
