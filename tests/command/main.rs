//! The `trackevent` command, run as a user runs it.
#![cfg(unix)]

mod explain;
mod files;
mod formats;
mod gate;
mod machines;
mod merge;
mod merge_inputs;
mod merge_pieces;
mod merging;
mod open;
mod processes;
mod profiles;
mod record;
mod record_losses;
mod slowest;
mod summary;
#[path = "../support/mod.rs"]
mod support;
mod tasks;
mod top;

use std::process::Command;
use support::{Scratch, run};
use trackevent::{Result, TraceWriter};

/// Runs in the scratch folder. `line` is split at its spaces.
fn command(scratch: &Scratch, line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_trackevent"));
    command.args(line.split(' ')).current_dir(scratch.dir.path());
    command
}

#[track_caller]
fn printed(scratch: &Scratch, line: &str) -> String {
    String::from_utf8(run(&mut command(scratch, line)).stdout).unwrap()
}

/// What a command that must fail says.
#[track_caller]
fn refusal(scratch: &Scratch, line: &str) -> String {
    let output = command(scratch, line).output().unwrap();
    assert!(matches!(output.status.code(), Some(1 | 2)) && output.stdout.is_empty(), "{line}");
    String::from_utf8(output.stderr).unwrap()
}

fn folder_of(files: &[(&str, &[u8])]) -> Scratch {
    let scratch = Scratch::new();
    files.iter().for_each(|(name, bytes)| std::fs::write(scratch.join(name), bytes).unwrap());
    scratch
}

fn written(write: impl FnOnce(&mut TraceWriter<Vec<u8>>) -> Result<()>) -> Vec<u8> {
    let mut trace = TraceWriter::new(Vec::new());
    write(&mut trace).unwrap();
    trace.finish().unwrap()
}
