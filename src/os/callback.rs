//! A global that holds a function, takes no lock and allocates nothing.

use std::marker::PhantomData;
use std::sync::atomic::{AtomicPtr, Ordering::SeqCst};

/// A type of function pointer.
///
/// # Safety
/// An `Option` of it must have the layout of a raw pointer, with null for `None`.
pub unsafe trait Function: Copy {}

// SAFETY: Rust promises this of every function pointer.
unsafe impl<A, R> Function for extern "C" fn(A) -> R {}
// SAFETY: as above.
unsafe impl<R> Function for fn() -> R {}

#[repr(transparent)]
pub struct Callback<F>(AtomicPtr<()>, PhantomData<F>);

impl<F: Function> Callback<F> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(std::ptr::null_mut()), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> Option<F> {
        // SAFETY: it is null, or has been an `F`.
        unsafe { std::mem::transmute_copy(&self.0.load(SeqCst)) }
    }

    pub fn set(&self, function: F) {
        self.0.store(address(function), SeqCst);
    }

    /// Returns whether it was.
    pub fn set_if_empty(&self, function: F) -> bool {
        self.0.compare_exchange(std::ptr::null_mut(), address(function), SeqCst, SeqCst).is_ok()
    }

    pub fn clear(&self) {
        self.0.store(std::ptr::null_mut(), SeqCst);
    }
}

fn address(function: impl Function) -> *mut () {
    // SAFETY: the two have one layout.
    unsafe { std::mem::transmute_copy(&function) }
}
