//! Global state that a forked child neither inherits nor waits for.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// A number above zero that is different in a forked child.
#[inline]
pub fn fork_generation() -> u32 {
    match GENERATION.load(Ordering::Relaxed) {
        0 => watch_for_forks(),
        generation => generation,
    }
}

/// Threads that race here each add a handler. That is harmless, and a `Once` could hang a child.
#[cold]
fn watch_for_forks() -> u32 {
    extern "C" fn forked() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    super::system::in_forked_child(forked);
    GENERATION.fetch_max(1, Ordering::Relaxed).max(1)
}

/// A lock for short work on a value that starts as `T::default()` in every process.
///
/// A child may inherit the lock held and the value half changed, so it leaks that value.
pub struct PerProcess<T> {
    /// The fork generation that owns the value, times two, plus one while it is locked.
    state: AtomicU32,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: `state` lets one thread at a time reach the value.
unsafe impl<T: Send> Sync for PerProcess<T> {}

impl<T: Default> PerProcess<T> {
    pub const fn new() -> Self {
        Self { state: AtomicU32::new(0), value: UnsafeCell::new(MaybeUninit::uninit()) }
    }

    /// Gives up after a few microseconds. `work` must not panic.
    pub fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        let free = fork_generation() << 1;
        let held = free | 1;
        let before = (0..1000).find_map(|_| {
            std::hint::spin_loop();
            let take = |state| (state != held).then_some(held);
            self.state.fetch_update(Ordering::Acquire, Ordering::Relaxed, take).ok()
        })?;
        // SAFETY: this thread holds the lock.
        let slot = unsafe { &mut *self.value.get() };
        if before != free {
            slot.write(T::default());
        }
        // SAFETY: this generation wrote the value, just now or when it first took the lock.
        let result = work(unsafe { slot.assume_init_mut() });
        self.state.store(free, Ordering::Release);
        Some(result)
    }

    pub fn with<R>(&self, mut work: impl FnMut(&mut T) -> R) -> R {
        loop {
            match self.try_with(&mut work) {
                Some(result) => return result,
                None => std::thread::sleep(Duration::from_micros(50)),
            }
        }
    }
}
