//! The guard that `scope!` leaves in its block.

use crate::recording::call::Call;
use crate::recording::engine;
use crate::recording::site::{RECORDS, Site};
use crate::vocabulary::annotation::Values;
use crate::vocabulary::text::Text;
use std::marker::PhantomData;

/// The hidden guard with which [`scope!`](crate::scope) ends its slice.
///
/// It is not `Send`, even when compiled out, so a multi-threaded executor refuses a future that
/// holds one across an `.await`. To catch the rest, name it in `clippy.toml`:
///
/// ```toml
/// await-holding-invalid-types = ["trackevent::Scope"]
/// ```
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
    pub fn at_site<const N: usize>(site: &Site, keys: &[Text<'_>; N], values: impl Values) -> Self {
        Self { opened: engine::scope_at_site(site, keys, values), track: 0, _not_send: PhantomData }
    }

    #[inline(always)]
    pub fn new(call: &Call<'_>) -> Self {
        let (opened, track) = engine::scope(call);
        Self { opened, track, _not_send: PhantomData }
    }
}

// Without `Drop` in every build, a future that holds a compiled-out scope would stay `Send`.
impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if RECORDS && self.opened != 0 {
            engine::end_scope(self.opened, self.track);
        }
    }
}
