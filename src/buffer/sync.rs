//! How threads meet here. `tests/loom/` compiles `chunk` and `exchange` against loom's versions.

use std::ops::Range;
pub use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
pub use std::sync::{Condvar, Mutex, MutexGuard};

/// Is told of each use of a chunk's bytes. Loom cannot see through raw pointers, so its version of
/// this reports the uses to it. Here there is nothing to do.
#[derive(Clone)]
pub struct AccessLog;

impl AccessLog {
    pub const IS_KEPT: bool = false;

    pub fn new(_capacity: usize) -> Self {
        Self
    }

    #[inline(always)]
    pub fn read(&self, _bytes: Range<usize>) {}

    #[inline(always)]
    pub fn write(&self, _bytes: Range<usize>) {}
}
