//! A list of values that live for ever, which takes no lock and allocates nothing.

use std::fmt;
use std::ptr;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

/// A value that has a place for the list's link. It can be in one list, once.
pub trait Linked: Sync + Sized + 'static {
    fn link(&self) -> &Link<Self>;
}

/// Null, or the address of a `&'static T`.
pub struct Link<T>(AtomicPtr<T>);

impl<T: Linked> Link<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }

    #[inline(always)]
    fn get(&self) -> Option<&'static T> {
        // SAFETY: only `push` stores an address, and that comes from a `&'static T`.
        unsafe { self.0.load(SeqCst).as_ref() }
    }
}

impl<T> fmt::Debug for Link<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

pub struct StaticList<T>(Link<T>);

impl<T: Linked> StaticList<T> {
    pub const fn new() -> Self {
        Self(Link::new())
    }

    pub fn push(&self, value: &'static T) {
        let _ = self.0.0.fetch_update(SeqCst, SeqCst, |first| {
            value.link().0.store(first, SeqCst);
            Some(ptr::from_ref(value).cast_mut())
        });
    }

    /// Newest first.
    pub fn iter(&self) -> impl Iterator<Item = &'static T> + use<T> {
        std::iter::successors(self.0.get(), |value| value.link().get())
    }

    /// As `iter().find(..)`, which would load the link of the value that it finds.
    #[inline(always)]
    pub fn find(&self, is_wanted: impl Fn(&T) -> bool) -> Option<&'static T> {
        let mut value = self.0.get()?;
        while !is_wanted(value) {
            value = value.link().get()?;
        }
        Some(value)
    }
}
