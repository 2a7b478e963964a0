//! The `trackevent` command.

mod convert;
mod files;
mod messages;
mod open;
mod slowest;
mod summary;

use clap::Parser;
use messages::say;
use std::io;
use std::process::ExitCode;

/// Summarizes, converts, merges and opens Perfetto traces.
///
/// A path of `-` means standard input or output.
#[derive(Parser)]
#[command(name = "trackevent", version)]
enum Command {
    /// Shows where the time went
    Summary(summary::Arguments),
    /// Lists the longest slices, and says what each was doing
    Slowest(slowest::Arguments),
    /// Converts a trace to Chrome's Trace Event JSON
    Json(convert::JsonArguments),
    /// Joins traces, repairs cut ones, and makes huge ones smaller
    Merge(convert::MergeArguments),
    /// Opens a trace in the Perfetto UI, serving it on 127.0.0.1:9001
    Open(open::Arguments),
}

/// The whole program.
pub fn command() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Summary(arguments) => match summary::run(arguments) {
            Ok(code) => return code,
            Err(error) => Err(error),
        },
        Command::Slowest(arguments) => slowest::run(arguments),
        Command::Json(arguments) => convert::json(arguments),
        Command::Merge(arguments) => convert::merge(arguments),
        Command::Open(arguments) => open::run(arguments),
    };
    match outcome {
        Err(error) if !is_closed_pipe(&error) => {
            say(format_args!("error: {error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == io::ErrorKind::BrokenPipe)
}
