//! Each thread's part of the recording.
//!
//! None of the user's code runs while it is borrowed. So finding it borrowed means that the event
//! comes from the output's own writer, an allocator or a signal handler, and must be dropped.

use super::producer::Producer;
use super::session::{self, Session};
use super::shared::Desk;
use super::slices::Slices;
use crate::recording::filter::Filter;
use crate::recording::site;
use crate::vocabulary::track::Track;
use crate::{clock, os};
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, PoisonError};

pub struct Local {
    pub epoch: usize,
    pub producer: Producer,
    pub slices: Slices,
    pub filter: Arc<Filter>,
    pub session: Arc<Session>,
    track_key: u64,
}

thread_local! {
    // With no destructor this is the cheapest kind of thread-local, and it works in the
    // destructors of others. `on_thread_exit` frees the contents.
    static LOCAL: ManuallyDrop<RefCell<Option<Box<Local>>>> = const { ManuallyDrop::new(RefCell::new(None)) };
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
}

/// Events that were dropped before they reached any recording. It only grows.
pub static UNREACHED: AtomicU64 = AtomicU64::new(0);

#[cold]
pub fn count_unreached(events: u64) {
    if events > 0 {
        UNREACHED.fetch_add(events, Relaxed);
    }
}

/// Runs `work` only if the thread is ready for the current epoch, and otherwise gives the default.
#[inline(always)]
pub fn if_ready<R: Default>(work: impl FnOnce(&mut Local) -> R) -> R {
    os::with_local(
        &LOCAL,
        #[inline(always)]
        |cell| match cell.try_borrow_mut().as_deref_mut() {
            Ok(Some(local)) if local.epoch == site::epoch() => work(local),
            _ => R::default(),
        },
    )
}

/// Runs `work` if there is a recording. If it cannot be reached, `events` count as dropped.
#[inline]
pub fn with<R>(events: u64, work: impl FnOnce(&mut Local) -> R) -> Option<R> {
    os::with_local(&LOCAL, |cell| {
        let Ok(mut slot) = cell.try_borrow_mut() else {
            count_unreached(events);
            return None;
        };
        if slot.as_ref().is_none_or(|local| local.epoch != site::epoch()) {
            refresh(&mut slot, events);
        }
        slot.as_deref_mut().map(work)
    })
}

#[cold]
fn refresh(slot: &mut Option<Box<Local>>, events: u64) {
    let Some((epoch, session, filter)) = session::current() else { return *slot = None };
    match slot {
        Some(local) if Arc::ptr_eq(&local.session, &session) => {
            (local.epoch, local.filter) = (epoch, filter)
        }
        _ if os::exit::at_thread_exit(on_thread_exit) => {
            // Rust's own record of the thread may be gone by now, and asking for it would panic.
            let name = if IS_EXITING.get() { os::system_thread_name() } else { os::thread_name() };
            let track = Track::thread(std::process::id(), os::thread_id(), name);
            let track_key = track.key();
            let producer = Producer::new(session.channel.clone(), track);
            *slot = Some(Box::new(Local {
                epoch,
                producer,
                slices: Slices::default(),
                filter,
                session,
                track_key,
            }));
        }
        _ => {
            *slot = None;
            count_unreached(events);
        }
    }
}

fn on_thread_exit() {
    IS_EXITING.set(true);
    // Dropping the producer hands over its last chunk.
    LOCAL.with(|cell| _ = cell.try_borrow_mut().map(|mut slot| *slot = None));
}

/// In a forked child, dropping the parent's state could wait for locks that nobody holds.
pub fn abandon() {
    LOCAL.with(|cell| _ = cell.try_borrow_mut().map(|mut slot| std::mem::forget(slot.take())));
}

/// Runs `work` with every event of this thread dropped and counted.
pub fn muted(work: impl FnOnce()) {
    LOCAL.with(|cell| {
        let _borrowed = cell.try_borrow_mut();
        work();
    });
}

/// Which track an event is for.
#[derive(Clone, Copy)]
pub enum Address<'a> {
    Own,
    Track(&'a Track),
    /// The key of a shared track that has an open slice.
    Known(u64),
}

impl Local {
    /// Whether its recording still runs, under any filter.
    #[inline]
    pub fn is_current(&self) -> bool {
        self.epoch == site::epoch()
            || session::current().is_some_and(|(_, now, _)| Arc::ptr_eq(&now, &self.session))
    }

    pub fn address<'a>(&self, track: Option<&'a Track>) -> Address<'a> {
        track.filter(|track| track.key() != self.track_key).map_or(Address::Own, Address::Track)
    }

    #[inline]
    pub fn at<R>(&mut self, address: Address<'_>, work: impl FnOnce(Desk<'_>) -> R) -> Option<R> {
        let mut shared;
        let lock = || self.session.shared.lock().unwrap_or_else(PoisonError::into_inner);
        let desk = match address {
            Address::Own => {
                Desk { slices: &mut self.slices, out: &mut self.producer, now: clock::now() }
            }
            Address::Track(track) => {
                shared = lock();
                shared.track(track)?
            }
            Address::Known(key) => {
                shared = lock();
                shared.known_track(key)?
            }
        };
        Some(work(desk))
    }
}
