//! `trackevent record`.
//!
//! The program runs as a [`child`], with variables that make each of its processes write a durable
//! file of its own, so that nothing is lost however it ends. When the program is done, those
//! [pieces](super::pieces) are merged.

use super::child;
use super::convert::{self, MergeSettings};
use super::files;
use super::messages::say;
use super::pieces::Pieces;
use crate::vocabulary::profile::Profile;
use anyhow::{Context, Result, ensure};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the trace goes
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The categories to record, such as `db,net` or `-noisy`
    #[arg(long, allow_hyphen_values = true)]
    filter: Option<String>,
    /// Any of `states`, `stacks`, `cpu-time`, `allocations` and `process`, with commas between, or `all`
    #[arg(long, value_name = "WORDS")]
    profile: Option<String>,
    /// Compresses the trace, which Perfetto still opens as it is
    #[arg(short, long)]
    compress: bool,
    /// Prints where the time went, once the program has ended
    #[arg(long)]
    pub summary: bool,
    /// Opens the trace in the Perfetto UI, once the program has ended
    #[arg(long)]
    pub open: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub struct Ended {
    /// The program's, as a shell would give it.
    pub status: u8,
    /// Whether the trace has been written, or else why not.
    pub trace: Result<()>,
}

const NOTHING_RECORDED: &str = "nothing was recorded. The program needs the trackevent crate with its \
    `record` feature, and must call `trackevent::Recording::from_env()` and keep the result in a variable. \
    Whatever starts it must pass the TRACKEVENT variables on";

/// The words of `TRACKEVENT_OUTPUT` that hold for any kind of file, and so stay as the user set them.
const KEPT_WORDS: [&str; 4] = ["no-locations", "no-signals", "signals", "trigger-signal"];

pub fn run(arguments: &Arguments) -> Result<Ended> {
    let Arguments { output, filter, profile, command, .. } = arguments;
    profile.as_deref().map(str::parse::<Profile>).transpose()?;
    ensure!(output != Path::new("-"), "standard output is the program's, so -o needs a file");
    files::check_writable(output)?;
    let pieces = Pieces::for_output(output).context("cannot make a folder for the traces")?;

    let mut program = Command::new(&command[0]);
    program
        .args(&command[1..])
        .envs(pieces.variables())
        .env("TRACKEVENT_OUTPUT", output_words())
        .envs(filter.iter().map(|it| ("TRACKEVENT_FILTER", it)))
        .envs(profile.iter().map(|it| ("TRACKEVENT_PROFILE", it)));
    if env::var_os("TRACKEVENT_COMMAND_LINE").is_none_or(|it| it.is_empty()) {
        program.env("TRACKEVENT_COMMAND_LINE", "1");
    }
    child::run_then(&mut program, |status| Ended { status, trace: merge(pieces, arguments) })
}

/// The program's `TRACKEVENT_OUTPUT`.
fn output_words() -> String {
    let inherited = env::var("TRACKEVENT_OUTPUT").unwrap_or_default();
    let inherited = inherited.to_lowercase().replace('_', "-").replace(['"', '\''], "");
    let is_kept = |word: &&str| {
        let key = word.split_once('=').map_or(*word, |(key, _)| key);
        KEPT_WORDS.contains(&key.trim())
    };
    let mut words: Vec<&str> = vec![if cfg!(unix) { "durable" } else { "file" }];
    words.extend(inherited.split(',').filter(is_kept));
    words.join(",")
}

/// Writes the output. A trace that lacks events is still written, and then this fails.
fn merge(pieces: Pieces, arguments: &Arguments) -> Result<()> {
    let found = match pieces.find() {
        Ok(found) => found,
        Err(error) => return Err(error).context(unmerged(pieces)),
    };
    ensure!(!found.traces.is_empty(), NOTHING_RECORDED);
    let settings = MergeSettings { compress: arguments.compress, ..MergeSettings::default() };
    convert::merge_files(&found.traces, &arguments.output, settings)
        .with_context(|| unmerged(pieces))?;
    if found.still_running > 0 {
        say(format_args!(
            "warning: the trace lacks the later events of processes that still run: {}",
            found.still_running
        ));
    }
    ensure!(found.losses.is_empty(), "the trace lacks events: {}", found.losses.join("; "));
    Ok(())
}

/// Keeps the pieces, and says where they are.
fn unmerged(pieces: Pieces) -> String {
    let folders: Vec<String> = pieces.keep().iter().map(|it| it.display().to_string()).collect();
    format!("the traces stay in {}, unmerged", folders.join(" and "))
}
