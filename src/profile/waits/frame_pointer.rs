//! Unwinds the stack of a blocked thread, whose frame pointer the kernel does not tell.
//!
//! Most code needs none. But Rust's prebuilt standard library finds its callers through it, and
//! unwinding then stops in that function. Its frame pointer points into the stack, at the caller's
//! frame pointer and the return address. There are two ways to find that place:
//!
//! - The function's first instructions say how far below it they leave the stack pointer.
//! - Where they are not of the usual form, we search upwards for a return address that follows a call
//!   of this very function, and from which unwinding reaches the root.
//!
//! If both fail the stack stays cut, and says so.

use crate::encoding::marks;
use crate::os::procfs::Procfs;
use crate::os::stack::StackCopy;
use crate::profile::code::calls;
use crate::profile::code::frame::Frame;
use crate::profile::code::unwinder::{Stuck, Unwinder};
use crate::vocabulary::hash::{self, KeyMap};
use std::fs::File;
use std::os::unix::fs::FileExt;

const PROLOGUE_BYTES: usize = 192;
const MAX_KNOWN_FUNCTIONS: usize = 4096;
/// The search reads code for each word that could be an address, so it looks only at this many.
const MAX_SEARCHED_SLOTS: usize = 256;
/// A frame pointer is a multiple of this.
const STACK_ALIGNMENT: u64 = 16;

pub struct Recovery {
    procfs: Procfs,
    /// What [`frame_bytes`] gave, by a hash of the module and the function. It outlasts a process.
    frame_sizes: KeyMap<Option<u64>>,
}

fn is_whole(frames: &[Frame]) -> bool {
    !matches!(frames.last(), Some(Frame::MadeUp(marks::STACK_CUT)))
}

impl Recovery {
    pub fn new(procfs: Procfs) -> Self {
        Self { procfs, frame_sizes: KeyMap::default() }
    }

    /// As [`Unwinder::unwind`].
    pub fn unwind(
        &mut self,
        unwinder: &mut Unwinder,
        pid: u32,
        time: u64,
        mut stack: StackCopy,
    ) -> Vec<Frame> {
        let known = unwinder.unwind(pid, time, &stack);
        let stuck = if is_whole(&known) { None } else { unwinder.stuck_at(pid, time, &stack) };
        let Some(stuck) = stuck else { return known };

        if let Some(bytes) = self.frame_size(pid, &stuck) {
            stack.frame_pointer = stuck.stack_pointer + bytes;
            let frames = unwinder.unwind(pid, time, &stack);
            // A very deep stack is longer than the copy.
            if is_whole(&frames) || frames.len() > known.len() + 2 {
                return frames;
            }
        }
        let Some(memory) = self.memory(pid) else { return known };
        let first = stuck.stack_pointer.next_multiple_of(STACK_ALIGNMENT);
        for slot in (first..).step_by(STACK_ALIGNMENT as usize).take(MAX_SEARCHED_SLOTS) {
            let Some(return_address) = stack.word_at(slot + 8) else { break };
            if calls::callee(&memory, return_address) == Some(stuck.function_start) {
                stack.frame_pointer = slot;
                let frames = unwinder.unwind(pid, time, &stack);
                if is_whole(&frames) {
                    return frames;
                }
            }
        }
        known
    }

    fn memory(&self, pid: u32) -> Option<File> {
        self.procfs.process(pid)?.memory().ok()
    }

    fn frame_size(&mut self, pid: u32, stuck: &Stuck) -> Option<u64> {
        let Frame::Code { module, .. } = &stuck.frame else { return None };
        let (number, function) = stuck.frame.function().filter(|_| cfg!(target_arch = "x86_64"))?;
        let key = hash::combine(number, function);
        if !self.frame_sizes.contains_key(&key) {
            let mut code = [0; PROLOGUE_BYTES];
            if module.read_code(function, &mut code).is_none() {
                self.memory(pid)?.read_exact_at(&mut code, stuck.function_start).ok()?;
            }
            if self.frame_sizes.len() == MAX_KNOWN_FUNCTIONS {
                self.frame_sizes.clear();
            }
            self.frame_sizes.insert(key, frame_bytes(&code));
        }
        self.frame_sizes[&key]
    }
}

/// How far below its frame pointer an x86-64 function keeps the stack pointer, by its first bytes.
/// `None` unless it sets the frame pointer, pushes, subtracts once at most, and leaves it at that.
fn frame_bytes(code: &[u8]) -> Option<u64> {
    /// `push rbp; mov rbp, rsp`
    const SET_FRAME_POINTER: [u8; 4] = [0x55, 0x48, 0x89, 0xE5];
    /// How far to look for a later change of the stack pointer.
    const CHECKED_BYTES: usize = 48;
    let start = code.windows(4).position(|it| it == SET_FRAME_POINTER)?;
    let (mut rest, mut bytes) = (&code[start + 4..], 0);
    while let [0x50..=0x57, after @ ..] | [0x41, 0x50..=0x57, after @ ..] = rest {
        rest = after;
        bytes += 8;
    }
    // The two forms of `sub rsp, N`.
    if let [0x48, 0x83, 0xEC, size @ 0..0x80, after @ ..] = rest {
        rest = after;
        bytes += u64::from(*size);
    } else if let [0x48, 0x81, 0xEC, after @ ..] = rest {
        let (size, after) = after.split_first_chunk()?;
        rest = after;
        bytes += u64::from(u32::from_le_bytes(*size));
    }
    // `sub rsp` or `and rsp` with a number, or `sub rsp` with a register.
    let moves_again =
        |it: &[u8]| matches!(it, [0x48, 0x81 | 0x83, 0xEC | 0xE4] | [0x48, 0x29, 0xC4]);
    let is_final = !rest.get(..CHECKED_BYTES)?.windows(3).any(moves_again);
    (is_final && bytes % STACK_ALIGNMENT == 0).then_some(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_prologue_gives_a_size() {
        let size = |start: &[u8]| frame_bytes(&[start, &[0x90; 64]].concat());
        assert_eq!(size(b"\x55\x48\x89\xE5\x41\x57\x41\x56\x53\x48\x83\xEC\x18"), Some(48));
        assert_eq!(size(b"\xF3\x0F\x1E\xFA\x55\x48\x89\xE5\x48\x81\xEC\x00\x01\0\0"), Some(256));
        assert_eq!(size(b"\x55\x48\x89\xE5\x53\x50"), Some(16));
        let interleaved = b"\x55\x48\x89\xE5\x41\x54\x53\x49\x89\xFC\x48\x83\xEC\x10";
        let realigned = b"\x55\x48\x89\xE5\x48\x83\xE4\xC0\x48\x83\xEC\x40";
        assert_eq!([size(interleaved), size(realigned), size(b"\x53\x48\x83\xEC\x10")], [None; 3]);
    }
}
