//! The captures that the calling thread belongs to.
//!
//! A capture is a recording of some threads alone. Any number of them share one slot, so an event
//! finds its own by asking its thread.

use std::cell::Cell;
use std::mem::ManuallyDrop;
use std::sync::Arc;

/// Some captures, each by the number of the epoch in which it started.
#[derive(Clone, Debug, Default)]
pub struct Membership(Option<Arc<[u64]>>);

thread_local! {
    /// Empty outside [`Membership::during`], and so in no need of a destructor.
    static OWN: Cell<ManuallyDrop<Membership>> = const { Cell::new(ManuallyDrop::new(Membership(None))) };
}

fn replace(new: Membership) -> Membership {
    ManuallyDrop::into_inner(OWN.replace(ManuallyDrop::new(new)))
}

impl Membership {
    pub fn of(captures: &[u64]) -> Self {
        Self(Some(captures.into()))
    }

    #[inline(never)]
    pub fn current() -> Self {
        let own = replace(Self::default());
        replace(own.clone());
        own
    }

    pub fn has(&self, capture: u64) -> bool {
        self.0.as_ref().is_some_and(|all| all.contains(&capture))
    }

    /// The calling thread belongs to these captures too, until `work` returns or panics.
    pub fn during<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore(Membership);
        impl Drop for Restore {
            fn drop(&mut self) {
                replace(std::mem::take(&mut self.0));
            }
        }
        let both = [&Self::current(), self].map(|it| it.0.as_deref().unwrap_or_default().to_vec());
        let _restore = Restore(replace(Self(Some(both.concat().into()))));
        #[cfg(feature = "record")]
        if let Some(leader) = crate::abi::leader::followed() {
            return crate::abi::captures::during(leader, &both[1], work);
        }
        work()
    }
}
