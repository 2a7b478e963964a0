//! `trackevent record`.
//!
//! The program runs as a [`child`], with variables that make each of its processes write a durable
//! file of its own, so that nothing is lost however it ends. When the program is done, those
//! [pieces](super::pieces) are merged. What an earlier run has left at the output is first set aside if it
//! is evidence, as a program's own trace would be.
//!
//! Most of a profile is taken from outside by the [`observer`], whose file is one more piece. So it
//! needs nothing of the program, and can also be taken of a process that is running.

use super::child;
use super::convert::{self, MergeSettings};
use super::files;
use super::messages::say;
use super::observer::{self, Observer};
use super::pieces::Pieces;
use super::{recover, symbolize};
use crate::outputs::label::Label;
use crate::outputs::set_aside;
use crate::vocabulary::profile::Profile;
use anyhow::{Context, Result, ensure};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

#[derive(clap::Args)]
pub struct Arguments {
    /// Where the trace goes
    #[arg(short, long, value_name = "FILE")]
    pub output: PathBuf,
    /// The categories to record, such as `db,net` or `-noisy`
    #[arg(long, allow_hyphen_values = true)]
    filter: Option<String>,
    /// Any of `states`, `stacks`, `waits`, `cpu-time`, `allocations` and `process`, with commas between, or `all`
    #[arg(long, value_name = "WORDS")]
    profile: Option<String>,
    /// Profiles this running process and its children, instead of starting a program
    #[arg(long, conflicts_with_all = ["command", "filter"])]
    pid: Option<u32>,
    /// How long to profile it, such as `10s`. Without this, until it ends or until Ctrl-C
    #[arg(long = "for", value_name = "TIME", requires = "pid", conflicts_with = "command", value_parser = humantime::parse_duration)]
    length: Option<Duration>,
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
    #[arg(required_unless_present = "pid", trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<OsString>,
}

pub struct Ended {
    /// The program's, as a shell would give it.
    pub status: u8,
    /// Whether the trace has been written, or else why not.
    pub trace: Result<()>,
}

const NOTHING_RECORDED: &str = "nothing was recorded. To profile any program as it is, add \
    `--profile states,stacks,waits`. For slices, the program needs the trackevent crate with its `record` \
    feature, and must call `trackevent::Recording::from_env()` and keep the result in a variable. Whatever \
    starts it must pass the TRACKEVENT variables on";

const ONLY_INSIDE: &str = "`cpu-time` and `allocations` can be measured only by a program that uses \
    trackevent with its `profile` feature, and that `record` has started";

/// The words of `TRACKEVENT_OUTPUT` that hold for any kind of file, and so stay as the user set them.
const KEPT_WORDS: [&str; 4] = ["no-locations", "no-signals", "signals", "trigger-signal"];

pub fn run(arguments: &Arguments) -> Result<Ended> {
    let profile: Option<Profile> = arguments.profile.as_deref().map(str::parse).transpose()?;
    let output = &arguments.output;
    ensure!(output != Path::new("-"), "standard output is the program's, so -o needs a file");
    files::check_writable(output)?;
    keep_evidence_at(output);
    recover::killed_runs(output, arguments.compress);
    let pieces = Pieces::for_output(output).context("cannot make a folder for the traces")?;
    let Some(pid) = arguments.pid else { return run_program(arguments, profile, pieces) };

    let profile = profile.unwrap_or_else(Profile::all);
    ensure!(from_outside(profile) != Profile::new(), ONLY_INSIDE);
    observer::attach(from_outside(profile), pid, arguments.length, &pieces.profile_path())?;
    Ok(Ended { status: 0, trace: merge(pieces, arguments, 0) })
}

fn run_program(arguments: &Arguments, profile: Option<Profile>, pieces: Pieces) -> Result<Ended> {
    let mut program = Command::new(&arguments.command[0]);
    program
        .args(&arguments.command[1..])
        .envs(pieces.variables())
        .env("TRACKEVENT_OUTPUT", output_words())
        .envs(arguments.filter.iter().map(|it| ("TRACKEVENT_FILTER", it)));
    if env::var_os("TRACKEVENT_COMMAND_LINE").is_none_or(|it| it.is_empty()) {
        program.env("TRACKEVENT_COMMAND_LINE", "1");
    }
    let launch = move |is_observed| {
        program.envs(profile.map(|it| ("TRACKEVENT_PROFILE", profile_words(it, is_observed))));
        child::spawn(&mut program)
    };
    let (outside, path) = (from_outside(profile.unwrap_or_default()), pieces.profile_path());
    child::run_then(
        || Observer::start(outside, path, launch),
        |observer, status| {
            // What there is of the trace is worth having, even if the profile has failed.
            let profiled = observer.finish();
            Ended { status, trace: merge(pieces, arguments, status).and(profiled) }
        },
    )
}

