//! Starts the recording for an [`Output`], with the optional features that it needs.

use super::conflicts;
use super::open::{self, open};
use super::output::{Output, Target};
use super::report::SummarySlot;
use crate::outputs::file_start::FileStart;
use crate::outputs::sink::OpenOutput;
use crate::outputs::tally::Tally;
use crate::recording::extension::Extension;
use crate::recording::lifecycle::Started;
use crate::recording::registry::Sharing;
use crate::recording::running::{Running, Settings, Signals};
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::profile::Profile;
use crate::{origin, os};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

/// If the output has a summary, it is left in `summary` at the end.
pub fn start(
    output: Output,
    settings: Settings,
    profile: Profile,
    #[cfg_attr(not(feature = "read"), expect(unused_variables))] summary: &SummarySlot,
) -> Result<Box<dyn Running>> {
    conflicts::check(&output)?;
    let extensions = Vec::from_iter((profile != Profile::new()).then(|| profiling(profile)));
    match &output.target {
        #[cfg(has_daemon)]
        Target::System => return crate::system::start(settings, extensions, output.never_blocks),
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

/// A child inherits its parent's `TRACKEVENT`. If that file is in use, the child adds its pid to the name.
fn open_or_rename(output: Output, start: FileStart, tally: &Arc<Tally>) -> Result<OpenOutput> {
    let (path, kind): (_, fn(PathBuf) -> Target) = match &output.target {
        Target::File(path) if output.is_inherited => (path.clone(), Target::File),
        Target::Durable(path) if output.is_inherited => (path.clone(), Target::Durable),
        _ => return open(output, start, tally),
    };
    let at = |path| {
        let Output { is_compressed, never_blocks, has_summary, .. } = output;
        Output { is_compressed, never_blocks, has_summary, ..Output::to(kind(path)) }
    };
    let with_word = |word: String| {
        let extension = path.extension().map(|it| format!(".{}", it.to_string_lossy()));
        path.with_extension(word + &extension.unwrap_or_default())
    };
    // Processes in different containers can have the same pid, and an earlier child may have had it.
    let pid = os::process_id();
    let with_pid = Some(with_word(pid.to_string())).filter(|it| !it.exists());
    for path in [path.clone()].into_iter().chain(with_pid) {
        match open(at(path), start.clone(), tally) {
            Err(Error::Create { cause, .. }) if cause.kind() == ErrorKind::ResourceBusy => {}
            opened => return opened,
        }
    }
    open(at(with_word(format!("{pid}-{:08x}", os::random() as u32))), start, tally)
}

pub fn handle(signals: &Signals) -> Result<()> {
    #[cfg(unix)]
    return crate::recording::signals::install(signals);
    #[cfg(not(unix))]
    match signals.finish || !signals.triggers.is_empty() {
        true => Err(Error::BadSetting("signals need Unix".to_owned())),
        false => Ok(()),
    }
}
