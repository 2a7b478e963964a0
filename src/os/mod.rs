//! What the operating system knows: ids, names and clocks.
#![allow(unsafe_code)]

#[cfg(feature = "record")]
pub mod exit;
#[cfg(feature = "writer")]
pub mod file;
#[cfg(all(unix, feature = "record"))]
pub mod mapping;
mod per_process;
#[cfg(feature = "record")]
mod static_list;
#[cfg(feature = "record")]
mod stderr;
mod system;

pub use per_process::{PerProcess, fork_generation};
#[cfg(feature = "record")]
pub use static_list::{Link, Linked, StaticList};
#[cfg(feature = "record")]
pub use stderr::{print_error, warn};
#[cfg(unix)]
pub use system::monotonic_time;
pub use system::{boot_time, in_forked_child, thread_name as system_thread_name};

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

/// The calling thread's id, as the system's own tools show it.
#[inline]
pub fn thread_id() -> u32 {
    thread_local!(static CACHED: Cell<(u32, u32)> = const { Cell::new((0, 0)) });
    let generation = fork_generation();
    if CACHED.get().0 != generation {
        CACHED.set((generation, system::thread_id()));
    }
    CACHED.get().1
}

/// Rust's name for the calling thread comes first, since Linux keeps only 15 bytes.
pub fn thread_name() -> String {
    match std::thread::current().name() {
        Some(name) => name.to_owned(),
        None => system::thread_name(),
    }
}

pub fn process_name() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    program.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A forked child inherits `RandomState`'s keys, hence the pid and the time.
pub fn random() -> u64 {
    RandomState::new().hash_one((std::process::id(), boot_time()))
}

/// As `LocalKey::with`, which the compiler does not inline once its closure is large.
#[inline(always)]
pub fn with_local<T, R>(key: &'static std::thread::LocalKey<T>, work: impl FnOnce(&T) -> R) -> R {
    let value = key.with(std::ptr::from_ref);
    // SAFETY: only this thread destroys the value, and it cannot while it is running `work`.
    work(unsafe { &*value })
}
