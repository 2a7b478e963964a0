//! The recordings that run in this process.
//!
//! Each change makes a new [`Registry`] with a new epoch, and swaps it in. Nothing allocates or frees
//! under the locks here, since an allocator may emit events, and events take them.

use super::epochs::Epochs;
use super::filter::Filter;
use super::recipients::{Epoch, Recipients, RecordingId, SLOTS, Slot};
use super::session::Session;
use crate::os::PerProcess;
use crate::vocabulary::error::{Error, Result};
use crate::vocabulary::limits::MAX_RECORDINGS;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

#[derive(Clone)]
pub struct Entry {
    pub id: RecordingId,
    pub session: Arc<Session>,
    pub filter: Arc<Filter>,
}

/// The recordings of one epoch.
pub struct Registry {
    pub epoch: Epoch,
    pub entries: Vec<Entry>,
}

impl Registry {
    /// Those of `candidates` whose filters allow the category.
    pub fn narrow(&self, candidates: Recipients, category: &str) -> Recipients {
        let entries =
            self.entries.iter().filter(|it| candidates.names(it.id) && it.filter.allows(category));
        Recipients::new(self.epoch, entries.map(|entry| entry.id))
    }

    pub fn included_in(&self, recipients: Recipients) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(move |entry| recipients.includes(entry.id))
    }
}

/// Which other recordings may run beside one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// Only one of this kind runs at a time.
    Exclusive,
    Concurrent,
    /// A session of the daemon, which does not count among the program's own recordings.
    FromOutside,
    /// Any number of these may run.
    Capture,
}

/// Its summary is the [`Recipients`] of all the recordings that run.
static REGISTRY: Epochs<Registry> = Epochs {
    current: PerProcess::new(),
    summary: AtomicU64::new(Recipients::NONE.to_bits()),
    last_epoch: AtomicU64::new(0),
};
/// A slot is claimed before its recording opens any file, and until that recording has ended.
static CLAIMS: PerProcess<[Option<Sharing>; SLOTS]> = PerProcess::new();

/// `None` until the first recording starts.
pub fn current() -> Option<Arc<Registry>> {
    REGISTRY.get()
}

/// As [`current`], for a thread that may itself hold the lock.
pub fn current_unless(is_too_late: impl Fn() -> bool) -> Option<Arc<Registry>> {
    while !running().is_empty() && !is_too_late() {
        if let Some(current) = REGISTRY.current.try_with(|current| current.clone()) {
            return current;
        }
        std::thread::yield_now();
    }
    None
}

#[inline(always)]
pub fn running() -> Recipients {
    Recipients::from_bits(REGISTRY.summary.load(SeqCst))
}

pub fn claim(sharing: Sharing) -> Result<Slot> {
    if sharing == Sharing::Capture {
        return Ok(Slot::CAPTURES);
    }
    CLAIMS.with(|claims| {
        if sharing == Sharing::Exclusive && claims.contains(&Some(sharing)) {
            return Err(Error::AlreadyRecording);
        }
        let mut slots = if sharing == Sharing::FromOutside {
            MAX_RECORDINGS..Slot::CAPTURES.0.into()
        } else {
            0..MAX_RECORDINGS
        };
        let free = slots.find(|&slot| claims[slot].is_none());
        let free = free.ok_or(Error::TooManyRecordings)?;
        claims[free] = Some(sharing);
        Ok(Slot(free as u8))
    })
}

pub fn release(slot: Slot) {
    CLAIMS.with(|claims| claims[usize::from(slot.0)] = None);
}

/// Starts the epoch that `edit` is given, with the entries as it leaves them. If another thread
/// makes a change meanwhile, `edit` runs again. The call sites must then be told.
pub fn change<R>(edit: impl Fn(&mut Vec<Entry>, Epoch) -> R) -> R {
    let mut result = None;
    REGISTRY.change(|old, epoch| {
        let epoch = Epoch(epoch);
        let mut entries = old.map(|old| old.entries.clone()).unwrap_or_default();
        result = Some(edit(&mut entries, epoch));
        let running = Recipients::new(epoch, entries.iter().map(|entry| entry.id));
        (Registry { epoch, entries }, running.to_bits())
    });
    result.expect("a change runs at least once")
}

/// In a forked child, which has none of its parent's recordings. The locked state resets itself.
pub fn forget_parent() {
    let none = Recipients::new(Epoch(REGISTRY.next_epoch()), []);
    REGISTRY.summary.store(none.to_bits(), SeqCst);
}

/// For events that cannot reach a stream, such as those of an output's own writer.
#[cold]
pub fn count_dropped(recipients: Recipients, events: u64) {
    if let Some(leader) = crate::abi::leader::followed() {
        return (leader.count_dropped)(recipients.to_bits(), events);
    }
    for entry in current().iter().flat_map(|registry| registry.included_in(recipients)) {
        entry.session.channel.tally.dropped.add(events);
    }
}

/// For an event that another copy of the library has had to truncate.
#[cold]
pub fn count_truncated(recipients: Recipients) {
    for entry in current().iter().flat_map(|registry| registry.included_in(recipients)) {
        entry.session.channel.tally.truncated.add(1);
    }
}
