//! For WebAssembly, and for builds that write no trace and so leave libc out.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// Starts from the wall clock, so that the times of several processes line up.
#[cfg(not(all(target_family = "wasm", target_os = "unknown")))]
pub fn boot_time() -> u64 {
    use std::sync::LazyLock;
    use std::time::{Instant, UNIX_EPOCH};
    static START: LazyLock<(Instant, u64)> = LazyLock::new(|| {
        let wall = UNIX_EPOCH.elapsed().unwrap_or_default();
        (Instant::now(), wall.as_nanos() as u64)
    });
    START.1 + START.0.elapsed().as_nanos() as u64
}

/// There is no clock, and asking for one would panic. Readings still count up, since each is made
/// later than the last.
#[cfg(all(target_family = "wasm", target_os = "unknown"))]
pub fn boot_time() -> u64 {
    0
}

#[cfg(unix)]
pub fn monotonic_time() -> u64 {
    boot_time()
}

#[cfg(has_meter)]
pub fn thread_cpu_time() -> u64 {
    0
}

pub fn thread_id() -> u32 {
    static NEXT: AtomicU32 = AtomicU32::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// See the version for Unix.
pub fn thread_name() -> (String, bool) {
    (String::new(), true)
}

pub fn in_forked_child(_handler: extern "C" fn()) {}