/// The parts of a profile that need nothing of the program.
fn from_outside(profile: Profile) -> Profile {
    Profile { has_cpu_time: false, has_allocations: false, ..profile }
}

/// The program's `TRACKEVENT_PROFILE`. It leaves out what we take from outside, so nothing is sampled twice.
fn profile_words(profile: Profile, is_observed: bool) -> String {
    let parts = [
        (profile.has_cpu_time, "cpu-time"),
        (profile.has_allocations, "allocations"),
        (profile.has_process && !is_observed, "process"),
    ];
    let words: Vec<&str> =
        parts.iter().filter(|(is_on, _)| *is_on).map(|(_, word)| *word).collect();
    words.join(",")
}

/// For when no process has written a trace of its own. `all` asks only for what can be had.
fn warn_of_missing_parts(profile: Profile) {
    if profile != from_outside(profile) && profile != Profile::all() {
        say(format_args!("warning: {ONLY_INSIDE}"));
    }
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
    let given = inherited.split(',').map(str::trim).filter(|word| !word.is_empty());
    let (kept, mut ignored): (Vec<&str>, Vec<&str>) = given.partition(is_kept);
    ignored.retain(|word| !["file", "durable"].contains(word));
    if !ignored.is_empty() {
        say(format_args!(
            "warning: `record` writes every event to one file, and ignores {:?} in TRACKEVENT_OUTPUT",
            ignored.join(",")
        ));
    }
    words.extend(kept);
    words.join(",")
}

fn keep_evidence_at(output: &Path) {
    // Writing the output reports a path that cannot be used.
    let _ = set_aside::make_way(output);
}

/// Whether the run was an incident, from the program's exit status and the labels of its pieces.
fn label_for(status: u8, traces: &[PathBuf]) -> Label {
    /// Success, or a death by SIGHUP, SIGINT or SIGTERM.
    const ORDERLY: [u8; 4] = [0, 128 + 1, 128 + 2, 128 + 15];
    const BY_SIGNAL: std::ops::RangeInclusive<u8> = 128 + 1..=128 + 64;
    let labels: Vec<Label> = traces.iter().filter_map(|path| Label::of(path).ok()).collect();
    match (ORDERLY.contains(&status), labels.contains(&Label::Unfinished)) {
        _ if labels.contains(&Label::Panic) => Label::Panic,
        // A worker that was killed leaves the same as one that called `_exit`, as most do. So this is kept,
        // but where it cannot push out a crash.
        (true, true) => Label::PartlyFinished,
        (false, true) => Label::Unfinished,
        (false, false) if BY_SIGNAL.contains(&status) => Label::Unfinished,
        (_, false) => Label::Finished,
    }
}

/// Writes the output. A trace that lacks events is still written, and then this fails.
fn merge(pieces: Pieces, arguments: &Arguments, status: u8) -> Result<()> {
    let found = match pieces.find() {
        Ok(found) => found,
        Err(error) => return Err(error).context(unmerged(pieces)),
    };
    if let Some(Ok(profile)) = arguments.profile.as_deref().map(str::parse)
        && found.traces.iter().all(|it| *it == pieces.profile_path())
    {
        warn_of_missing_parts(profile);
        ensure!(!found.traces.is_empty(), "nothing was recorded");
    }
    ensure!(!found.traces.is_empty(), NOTHING_RECORDED);
    let label = Some(label_for(status, &found.traces));
    // Another command may have ended meanwhile, as when a restart overlaps the run before.
    keep_evidence_at(&arguments.output);
    let settings =
        MergeSettings { compress: arguments.compress, label, ..MergeSettings::default() };
    convert::merge_files(&found.traces, &arguments.output, settings)
        .with_context(|| unmerged(pieces))?;
    if let Err(error) = symbolize::in_place(&arguments.output, arguments.compress) {
        say(format_args!("warning: the trace has no inlined functions or lines: {error:#}"));
    }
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
    format!("the traces stay in {}, unmerged", pieces.keep())
}
