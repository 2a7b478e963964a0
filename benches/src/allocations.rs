//! Counts the allocations of each thread, and lets a case put trackevent's allocator in the way.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub fn count() -> u64 {
    ALLOCATIONS.get()
}

/// From now on, the process allocates as one with `trackevent::Allocator` does.
pub fn wrap() {
    IS_WRAPPED.store(true, Relaxed);
}

thread_local!(static ALLOCATIONS: Cell<u64> = const { Cell::new(0) });
static IS_WRAPPED: AtomicBool = AtomicBool::new(false);
static WRAPPED: trackevent::Allocator<System> = trackevent::Allocator::new(System);

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

macro_rules! forward {
    ($($method:ident($($name:ident: $type:ty),+) -> $result:ty, counts $count:literal;)+) => {$(
        unsafe fn $method(&self, $($name: $type),+) -> $result {
            ALLOCATIONS.set(ALLOCATIONS.get() + $count);
            unsafe { if IS_WRAPPED.load(Relaxed) { WRAPPED.$method($($name),+) } else { System.$method($($name),+) } }
        }
    )+};
}

// SAFETY: every call reaches the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    forward! {
        alloc(layout: Layout) -> *mut u8, counts 1;
        alloc_zeroed(layout: Layout) -> *mut u8, counts 1;
        realloc(memory: *mut u8, layout: Layout, size: usize) -> *mut u8, counts 1;
        dealloc(memory: *mut u8, layout: Layout) -> (), counts 0;
    }
}
