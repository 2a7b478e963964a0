//! Makes a trace of the pieces that a `trackevent record` has left, because it was killed before its merge.

use super::convert::{self, MergeSettings};
use super::messages::say;
use super::pieces::Pieces;
use super::symbolize;
use crate::outputs::label::Label;
use crate::outputs::set_aside;
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A supervisor restarts the command as soon as that has died, when its processes may still be dying.
const DEATH_WAIT: Duration = Duration::from_millis(500);
const DEATH_POLL: Duration = Duration::from_millis(10);

/// Each killed run that was meant for `output` becomes one of its crash files. A failure is only a warning,
/// since it must not keep a service from restarting.
pub fn killed_runs(output: &Path, compress: bool) {
    for mut pieces in Pieces::abandoned_for(output) {
        match merge(&pieces, compress) {
            Ok(trace) => {
                pieces.set_kept(false);
                if let Some(trace) = trace {
                    say(format_args!("note: the trace of a run that was killed is in {trace:?}"));
                }
            }
            Err(error) => say(format_args!(
                "warning: the traces of an earlier run stay in {}, unmerged: {error:#}",
                pieces.keep()
            )),
        }
    }
}

/// `None` if the run had recorded nothing.
fn merge(pieces: &Pieces, compress: bool) -> Result<Option<PathBuf>> {
    let started = Instant::now();
    while pieces.are_being_written()? {
        ensure!(started.elapsed() < DEATH_WAIT, "its processes are still running");
        std::thread::sleep(DEATH_POLL);
    }
    let traces = pieces.find()?.traces;
    if traces.is_empty() {
        return Ok(None);
    }
    let merged = pieces.merged_path();
    let label = Some(Label::Unfinished);
    convert::merge_files(
        &traces,
        &merged,
        MergeSettings { compress, label, ..Default::default() },
    )?;
    // The program may have been replaced since. `symbolize` can add the names later.
    let _ = symbolize::in_place(&merged, compress);
    Ok(Some(set_aside::add_crash(&pieces.output, &merged)?))
}
