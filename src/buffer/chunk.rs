//! Memory that one thread appends packets to, while another reads those that are whole.
//!
//! The writer publishes the address at which its whole packets end. It never touches the bytes
//! before that address again, and a reader never touches those after it.
#![allow(unsafe_code)]

use super::padding::{self, HEADER_BYTES};
use super::sync::{AccessLog, AtomicPtr};
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ops::{Deref, Range};
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The memory that [`ChunkWriter::stamp`] offers for a packet's bytes after its head.
pub const STAMP_BYTES: usize = 272;
/// The memory that [`ChunkWriter::stamp_usual`] offers. Any length that is one byte plus a head fits.
const USUAL_BYTES: usize = STAMP_BYTES;
const CACHE_LINE_BYTES: usize = 64;

#[derive(Clone)]
enum Owner {
    Heap(Arc<[MaybeUninit<UnsafeCell<u8>>]>),
    /// Keeps the file mapped.
    #[expect(dead_code, reason = "it is only held, and only Unix makes one")]
    File(Arc<dyn Send + Sync>),
}

#[derive(Clone)]
struct Memory {
    start: NonNull<u8>,
    capacity: usize,
    owner: Owner,
    log: AccessLog,
}

// SAFETY: the published address divides the bytes between the one writer and the readers.
unsafe impl Send for Memory {}
// SAFETY: as above.
unsafe impl Sync for Memory {}

/// Initialized memory that nothing else refers to, ready for a [`ChunkWriter`].
pub struct Chunk(Memory);

impl Chunk {
    pub fn on_heap(capacity: usize) -> Self {
        let bytes = Arc::<[UnsafeCell<u8>]>::new_uninit_slice(capacity);
        let (start, log) = (NonNull::from(&*bytes).cast(), AccessLog::new(capacity));
        Self(Memory { start, capacity, owner: Owner::Heap(bytes), log }).cleared()
    }

    /// # Safety
    /// The memory must be initialized, used by nothing else, and valid while `file` lives. It must
    /// be one [padding](padding) field.
    #[cfg(unix)]
    pub(super) unsafe fn in_file(
        start: NonNull<u8>,
        capacity: usize,
        file: Arc<dyn Send + Sync>,
    ) -> Self {
        Self(Memory { start, capacity, owner: Owner::File(file), log: AccessLog::new(capacity) })
    }

    fn cleared(self) -> Self {
        self.0.log.write(0..self.0.capacity);
        // SAFETY: the memory is this long, and nothing else refers to it.
        unsafe { self.0.start.write_bytes(0, self.0.capacity) };
        self
    }
}

/// Appends to one chunk after another. The fields that each event needs come first.
#[repr(C)]
pub struct ChunkWriter {
    /// The end of the whole packets, which is also where the next goes. It belongs to the writer and not
    /// to a chunk, so it stays beside the writer's other data. It is never null.
    published: Arc<AtomicPtr<u8>>,
    /// As `stamp_limit`, for [`stamp_usual`](Self::stamp_usual).
    usual_limit: usize,
    /// [`stamp`](Self::stamp) works while `next` is below this address.
    stamp_limit: usize,
    is_in_file: bool,
    memory: Option<Memory>,
}

impl Default for ChunkWriter {
    /// It has no room until it is given a chunk.
    fn default() -> Self {
        let published = Arc::new(AtomicPtr::new(NonNull::dangling().as_ptr()));
        Self { published, usual_limit: 0, stamp_limit: 0, is_in_file: false, memory: None }
    }
}

impl ChunkWriter {
    /// Lets go of the current chunk, and goes on in another. Stamps are refused until allowed again.
    pub fn switch_to(&mut self, Chunk(memory): Chunk) -> ChunkReader {
        self.published.store(memory.start.as_ptr(), Relaxed);
        self.allow_stamps(false);
        self.is_in_file = matches!(memory.owner, Owner::File(_));
        self.memory = Some(memory.clone());
        ChunkReader { memory, published: self.published.clone(), taken: 0 }
    }

    /// Lets go of the current chunk, which leaves no room.
    pub fn release(&mut self) {
        self.memory = None;
        self.allow_stamps(false);
    }

