//! The working side of each [`Output`].

mod codec;
#[cfg(has_daemon)]
pub mod daemon;
#[cfg(unix)]
mod durable;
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

pub use sink::{Sink, Snapshot};

use super::settings::{StreamSettings, WhenBehind};
use super::tally::Tally;
use super::{Output, Target};
#[cfg(has_mirrors)]
use super::{Viewer, mirrors::Mirror};
use crate::vocabulary::error::{Error, Result};
use codec::Codec;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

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

/// The output has passed [`check`].
pub fn open(output: Output, header: Vec<u8>, _tally: &Arc<Tally>) -> Result<Opened> {
    let when_behind = if output.never_blocks { WhenBehind::Drop } else { WhenBehind::Wait };
    let runs_users_code = matches!(output.target, Target::Writer(_));
    #[cfg(has_mirrors)]
    let mut mirror = None;
    let codec = Codec::new(output.is_compressed)?;
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut source = None;
    let mut window = u64::MAX;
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
        Target::File(path) => {
            Box::new(plain::Plain::create(&path, header, codec).map_err(Error::creating(&path))?)
        }
        Target::Writer(writer) => Box::new(plain::Plain::new(writer.0, header, codec)),
        #[cfg(unix)]
        Target::Durable(path) => {
            let file = durable::Durable::create(&path, &header).map_err(Error::creating(&path))?;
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
            let files = rotating::Rotating::create(
                &absolute(&path)?,
                bytes_per_file,
                files_kept,
                header,
                codec,
            );
            Box::new(files.map_err(Error::creating(&path))?)
        }
        Target::Ring { bytes } => {
            window = bytes as u64;
            let dump = |path: Option<PathBuf>| path.as_deref().map(dump_path).transpose();
            let dumps = ring::Dumps {
                on_panic: dump(output.panic_dump)?,
                on_finish: dump(output.finish_dump)?,
            };
            Box::new(ring::Ring::new(bytes, header, output.is_compressed, dumps))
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
    let dumps = output.panic_dump.is_some() || output.finish_dump.is_some();
    match output.target {
        _ if output.is_quiet && !output.has_summary => Err("only a summary can be quiet"),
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
