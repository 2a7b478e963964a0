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

/// Where another copy of the library records, that copy has the labels, and this asks it.
pub static LABEL_OF_LEADER: super::Callback<fn() -> ThreadLabel> = super::Callback::new();

pub fn thread_label() -> ThreadLabel {
    if let Some(ask) = LABEL_OF_LEADER.get() {
        return ask();
    }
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

/// A number that is fixed for the life of this process, and that no other has. A pid is not enough:
/// containers share pids, and systems reuse them.
///
/// Copies of the library that cannot find each other write a trace each. They get the same number where
/// the system allows, and so their slices are on the same tracks once the traces are joined.
#[cfg(feature = "writer")]
pub fn process_identity() -> u64 {
    static IDENTITY: super::PerProcess<Option<u64>> = super::PerProcess::new();
    let fresh = of_all_copies().unwrap_or_else(super::random);
    IDENTITY.with(|identity| *identity.get_or_insert(fresh))
}

/// An `exec` keeps the pid and the start, hence the name.
#[cfg(all(feature = "writer", any(windows, target_os = "macos")))]
fn of_all_copies() -> Option<u64> {
    let (start, name) = (super::system::process_start()?, super::process_name());
    // This is FNV-1a, since the standard hasher may differ from one compiler to the next.
    let bytes = [&start.to_le_bytes()[..], &super::process_id().to_le_bytes(), name.as_bytes()];
    let add = |hash: u64, &byte: &u8| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01B3);
    Some(bytes.concat().iter().fold(0xCBF2_9CE4_8422_2325, add))
}

/// Linux has one copy record for all.
#[cfg(all(feature = "writer", not(any(windows, target_os = "macos"))))]
fn of_all_copies() -> Option<u64> {
    None
}
