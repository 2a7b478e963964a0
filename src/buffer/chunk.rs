//! Memory that one thread appends packets to, while another reads those that are whole.
//!
//! A chunk that lies in a file must be valid protobuf at every instant, since the process may be
//! killed at any. Its unused rest is therefore one unknown field, which Perfetto skips:
//!
//! ```text
//! [packet] [packet] [7A length: the rest of the chunk ............]
//! ```
//!
//! New packets and the next such header are written under that cover. One store of their first
//! eight bytes then replaces the old header.
#![allow(unsafe_code)]

use super::sync::AtomicUsize;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{Ordering, compiler_fence};

/// Field 15, and a length of four bytes.
pub const PADDING_HEADER_BYTES: usize = 5;
/// `push` stores three words, and may put a padding header after them.
const PUSH_BYTES: usize = 32;
const PREFETCH_BYTES: usize = 512;

struct Chunk {
    start: NonNull<u8>,
    capacity: usize,
    /// The bytes before this are whole packets, and the filler no longer touches them.
    published: AtomicUsize,
    /// The bytes that readers have taken.
    taken: AtomicUsize,
    /// Keeps a file's memory alive. With `None` the memory is a boxed slice that this owns.
    file: Option<Arc<dyn Send + Sync>>,
}

// SAFETY: `published` divides the memory between the one filler and the readers.
unsafe impl Send for Chunk {}
// SAFETY: as above.
unsafe impl Sync for Chunk {}

impl Drop for Chunk {
    fn drop(&mut self) {
        if self.file.is_none() {
            let memory = NonNull::slice_from_raw_parts(self.start, self.capacity);
            // SAFETY: this is the box that `Filler::on_heap` leaked.
            drop(unsafe { Box::from_raw(memory.as_ptr()) });
        }
    }
}

/// The only writer of a chunk.
pub struct Filler {
    chunk: Arc<Chunk>,
    len: usize,
    /// These copies save the hot path a pointer's chase.
    start: NonNull<u8>,
    capacity: usize,
    /// Where the spare room starts, after `len`: beyond the padding's header, in a file.
    gap: usize,
}

/// Reads what a chunk's filler has published.
#[derive(Clone)]
pub struct Reader(Arc<Chunk>);

// SAFETY: `start` is the chunk's, which any thread may use.
unsafe impl Send for Filler {}

impl Filler {
    pub fn on_heap(capacity: usize) -> Self {
        let memory = Box::leak(vec![0_u8; capacity].into_boxed_slice());
        Self::new(NonNull::from(memory).cast(), capacity, None)
    }

    /// # Safety
    /// The memory must be initialized, used by nothing else, and valid while `file` lives. It must
    /// be covered as by [`cover`].
    #[cfg(unix)]
    pub(super) unsafe fn in_file(
        start: NonNull<u8>,
        capacity: usize,
        file: Arc<dyn Send + Sync>,
    ) -> Self {
        Self::new(start, capacity, Some(file))
    }

    fn new(start: NonNull<u8>, capacity: usize, file: Option<Arc<dyn Send + Sync>>) -> Self {
        let (published, taken) = (AtomicUsize::new(0), AtomicUsize::new(0));
        Self::of(Arc::new(Chunk { start, capacity, published, taken, file }))
    }

    fn of(chunk: Arc<Chunk>) -> Self {
        let gap = if chunk.file.is_some() { PADDING_HEADER_BYTES } else { 0 };
        Self { len: 0, start: chunk.start, capacity: chunk.capacity, gap, chunk }
    }

