//! The word in which a call site remembers whether its events are wanted.
//!
//! It is zero if no recording wants the site, positive if some do, and negative while that is not
//! decided. So a macro tells the three apart with one load. After each change to the recordings every
//! site is [reset](Decision::reset), and its next call [decides](Decision::decide) anew.

use super::sync::{AtomicU64, fence};
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

/// The word that a site starts with.
pub const NEVER_REACHED: u64 = u64::MAX;
/// A thread is adding the site to the list of those that are reset.
const JOINING: u64 = u64::MAX - 1;
/// The lower bits are the number of the reset, or zero for a site that has just joined.
const UNDECIDED: u64 = 1 << 63;

#[derive(Debug)]
pub struct Decision(pub AtomicU64);

/// One pass over all the sites. No other has the same number, so no site ever gets the same undecided
/// word twice. A decision that a reset has overtaken therefore cannot be stored.
#[derive(Clone, Copy)]
pub struct Reset(u64);

impl Reset {
    /// Call this after the change, and before looking at the list of sites.
    pub fn new(count: &AtomicU64) -> Self {
        // Either this pass finds a site that is joining, or that site's thread sees the change.
        fence(SeqCst);
        Self(count.fetch_add(1, Relaxed) + 1)
    }
}

impl Decision {
    #[inline(always)]
    pub fn word(&self) -> u64 {
        self.0.load(Relaxed)
    }

    /// Returns what `ask` does, which is zero or positive, and remembers it if that is safe. The first
    /// call runs `join` before, which must add the site to the list.
    pub fn decide(&self, join: impl FnOnce(), ask: impl FnOnce() -> u64) -> u64 {
        if self.0.compare_exchange(NEVER_REACHED, JOINING, SeqCst, SeqCst).is_ok() {
            join();
            fence(SeqCst);
            self.0.swap(UNDECIDED, SeqCst);
        }
        let before = self.0.load(SeqCst);
        let answer = ask();
        // A site that is not in the list yet would never hear of the next change.
        if before != JOINING && before & UNDECIDED != 0 {
            let _ = self.0.compare_exchange(before, answer, SeqCst, SeqCst);
        }
        answer
    }

    pub fn reset(&self, reset: Reset) {
        self.0.swap(UNDECIDED | reset.0, SeqCst);
    }
}
