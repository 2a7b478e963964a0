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
    label_thread(Some(name.into()), None);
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
    label_thread(None, Some(rank));
}

/// Changes the parts that are given.
pub fn label_thread(name: Option<String>, rank: Option<i32>) {
    #[cfg(feature = "record")]
    match crate::abi::leader::followed() {
        Some(leader) => return (leader.label_thread)(name.as_deref().into(), rank.as_ref()),
        // An older label that another copy still has must not replace this one later.
        None => crate::abi::followers::tell(crate::abi::table::notice::NEW_THREAD),
    }
    let is_renamed = name.is_some();
    edit_thread_label(|label| {
        label.name = name.or(label.name.take());
        label.rank = rank.or(label.rank);
    });
    if is_renamed {
        emit::describe_thread();
    }
}
