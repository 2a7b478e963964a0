//! A global that is made on first use, and that no thread ever waits for.
//!
//! A `OnceLock` makes other threads wait while one fills it. In a child that is forked at that moment,
//! they wait for ever. Here each thread that finds the cell empty makes a value, and the first to
//! finish wins.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Release};

/// It is meant for statics, and never frees its value.
#[derive(Debug)]
pub struct RaceCell<T: Send + Sync>(AtomicPtr<T>, PhantomData<T>);

impl<T: Send + Sync> RaceCell<T> {
    pub const fn new() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()), PhantomData)
    }

    #[inline(always)]
    pub fn get(&self) -> Option<&T> {
        // SAFETY: the address is null or that of a value which is never freed or changed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// For a value that is the same whichever thread gives it.
    pub fn set(&self, value: &'static T) {
        self.0.store(ptr::from_ref(value).cast_mut(), Release);
    }

    /// The first use allocates.
    #[inline(always)]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        self.get().unwrap_or_else(|| self.offer(make()))
    }

    #[cold]
    fn offer(&self, value: T) -> &T {
        let own = Box::into_raw(Box::new(value));
        let winner = match self.0.compare_exchange(ptr::null_mut(), own, AcqRel, Acquire) {
            Ok(_) => own,
            Err(other) => {
                // SAFETY: no other thread has seen this box.
                drop(unsafe { Box::from_raw(own) });
                other
            }
        };
        // SAFETY: as in `get`.
        unsafe { &*winner }
    }
}

#[test]
fn a_thread_that_is_stuck_while_it_makes_the_value_holds_up_no_other() {
    let cell = RaceCell::new();
    let (entered, released) = (std::sync::Barrier::new(2), std::sync::Barrier::new(2));
    std::thread::scope(|threads| {
        let stuck = threads.spawn(|| {
            *cell.get_or_init(|| {
                entered.wait();
                released.wait();
                "late"
            })
        });
        entered.wait();
        assert_eq!(*cell.get_or_init(|| "first"), "first");
        released.wait();
        assert_eq!(stuck.join().unwrap(), "first");
    });
}
