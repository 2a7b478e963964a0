//! The leader's list of the copies that follow it.
//!
//! The list takes no lock, so it can be told of a fork from inside the new child. A copy that is unloaded
//! leaves its entry to the next that joins.

use super::table::Listener;
use crate::os::{Callback, Link, Linked, StaticList};
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::time::Duration;

const LEAVE_POLL: Duration = Duration::from_micros(100);

struct Entry {
    /// Empty while the entry is free.
    listener: Callback<Listener>,
    /// How many threads may be in that function. Its code must stay mapped until they have returned.
    callers: AtomicU32,
    next: Link<Entry>,
}

impl Linked for Entry {
    fn link(&self) -> &Link<Self> {
        &self.next
    }
}

static ENTRIES: StaticList<Entry> = StaticList::new();
static IS_EXITING: AtomicBool = AtomicBool::new(false);

pub extern "C" fn join(listener: Listener) -> *mut c_void {
    let entry = ENTRIES.find(|entry| entry.listener.set_if_empty(listener)).unwrap_or_else(|| {
        let entry = Entry { listener: Callback::new(), callers: 0.into(), next: Link::new() };
        let entry: &'static Entry = Box::leak(Box::new(entry));
        entry.listener.set(listener);
        ENTRIES.push(entry);
        entry
    });
    ptr::from_ref(entry).cast_mut().cast()
}

/// # Safety
/// `membership` must come from [`join`], and is used up.
pub unsafe extern "C" fn leave(membership: *mut c_void) {
    // SAFETY: entries are never freed.
    let entry = unsafe { &*membership.cast::<Entry>() };
    entry.listener.clear();
    while entry.callers.load(SeqCst) > 0 && !IS_EXITING.load(SeqCst) {
        std::thread::sleep(LEAVE_POLL);
    }
}

pub fn tell(notice: u32) {
    for entry in ENTRIES.iter().filter(|entry| entry.listener.get().is_some()) {
        entry.callers.fetch_add(1, SeqCst);
        if let Some(listener) = entry.listener.get() {
            listener(notice);
        }
        // The count is zero already if the process has forked during the call.
        let _ = entry.callers.fetch_update(SeqCst, SeqCst, |callers| callers.checked_sub(1));
    }
}

/// In a forked child, which does not have the threads that were in a listener.
pub fn forget_callers() {
    ENTRIES.iter().for_each(|entry| entry.callers.store(0, SeqCst));
}

/// An exit unmaps nothing, and may come from a signal handler that has interrupted a listener.
pub fn note_exit() {
    IS_EXITING.store(true, SeqCst);
}
