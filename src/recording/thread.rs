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
use super::stream_set::{Member, StreamSet};
use crate::abi::table::notice;
use crate::abi::{followers, leader};
use crate::os::{self, exit::FreedAtExit};
use crate::vocabulary::track::Track;
use std::cell::{Cell, RefCell, RefMut};
use std::mem::{self, ManuallyDrop};
use std::sync::Arc;

pub struct Thread {
    /// For the events on its own track, and those that need no pairing.
    pub streams: StreamSet<Slices>,
    /// Where the lanes go that it opens.
    shard: Option<&'static Shard>,
    /// Has the filters for categories that are chosen at run time.
    registry: Option<Arc<Registry>>,
}

/// The sole stream of a thread, with its open slices.
pub type SoleStream = Member<Slices>;

#[repr(C)]
struct Local {
    /// While nothing borrows `thread`, its sole stream lies here. So one load tells the fast way that
    /// there is such a stream, and that the thread is not muted.
    sole: Cell<Option<Box<SoleStream>>>,
    thread: RefCell<Thread>,
}

thread_local!(static LOCAL: FreedAtExit<Local> = const {
    FreedAtExit::new(Local { sole: Cell::new(None), thread: RefCell::new(Thread::new()) })
});

/// The thread's state, with its sole stream back in place.
struct Borrowed<'a> {
    thread: RefMut<'a, Thread>,
    local: &'a Local,
}

impl Local {
    #[inline(always)]
    fn borrow(&self) -> Option<Borrowed<'_>> {
        let mut thread = self.thread.try_borrow_mut().ok()?;
        // Of the two places one is always empty, so there is nothing to drop.
        mem::forget(mem::replace(&mut thread.streams.sole, self.sole.take()));
        Some(Borrowed { thread, local: self })
    }
}

impl Drop for Borrowed<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        mem::forget(self.local.sole.replace(self.thread.streams.sole.take()));
    }
}

/// `None` if the thread is muted.
#[inline(always)]
pub fn with<R>(work: impl FnOnce(&mut Thread) -> R) -> Option<R> {
    os::with_local(
        &LOCAL,
        #[inline(always)]
        |local| Some(work(&mut local.borrow()?.thread)),
    )
}

/// For the fast way: `work` must not allocate, wait or panic. `None` if the thread is muted, or has no
/// [sole stream](StreamSet::sole).
#[inline(always)]
pub fn with_sole<R>(work: impl FnOnce(&mut SoleStream) -> Option<R>) -> Option<R> {
    os::with_local(
        &LOCAL,
        #[inline(always)]
        |local| {
            let mut sole = ManuallyDrop::new(local.sole.take()?);
            let result = work(&mut sole);
            mem::forget(local.sole.replace(Some(ManuallyDrop::into_inner(sole))));
            result
        },
    )
}

/// For the fast way in a shard, which needs only the thread's own shard, if it has one. `work` must not
/// allocate, wait or panic. `None` if the thread is muted.
#[inline(always)]
pub fn with_own_shard<R>(work: impl FnOnce(Option<&'static Shard>) -> Option<R>) -> Option<R> {
    os::with_local(
        &LOCAL,
        #[inline(always)]
        |local| {
            // This keeps a signal handler's event from waiting for the lock that `work` takes.
            let thread = local.thread.try_borrow_mut().ok()?;
            work(thread.shard)
        },
    )
}

/// Runs `work` with every event of this thread dropped and counted.
pub fn muted<R>(work: impl FnOnce() -> R) -> R {
    LOCAL.with(|local| {
        let _borrowed = local.borrow();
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
        LOCAL.with(|local| mem::forget(local.borrow()));
        work();
    })
}

#[inline(always)]
pub fn is_muted() -> bool {
    os::with_local(&LOCAL, |local| local.thread.try_borrow_mut().is_err())
}

/// In a forked child, dropping the parent's streams could wait for locks that nobody holds.
pub fn abandon() {
    with(|thread| mem::forget(mem::replace(thread, Thread::new())));
}

/// Those of `candidates` whose filters allow the category.
pub fn narrow(candidates: Recipients, category: &str) -> Recipients {
    if let Some(leader) = leader::followed() {
        return Recipients::from_bits((leader.narrow)(candidates.to_bits(), category.into()));
    }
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
        can_clean_up().then(|| self.streams.prepare(recipients, own_track))
    }

    /// `None` if the thread has got too far with its exit.
    pub fn claim_shard(&mut self) -> Option<&'static Shard> {
        if self.shard.is_none() && can_clean_up() {
            self.shard = Some(Shard::claim());
        }
        self.shard
    }
}

/// The calling thread's track, with any name that another copy of the library has given it.
pub fn own_track() -> Track {
    followers::tell(notice::NEW_THREAD);
    Track::current_thread()
}

fn can_clean_up() -> bool {
    LOCAL.with(|thread| thread.arm(on_thread_exit))
}

fn on_thread_exit() {
    LOCAL.with(|thread| _ = thread.disarm());
    // Dropping a stream hands over its last chunk.
    with(|thread| *thread = Thread::new());
}

impl Drop for Thread {
    fn drop(&mut self) {
        self.shard.inspect(|shard| shard.release());
    }
}
