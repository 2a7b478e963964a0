//! What each thread keeps for the recordings.
//!
//! While that is borrowed, the thread is *muted*: its events are dropped and counted. None of the
//! user's code runs then, except an allocator or an output's own writer. Every lock
//! that an event can take is either held by muted threads alone, or has no allocation under it. So an
//! event never waits for a lock that its own thread holds.

use super::categories;
use super::recipients::Recipients;
use super::registry::{self, Registry};
use super::shard::Shard;
use super::slices::Slices;
use super::stream::Backlog;
use super::stream_set::StreamSet;
use crate::os::{self, exit::FreedAtExit};
use crate::vocabulary::track::Track;
use std::cell::RefCell;
use std::sync::Arc;

pub struct Thread {
    /// For the events on its own track, and those that need no pairing.
    pub streams: StreamSet<Slices>,
    /// Where the lanes go that it opens.
    shard: Option<&'static Shard>,
    /// Has the filters for categories that are chosen at run time.
    registry: Option<Arc<Registry>>,
}

thread_local!(static THREAD: FreedAtExit<RefCell<Thread>> = const { FreedAtExit::new(RefCell::new(Thread::new())) });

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

/// What the system calls the library's own threads.
pub const OWN_NAME: &str = "trackevent";

/// Starts one of the library's own threads. It takes no signals, and is muted for the rest of its
/// life, so an allocator that emits events never writes to an output from there.
pub fn spawn_own(work: impl FnOnce() + Send + 'static) -> std::io::Result<()> {
    os::signals::spawn_without_signals(OWN_NAME, || {
        // An allocator may have emitted events while the thread started.
        with(|thread| *thread = Thread::new());
        THREAD.with(|cell| std::mem::forget(cell.try_borrow_mut()));
        work();
    })
}

#[inline(always)]
pub fn is_muted() -> bool {
    with(|_| ()).is_none()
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
        let wanting = narrow(&thread.registry);
        if wanting.is_empty() {
            categories::note_chosen(category);
        }
        Some(wanting)
    });
    by_own_copy.flatten().unwrap_or_else(|| narrow(&registry::current()))
}

impl Thread {
    const fn new() -> Self {
        Self { streams: StreamSet::new(), shard: None, registry: None }
    }

    /// See [`StreamSet::prepare`]. `None` if the thread has got too far with its exit.
    pub fn prepare(&mut self, recipients: Recipients) -> Option<Vec<Backlog>> {
        can_clean_up().then(|| self.streams.prepare(recipients, Track::current_thread))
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

fn can_clean_up() -> bool {
    THREAD.with(|thread| thread.arm(on_thread_exit))
}

fn on_thread_exit() {
    THREAD.with(|thread| _ = thread.disarm());
    // Dropping a stream hands over its last chunk.
    with(|thread| *thread = Thread::new());
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.shard.inspect(|shard| shard.release());
    }
}
