//! The memory that events are written to, and its hand-over to the thread that writes it out.

pub mod chunk;
pub mod exchange;
#[cfg(unix)]
pub mod region;

/// `tests/loom.rs` compiles the two modules above against loom's versions of these.
mod sync {
    pub use std::sync::atomic::AtomicUsize;
    pub use std::sync::{Condvar, Mutex, MutexGuard};
}
