//! The shared memory: pages, each divided into chunks that go back and forth.
//!
//! A page starts with a word that has its layout and two bits for the state of each chunk. We take a
//! free chunk, fill it and mark it complete. The daemon frees it when we commit it.

use crate::os::shared_memory::{self, SharedMemory};
use std::fs::File;
use std::io;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

const MAX_BYTES: usize = 32 << 20;
const PAGE_HEADER_BYTES: usize = 8;
/// By layout. An undivided page has layout 0.
const CHUNKS_IN_PAGE: [usize; 6] = [0, 1, 2, 4, 7, 14];
const LAYOUT_SHIFT: u32 = 28;
const BEING_WRITTEN: u32 = 1;
const COMPLETE: u32 = 3;

pub struct Memory {
    bytes: SharedMemory,
    page_bytes: usize,
}

/// A chunk that we have taken.
pub struct Taken {
    pub page: usize,
    pub index: usize,
    pub len: usize,
}

impl Memory {
    pub fn new(file: &File, page_kib: u32) -> io::Result<Self> {
        if shared_memory::can_shrink(file) {
            return Err(io::Error::other("its shared memory is not sealed, so it could crash us"));
        }
        let (bytes, page_bytes) =
            (SharedMemory::new(file, MAX_BYTES)?, page_kib as usize % 64 * 1024);
        if !matches!(page_kib, 4 | 8 | 16 | 32) || !bytes.len().is_multiple_of(page_bytes) {
            return Err(io::Error::other("its shared memory has an impossible page size"));
        }
        Ok(Self { bytes, page_bytes })
    }

    fn page_word(&self, page: usize) -> &AtomicU32 {
        self.bytes.word(page * self.page_bytes)
    }

    fn chunk_bytes(&self, layout: usize) -> usize {
        ((self.page_bytes - PAGE_HEADER_BYTES) / CHUNKS_IN_PAGE[layout]) & !3
    }

    /// Whether the daemon has caught up. Starting at the first page again then keeps the others untouched.
    pub fn is_first_page_free(&self) -> bool {
        self.page_word(0).load(Acquire) == 0
    }

    /// Searches from `first_page` on. The daemon's buffer pays for a chunk's whole size, so this
    /// prefers the smallest that holds `wanted` bytes.
    pub fn take(&self, wanted: usize, first_page: usize) -> Option<Taken> {
        let best =
            (2..CHUNKS_IN_PAGE.len()).rfind(|&it| self.chunk_bytes(it) >= wanted).unwrap_or(1);
        let count = self.bytes.len() / self.page_bytes;
        let pages = || (first_page..count).chain(0..first_page);
        let in_layout = pages().find_map(|page| self.take_in(page, best, |it| it == best));
        in_layout.or_else(|| pages().find_map(|page| self.take_in(page, best, |_| true)))
    }

    fn take_in(&self, page: usize, best: usize, suits: impl Fn(usize) -> bool) -> Option<Taken> {
        let old = self.page_word(page).load(Acquire);
        let divided = if old == 0 { (best as u32) << LAYOUT_SHIFT } else { old };
        let layout = (divided >> LAYOUT_SHIFT) as usize;
        let chunks = *CHUNKS_IN_PAGE.get(layout).filter(|_| suits(layout))?;
        let index = (0..chunks).find(|index| (divided >> (2 * index)) & 3 == 0)?;
        let new = divided | BEING_WRITTEN << (2 * index);
        self.page_word(page).compare_exchange(old, new, AcqRel, Acquire).ok()?;
        Some(Taken { page, index, len: self.chunk_bytes(layout) })
    }

    /// `contents` start with the chunk's header. It must then be committed.
    pub fn complete(&self, chunk: &Taken, contents: &[u8]) {
        let start = chunk.page * self.page_bytes + PAGE_HEADER_BYTES + chunk.index * chunk.len;
        self.bytes.write(start, contents);
        self.page_word(chunk.page).fetch_or(COMPLETE << (2 * chunk.index), AcqRel);
    }
}
