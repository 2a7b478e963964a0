//! A file that threads write to directly, so that it has their events however the process ends.
//!
//! The file grows by *regions*, each of which is mapped and then handed out as chunks. What has not been
//! written yet is padding that Perfetto skips, so the file is valid at every instant.

use super::file_start::FileStart;
use super::label::{Label, OpenLabel};
use super::set_aside;
use super::settings::ChunkSource;
use super::sink::Sink;
use crate::buffer::chunk::{Chunk, ChunkWriter};
use crate::buffer::region::Region;
use crate::clock;
use crate::encoding::marks;
use crate::os::file::{self, CheckedFile, Claim, Loss};
use crate::os::mapping::Mapping;
use crate::vocabulary::annotation::Arg;
use crate::vocabulary::error::{Error, Result};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Regions are multiples of this, which is a multiple of every page size.
const BLOCK_BYTES: usize = 64 << 10;
/// Regions double up to this, unless one event needs more.
const REGION_BYTES: usize = 512 << 10;
/// The longest reason that the mark of a failure can have.
const MAX_REASON_BYTES: usize = 200;

/// The drain's side. It only makes regions ready ahead of the threads, and ends the file.
pub struct Durable {
    shared: Arc<Shared>,
    /// `None` once the file has its last label.
    label: Option<OpenLabel>,
    /// Whether `trackevent record` deletes the file when its own trace is made. That is then no error of the
    /// program's, and the command has said what the trace lacks.
    pub is_collected: bool,
    _claim: Claim,
}

/// Lock `current` first. With two locks, threads can take chunks while the file grows.
struct Shared {
    /// `None` after the end.
    current: Mutex<Option<Region>>,
    growth: Mutex<Growth>,
}

struct Growth {
    file: CheckedFile,
    len: u64,
    /// The region after the current one, if the drain has made it ready.
    next: Option<Region>,
    mappings: Vec<Weak<Mapping>>,
    /// Only a thread that is left without a chunk fails the recording.
    failure: Option<io::Error>,
    /// The file's first chunk, kept for the mark of a failure: a full disk would have no room for that.
    last_words: Option<ChunkWriter>,
    start: FileStart,
}

