//! Starts whatever an output needs.

use super::lifecycle::Started;
use super::registry::Sharing;
use super::running::{Running, Settings, Signals};
use crate::outputs::sinks::{self, FileStart, Opened};
use crate::outputs::tally::Tally;
use crate::outputs::{Output, Target};
use crate::vocabulary::error::{Error, Result};
use crate::{origin, os};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;

pub fn start(output: Output, settings: Settings, is_concurrent: bool) -> Result<Box<dyn Running>> {
    sinks::check(&output)?;
    #[cfg(has_daemon)]
    if let Target::System = output.target {
        return Ok(Box::new(super::producer::Producer::start(settings, output.never_blocks)?));
    }
    let sharing = if is_concurrent || output.is_for_another_tool() {
        Sharing::Concurrent
    } else {
        Sharing::Exclusive
    };
    let name = settings.process.name.clone();
    let open = |mut start: FileStart, tally: &Arc<Tally>| {
        if output.has_command_line {
            origin::add_command_line(&mut start.header, name);
        }
        open_or_rename(output, start, tally)
    };
    Ok(Box::new(Started::new(sharing, settings, open)?))
}

/// A child inherits its parent's `TRACKEVENT`. If that file is in use, the child adds its pid to the name.
fn open_or_rename(output: Output, start: FileStart, tally: &Arc<Tally>) -> Result<Opened> {
    let (path, kind): (_, fn(PathBuf) -> Target) = match &output.target {
        Target::File(path) if output.is_inherited => (path.clone(), Target::File),
        Target::Durable(path) if output.is_inherited => (path.clone(), Target::Durable),
        _ => return sinks::open(output, start, tally),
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
        match sinks::open(at(path), start.clone(), tally) {
            Err(Error::Create { cause, .. }) if cause.kind() == ErrorKind::ResourceBusy => {}
            opened => return opened,
        }
    }
    sinks::open(at(with_word(format!("{pid}-{:08x}", os::random() as u32))), start, tally)
}

pub fn handle(signals: &Signals) -> Result<()> {
    #[cfg(unix)]
    return super::signals::install(signals);
    #[cfg(not(unix))]
    match signals.finish || !signals.triggers.is_empty() {
        true => Err(Error::BadSetting("signals need Unix".to_owned())),
        false => Ok(()),
    }
}
