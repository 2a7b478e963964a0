//! Lets a recording go on in a child that is forked and does not `exec`.
//!
//! A child has none of its parent's recordings, nor their threads. Most children only go on to `exec`, so
//! the fork itself just sets a flag, and marks every call site as undecided. The child's first event then
//! finds the flag on its slow way, and has the [`Continuation`] start a recording of the child's own.

use super::running::Running;
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed, Ordering::SeqCst};
use std::sync::{Arc, RwLock, Weak};
use std::time::{Duration, Instant};

/// How long a thread waits while another starts the recording. The start may need a lock that it holds.
const START_LIMIT: Duration = Duration::from_secs(2);
const START_POLL: Duration = Duration::from_micros(100);

/// A recording that can start again in a child.
pub trait Continuation: Running {
    /// False on a thread that is inside the library, which may be the very one that is starting it.
    fn can_start_on_this_thread(&self) -> bool;

    fn start_in_child(&self);

    /// Ends it if this is a child, which is about to start a recording of its own choice.
    fn give_way(&self);
}

/// A child can inherit this lock held, so nobody waits for it.
static CONTINUATION: RwLock<Option<Weak<dyn Continuation>>> = RwLock::new(None);
static HAS_CONTINUATION: AtomicBool = AtomicBool::new(false);
static HAS_FORKED: AtomicBool = AtomicBool::new(false);

static STATE: AtomicU8 = AtomicU8::new(SETTLED);
const SETTLED: u8 = 0;
/// This is a child that has had no event yet.
const PENDING: u8 = 1;
const STARTING: u8 = 2;
/// Another copy of the library records, and knows of any fork.
const FOLLOWING: u8 = 3;

thread_local!(static IS_STARTING: Cell<bool> = const { Cell::new(false) });

/// It goes on in every later child, in place of any that was set before.
pub fn set_continuation(continuation: Weak<dyn Continuation>) {
    if let Ok(mut place) = CONTINUATION.try_write() {
        *place = Some(continuation);
        HAS_CONTINUATION.store(true, SeqCst);
    }
}

pub fn continuation() -> Option<Arc<dyn Continuation>> {
    CONTINUATION.try_read().ok()?.as_ref()?.upgrade()
}

/// Call this in a new child. Returns whether its first event has to be noticed.
pub fn note_fork() -> bool {
    let goes_on = HAS_CONTINUATION.load(SeqCst);
    STATE.store(if goes_on { PENDING } else { SETTLED }, SeqCst);
    HAS_FORKED.store(false, SeqCst);
    goes_on
}

/// Call this in the parent, after a fork. Returns whether that was its first since it had a continuation.
#[cfg(unix)]
pub fn note_first_fork() -> bool {
    HAS_CONTINUATION.load(SeqCst) && !HAS_FORKED.swap(true, SeqCst)
}

/// Call this before an event asks which recordings run.
#[inline(always)]
pub fn resume_if_pending() {
    if !is_settled() {
        resume();
    }
}

/// Whether this copy's own registry has the last word on which recordings run.
#[inline(always)]
pub fn is_settled() -> bool {
    STATE.load(Relaxed) == SETTLED
}

/// For a copy that follows another. It is never [settled](is_settled) again, so the test that an idle
/// event makes for a fork also finds the leader.
pub fn leave_to_leader() {
    STATE.store(FOLLOWING, SeqCst);
}

#[cold]
#[inline(never)]
fn resume() {
    let Some(continuation) = continuation() else { return cancel() };
    if !continuation.can_start_on_this_thread() {
        return;
    }
    if STATE.compare_exchange(PENDING, STARTING, SeqCst, SeqCst).is_ok() {
        IS_STARTING.set(true);
        continuation.start_in_child();
        IS_STARTING.set(false);
        STATE.store(SETTLED, SeqCst);
    }
    await_start();
}

/// Waits for a start that another thread's event has caused.
pub fn await_start() {
    let started = Instant::now();
    while STATE.load(SeqCst) == STARTING && started.elapsed() < START_LIMIT {
        std::thread::sleep(START_POLL);
    }
}

/// Whether this thread is in the middle of an event, and is starting a recording for it.
pub fn is_starting() -> bool {
    IS_STARTING.get()
}

/// No later event will start a recording in this child.
pub fn cancel() {
    let _ = STATE.compare_exchange(PENDING, SETTLED, SeqCst, SeqCst);
}
