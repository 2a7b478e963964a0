//! The functions that the leader offers. None of them unwinds.

use super::kept::KeptText;
use super::types::{Event, Field, Scope, Site, SitePlace, Text, Value};
use std::ffi::c_void;

/// A later version may add functions at the end, and changes nothing else.
#[derive(Debug)]
#[repr(C)]
pub struct Table {
    /// The bytes of the table, which tell its version.
    pub size: usize,

    // What both the C header and followers call.
    /// Returns the recordings that want the site's events, or zero. If the place is empty, it gets the
    /// site's counterpart, unless the thread is muted.
    pub wants: extern "C" fn(place: &SitePlace, site: &Site<'_>) -> u64,
    /// Returns those of the recordings whose filters allow the category, or zero.
    pub narrow: extern "C" fn(recipients: u64, category: Text<'_>) -> u64,
    /// Opens a scope that its site describes in full, on the thread's own track. Returns its key, or zero.
    /// This and `close` leave `errno` as it was.
    pub open: unsafe extern "C" fn(counterpart: *const c_void) -> u64,
    /// Ends any scope on the thread's own track.
    pub close: extern "C" fn(opened: u64),
    /// Takes any event. For a scope, and for an instant or a question that has an answer, returns that.
    pub emit: extern "C" fn(event: &Event<'_>) -> Scope,

    // What only followers call.
    /// As `open`, for a caller that has read the CPU's counter. A reading that is not recent is ignored.
    pub open_at: unsafe extern "C" fn(counterpart: *const c_void, tick: u64) -> u64,
    /// The same for `close`.
    pub close_at: extern "C" fn(opened: u64, tick: u64),
    /// Takes a `SCOPE`, `BEGIN`, `NEXT` or `INSTANT` on the thread's own track, at such a reading, that has
    /// only its site's name and the values of its site's keys. Returns a scope's key or zero, or else
    /// [`KEYS_NOT_KNOWN`].
    pub emit_values: unsafe extern "C" fn(
        counterpart: *const c_void,
        kind: u32,
        values: *const Value<'_>,
        value_count: usize,
        tick: u64,
    ) -> u64,
    /// The time at such a reading.
    pub now: extern "C" fn(tick: u64) -> u64,
    /// All the recordings that run. In a forked child, this starts the one that goes on there.
    pub running: extern "C" fn() -> u64,
    /// Adds to the list of the categories that the process has.
    pub note_category: extern "C" fn(category: Text<'_>),
    /// For events that the caller could not pass on.
    pub count_dropped: extern "C" fn(recipients: u64, events: u64),
    /// It is safe in a signal handler.
    pub trigger: extern "C" fn(name: Text<'_>),
    /// Names the calling thread, or ranks it, or both.
    pub label_thread: extern "C" fn(name: Text<'_>, rank: Option<&i32>),
    /// Answers with the calling thread's `name`, and its `rank` if it has one.
    pub thread_label: unsafe extern "C" fn(answer: Answer, context: *mut c_void),
    /// A copy of the text that is never freed. Equal texts share one.
    pub keep_text: extern "C" fn(text: Text<'_>) -> &'static KeptText,
    /// Marks a panic, and flushes the recordings.
    pub panicked: extern "C" fn(message: Text<'_>, location: Text<'_>),
    /// An address in the leader's Rust runtime. A copy that has the same shares the leader's panic hook.
    pub runtime: extern "C" fn() -> usize,
    /// Has the leader tell the follower of each `notice`, until `leave` is given what this returns.
    pub join: extern "C" fn(listener: Listener) -> *mut c_void,
    /// Waits for any notice that is being given.
    pub leave: unsafe extern "C" fn(membership: *mut c_void),
    /// Starts a recording, or does what a method of one does. See `api::serve::recordings`.
    pub control: unsafe extern "C" fn(
        recording: *mut c_void,
        verb: Text<'_>,
        fields: *const Field<'_>,
        field_count: usize,
        answer: Answer,
        context: *mut c_void,
    ),
    /// Runs `work` while the calling thread belongs to these captures.
    pub in_captures: unsafe extern "C" fn(
        captures: *const u64,
        count: usize,
        work: unsafe extern "C" fn(context: *mut c_void),
        context: *mut c_void,
    ),
}

/// The event has not been taken. Its site must first send one through `emit`, with its keys.
pub const KEYS_NOT_KNOWN: u64 = u64::MAX;

/// Takes one of the [`notice`]s, and ignores any that it does not know.
pub type Listener = extern "C" fn(notice: u32);

/// Takes each part of an answer in turn.
pub type Answer = unsafe extern "C" fn(context: *mut c_void, field: &Field<'_>);

/// What the leader tells its followers.
pub mod notice {
    /// The recordings or their filters have changed.
    pub const CHANGED: u32 = 1;
    /// The same, where the follower must take no lock: in a new child, or in the middle of an event.
    pub const CHANGED_QUIETLY: u32 = 2;
    /// The leader is about to list the categories, and wants a `note_category` for any that are new.
    pub const LIST_CATEGORIES: u32 = 3;
    /// The calling thread is about to appear in a trace. It may have been given a name before there was
    /// a leader to tell.
    pub const NEW_THREAD: u32 = 4;
}

/// A follower's `Write`, as the value of the setting `writer`. The leader calls it on any one thread.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Writer {
    pub state: *mut c_void,
    /// Writes all the bytes, or flushes if there are none. A failure is answered as an error.
    pub write: unsafe extern "C" fn(
        state: *mut c_void,
        bytes: Text<'_>,
        answer: Answer,
        context: *mut c_void,
    ),
    pub free: unsafe extern "C" fn(state: *mut c_void),
}

/// Copies of any two versions meet in a process, so these numbers may never change.
#[test]
#[cfg(target_pointer_width = "64")]
fn the_first_versions_layout_stays() {
    use super::types::{Slice, Track};
    use std::mem::offset_of;
    macro_rules! offsets {
        ($type:ty: $($field:ident)+) => { vec![$(offset_of!($type, $field)),+] };
    }
    let functions = offsets!(Table:
        size wants narrow open close emit open_at close_at emit_values now running note_category
        count_dropped trigger label_thread thread_label keep_text panicked runtime join leave control
        in_captures
    );
    assert_eq!(functions, (0..23).map(|place| 8 * place).collect::<Vec<_>>());
    let event =
        offsets!(Event: kind flags site recipients now category name fields field_count slice);
    assert_eq!(event, [0, 4, 8, 16, 24, 32, 48, 64, 72, 80]);
    let sizes = [size_of::<Field>(), size_of::<Site>(), size_of::<Slice>(), size_of::<Track>()];
    assert_eq!(sizes, [40, 56, 32, 112]);
}
