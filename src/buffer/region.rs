//! A mapped stretch of a file, from which chunks are cut in order.
#![allow(unsafe_code)]

use super::chunk::{self, Filler, PADDING_HEADER_BYTES};
use crate::os::mapping::Mapping;
use std::fs::File;
use std::io;
use std::sync::{Arc, Weak};

/// The part that has not been cut yet is one padding field, of at least a word.
pub struct Region {
    mapping: Arc<Mapping>,
    file_offset: u64,
    used: usize,
}

impl Region {
    /// What a region needs beyond the room that is asked of it.
    pub const OVERHEAD_BYTES: usize = 8 + PADDING_HEADER_BYTES;

    /// Maps a stretch that holds zeros, and that nothing else will touch.
    pub fn new(file: &File, file_offset: u64, len: usize) -> io::Result<Self> {
        assert!((8..1 << 28).contains(&len));
        let mapping = Arc::new(Mapping::new(file, file_offset, len)?);
        // SAFETY: the mapping is new, and at least a word long.
        unsafe { chunk::uncover(mapping.start(), chunk::padding_header(len).to_le()) };
        Ok(Self { mapping, file_offset, used: 0 })
    }

    pub fn mapping(&self) -> Weak<Mapping> {
        Arc::downgrade(&self.mapping)
    }

    pub fn prefault(&self) {
        self.mapping.prefault();
    }

    /// Where in the file the last chunk ends.
    pub fn used_end(&self) -> u64 {
        self.file_offset + self.used as u64
    }

    /// A chunk with room for at least `needed` bytes, and for `wanted` if that much is left.
    pub fn cut(&mut self, needed: usize, wanted: usize) -> Option<Filler> {
        let left = self.mapping.len() - self.used;
        let room = left.checked_sub(Self::OVERHEAD_BYTES).filter(|&room| room >= needed.max(8))?;
        let len = room.min(wanted.max(needed).max(8)) + PADDING_HEADER_BYTES;
        // SAFETY: the chunk and the rest are each at least a word long, and lie in the unused part
        // of the mapping. The chunk keeps the mapping alive, and `used` moves past it.
        unsafe {
            let start = self.mapping.start().add(self.used);
            chunk::cover(start.add(len), left - len);
            chunk::uncover(start, chunk::padding_header(len).to_le());
            self.used += len;
            Some(Filler::in_file(start, len, self.mapping.clone()))
        }
    }
}