fn mark_of_failure(start: &FileStart, time: u64, reason: &str) -> Vec<u8> {
    let reason = reason.get(..MAX_REASON_BYTES).unwrap_or(reason);
    let mut packets = Vec::new();
    start.mark(marks::STOPPED, time, &[Arg::fixed("reason", &reason)], &mut packets);
    packets
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Growth {
    /// Says in the trace that events are missing from here on, and why.
    fn mark_failure(&mut self, error: &io::Error) {
        // A store beyond the end of a truncated file would be a SIGBUS.
        let is_truncated = Loss::of(error) == Some(Loss::Truncated);
        let Some(mut writer) = self.last_words.take().filter(|_| !is_truncated) else { return };
        let mark = mark_of_failure(&self.start, clock::now(), &error.to_string());
        if let Some(room) = writer.spare().get_mut(..mark.len()) {
            room.copy_from_slice(&mark);
            writer.commit(mark.len());
        }
    }

    /// The region starts with `first`, and has room for `needed` bytes after that.
    fn add_region(&mut self, first: &[u8], needed: usize) -> io::Result<Region> {
        static ZEROS: [u8; BLOCK_BYTES] = [0; BLOCK_BYTES];
        let usual = self.len.min(REGION_BYTES as u64) as usize;
        let len =
            usual.max(first.len() + needed + Region::OVERHEAD_BYTES).next_multiple_of(BLOCK_BYTES);
        // Real writes take the disk's space now, where a full disk is an error and not a SIGBUS.
        // Perfetto ignores zeros at the end of a file.
        // An earlier try may have written some.
        self.file.seek(SeekFrom::Start(self.len))?;
        let mut zeros = len - first.len();
        self.file.write_all(first)?;
        while zeros > 0 {
            let block = &ZEROS[..zeros.min(BLOCK_BYTES)];
            self.file.write_all(block)?;
            zeros -= block.len();
        }
        let region = Region::new(self.file.get()?, self.len, len, first.len())?;
        self.len += len as u64;
        self.mappings.retain(|mapping| mapping.strong_count() > 0);
        self.mappings.push(region.mapping());
        Ok(region)
    }
}

impl ChunkSource for Shared {
    fn chunk(&self, needed: usize, wanted: usize) -> Option<Chunk> {
        let mut current = lock(&self.current);
        let region = current.as_mut()?;
        loop {
            if let Some(chunk) = region.allocate(needed, wanted) {
                return Some(chunk);
            }
            let mut growth = lock(&self.growth);
            match growth.next.take().map_or_else(|| growth.add_region(&[], needed), Ok) {
                Ok(next) => *region = next,
                Err(error) => {
                    growth.mark_failure(&error);
                    growth.failure.get_or_insert(error);
                    return None;
                }
            }
        }
    }
}

impl Durable {
    pub fn create(path: &Path, start: FileStart) -> io::Result<Self> {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("a durable output must be a regular file"));
        }
        let mut options = file::options(set_aside::make_way(path)?);
        // A shared mapping needs a file that is also open for reading.
        options.read(true);
        let (file, claim) = file::create_with(path, options)?;
        claim.keep_from_children();

        let mut header = start.header.clone();
        let label = Some(OpenLabel::append_to(&mut header));
        let mark_bytes =
            mark_of_failure(&start, i64::MAX as u64, &"x".repeat(MAX_REASON_BYTES)).len();
        let mut growth = Growth {
            file: CheckedFile::new(file)?,
            len: 0,
            next: None,
            mappings: Vec::new(),
            failure: None,
            last_words: None,
            start,
        };
        // A header alone would pass for the trace of a process that had no events.
        let mut region = growth
            .add_region(&header, mark_bytes)
            .inspect_err(|_| _ = growth.file.get().and_then(|file| file.set_len(0)))?;
        if let Some(chunk) = region.allocate(mark_bytes, 0) {
            growth.last_words.insert(ChunkWriter::default()).switch_to(chunk);
        }
        let shared = Shared { current: Mutex::new(Some(region)), growth: Mutex::new(growth) };
        Ok(Self { shared: Arc::new(shared), label, is_collected: false, _claim: claim })
    }

    pub fn source(&self) -> Arc<dyn ChunkSource> {
        self.shared.clone()
    }

    fn set_last_label(&mut self, label: Label) -> io::Result<()> {
        let set = |place: OpenLabel| place.set(label, &mut lock(&self.shared.growth).file);
        self.label.take().map_or(Ok(()), set)
    }

    fn unless_collected(&self, result: io::Result<()>) -> io::Result<()> {
        match result {
            Err(error) if self.is_collected && Loss::of(&error) == Some(Loss::Deleted) => Ok(()),
            result => result,
        }
    }

    /// Detaches the threads from the file, and gives back the space that none of them had.
    fn close(&self) -> io::Result<()> {
        let Some(last) = lock(&self.shared.current).take() else { return Ok(()) };
        let mut growth = lock(&self.shared.growth);
        growth.next = None;
        growth.last_words = None;
        growth.mappings.iter().filter_map(Weak::upgrade).for_each(|mapping| mapping.detach());
        growth.file.get()?.set_len(last.used_end())?;
        growth.failure.take().map_or(Ok(()), Err)
    }
}

impl Sink for Durable {
    fn write(&mut self, _sequence: u64, packets: &[u8]) -> io::Result<()> {
        if packets.len() > BLOCK_BYTES / 2 {
            let mut growth = lock(&self.shared.growth);
            if growth.next.is_none() {
                growth.next = growth.add_region(&[], 0).ok();
            }
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let mut growth = lock(&self.shared.growth);
        let checked = growth.failure.take().map_or_else(|| growth.file.flush(), Err);
        self.unless_collected(checked).inspect_err(|error| growth.mark_failure(error))
    }

    fn panicked(&mut self) -> bool {
        // A file that stays labelled as unfinished is evidence too.
        let _ = self.set_last_label(Label::Panic);
        false
    }

    fn finish(&mut self) -> Result<()> {
        let finished = self.set_last_label(Label::Finished).and_then(|()| self.close());
        self.unless_collected(finished).map_err(Error::Io)
    }
}

impl Drop for Durable {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
