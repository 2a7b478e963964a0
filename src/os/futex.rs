//! Waits for a word to change. Where the system has no call for that, a wait is a short sleep.

use std::sync::atomic::AtomicU32;
use std::time::Duration;

pub use imp::*;

#[cfg(all(any(target_os = "linux", target_os = "android"), feature = "writer"))]
mod imp {
    use super::{AtomicU32, Duration};

    /// Returns at once unless the word is `expected`, and may return for no reason.
    pub fn wait(word: &AtomicU32, expected: u32, timeout: Duration) {
        // SAFETY: zeros are a time. Some systems have private padding in one.
        let mut time: libc::timespec = unsafe { std::mem::zeroed() };
        time.tv_sec = timeout.as_secs() as _;
        time.tv_nsec = timeout.subsec_nanos() as _;
        let operation = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: both pointers are to live values.
        unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, expected, &time) };
    }

    pub fn wake_all(word: &AtomicU32) {
        let operation = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the pointer is to a live word.
        unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, i32::MAX) };
    }
}

#[cfg(not(all(any(target_os = "linux", target_os = "android"), feature = "writer")))]
mod imp {
    use super::{AtomicU32, Duration};

    pub fn wait(_: &AtomicU32, _: u32, timeout: Duration) {
        std::thread::sleep(timeout.min(Duration::from_micros(50)));
    }

    pub fn wake_all(_: &AtomicU32) {}
}
