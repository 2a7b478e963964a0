//! A value that is replaced as a whole, each time with a new and higher number: its epoch.
//!
//! Nothing allocates or frees under the lock here, since an allocator may emit events, and events take
//! that lock.

use super::sync::{AtomicU64, Lock};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

pub struct Epochs<T> {
    pub current: Lock<Option<Arc<T>>>,
    /// A word that sums `current` up, for reading without the lock.
    pub summary: AtomicU64,
    pub last_epoch: AtomicU64,
}

impl<T> Epochs<T> {
    pub fn get(&self) -> Option<Arc<T>> {
        self.current.with(|current| current.clone())
    }

    pub fn next_epoch(&self) -> u64 {
        self.last_epoch.fetch_add(1, Relaxed) + 1
    }

    /// `make` gets the current value and a new epoch, and returns the next value and its summary. If
    /// another thread makes a change meanwhile, it runs again.
    pub fn change(&self, mut make: impl FnMut(Option<&T>, u64) -> (T, u64)) {
        loop {
            let old = self.get();
            let (value, summary) = make(old.as_deref(), self.next_epoch());
            let mut new = Some(Arc::new(value));
            let is_swapped = self.current.with(|current| {
                let is_unchanged =
                    current.as_ref().map(Arc::as_ptr) == old.as_ref().map(Arc::as_ptr);
                if is_unchanged {
                    std::mem::swap(current, &mut new);
                    self.summary.store(summary, SeqCst);
                }
                is_unchanged
            });
            if is_swapped {
                return;
            }
        }
    }
}
