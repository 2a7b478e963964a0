//! The working side of each [`Output`].

mod carry;
mod codec;
#[cfg(unix)]
mod durable;
mod ring;
mod rotating;
mod stream;
#[cfg(feature = "read")]
mod summary;

pub use ring::Snapshot;

use super::{Output, Target};
use crate::buffer::chunk::Filler;
use crate::buffer::exchange::Limits;
use crate::encoding::sequence::DECLARATION_BUDGET_BYTES;
use crate::os;
use crate::vocabulary::error::{Error, Result};
use codec::Codec;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// Takes the packets of all sequences, on the drain's thread. After an error it is only dropped.
pub trait Sink: Send {
    /// Whole packets, which continue those that `sequence` gave before.
    fn write(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()>;

    fn sequence_ended(&mut self, _sequence: u64) {}

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }

    fn snapshot(&mut self) -> Option<Snapshot> {
        None
    }

    /// Comes after the flush that a panic causes. An error here does not end the recording.
    fn panicked(&mut self) -> Result<()> {
        Ok(())
    }

    /// Comes after the last flush.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }

    /// Comes after `finish`.
    #[cfg(feature = "read")]
    fn summarize(&mut self) -> Option<crate::read::Summary> {
        None
    }
}

struct Nowhere;

impl Sink for Nowhere {
    fn write(&mut self, _: u64, _: &[u8]) -> io::Result<()> {
        Ok(())
    }
}

/// An output that provides the memory which threads write to.
pub trait ChunkSource: Send + Sync {
    /// Each chunk lies after the one before. `None` once the output has failed or finished.
    fn chunk(&self, needed: usize, wanted: usize) -> Option<Filler>;
}

/// An output, ready for a recording.
pub struct Opened {
    pub sink: Box<dyn Sink>,
    pub source: Option<Arc<dyn ChunkSource>>,
    pub limits: Limits,
    pub declaration_budget: usize,
}

const MIN_WINDOW_BYTES: u64 = 4 << 10;
const LIMITS: Limits =
    Limits { chunk_bytes: 64 << 10, backlog_bytes: 448 << 10, orphan_bytes: 1 << 20 };

pub fn open(output: Output, header: Vec<u8>) -> Result<Opened> {
    check(&output).map_err(|reason| Error::BadSetting(reason.to_owned()))?;
    if output.has_summary && cfg!(not(feature = "read")) {
        return Err(Error::MissingFeature("read"));
    }
    let codec = Codec::new(output.is_compressed)?;
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut source = None;
    let mut window = u64::MAX;
    let sink: Box<dyn Sink> = match output.target {
        Target::Nowhere => Box::new(Nowhere),
        Target::File(path) => {
            let (file, claim) = os::file::create(&path).map_err(Error::creating(&path))?;
            claim.keep_from_children();
            Box::new(stream::Stream::new(Box::new(file), Some(claim), header, codec))
        }
        Target::Writer(writer) => Box::new(stream::Stream::new(writer.0, None, header, codec)),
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
    // A file or window starts and ends between chunks, and repeats the declarations it needs.
    let eighth = usize::try_from(window / 8).unwrap_or(usize::MAX);
    let limits = Limits { chunk_bytes: LIMITS.chunk_bytes.min(eighth), ..LIMITS };
    Ok(Opened { sink, source, limits, declaration_budget: DECLARATION_BUDGET_BYTES.min(eighth) })
}

fn check(output: &Output) -> Result<(), &'static str> {
    let dumps = output.panic_dump.is_some() || output.finish_dump.is_some();
    match output.target {
        _ if output.is_quiet && !output.has_summary => Err("only a summary can be quiet"),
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
