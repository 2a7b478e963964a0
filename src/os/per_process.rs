//! Global state that a forked child neither inherits nor waits for.

use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::num::NonZeroU32;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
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
/// A child may inherit the lock held and the value half changed, so it leaks that value. std's `Mutex`
/// has no way to do that, and its unlock is a second atomic exchange, where this one's is a plain store.
pub struct PerProcess<T> {
    /// The fork generation that owns the value, times two, plus one while it is locked.
    state: AtomicU32,
    /// Set by a thread that is about to wait, for the holder to wake it.
    has_waiters: AtomicBool,
    value: UnsafeCell<MaybeUninit<T>>,
}

// SAFETY: `state` lets one thread at a time reach the value.
unsafe impl<T: Send> Sync for PerProcess<T> {}

impl<T: Default> PerProcess<T> {
    pub const fn new() -> Self {
        Self {
            state: AtomicU32::new(0),
            has_waiters: AtomicBool::new(false),
            value: UnsafeCell::new(MaybeUninit::uninit()),
        }
    }

    /// Gives up after some microseconds.
    pub fn try_with<R>(&self, work: impl FnOnce(&mut T) -> R) -> Option<R> {
        self.spin().map(|mut held| work(&mut held))
    }

    #[inline]
    pub fn with<R>(&self, work: impl FnOnce(&mut T) -> R) -> R {
        work(&mut self.lock())
    }

    #[inline]
    pub fn lock(&self) -> Held<'_, T> {
        self.lock_if_free().unwrap_or_else(|| self.wait())
    }

    /// As [`lock`](Self::lock), but it gives up unless that is a single step.
    #[inline(always)]
    pub fn lock_if_free(&self) -> Option<Held<'_, T>> {
        // Until there is a generation, no lock is free for it: an untouched one has no value yet.
        let free = NonZeroU32::new(GENERATION.load(Ordering::Relaxed))?.get() << 1;
        self.state.compare_exchange(free, free | 1, Ordering::Acquire, Ordering::Relaxed).ok()?;
        Some(Held { lock: self, free })
    }

    #[inline]
    fn try_lock(&self) -> Option<Held<'_, T>> {
        let free = fork_generation() << 1;
        let take = |state| (state != free | 1).then_some(free | 1);
        if self.state.fetch_update(Ordering::Acquire, Ordering::Relaxed, take).ok()? != free {
            // SAFETY: this thread holds the lock.
            unsafe { self.reset() };
        }
        Some(Held { lock: self, free })
    }

    /// # Safety
    /// The calling thread must hold the lock.
    #[cold]
    unsafe fn reset(&self) {
        // SAFETY: the caller vouches for it.
        unsafe { &mut *self.value.get() }.write(T::default());
    }

    fn spin(&self) -> Option<Held<'_, T>> {
        (0..200).find_map(|_| self.try_lock().ok_or_else(std::hint::spin_loop).ok())
    }

    #[cold]
    fn wait(&self) -> Held<'_, T> {
        // A holder that is just letting go can miss the flag, so the wait has an end.
        const LONGEST_WAIT: Duration = Duration::from_millis(1);
        loop {
            if let Some(held) = self.spin() {
                return held;
            }
            self.has_waiters.store(true, Ordering::SeqCst);
            super::futex::wait(&self.state, fork_generation() << 1 | 1, LONGEST_WAIT);
        }
    }
}

pub struct Held<'a, T> {
    lock: &'a PerProcess<T>,
    free: u32,
}

impl<T> Deref for Held<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: this thread holds the lock, and its generation wrote the value on first taking it.
        unsafe { (*self.lock.value.get()).assume_init_ref() }
    }
}

impl<T> DerefMut for Held<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as above.
        unsafe { (*self.lock.value.get()).assume_init_mut() }
    }
}

impl<T> Drop for Held<'_, T> {
    #[inline]
    fn drop(&mut self) {
        #[cold]
        #[inline(never)]
        fn wake(state: &AtomicU32, has_waiters: &AtomicBool) {
            has_waiters.store(false, Ordering::SeqCst);
            super::futex::wake_all(state);
        }
        self.lock.state.store(self.free, Ordering::Release);
        if self.lock.has_waiters.load(Ordering::Relaxed) {
            wake(&self.lock.state, &self.lock.has_waiters);
        }
    }
}
