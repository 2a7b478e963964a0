//! What we add to a trace to show that something was not recorded as given. Stored traces hold
//! these, so they cannot change.

// Each feature writes or reads only some of them.
#![cfg_attr(not(all(feature = "tracing", feature = "profile", feature = "read")), allow(dead_code))]

/// The category of the events below, and of a panic's.
pub const CATEGORY: &str = "trackevent";

/// An instant where a thread began to drop events.
pub const GAP_START: &str = "dropping events";
/// An instant where it stopped, with a `count`.
pub const GAP_END: &str = "dropped events";
/// An instant at the end of the trace, with the whole recording's `count`.
pub const GAP_TOTAL: &str = "dropped events in all";
/// An instant where a profile had lost some of its records, with their `count`.
pub const PROFILE_GAP: &str = "dropped profile records";
/// A slice in which a thread waited for a slow output.
pub const WAIT: &str = "waiting for the output";
/// An instant before which a snapshot or a rotated file lacks events.
pub const RECORD_BEGINS: &str = "record begins";
/// An instant where a dump's window should have begun, had the ring been large enough.
pub const WINDOW_CUT: &str = "window cut short by the ring's size";
/// An instant after which a process's events are missing, with the `reason`.
pub const STOPPED: &str = "recording stopped early";
/// The track of triggers, which is also Perfetto's name for that of its own.
pub const TRIGGERS: &str = "Trace Triggers";
/// An instant with a panic's `message` and `location`.
pub const PANIC: &str = "panic";
/// An instant with the details of an end whose slice had been ended early.
pub const LATE_END: &str = "end of a cut slice";

/// A key on a begin or a sample that was written again, because it still held when this file started.
pub const CARRIED: &str = "trackevent_carried";
/// A key on an end that gives its slice no length, because it was written again on a lane.
pub const MOVED: &str = "trackevent_moved";
/// A key on an end that is not at the time that was asked for. Its value says why.
pub const ADJUSTED: &str = "trackevent_adjusted";

/// A key on a begin, with the name of its parent span or task, where it does not nest in that.
pub const PARENT: &str = "trackevent_parent";
/// A key on an instant that only adds to a slice which had been written, and has that slice's name.
pub const NOTE: &str = "trackevent_note";
/// A key on an end, with the name that its span was given after the slice began.
pub const RENAMED: &str = "trackevent_name";

/// An instant where a task was woken. Its flow ends at the task's next poll.
pub const WAKE: &str = "wake";
/// A key on the begin of a poll, with the nanoseconds for which its task had been ready.
pub const READY: &str = "trackevent_ready_ns";

/// Texts that stand where a value passed a limit.
pub const TOO_LARGE: &str = "[cut: too large]";
pub const NO_ROOM: &str = "[cut: the output was behind]";
pub const TOO_DEEP: &str = "[cut: nested too deep]";

/// Keys on an end, for what its thread allocated during the slice.
pub const ALLOCATED_BYTES: &str = "trackevent_allocated_bytes";
pub const ALLOCATIONS: &str = "trackevent_allocations";

/// The name that our heap profiles give to the heap.
pub const HEAP_NAME: &str = "rust";

/// Made-up frames of sampled stacks. The first is the innermost, and stands for time in the kernel.
pub const KERNEL: &str = "[kernel]";
/// A whole stack, for running time that the timer did not sample, as that of a very short thread.
pub const NOT_SAMPLED: &str = "[not sampled]";
/// The root of a stack whose outer callers are not known.
pub const STACK_CUT: &str = "[stack cut]";
/// Stands for the middle of a very deep stack.
pub const FRAMES_LEFT_OUT: &str = "[frames left out]";
/// A root in a heap profile with very many stacks, for callers that have each allocated little.
pub const RARE_CALLERS: &str = "[rare callers]";
/// A whole stack in a heap profile, where the system does not let a thread copy its own.
pub const STACK_REFUSED: &str = "[process_vm_readv refused]";
