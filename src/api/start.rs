//! Starts the recording for an [`Output`], with the optional features that it needs.

use super::conflicts;
use super::open::{self, open};
use super::output::{Output, Target};
use super::report::SummarySlot;
use crate::origin;
use crate::outputs::children;
use crate::outputs::file_start::FileStart;
use crate::outputs::label::Run;
use crate::outputs::sink::OpenOutput;
use crate::outputs::tally::Tally;
use crate::recording::extension::Extension;
use crate::recording::lifecycle::Started;
use crate::recording::registry::Sharing;
use crate::recording::running::{Running, Settings};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::profile::Profile;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// If the output has a summary, it is left in `summary` at the end.
pub fn start(
    output: Output,
    settings: Settings,
    profile: Profile,
    #[cfg_attr(not(feature = "read"), expect(unused_variables))] summary: &SummarySlot,
) -> Result<Box<dyn Running>> {
    conflicts::check(&output)?;
    let extensions = extensions_for(profile);
    match &output.target {
        #[cfg(has_daemon)]
        Target::System => {
            return crate::system::start(settings, profile, extensions_for, output.never_blocks);
        }
        #[cfg(has_mirrors)]
        Target::Mirror(viewer) => {
            return crate::mirrors::start(viewer, settings, extensions, open::when_behind(&output));
        }
        _ => {}
    }
    let sharing = if settings.is_concurrent || output.is_for_another_tool() {
        Sharing::Concurrent
    } else {
        Sharing::Exclusive
    };
    let name = settings.process.name.clone();
    let open = |mut start: FileStart, tally: &Arc<Tally>| {
        if output.has_command_line {
            origin::add_command_line(&mut start.header, name);
        }
        #[cfg(feature = "read")]
        if output.has_summary {
            let printed_by = (!output.is_quiet).then(|| tally.clone());
            let opened = open_or_rename(output, start, tally)?;
            return Ok(super::summary_sink::add_to(opened, summary.clone(), printed_by));
        }
        open_or_rename(output, start, tally)
    };
    Ok(Box::new(Started::new(sharing, settings, extensions, open)?))
}

/// Also returns the capture's number.
pub fn capture(output: Output) -> Result<(u64, Arc<dyn Running>)> {
    let open = |start, tally: &Arc<Tally>| open(output, start, tally);
    let started = Started::new(Sharing::Capture, Settings::default(), Vec::new(), open)?;
    Ok((started.id.started.0, Arc::new(started)))
}

fn extensions_for(profile: Profile) -> Vec<Arc<dyn Extension>> {
    if profile == Profile::new() { Vec::new() } else { vec![profiling(profile)] }
}

#[cfg(feature = "profile")]
fn profiling(profile: Profile) -> Arc<dyn Extension> {
    Arc::new(crate::profile::extension::Profiling(profile))
}

#[cfg(not(feature = "profile"))]
fn profiling(_: Profile) -> Arc<dyn Extension> {
    use crate::recording::extension::{Context, Source};
    struct Missing;
    impl Extension for Missing {
        fn source(&self, recording: &Context) -> Option<Box<dyn Source>> {
            let reason = "this process adds nothing to the profile: trackevent was built without its `profile` feature";
            recording.tally.warn(reason.to_owned());
            None
        }
    }
    Arc::new(Missing)
}

/// A file whose path came from the environment may have to take another.
fn open_or_rename(output: Output, start: FileStart, tally: &Arc<Tally>) -> Result<OpenOutput> {
    let (path, kind): (&Path, fn(PathBuf) -> Target) = match &output.target {
        Target::File(path) if output.is_inherited => (path, Target::File),
        Target::Durable(path) if output.is_inherited => (path, Target::Durable),
        _ => return open(output, start, tally),
    };
    let open_as = |target: Target, start: &FileStart| {
        let Output { is_compressed, never_blocks, .. } = output;
        let fallback = output.fallback.clone();
        let output = Output { is_compressed, never_blocks, fallback, ..Output::to(target) };
        open(output, start.clone(), tally)
    };
    let open_at = |path: PathBuf, start: &FileStart| {
        if output.prefers_durable
            && let Ok(opened) = open_as(Target::Durable(path.clone()), start)
        {
            return Ok(opened);
        }
        open_as(kind(path), start)
    };
    match (open_first_free(path, &output, start.clone(), open_at), &output.fallback) {
        (Err(_), Some(fallback)) => {
            let opened = open_at(fallback.clone(), &start)?;
            // `trackevent record` takes an empty file for that of a process whose events are lost.
            if path.metadata().is_ok_and(|found| found.is_file() && found.len() == 0) {
                let _ = std::fs::remove_file(path);
            }
            Ok(opened)
        }
        (opened, _) => opened,
    }
}

/// A child inherits its parent's `TRACKEVENT`. If that file is the parent's, the child adds its pid to the name.
fn open_first_free(
    path: &Path,
    output: &Output,
    mut start: FileStart,
    open_at: impl Fn(PathBuf, &FileStart) -> Result<OpenOutput>,
) -> Result<OpenOutput> {
    let is_taken = |opened: &Result<OpenOutput>| matches!(opened, Err(Error::Create { cause, .. }) if cause.kind() == ErrorKind::ResourceBusy);
    if !output.has_parents_path {
        let opened = open_at(path.to_owned(), &start);
        if opened.is_ok() && output.shared_by.is_some() {
            children::limit_earlier(path);
        }
        if !is_taken(&opened) {
            return opened;
        }
    }
    start.header.extend(output.shared_by.map_or_else(Run::new, Run).packet());
    let with_pid = children::name_with_pid(path).map(|name| open_at(name, &start));
    with_pid
        .filter(|opened| !is_taken(opened))
        .unwrap_or_else(|| open_at(children::random_name(path), &start))
}