    pub fn capacity(&self) -> usize {
        self.memory.as_ref().map_or(0, |memory| memory.capacity)
    }

    /// Refusing stamps sends every event to [`spare`](Self::spare), at no cost to the stamps.
    pub fn allow_stamps(&mut self, is_allowed: bool) {
        let end = |memory: &Memory| memory.start.addr().get() + memory.capacity;
        let end = self.memory.as_ref().filter(|_| is_allowed).map_or(0, end);
        self.stamp_limit = end.saturating_sub(HEADER_BYTES + STAMP_BYTES);
        self.usual_limit = 0;
    }

    /// Where stamps are allowed and the chunk is on the heap, allows [usual](Self::stamp_usual) ones too.
    /// The caller may attach conditions of its own to that, which then cost those stamps no test.
    pub fn allow_usual_stamps(&mut self) {
        self.usual_limit = if self.is_in_file { 0 } else { self.stamp_limit };
    }

    /// Appends one packet whose length takes a single byte, and returns whether it did.
    ///
    /// The packet starts with `keys[0]`, its length, `keys[1]` and two more bytes. `write` puts the rest
    /// in the memory that it is given. It returns the length, which is below 128, and those two bytes
    /// as a little-endian number, because in a file the first five must be stored last.
    #[inline(always)]
    pub fn stamp(
        &mut self,
        keys: [u8; 2],
        write: impl FnOnce(&mut [u8; STAMP_BYTES]) -> Option<(usize, u16)>,
    ) -> bool {
        let place = self.next();
        if place.addr().get() >= self.stamp_limit {
            return false;
        }
        prefetch_after(place.as_ptr());
        self.log_write();
        // SAFETY: `stamp_limit` leaves this much room in the chunk, and readers stay before `next`.
        let Some((len @ ..0x80, last_two)) =
            write(unsafe { place.add(HEADER_BYTES).cast().as_mut() })
        else {
            return false;
        };
        // SAFETY: the packet, and a header after it, lie in the same room.
        unsafe {
            let end = place.add(2 + len);
            if self.is_in_file {
                cold_path();
                padding::prepare(
                    end,
                    self.stamp_limit + HEADER_BYTES + STAMP_BYTES - end.addr().get(),
                );
                padding::replace(place, keys[0], len as u8, keys[1], last_two);
            } else {
                place.cast::<u32>().write_unaligned(u32::from_ne_bytes([keys[0], 0, keys[1], 0]));
                place.add(1).write(len as u8);
                place.add(3).cast::<u16>().write_unaligned(last_two.to_le());
            }
            self.publish(end);
        }
        true
    }

    /// As [`stamp`](Self::stamp), for a chunk on the heap, where the order of the stores does not matter.
    /// `write` puts whole packets in the memory that it is given, and returns how many bytes that took.
    /// Every second packet or so should say that it `prefetches` the memory of later ones.
    #[inline(always)]
    pub fn stamp_usual(
        &mut self,
        prefetches: bool,
        write: impl FnOnce(&mut [u8; USUAL_BYTES]) -> Option<usize>,
    ) -> bool {
        let place = self.next();
        if place.addr().get() >= self.usual_limit {
            return false;
        }
        if prefetches {
            prefetch_after(place.as_ptr());
        }
        self.log_write();
        // SAFETY: the limit leaves more room than this in the chunk, and readers stay before `next`.
        let Some(bytes @ ..=USUAL_BYTES) = write(unsafe { place.cast().as_mut() }) else {
            return false;
        };
        // SAFETY: the packets lie in that room.
        unsafe { self.publish(place.add(bytes)) };
        true
    }

    /// Where the next packets go, for [`commit`](Self::commit).
    pub fn spare(&mut self) -> &mut [u8] {
        // A file keeps room for the header of the old padding, and for that of the new.
        let margin = if self.is_in_file { HEADER_BYTES } else { 0 };
        let Some(len @ 1..) = self.room().checked_sub(2 * margin) else { return &mut [] };
        self.log_write();
        // SAFETY: this lies between `next` and the chunk's end, and readers stay before `next`.
        unsafe { std::slice::from_raw_parts_mut(self.next().add(margin).as_ptr(), len) }
    }

