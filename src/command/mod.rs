//! The `trackevent` command.

mod child;
mod convert;
mod drop_box;
mod explain;
mod files;
mod format;
mod functions;
mod messages;
#[cfg_attr(not(has_profiler), path = "no_observer.rs")]
mod observer;
mod open;
mod pieces;
mod record;
mod recordings;
mod recover;
mod slowest;
mod slowest_task;
mod summary;
mod symbolize;
mod top;
mod waits;

use anyhow::Result;
use clap::Parser;
use messages::say;
use std::ffi::OsStr;
use std::io;
use std::process::ExitCode;

/// Records, summarizes, converts, merges and opens Perfetto traces.
///
/// A path of `-` means standard input or output.
#[derive(Parser)]
#[command(name = "trackevent", version)]
enum Command {
    /// Records or profiles a program and all its children into one trace
    Record(record::Arguments),
    /// Shows where the time went
    Summary(summary::Arguments),
    /// Lists the longest slices, and says what each was doing
    Slowest(slowest::Arguments),
    /// Says how the slow slices of one name differ from the typical ones
    Explain(explain::Arguments),
    /// Ranks the functions and call paths that took the time, or allocated
    Top(top::Arguments),
    /// Adds inlined functions, files and lines to a trace's stacks, from debug files
    Symbolize(symbolize::Arguments),
    /// Converts a trace to Chrome's Trace Event JSON
    Json(convert::JsonArguments),
    /// Joins traces, repairs cut ones, and makes huge ones smaller
    Merge(convert::MergeArguments),
    /// Opens a trace in the Perfetto UI, serving it on 127.0.0.1:9001
    Open(open::Arguments),
}

/// The whole program.
pub fn command() -> ExitCode {
    run(Command::parse())
}

fn run(command: Command) -> ExitCode {
    let success = |()| ExitCode::SUCCESS;
    status_of(match command {
        Command::Record(arguments) => record_and_show(&arguments),
        Command::Summary(arguments) => summary::run(arguments),
        Command::Slowest(arguments) => slowest::run(arguments).map(success),
        Command::Explain(arguments) => explain::run(arguments).map(success),
        Command::Top(arguments) => top::run(arguments).map(success),
        Command::Symbolize(arguments) => symbolize::run(arguments).map(success),
        Command::Json(arguments) => convert::json(arguments).map(success),
        Command::Merge(arguments) => convert::merge(arguments).map(success),
        Command::Open(arguments) => open::run(arguments).map(success),
    })
}

/// The program's own failure comes before any of ours.
fn record_and_show(arguments: &record::Arguments) -> Result<ExitCode> {
    let record::Ended { status, trace } = record::run(arguments)?;
    let mut ours = status_of(trace.map(|()| ExitCode::SUCCESS));
    for (is_wanted, name) in [(arguments.summary, "summary"), (arguments.open, "open")] {
        if is_wanted && ours == ExitCode::SUCCESS {
            let words = ["trackevent", name, "--"].map(OsStr::new);
            ours =
                run(Command::parse_from(words.into_iter().chain([arguments.output.as_os_str()])));
        }
    }
    Ok(if status == 0 { ours } else { status.into() })
}

fn status_of(outcome: Result<ExitCode>) -> ExitCode {
    match outcome {
        Ok(status) => status,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            say(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
}
