//! Keeps the thread's `errno` for a caller in C, where a scope often ends between a system call and the
//! code that reads its error.

/// Runs `work`, and then puts `errno` back. Only Linux has callers in C.
#[inline(always)]
pub fn kept_during<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_os = "linux")]
    {
        // SAFETY: the C library gives each thread a place of its own, for as long as the thread lives.
        let errno = unsafe { libc::__errno_location() };
        // SAFETY: as above.
        let before = unsafe { *errno };
        let result = work();
        // SAFETY: as above.
        unsafe { *errno = before };
        result
    }
    #[cfg(not(target_os = "linux"))]
    work()
}
