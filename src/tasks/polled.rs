//! The task that the calling thread is polling.

use super::site::Name;
use super::wakes::Readiness;
use crate::recording::emit::LaneSlice;
use std::cell::Cell;
use std::mem::ManuallyDrop;

thread_local! {
    /// It is `None` between polls, and so needs no destructor.
    static POLLED: Cell<ManuallyDrop<Option<Polled>>> = const { Cell::new(ManuallyDrop::new(None)) };
}

/// The innermost poll of a thread.
#[derive(Clone, Debug)]
pub struct Polled {
    pub life: Option<LaneSlice>,
    pub name: Name,
    /// When the poll's slice began, or zero if it has none.
    pub began: u64,
    pub readiness: Readiness,
}

#[inline]
pub fn replace(new: Option<Polled>) -> Option<Polled> {
    ManuallyDrop::into_inner(POLLED.replace(ManuallyDrop::new(new)))
}

#[inline]
pub fn with<R>(read: impl FnOnce(&Polled) -> R) -> Option<R> {
    let polled = replace(None)?;
    let result = read(&polled);
    replace(Some(polled));
    Some(result)
}

/// For a span that was last entered at `last_entry`, and is entered again now. It has no waker of its
/// own, so it counts as ready for as long as the task around it was.
#[inline]
pub fn readiness_of_span(last_entry: u64) -> Readiness {
    let of_task = |task: &Polled| match last_entry < task.began {
        true => task.readiness,
        false if task.began > 0 => Readiness::NotWoken,
        false => Readiness::Unknown,
    };
    with(of_task).unwrap_or(Readiness::Unknown)
}
