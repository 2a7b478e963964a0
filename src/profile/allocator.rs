//! The allocator that a profile of allocations needs.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
#[cfg(has_profiler)]
use {
    super::allocations,
    super::heap::queue::Allocation,
    crate::os::stack::{self, Position},
    crate::recording::emit,
};

/// Wraps any global allocator, so that [`Profile::allocations`](crate::Profile::allocations) can work.
///
/// This needs the `profile` feature.
///
/// It adds a nanosecond or two to each call. Where that profile cannot work, it adds nothing.
///
/// ```
/// use std::alloc::System;
///
/// #[global_allocator]
/// static ALLOCATOR: trackevent::Allocator<System> = trackevent::Allocator::new(System);
/// # fn main() {}
/// ```
#[derive(Debug, Default)]
pub struct Allocator<A>(A);

impl<A> Allocator<A> {
    /// `inner` does all the allocating.
    pub const fn new(inner: A) -> Self {
        Self(inner)
    }
}

#[cfg(has_profiler)]
#[inline(always)]
fn allocated(memory: *mut u8, bytes: usize) -> *mut u8 {
    #[inline(never)]
    fn after_limit(position: &Position, allocation: Allocation) {
        emit::muted(|| allocations::after_limit(position, allocation));
    }
    if memory.is_null() {
        return memory;
    }
    if emit::is_muted() {
        allocations::count_own_allocation(bytes);
    } else if allocations::count_allocation(bytes) {
        stack::at_this_call(Allocation { address: memory.addr(), bytes }, after_limit);
    }
    memory
}

#[cfg(not(has_profiler))]
fn allocated(memory: *mut u8, _bytes: usize) -> *mut u8 {
    memory
}

#[cfg(not(has_profiler))]
mod allocations {
    pub fn forget_address(_: usize) {}
    pub fn count_free(_: usize) {}
}

// SAFETY: each call goes to the inner allocator as it came, and its result comes back as it was.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Allocator<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        allocated(unsafe { self.0.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        allocated(unsafe { self.0.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        allocations::forget_address(memory.addr());
        allocations::count_free(layout.size());
        // SAFETY: as above.
        unsafe { self.0.dealloc(memory, layout) }
    }

    /// This counts as a free, and an allocation of the new size.
    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        allocations::forget_address(memory.addr());
        // SAFETY: as above.
        let moved = unsafe { self.0.realloc(memory, layout, bytes) };
        if !moved.is_null() {
            allocations::count_free(layout.size());
        }
        allocated(moved, bytes)
    }
}
