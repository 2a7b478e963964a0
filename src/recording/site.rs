//! Call sites, and the one word that tells them whether to do anything.

use super::call::Label;
use super::engine;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Whether this build can record. Where it cannot, the macros' bodies are dead code.
pub const RECORDS: bool = cfg!(feature = "record");

/// Zero while nothing records. Otherwise it names one recording with one filter, and never repeats.
static EPOCH: AtomicUsize = AtomicUsize::new(0);
/// Added to an epoch, in a site's verdict.
const FILTERED_OUT: usize = 1;
/// Set in an epoch whose filter allows everything.
const ALLOWS_ALL: usize = 2;

#[inline(always)]
pub fn epoch() -> usize {
    if RECORDS { EPOCH.load(Relaxed) } else { 0 }
}

pub fn start_epoch(allows_all: bool) {
    static LAST: AtomicUsize = AtomicUsize::new(0);
    let number = LAST.fetch_add(1, Relaxed) + 1;
    EPOCH.store(number << 2 | if allows_all { ALLOWS_ALL } else { 0 }, Relaxed);
}

pub fn end_epoch() {
    EPOCH.store(0, Relaxed);
}

/// Whether a recording runs.
#[inline(always)]
pub fn is_recording() -> bool {
    epoch() != 0
}

/// Whether a category that is chosen at run time is recorded.
#[inline]
pub fn allows(category: Label<'_>) -> bool {
    match epoch() {
        0 => false,
        epoch => epoch & ALLOWS_ALL != 0 || engine::allows(category),
    }
}

/// A macro call whose category is fixed.
#[derive(Debug)]
pub struct Site {
    /// The epoch in which the filter was last asked, and its answer.
    verdict: AtomicUsize,
    pub(crate) category: &'static str,
    /// Only for calls that give a fixed name and no other option.
    pub(crate) name: fn() -> &'static str,
}

impl Site {
    #[doc(hidden)]
    pub const fn new(category: &'static str) -> Self {
        Self::named(category, || "")
    }

    #[doc(hidden)]
    pub const fn named(category: &'static str, name: fn() -> &'static str) -> Self {
        Self { verdict: AtomicUsize::new(0), category, name }
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn is_enabled(&self) -> bool {
        let epoch = epoch();
        epoch != 0 && (self.verdict.load(Relaxed) == epoch || self.decide(epoch))
    }

    #[cold]
    fn decide(&self, epoch: usize) -> bool {
        if self.verdict.load(Relaxed) == epoch + FILTERED_OUT {
            return false;
        }
        // With no answer the event goes ahead, so that it is counted if it must be dropped.
        let Some((epoch, allows)) = engine::verdict(self.category) else { return true };
        self.verdict.store(if allows { epoch } else { epoch + FILTERED_OUT }, Relaxed);
        allows
    }
}