    pub fn reader(&self) -> Reader {
        Reader(self.chunk.clone())
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    /// Where the next packets go, for [`commit`](Self::commit).
    #[inline(always)]
    pub fn spare(&mut self) -> &mut [u8] {
        let from = self.len + self.gap;
        // SAFETY: `from` is within the chunk, since a file's always has room for its padding
        // header. Readers stay below `len`.
        unsafe {
            std::slice::from_raw_parts_mut(self.start.add(from).as_ptr(), self.capacity - from)
        }
    }

    /// Publishes the first `len` bytes of the spare room. They are whole packets, 8 bytes or more.
    #[inline(always)]
    pub fn commit(&mut self, len: usize) {
        assert!((8..=self.spare().len()).contains(&len));
        if self.gap != 0 {
            // SAFETY: the assertion has checked `len`.
            unsafe { self.unstage(len) };
        }
        self.publish(len);
    }

    /// Moves packets from under the padding's header to their place.
    ///
    /// # Safety
    /// The chunk must be in a file, with `len` bytes of spare room, which are 8 or more.
    #[inline(never)]
    unsafe fn unstage(&mut self, len: usize) {
        // SAFETY: all of this lies between `self.len` and the end of those bytes.
        unsafe {
            let place = self.start.add(self.len);
            let staged = place.add(PADDING_HEADER_BYTES);
            let first = staged.cast::<u64>().read_unaligned();
            staged.add(8).copy_to(place.add(8), len - 8);
            cover(place.add(len), self.capacity - self.len - len);
            uncover(place, first);
        }
    }

    /// Appends one packet of 8 to 24 bytes, given as little-endian words, if there is room.
    #[inline(always)]
    pub fn push(&mut self, words: [u64; 3], len: usize) -> bool {
        let room = self.capacity - self.len;
        if room < PUSH_BYTES {
            return false;
        }
        let len = len.min(size_of_val(&words));
        let is_in_file = self.gap != 0;
        // SAFETY: all of this lies in the `PUSH_BYTES` after `self.len`, and readers stay below.
        unsafe {
            let place = self.start.add(self.len);
            place.add(8).cast::<u64>().write_unaligned(words[1].to_le());
            place.add(16).cast::<u64>().write_unaligned(words[2].to_le());
            if is_in_file {
                cover(place.add(len), room - len);
            }
            uncover(place, words[0].to_le());
        }
        self.publish(len);
        true
    }

    #[inline(always)]
    fn publish(&mut self, len: usize) {
        self.len += len;
        self.chunk.published.store(self.len, Ordering::Release);
        prefetch_for_write(self.start.as_ptr().wrapping_add(self.len + PREFETCH_BYTES));
    }
}

/// A recycled chunk lies in the cache of the core that wrote it out, and takes long to fetch back.
#[inline(always)]
fn prefetch_for_write(_place: *const u8) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: this is a hint, which never faults, whatever the address.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _place, options(nostack, readonly, preserves_flags))
    };
}

/// Makes the `len` bytes at `place` one padding field.
///
/// # Safety
/// `place` must be valid for a write of `PADDING_HEADER_BYTES`.
#[inline(always)]
pub(super) unsafe fn cover(place: NonNull<u8>, len: usize) {
    // SAFETY: the caller vouches for it.
    unsafe {
        place.copy_from_nonoverlapping(
            NonNull::from(&padding_header(len).to_le_bytes()).cast(),
            PADDING_HEADER_BYTES,
        )
    };
}

/// The header of a padding field of `len` bytes in all, as a little-endian word.
#[inline(always)]
pub(super) fn padding_header(len: usize) -> u64 {
    let body = (len - PADDING_HEADER_BYTES) as u64;
    let spread = body & 0x3FFF | (body & 0x0FFF_C000) << 2;
    let spread = spread & 0x007F_007F | (spread & 0x3F80_3F80) << 1;
    0x7A | (spread | 0x0080_8080) << 8
}

/// Stores `word` after all earlier writes, in one instruction, which a signal cannot split.
///
/// # Safety
/// `place` must be valid for a write of 8 bytes.
#[inline(always)]
pub(super) unsafe fn uncover(place: NonNull<u8>, word: u64) {
    compiler_fence(Ordering::SeqCst);
    // SAFETY: the caller vouches for it.
    unsafe { place.cast::<u64>().write_unaligned(word) };
}

impl Reader {
    pub fn capacity(&self) -> usize {
        self.0.capacity
    }

    /// The packets published since the last call on this chunk. Only one thread may call it.
    pub fn take(&self) -> &[u8] {
        let published = self.0.published.load(Ordering::Acquire);
        // SAFETY: the filler wrote these bytes before it published them, and leaves them alone.
        let whole = unsafe { std::slice::from_raw_parts(self.0.start.as_ptr(), published) };
        &whole[self.0.taken.swap(published, Ordering::Relaxed)..]
    }

    /// The same memory, empty, if it is on the heap and nothing else refers to it.
    pub fn recycle(mut self) -> Option<Filler> {
        let chunk = Arc::get_mut(&mut self.0).filter(|chunk| chunk.file.is_none())?;
        (chunk.published, chunk.taken) = (AtomicUsize::new(0), AtomicUsize::new(0));
        let mut filler = Filler::of(self.0);
        // This takes the cache lines away from the core that filled them. On an EPYC, prefetching
        // does not help with a line that both share, and the next filler waits up to 150 ns for each.
        filler.spare().fill(0);
        Some(filler)
    }
}
