//! A mapped stretch of a file, from which chunks are allocated in order.
#![allow(unsafe_code)]

use super::chunk::Chunk;
use super::padding::{self, HEADER_BYTES};
use crate::os::mapping::Mapping;
use std::fs::File;
use std::io;
use std::sync::{Arc, Weak};

/// The part that has not been allocated yet is one padding field.
pub struct Region {
    mapping: Arc<Mapping>,
    file_offset: u64,
    used: usize,
}

impl Region {
    /// What a region needs beyond the room that is asked of it: a padding header before the chunk,
    /// two in it, and one after it.
    pub const OVERHEAD_BYTES: usize = 4 * HEADER_BYTES;

    /// Maps the file's last stretch, which nothing else will touch. After its first `used` bytes it
    /// holds zeros.
    pub fn new(file: &File, file_offset: u64, len: usize, used: usize) -> io::Result<Self> {
        assert!((used + HEADER_BYTES..1 << 28).contains(&len));
        let mapping = Arc::new(Mapping::new(file, file_offset, len)?);
        mapping.prefault()?;
        // SAFETY: the mapping is new, and has room for a header there.
        unsafe { padding::cover_zeros(mapping.start().add(used), len - used) };
        Ok(Self { mapping, file_offset, used })
    }

    pub fn mapping(&self) -> Weak<Mapping> {
        Arc::downgrade(&self.mapping)
    }

    /// Where in the file the last chunk ends.
    pub fn used_end(&self) -> u64 {
        self.file_offset + self.used as u64
    }

    /// A chunk with room for at least `needed` bytes, and for `wanted` if that much is left.
    pub fn allocate(&mut self, needed: usize, wanted: usize) -> Option<Chunk> {
        let left = self.mapping.len() - self.used;
        let room = left.checked_sub(Self::OVERHEAD_BYTES).filter(|&room| room >= needed)?;
        let len = room.min(wanted.max(needed)) + 2 * HEADER_BYTES;
        // SAFETY: the chunk, and the headers before and after it, lie in the unused part of the
        // mapping. The chunk keeps the mapping alive, and `used` moves past it.
        unsafe {
            let unused = self.mapping.start().add(self.used);
            let start = unused.add(HEADER_BYTES);
            padding::prepare(start, len);
            padding::prepare(start.add(len), left - HEADER_BYTES - len);
            padding::reveal(unused);
            self.used += HEADER_BYTES + len;
            Some(Chunk::in_file(start, len, self.mapping.clone()))
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    /// To the mapping, a page beyond the file's end is like one that a full disk cannot hold.
    #[test]
    fn a_page_that_cannot_be_stored_is_an_error_and_no_sigbus() {
        let error =
            super::Region::new(&tempfile::tempfile().unwrap(), 0, 1 << 16, 0).err().unwrap();
        assert_eq!(error.kind(), std::io::ErrorKind::StorageFull);
    }
}
