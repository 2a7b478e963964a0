//! The working side of each [`Output`].

mod codec;
#[cfg(has_daemon)]
pub mod daemon;
mod dumps;
#[cfg(unix)]
mod durable;
mod file_start;
mod numbered;
mod plain;
mod resume;
mod ring;
mod rotating;
mod sink;
mod snapshot;
#[cfg(feature = "read")]
mod summary;
#[cfg(has_mirrors)]
mod sysprof;
mod waiting;

pub use file_start::{FileStart, MARKS_SEQUENCE};
pub use sink::Sink;
pub use snapshot::Snapshot;

use super::settings::{StreamSettings, WhenBehind};
use super::tally::Tally;
use super::{Output, Target};
#[cfg(has_mirrors)]
use super::{Viewer, mirrors::Mirror};
use crate::vocabulary::error::{Error, Result};
use codec::Codec;
use numbered::Numbered;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

struct Nowhere;

impl Sink for Nowhere {
    fn write(&mut self, _: u64, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}

/// An output, ready for a recording.
pub struct Opened {
    pub sink: Box<dyn Sink>,
    pub settings: StreamSettings,
    /// Whether its summary is kept off standard error.
    pub is_quiet: bool,
    #[cfg_attr(not(windows), expect(dead_code))]
    pub runs_users_code: bool,
}

const MIN_WINDOW_BYTES: u64 = 4 << 10;
const DUMP_LIMITS: (Duration, usize) = (Duration::from_secs(10), 10);

/// The output has passed [`check`].
pub fn open(output: Output, start: FileStart, tally: &Arc<Tally>) -> Result<Opened> {
    let when_behind = if output.never_blocks { WhenBehind::Drop } else { WhenBehind::Wait };
    let runs_users_code = matches!(output.target, Target::Writer(_));
    #[cfg(has_mirrors)]
    let mut mirror = None;
    let codec = Codec::new(output.is_compressed)?;
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut source = None;
    let mut window = u64::MAX;
    let numbered = |path: &Path, files_kept| {
        Numbered::new(&absolute(path)?, files_kept, output.counts_earlier_files)
            .map_err(Error::creating(path))
    };
    let sink: Box<dyn Sink> = match output.target {
        Target::Nowhere => Box::new(Nowhere),
        // Where that works, each of the daemon's sessions has a sink of its own.
        Target::System => return Err(unsupported("system", cfg!(feature = "system"))),
        #[cfg(not(has_mirrors))]
        Target::Mirror(_) => return Err(unsupported("mirrors", cfg!(feature = "mirrors"))),
        #[cfg(has_mirrors)]
        Target::Mirror(viewer) => {
            mirror = Some(Arc::new(Mirror::open(&viewer)?));
            match viewer {
                Viewer::Sysprof(path) => Box::new(sysprof::Sysprof::open(path)?),
                Viewer::Atrace | Viewer::Gpuvis => Box::new(Nowhere),
            }
        }
        Target::File(path) => Box::new(
            plain::Plain::create(&path, start.header, codec).map_err(Error::creating(&path))?,
        ),
        Target::Writer(writer) => Box::new(plain::Plain::new(writer.0, start.header, codec)),
        #[cfg(unix)]
        Target::Durable(path) => {
            let file =
                durable::Durable::create(&path, &start.header).map_err(Error::creating(&path))?;
            source = Some(file.source());
            Box::new(file)
        }
        #[cfg(not(unix))]
        Target::Durable(path) => {
            let reason = format!("a durable output needs Unix: {}", path.display());
            return Err(Error::BadSetting(reason));
        }
        Target::Rotating { path, bytes_per_file, files_kept } => {
            window = bytes_per_file;
            let files = numbered(&path, files_kept)?;
            let rotating =
                rotating::Rotating::create(files, bytes_per_file, start, codec, tally.clone());
            let mut rotating = rotating.map_err(Error::creating(&path))?;
            rotating.longest_file = output.longest_file;
            Box::new(rotating)
        }
        Target::Ring { bytes } => {
            window = bytes as u64;
            let mut ring = ring::Ring::new(bytes, start, output.is_compressed);
            ring.on_panic = output.panic_dump.as_deref().map(dump_path).transpose()?;
            ring.on_finish = output.finish_dump.as_deref().map(dump_path).transpose()?;
            if let Some(path) = output.trigger_dump {
                let (pause, files_kept) = output.dump_limits.unwrap_or(DUMP_LIMITS);
                ring.on_trigger = Some(dumps::Dumps::new(
                    numbered(&path, files_kept)?,
                    output.window,
                    pause,
                    tally.clone(),
                ));
            }
            Box::new(ring)
        }
    };
    #[cfg(feature = "read")]
    let sink = match output.has_summary {
        true => Box::new(summary::Summarizing::new(sink)),
        false => sink,
    };
    let settings = StreamSettings { source, ..StreamSettings::for_window(window, when_behind) };
    #[cfg(has_mirrors)]
    let settings = StreamSettings { mirror, ..settings };
    Ok(Opened { sink, settings, is_quiet: output.is_quiet, runs_users_code })
}

/// Why an output cannot be used that this build has left out.
pub fn unsupported(feature: &'static str, is_enabled: bool) -> Error {
    match is_enabled {
        true => {
            Error::BadSetting(format!("the `{feature}` feature works only on Linux and Android"))
        }
        false => Error::MissingFeature(feature),
    }
}

pub fn check(output: &Output) -> Result<()> {
    if output.has_summary && cfg!(not(feature = "read")) {
        return Err(Error::MissingFeature("read"));
    }
    find_conflict(output).map_err(|reason| Error::BadSetting(reason.to_owned()))
}

fn find_conflict(output: &Output) -> Result<(), &'static str> {
    let dumps = output.panic_dump.is_some()
        || output.finish_dump.is_some()
        || output.trigger_dump.is_some();
    let rotates = matches!(output.target, Target::Rotating { .. });
    match output.target {
        _ if output.is_quiet && !output.has_summary => Err("only a summary can be quiet"),
        _ if output.trigger_dump.is_none()
            && (output.window.is_some() || output.dump_limits.is_some()) =>
        {
            Err("a window and limits on dumps need a ring that dumps on a trigger")
        }
        _ if matches!(output.dump_limits, Some((_, 0))) => Err("at least one dump must be kept"),
        _ if output.longest_file.is_some() && !rotates => {
            Err("only a rotating output can rotate by time")
        }
        _ if output.counts_earlier_files && !rotates && output.trigger_dump.is_none() => {
            Err("only a rotating output and a ring's dumps have earlier files to count")
        }
        Target::System | Target::Mirror(_) if output.is_compressed || output.has_summary => {
            Err("an output for another tool can have neither compression nor a summary")
        }
        Target::Nowhere if output.is_compressed => Err("a summary writes no file to compress"),
        Target::Ring { bytes } if (bytes as u64) < MIN_WINDOW_BYTES => {
            Err("a ring needs at least 4 KiB")
        }
        Target::Ring { .. } => Ok(()),
        _ if dumps => Err("only a ring can be dumped: other outputs are written as they go"),
        Target::Durable(_) if output.is_compressed => {
            Err("a durable output cannot be compressed: each event goes straight into the file")
        }
        Target::Durable(_) if output.never_blocks => {
            Err("a durable output cannot promise never to block: each event may wait for the disk")
        }
        Target::Rotating { bytes_per_file: ..MIN_WINDOW_BYTES, .. } => {
            Err("a rotating output needs at least 4 KiB for each file")
        }
        Target::Rotating { files_kept: 0, .. } => {
            Err("a rotating output must keep at least one file")
        }
        _ => Ok(()),
    }
}

/// For a file that is created later, when the program may have changed its directory.
fn absolute(path: &Path) -> Result<PathBuf> {
    std::path::absolute(path).map_err(Error::creating(path))
}

/// The moment of a crash is too late to learn that the folder is missing.
fn dump_path(path: &Path) -> Result<PathBuf> {
    let full = absolute(path)?;
    full.parent().map(Path::metadata).transpose().map_err(Error::creating(path))?;
    Ok(full)
}
