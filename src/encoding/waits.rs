//! How a trace holds the waits of threads. Stored traces have these names, so they cannot change.
//!
//! Each thread that waits or wakes has a child track, [`TRACK`], so its own slices stay as they are.
//! A wait is a slice there, named after the call that blocked, such as `Mutex::lock`. If another thread
//! ended it, that one has an instant [`WAKE`], from which a flow leads to an instant just after the wait.
//!
//! Perfetto v52 has no call stacks on events. So an event has its stack twice: as text for people, and
//! as the id of a `Callstack` that its sequence has declared.

// Each feature writes or reads only some of them.
#![cfg_attr(not(all(has_profiler, feature = "cli")), allow(dead_code))]

pub const TRACK: &str = "Waits";
/// Every event on that track has this category, the ends too.
pub const CATEGORY: &str = "trackevent::wait";
pub const WAKE: &str = "wake";

/// A key on a begin, with one of the [`kind`]s.
pub const KIND: &str = "kind";
/// A key on a begin or a wake, with a function on each line, the innermost first.
pub const STACK: &str = "stack";
/// A key on a begin and on its end. It does not hold on a begin that was carried into a later file.
pub const STACK_ID: &str = "trackevent_stack";
/// A key on an end that is only where the profile ended, or began to lose records.
pub const UNFINISHED: &str = "unfinished";

/// Keys on the end of a wait that another thread ended. The end has the time of the wake.
pub const WAKER_NAME: &str = "woken_by";
pub const WAKER_TID: &str = "waker_tid";
pub const WAKER_STACK: &str = "waker_stack";
/// It is absent if the waker ended the wait by exiting.
pub const WAKER_STACK_ID: &str = "trackevent_waker_stack";
/// It is present if it may have been another thread, or a timeout.
pub const WAKER_UNCERTAIN: &str = "waker_uncertain";

/// The name and the whole stack of a wait that ended before the profiler could look at its thread.
pub const NOT_SEEN: &str = "[not seen]";

pub mod kind {
    pub const LOCK: &str = "lock";
    pub const CONDITION: &str = "condition";
    pub const CHANNEL: &str = "channel";
    pub const JOIN: &str = "join";
    pub const PARK: &str = "park";
    /// A wait for another thread, of which no more is known.
    pub const FUTEX: &str = "futex";
    pub const SLEEP: &str = "sleep";
    pub const READ: &str = "read";
    pub const WRITE: &str = "write";
    /// For any of several descriptors, or for a new connection.
    pub const POLL: &str = "poll";
    pub const CHILD: &str = "child";
    pub const SIGNAL: &str = "signal";
    pub const PAGE_FAULT: &str = "page fault";
    pub const OTHER: &str = "other";
    pub const UNKNOWN: &str = "unknown";
}
