//! For Windows, and for builds that write no trace and so leave libc out.

use std::sync::LazyLock;
use std::time::{Instant, UNIX_EPOCH};

/// Starts from the wall clock, so that the traces of several processes line up.
pub fn boot_time() -> u64 {
    static START: LazyLock<(Instant, u64)> = LazyLock::new(|| {
        let wall = UNIX_EPOCH.elapsed().unwrap_or_default();
        (Instant::now(), wall.as_nanos() as u64)
    });
    START.1 + START.0.elapsed().as_nanos() as u64
}

#[cfg(unix)]
pub fn monotonic_time() -> u64 {
    boot_time()
}

#[cfg(windows)]
pub fn thread_id() -> u32 {
    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentThreadId() -> u32;
    }
    GetCurrentThreadId()
}

#[cfg(not(windows))]
pub fn thread_id() -> u32 {
    use std::sync::atomic::{AtomicU32, Ordering};
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

pub fn thread_name() -> String {
    String::new()
}

pub fn in_forked_child(_handler: extern "C" fn()) {}
