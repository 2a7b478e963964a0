//! Keeps a mapped file valid at every instant, since the process may be killed at any.
//!
//! The unused part of the file is one field that no schema has, which Perfetto skips. Its header is
//! a key and a length of four bytes:
//!
//! ```text
//! [packet] [packet] [7A L L L L  unused ............................]
//! ```
//!
//! New packets, and the header of the padding after them, are written inside that field, where
//! nobody looks. The old field is then made to end early, by giving it a length of one byte. Each
//! step that changes what the file means stores a single byte, which no processor can do by halves.
#![allow(unsafe_code)]

use std::ptr::NonNull;
use std::sync::atomic::{Ordering, compiler_fence};

pub const HEADER_BYTES: usize = 5;
/// Field 15, with a length.
const KEY: u8 = 0x7A;
/// The bytes of a header whose length takes one.
const SHORT_HEADER_BYTES: usize = 2;

/// The header of a padding field of `len` bytes in all.
#[inline(always)]
fn header(len: usize) -> [u8; HEADER_BYTES] {
    // This spreads 28 bits over four bytes, seven to each.
    let body = (len - HEADER_BYTES) as u32;
    let halves = body + 3 * (body & 0x0FFF_C000);
    let [a, b, c, d] = ((halves + (halves & 0x3F80_3F80)) | 0x0080_8080).to_le_bytes();
    [KEY, a, b, c, d]
}

/// Stores `byte` after all earlier writes, and before all later ones.
#[inline(always)]
unsafe fn switch(place: NonNull<u8>, byte: u8) {
    compiler_fence(Ordering::SeqCst);
    // SAFETY: the caller vouches for `place`.
    unsafe { place.write_volatile(byte) };
    compiler_fence(Ordering::SeqCst);
}

/// Writes the header of a padding field of `len` bytes in all, inside another.
///
/// # Safety
/// `place` must be valid for a write of [`HEADER_BYTES`]. That goes for the functions below too.
#[inline(always)]
pub unsafe fn prepare(place: NonNull<u8>, len: usize) {
    // SAFETY: the caller vouches for it.
    unsafe { place.cast().write(header(len)) };
}

/// Ends the padding field at `place` with its header, so that what was inside it now counts.
#[inline(always)]
pub unsafe fn reveal(place: NonNull<u8>) {
    // SAFETY: the caller vouches for it.
    unsafe { switch(place.add(1), (HEADER_BYTES - SHORT_HEADER_BYTES) as u8) };
}

/// Turns the start of the padding field at `place` into a packet whose length takes one byte, and
/// whose bytes after the first five are there already. Unlike [`reveal`], this wastes no space.
#[inline(always)]
pub unsafe fn replace(place: NonNull<u8>, key: u8, len: u8, third: u8, last_two: u16) {
    // SAFETY: the caller vouches for it.
    unsafe {
        switch(place.add(1), len);
        place.add(SHORT_HEADER_BYTES).write(third);
        place.add(SHORT_HEADER_BYTES + 1).cast::<u16>().write_unaligned(last_two.to_le());
        switch(place, key);
    }
}

/// Makes `len` zeros at the end of a file, where Perfetto ignores them, one padding field.
#[cfg(unix)]
pub unsafe fn cover_zeros(place: NonNull<u8>, len: usize) {
    let [key, first, rest @ ..] = header(len);
    // SAFETY: the caller vouches for it.
    unsafe {
        switch(place, key);
        reveal(place);
        place.add(SHORT_HEADER_BYTES).cast().write(rest);
        switch(place.add(1), first);
    }
}