    /// Publishes the first `len` bytes of the spare room, which are one or more whole packets.
    pub fn commit(&mut self, mut len: usize) {
        assert!((1..=self.spare().len()).contains(&len));
        // SAFETY: the assertion has shown that the packets, and in a file both headers, fit.
        unsafe {
            if self.is_in_file {
                len += HEADER_BYTES;
                padding::prepare(self.next().add(len), self.room() - len);
                padding::reveal(self.next());
            }
            self.publish(self.next().add(len));
        }
    }

    /// # Safety
    /// `end` must lie in the chunk, and not before `next`.
    #[inline(always)]
    unsafe fn publish(&mut self, end: NonNull<u8>) {
        self.published.store(end.as_ptr(), Release);
    }

    /// Where the next packet goes.
    #[inline(always)]
    fn next(&self) -> NonNull<u8> {
        // SAFETY: only this writer stores there, and never null.
        unsafe { NonNull::new_unchecked(self.published.load(Relaxed)) }
    }

    #[inline(always)]
    fn room(&self) -> usize {
        let used = |memory: &Memory| self.next().addr().get() - memory.start.addr().get();
        self.memory.as_ref().map_or(0, |memory| memory.capacity - used(memory))
    }

    #[inline(always)]
    fn log_write(&self) {
        if AccessLog::IS_KEPT
            && let Some(Memory { log, capacity, .. }) = &self.memory
        {
            log.write(capacity - self.room()..*capacity);
        }
    }
}

/// Has the compiler move the code that calls this out of the way.
#[cold]
#[inline(always)]
fn cold_path() {}

/// A recycled chunk lies in the cache of the core that wrote it out, and takes long to fetch back.
#[inline(always)]
fn prefetch_after(_place: *const u8) {
    #[cfg(all(target_arch = "x86_64", not(miri)))]
    // SAFETY: this is a hint, which never faults, whatever the address.
    unsafe {
        std::arch::asm!("prefetchw [{} + 512]", in(reg) _place, options(nostack, readonly, preserves_flags))
    };
}

/// Follows what a writer publishes in one chunk.
pub struct ChunkReader {
    memory: Memory,
    published: Arc<AtomicPtr<u8>>,
    taken: usize,
}

impl ChunkReader {
    /// What was published since the last call. Once the writer has switched chunks, that is nothing.
    pub fn take(&mut self) -> Packets {
        // After a switch the address is in another chunk, which cannot overlap this one.
        let end = self.published.load(Acquire).addr().wrapping_sub(self.memory.start.addr().get());
        let start = self.taken;
        if (start..=self.memory.capacity).contains(&end) {
            self.taken = end;
        }
        Packets { memory: self.memory.clone(), range: start..self.taken }
    }
}

/// Whole packets in a chunk. In a file, padding fields may stand between them.
pub struct Packets {
    memory: Memory,
    range: Range<usize>,
}

impl Packets {
    pub fn chunk_capacity(&self) -> usize {
        self.memory.capacity
    }

    /// Their chunk, empty, if it is on the heap and nothing else refers to it.
    pub fn recycle(mut self) -> Option<Chunk> {
        let Owner::Heap(bytes) = &mut self.memory.owner else { return None };
        Arc::get_mut(bytes)?;
        // Writing takes the cache lines away from the core that filled them. On an EPYC, prefetching
        // does not help with a line that both share, and the next writer waits up to 150 ns for each.
        self.memory.log.write(0..self.memory.capacity);
        for line in 0..self.memory.capacity / CACHE_LINE_BYTES {
            // SAFETY: this lies in the memory, and nothing else refers to that.
            unsafe { self.memory.start.add(line * CACHE_LINE_BYTES).write(0) };
        }
        Some(Chunk(self.memory))
    }
}

impl Deref for Packets {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        self.memory.log.read(self.range.clone());
        // SAFETY: the writer wrote these bytes before it published them, and leaves them alone.
        unsafe {
            let start = self.memory.start.add(self.range.start);
            std::slice::from_raw_parts(start.as_ptr(), self.range.len())
        }
    }
}
