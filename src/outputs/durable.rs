//! A file that threads write to directly, through mappings. The buffer's padding keeps it valid.

use super::settings::ChunkSource;
use super::sink::Sink;
use crate::buffer::chunk::Chunk;
use crate::buffer::region::Region;
use crate::os::file::{self, CheckedFile, Claim};
use crate::os::mapping::Mapping;
use crate::vocabulary::error::{Error, Result};
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// Regions are multiples of this, which is a multiple of every page size.
const BLOCK_BYTES: usize = 64 << 10;
/// They double up to this, unless one event needs more.
const REGION_BYTES: usize = 512 << 10;

/// The drain's side. It only makes regions ready ahead of the threads, and ends the file.
pub struct Durable {
    shared: Arc<Shared>,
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
    next: Option<Region>,
    mappings: Vec<Weak<Mapping>>,
    /// Only a thread that is left without a chunk fails the recording.
    failure: Option<io::Error>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Growth {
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
                    growth.failure.get_or_insert(error);
                    return None;
                }
            }
        }
    }
}

impl Durable {
    pub fn create(path: &Path, header: &[u8]) -> io::Result<Self> {
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(io::Error::other("a durable output must be a regular file"));
        }
        let (_, claim) = file::create(path)?;
        claim.keep_from_children();
        // A shared mapping needs a file that is also open for reading.
        let file = CheckedFile::new(File::options().read(true).write(true).open(path)?)?;
        let mut growth = Growth { file, len: 0, next: None, mappings: Vec::new(), failure: None };
        let region = growth.add_region(header, 0)?;
        let shared = Shared { current: Mutex::new(Some(region)), growth: Mutex::new(growth) };
        Ok(Self { shared: Arc::new(shared), _claim: claim })
    }

    pub fn source(&self) -> Arc<dyn ChunkSource> {
        self.shared.clone()
    }

    /// Detaches the threads from the file, and gives back the space that none of them had.
    fn close(&self) -> io::Result<()> {
        let Some(last) = lock(&self.shared.current).take() else { return Ok(()) };
        let mut growth = lock(&self.shared.growth);
        growth.next = None;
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
        growth.failure.take().map_or_else(|| growth.file.flush(), Err)
    }

    fn finish(&mut self) -> Result<()> {
        self.close().map_err(Error::Io)
    }
}

impl Drop for Durable {
    fn drop(&mut self) {
        let _ = self.close();
    }
}
