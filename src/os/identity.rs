//! What tells this process from others, and what a program has said about its threads.

use std::cell::{Cell, RefCell};

/// A thread's name and rank, where the program has given them.
#[derive(Clone, Default)]
pub struct ThreadLabel {
    pub name: Option<String>,
    pub rank: Option<i32>,
}

thread_local! {
    static LABEL: RefCell<ThreadLabel> = RefCell::default();
    /// The first use of `LABEL` registers its destructor, which an exiting thread must not do.
    static HAS_LABEL: Cell<bool> = const { Cell::new(false) };
}

pub fn thread_label() -> ThreadLabel {
    let read = || LABEL.try_with(|label| Some(label.try_borrow().ok()?.clone())).ok()?;
    HAS_LABEL.get().then(read).flatten().unwrap_or_default()
}

/// Leaves the calling thread with none.
pub fn take_thread_label() -> Option<ThreadLabel> {
    HAS_LABEL.replace(false).then(|| LABEL.try_with(RefCell::take).ok())?
}

pub fn edit_thread_label(edit: impl FnOnce(&mut ThreadLabel)) {
    let mut label = thread_label();
    edit(&mut label);
    // The old label is freed outside the borrow, since an allocator may ask for the label.
    let _old = LABEL.try_with(|own| own.replace(label));
    HAS_LABEL.set(true);
}

/// A random number that is fixed for the life of this process. A pid is not enough: containers
/// share pids, and systems reuse them.
#[cfg(feature = "writer")]
pub fn process_identity() -> u64 {
    static IDENTITY: super::PerProcess<Option<u64>> = super::PerProcess::new();
    let fresh = super::random();
    IDENTITY.with(|identity| *identity.get_or_insert(fresh))
}
