//! What each thread keeps for the recordings.
//!
//! While that is borrowed, the thread is *muted*: its events are dropped and counted. None of the
//! user's code runs then, except an allocator, a signal handler or an output's own writer. Every lock
//! that an event can take is either held by muted threads alone, or has no allocation under it. So an
//! event never waits for a lock that its own thread holds.

use super::recipients::Recipients;
use super::registry::{self, Registry};
use super::shard::Shard;
use super::slices::Slices;
use super::stream::Backlog;
use super::stream_set::StreamSet;
use crate::os;
use crate::vocabulary::track::Track;
use std::cell::{Cell, RefCell};
use std::mem::ManuallyDrop;
use std::sync::Arc;

pub struct Thread {
    /// For the events on its own track, and those that need no pairing.
    pub streams: StreamSet<Slices>,
    /// Where the lanes go that it opens.
    shard: Option<&'static Shard>,
    /// Has the filters for categories that are chosen at run time.
    registry: Option<Arc<Registry>>,
}

thread_local! {
    // With no destructor this is the cheapest kind of thread-local, and it works in the
    // destructors of others. `on_thread_exit` frees the contents.
    static THREAD: ManuallyDrop<RefCell<Thread>> =
        const { ManuallyDrop::new(RefCell::new(Thread::new())) };
    static IS_EXITING: Cell<bool> = const { Cell::new(false) };
}

/// `None` if the thread is muted.
#[inline(always)]
pub fn with<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    os::with_local(
        &THREAD,
        #[inline(always)]
        |cell| Some(work(&mut *cell.try_borrow_mut().ok()?)),
    )
}

/// Runs `work` with every event of this thread dropped and counted.
pub fn muted<R>(work: impl FnOnce() -> R) -> R {
    THREAD.with(|cell| {
        let _borrowed = cell.try_borrow_mut();
        work()
    })
}

/// In a forked child, dropping the parent's streams could wait for locks that nobody holds.
pub fn abandon() {
    with(|thread| std::mem::forget(std::mem::replace(thread, Thread::new())));
}

/// Those of `candidates` whose filters allow the category.
pub fn narrow(candidates: Recipients, category: &str) -> Recipients {
    let narrow = |registry: &Option<Arc<Registry>>| {
        registry.as_ref().map_or(Recipients::NONE, |it| it.narrow(candidates, category))
    };
    let by_own_copy = with(|thread| {
        if thread.registry.as_ref().is_none_or(|it| it.epoch < candidates.epoch()) {
            thread.registry = can_clean_up().then(registry::current)?;
        }
        Some(narrow(&thread.registry))
    });
    by_own_copy.flatten().unwrap_or_else(|| narrow(&registry::current()))
}

impl Thread {
    const fn new() -> Self {
        Self { streams: StreamSet::new(), shard: None, registry: None }
    }

    /// See [`StreamSet::prepare`]. `None` if the thread has got too far with its exit.
    pub fn prepare(&mut self, recipients: Recipients) -> Option<Vec<Backlog>> {
        can_clean_up().then(|| self.streams.prepare(recipients, own_track))
    }

    #[inline(always)]
    pub fn own_shard(&self) -> Option<&'static Shard> {
        self.shard
    }

    /// `None` if the thread has got too far with its exit.
    pub fn claim_shard(&mut self) -> Option<&'static Shard> {
        if self.shard.is_none() && can_clean_up() {
            self.shard = Some(Shard::claim());
        }
        self.shard
    }
}

fn own_track() -> Track {
    // Rust's own record of the thread may be gone by now, and asking for it would panic.
    let name = if IS_EXITING.get() { os::system_thread_name() } else { os::thread_name() };
    Track::thread(std::process::id(), os::thread_id(), name)
}

fn can_clean_up() -> bool {
    os::exit::at_thread_exit(on_thread_exit)
}

fn on_thread_exit() {
    IS_EXITING.set(true);
    with(|thread| {
        thread.shard.inspect(|shard| shard.release());
        // Dropping a stream hands over its last chunk.
        *thread = Thread::new();
    });
}
