//! How the calling thread shows in a trace.

use crate::os::identity::edit_thread_label;
use crate::recording::emit;

/// Names the calling thread, in the recordings that run and in those that start later. The last name
/// that a thread gets is the one that Perfetto shows. The system's name for it does not change.
///
/// ```
/// trackevent::set_thread_name("ui");
/// ```
pub fn set_thread_name(name: impl Into<String>) {
    edit_thread_label(|label| label.name = Some(name.into()));
    emit::describe_thread();
}

/// Sets the calling thread's place among the threads of its process, lowest first. Others count as 0.
///
/// Call it before the thread's first event, since Perfetto keeps the first rank that it reads. It
/// sorts by rank from v57 on.
///
/// ```
/// trackevent::set_thread_rank(-1); // Above the workers.
/// ```
pub fn set_thread_rank(rank: i32) {
    edit_thread_label(|label| label.rank = Some(rank));
}
