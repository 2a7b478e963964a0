//! A waker that reports each wake-up, and then passes it on to the executor's own.
//!
//! Every traced future gets a relay of its own, also inside another. Otherwise all the futures of a
//! `join!` would seem ready whenever one of them was.
//!
//! The future keeps the relay's memory from one poll to the next, but must not keep the executor's
//! waker: some executors drop a task when its last waker goes, and a task that held its own would stay
//! for ever. So the executor's waker belongs to the relay's wakers, and goes with the last of them.
//! `Arc` and `Weak` can do that too, for an allocation and five more atomic operations a wake-up.
#![allow(unsafe_code)]

use super::wakes::{self, Wakes};
use crate::recording::emit;
use std::cell::UnsafeCell;
use std::mem::MaybeUninit;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::task::{RawWaker, RawWakerVTable, Waker};

/// What the future and each waker add to a relay's count. The relay is freed when that is zero.
const FUTURE: usize = 1;
const WAKER: usize = 2;

struct Relay {
    count: AtomicUsize,
    /// Is valid and does not change while the relay has wakers. While it has none, only the future can
    /// reach the relay, and may write this.
    executor: UnsafeCell<MaybeUninit<Waker>>,
    wakes: Arc<Wakes>,
}

/// A future's hold on its relay.
#[derive(Debug)]
pub struct OwnRelay(NonNull<Relay>);

// SAFETY: a relay holds a `Waker` and a `Wakes`, which any thread may use and drop.
unsafe impl Send for OwnRelay {}
// SAFETY: a shared reference gives no access to the relay.
unsafe impl Sync for OwnRelay {}

impl OwnRelay {
    /// The waker for a future's next poll. `own` is replaced only if the last one is still in use for
    /// something else, so `will_wake` holds whenever it would without a relay.
    #[inline]
    pub fn waker_for(own: &mut Option<Self>, executor: &Waker, wakes: &Arc<Wakes>) -> Waker {
        loop {
            match own.as_mut().and_then(|own| own.try_waker_for(executor, wakes)) {
                Some(waker) => return waker,
                None => *own = Some(Self::new(wakes)),
            }
        }
    }

    #[inline(never)]
    fn new(wakes: &Arc<Wakes>) -> Self {
        let executor = UnsafeCell::new(MaybeUninit::uninit());
        let relay = Relay { count: AtomicUsize::new(FUTURE), executor, wakes: wakes.clone() };
        // The memory is ours, and a muted thread's allocations do not count as the program's.
        Self(NonNull::from(Box::leak(emit::muted(|| Box::new(relay)))))
    }

    /// This never fails for a new relay.
    #[inline]
    fn try_waker_for(&mut self, executor: &Waker, wakes: &Arc<Wakes>) -> Option<Waker> {
        // SAFETY: `FUTURE` in the count keeps the relay alive.
        let relay = unsafe { self.0.as_ref() };
        if !Arc::ptr_eq(&relay.wakes, wakes) {
            return None;
        }
        let one_more = |count| (count != FUTURE).then(|| count + WAKER);
        let is_first = relay.count.fetch_update(Acquire, Acquire, one_more).is_err();
        if is_first {
            // SAFETY: the relay has no wakers, and the last has taken the earlier value away.
            unsafe { relay.executor.get().write(MaybeUninit::new(executor.clone())) };
            relay.count.store(FUTURE + WAKER, Relaxed);
        }
        let address = self.0.as_ptr().cast_const().cast();
        // SAFETY: this waker has just been counted, and keeps `executor` valid.
        let (waker, kept) = unsafe { (Waker::new(address, &FUNCTIONS), executor_of(address)) };
        // `will_wake` may be false even of a waker and its own clone.
        (is_first || kept.will_wake(executor)).then_some(waker)
    }
}

impl Drop for OwnRelay {
    fn drop(&mut self) {
        // SAFETY: `FUTURE` in the count keeps the relay alive up to here.
        if unsafe { self.0.as_ref() }.count.fetch_sub(FUTURE, AcqRel) == FUTURE {
            // SAFETY: it came from a box, and nothing else refers to it.
            drop(unsafe { Box::from_raw(self.0.as_ptr()) });
        }
    }
}

// Each function below must be given the address of a relay that counts the caller's waker.
static FUNCTIONS: RawWakerVTable = RawWakerVTable::new(clone, wake, wake_by_ref, release);

/// The reference must not be used once the caller's waker is no longer counted.
unsafe fn relay_at<'a>(address: *const ()) -> &'a Relay {
    // SAFETY: the caller's waker keeps the relay alive.
    unsafe { &*address.cast() }
}

unsafe fn executor_of<'a>(address: *const ()) -> &'a Waker {
    // SAFETY: the caller's waker keeps it valid and unchanged.
    unsafe { (*relay_at(address).executor.get()).assume_init_ref() }
}

unsafe fn clone(address: *const ()) -> RawWaker {
    // SAFETY: the caller has a waker.
    if unsafe { relay_at(address) }.count.fetch_add(WAKER, Relaxed) > usize::MAX / 2 {
        // As `Arc` does. Only wakers that are leaked without end get here.
        std::process::abort();
    }
    RawWaker::new(address, &FUNCTIONS)
}

unsafe fn wake_by_ref(address: *const ()) {
    // SAFETY: the caller has a waker, and keeps it.
    let (relay, executor) = unsafe { (relay_at(address), executor_of(address)) };
    wakes::pass_on(relay.wakes.report(), || executor.wake_by_ref());
}

unsafe fn wake(address: *const ()) {
    // SAFETY: the caller has a waker, which is given up only by the exchange or by `release`.
    let (relay, executor) = unsafe { (relay_at(address), copy_executor(address)) };
    let wake_up = relay.wakes.report();
    let was_last = relay.count.compare_exchange(FUTURE + WAKER, FUTURE, AcqRel, Relaxed).is_ok();
    // SAFETY: the last waker owns the copy. Any other is still counted.
    wakes::pass_on(wake_up, || unsafe {
        if was_last {
            executor.assume_init().wake();
        } else {
            executor_of(address).wake_by_ref();
            release(address);
        }
    });
}

unsafe fn release(address: *const ()) {
    // SAFETY: the caller has a waker up to the subtraction.
    let (relay, executor) = unsafe { (relay_at(address), copy_executor(address)) };
    let left = relay.count.fetch_sub(WAKER, AcqRel) - WAKER;
    if left == 0 {
        // SAFETY: it came from a box, and nothing else refers to it.
        drop(unsafe { Box::from_raw(address.cast::<Relay>().cast_mut()) });
    }
    if left < WAKER {
        // SAFETY: the last waker owns the copy.
        drop(unsafe { executor.assume_init() });
    }
}

/// A waker learns that it was the last only by leaving the count, and from then on the future may
/// overwrite the relay. So it first takes this copy, which it owns only if it turns out to be the last.
unsafe fn copy_executor(address: *const ()) -> MaybeUninit<Waker> {
    // SAFETY: the caller's waker keeps the value from changing.
    unsafe { relay_at(address).executor.get().read() }
}
