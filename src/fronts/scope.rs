//! The guard that `scope!` leaves in its block.

use crate::recording::call::Call;
use crate::recording::engine;
use crate::recording::site::{RECORDS, Site};
use std::marker::PhantomData;

/// Ends its slice when dropped. It is not `Send`, and even where it does nothing it implements
/// `Drop`, so that a future which holds one across an `.await` is refused in every build.
#[derive(Debug)]
pub struct Scope {
    /// Zero if nothing was recorded.
    opened: u64,
    track: u64,
    _not_send: PhantomData<*const ()>,
}

#[doc(hidden)]
impl Scope {
    #[inline(always)]
    pub const fn none() -> Self {
        Self { opened: 0, track: 0, _not_send: PhantomData }
    }

    #[inline(always)]
    pub fn at_site(site: &'static Site) -> Self {
        Self { opened: engine::scope_at_site(site), track: 0, _not_send: PhantomData }
    }

    #[inline(always)]
    pub fn new(call: &Call<'_>) -> Self {
        let (opened, track) = engine::scope(call);
        Self { opened, track, _not_send: PhantomData }
    }
}

impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if RECORDS && self.opened != 0 {
            engine::end_scope(self.opened, self.track);
        }
    }
}
