//! The task that the calling thread is polling.

use super::site::Name;
use super::wakes::Readiness;
use crate::os;
use crate::recording::emit::LaneSlice;
use std::cell::RefCell;
use std::mem::ManuallyDrop;

thread_local! {
    /// It is `None` between polls, and so needs no destructor.
    static POLLED: ManuallyDrop<RefCell<Option<Polled>>> = const { ManuallyDrop::new(RefCell::new(None)) };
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

/// Makes a new poll the innermost, and moves any that it runs inside to `outer`. Most run inside none, and
/// the new one is built in its place, so that nothing need be copied.
#[inline(always)]
pub fn enter(outer: &mut Option<Polled>, new: impl FnOnce() -> Polled) {
    change(|innermost| {
        if innermost.is_some() {
            *outer = innermost.take();
        }
        *innermost = Some(new());
    });
}

/// Undoes [`enter`].
#[inline(always)]
pub fn leave(outer: &mut Option<Polled>) {
    change(|innermost| match outer {
        None => *innermost = None,
        Some(_) => *innermost = outer.take(),
    });
}

/// Dropping a name can call the allocator, which may emit events in turn. Those see no poll.
#[inline(always)]
fn change(work: impl FnOnce(&mut Option<Polled>)) {
    os::with_local(&POLLED, |polled| _ = polled.try_borrow_mut().map(|mut it| work(&mut it)));
}

#[inline]
pub fn with<R>(read: impl FnOnce(&Polled) -> R) -> Option<R> {
    POLLED.with(|polled| polled.try_borrow().ok()?.as_ref().map(read))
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
