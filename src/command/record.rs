//! `trackevent record`.
//!
//! Each process writes a durable file of its own into a temporary folder, so that nothing is lost
//! however it ends. When the program is done, those files are merged.

use super::child;
use super::convert::{self, MergeSettings};
use super::files;
use super::messages::say;
use crate::vocabulary::profile::Profile;
use anyhow::{Context, Result, ensure};
use std::ffi::OsString;
use std::fs::{self, File, TryLockError};
use std::io;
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

pub fn run(arguments: &Arguments) -> Result<Ended> {
    let Arguments { output, filter, profile, command, .. } = arguments;
    profile.as_deref().map(str::parse::<Profile>).transpose()?;
    ensure!(output != Path::new("-"), "standard output is the program's, so -o needs a file");
    files::check_writable(output)?;
    let folder = tempfile::Builder::new().prefix("trackevent-").tempdir();
    let folder = folder.context("cannot make a temporary folder")?;

    let path = std::path::absolute(folder.path().join("%p.%{random}.perfetto-trace"))?;
    let mut program = Command::new(&command[0]);
    program
        .args(&command[1..])
        .env("TRACKEVENT", path)
        .env("TRACKEVENT_OUTPUT", if cfg!(unix) { "durable" } else { "file" })
        .env("TRACKEVENT_COMMAND_LINE", "1")
        .envs(filter.iter().map(|it| ("TRACKEVENT_FILTER", it)))
        .envs(profile.iter().map(|it| ("TRACKEVENT_PROFILE", it)));
    child::run_then(&mut program, |status| {
        let trace = traces_in(folder.path()).context("cannot read the processes' traces").and_then(
            |traces| {
                ensure!(!traces.is_empty(), NOTHING_RECORDED);
                let settings =
                    MergeSettings { compress: arguments.compress, ..MergeSettings::default() };
                convert::merge_files(&traces, output, settings).with_context(|| {
                    format!("the traces stay in {}, unmerged", folder.path().display())
                })
            },
        );
        let is_needed =
            trace.is_err() && folder.path().read_dir().is_ok_and(|mut it| it.next().is_some());
        if is_needed {
            let _ = folder.keep();
        }
        Ended { status, trace }
    })
}

fn traces_in(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let paths =
        folder.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    let (mut traces, mut running) = (Vec::new(), 0);
    for path in paths {
        let file = File::open(&path)?;
        // A process that was killed as it started has written nothing.
        if file.metadata()?.len() == 0 {
            continue;
        } else if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
            // A durable file also grows in its middle, so each pass of the merge would see another.
            let copy = path.with_extension("copy");
            fs::copy(&path, &copy)?;
            traces.push(copy);
            running += 1;
        } else {
            traces.push(path);
        }
    }
    if running > 0 {
        say(format_args!(
            "warning: the trace lacks the later events of processes that still run: {running}"
        ));
    }
    Ok(traces)
}
