//! All that the library asks of the operating system: ids, names, clocks, files, signals and the like.
//!
//! The host is not ours. It may fork at any moment, exit from a signal handler, close our descriptors or
//! unload us. So this folder also has the kinds of global state that survive those: [`PerProcess`] starts
//! afresh in a child, [`RaceCell`] and `StaticList` never make a thread wait, and `exit::FreedAtExit` is a
//! thread-local that still works in the destructors of others.
#![allow(unsafe_code)]

#[cfg(has_profiler)]
pub mod blocked;
mod callback;
#[cfg(feature = "record")]
pub mod copies;
#[cfg(any(feature = "record", feature = "cli"))]
pub mod draft;
#[cfg(feature = "record")]
pub mod errno;
#[cfg(feature = "record")]
pub mod exit;
#[cfg(all(windows, feature = "record"))]
pub mod exit_process;
#[cfg(feature = "writer")]
pub mod file;
mod futex;
#[cfg(all(unix, feature = "record"))]
pub mod handlers;
pub mod identity;
#[cfg(all(unix, feature = "writer"))]
pub mod inherited;
#[cfg(feature = "writer")]
pub mod links;
#[cfg(feature = "record")]
mod loaded;
#[cfg(feature = "writer")]
pub mod machine;
#[cfg(all(unix, feature = "record"))]
pub mod mapping;
mod per_process;
#[cfg(has_profiler)]
pub mod perf;
#[cfg(has_profiler)]
pub mod procfs;
mod race_cell;
#[cfg(any(has_daemon, has_mirrors))]
pub mod shared_memory;
#[cfg(feature = "writer")]
pub mod signals;
#[cfg(any(has_daemon, has_mirrors))]
pub mod socket;
#[cfg(feature = "record")]
pub mod spare;
#[cfg(has_profiler)]
pub mod stack;
#[cfg(feature = "record")]
mod static_list;
#[cfg(feature = "record")]
mod stderr;
mod system;
pub mod user;

pub use callback::Callback;
#[cfg(feature = "record")]
pub use loaded::{can_be_unloaded, stay_loaded};
pub use per_process::{Held, PerProcess, fork_generation};
pub use race_cell::RaceCell;
#[cfg(feature = "record")]
pub use static_list::{Link, Linked, StaticList};
#[cfg(feature = "record")]
pub use stderr::{print_error, warn};
#[cfg(has_profiler)]
pub use system::coarse_time;
#[cfg(unix)]
pub use system::monotonic_time;
#[cfg(has_meter)]
pub use system::thread_cpu_time;
#[cfg(feature = "record")]
pub use system::thread_id as uncached_thread_id;
pub use system::{boot_time, in_forked_child};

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

/// This may be asked at any moment of a thread's life, even before Rust's part of it or after.
pub fn thread_name() -> String {
    let (name, may_rust_know_better) = system::thread_name();
    may_rust_know_better.then(rust_thread_name).flatten().unwrap_or(name)
}

fn rust_thread_name() -> Option<String> {
    // `thread::current` panics once Rust has cleaned the thread up, and there is no way to ask whether
    // it has. A scope does not panic, but gets a thread with no name, which its `Debug` text shows.
    let has_name = std::thread::scope(|scope| format!("{scope:?}").contains("name: Some("));
    has_name.then(|| std::thread::current().name().map(str::to_owned))?
}

/// WebAssembly has none, and asking for it would panic.
pub fn process_id() -> u32 {
    if cfg!(target_family = "wasm") { 1 } else { std::process::id() }
}

/// `None` where there is no clock, and asking for it would panic.
#[cfg(feature = "writer")]
pub fn wall_time() -> Option<std::time::SystemTime> {
    cfg!(not(all(target_family = "wasm", target_os = "unknown"))).then(std::time::SystemTime::now)
}

pub fn process_name() -> String {
    let program = std::env::current_exe().unwrap_or_default();
    program.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A forked child inherits `RandomState`'s keys, hence the pid and the time.
pub fn random() -> u64 {
    RandomState::new().hash_one((process_id(), boot_time()))
}

/// As `LocalKey::with`, which the compiler does not inline once its closure is large.
#[inline(always)]
pub fn with_local<T, R>(key: &'static std::thread::LocalKey<T>, work: impl FnOnce(&T) -> R) -> R {
    let value = key.with(std::ptr::from_ref);
    // SAFETY: only this thread destroys the value, and it cannot while it is running `work`.
    work(unsafe { &*value })
}

/// Has the compiler move the code that calls this out of the way.
#[cold]
#[inline(always)]
pub fn cold_path() {}
