//! A waker that reports each wake-up, and then passes it on to the executor's own.
//!
//! Every traced future gets a relay of its own, also inside another. Otherwise all the futures of a
//! `join!` would seem ready whenever one of them was.

use super::wakes::Wakes;
use crate::recording::emit;
use std::sync::{Arc, Weak};
use std::task::{Wake, Waker};

#[derive(Debug)]
struct Relay {
    executor: Waker,
    wakes: Arc<Wakes>,
}

impl Wake for Relay {
    fn wake(self: Arc<Self>) {
        match Arc::try_unwrap(self) {
            Ok(Self { executor, wakes }) => wakes.report(|| executor.wake()),
            Err(shared) => shared.wake_by_ref(),
        }
    }

    fn wake_by_ref(self: &Arc<Self>) {
        self.wakes.report(|| self.executor.wake_by_ref());
    }
}

/// The relay of a future's last poll, for as long as anything waits with it.
///
/// The future must not keep it alive. Some executors drop a task when its last waker goes, and a task
/// that held its own waker would stay for ever.
#[derive(Debug, Default)]
pub struct LastRelay(Weak<Relay>);

impl LastRelay {
    /// The waker for the next poll. It is the same as before where it can be, so that `will_wake` holds.
    #[inline]
    pub fn waker_for(&mut self, executor: &Waker, wakes: &Arc<Wakes>) -> Waker {
        if let Some(relay) = self.0.upgrade().filter(|relay| relay.executor.will_wake(executor)) {
            return relay.into();
        }
        let relay = Relay { executor: executor.clone(), wakes: wakes.clone() };
        // The memory is ours, and a muted thread's allocations do not count as the program's.
        let relay = emit::muted(|| Arc::new(relay));
        self.0 = Arc::downgrade(&relay);
        relay.into()
    }
}
