//! The guard that `scope!` leaves in its block.

use crate::recording::call::{Call, RECORDS};
use crate::recording::emit::{self, ScopedSlice, Site};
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
    slice: Option<ScopedSlice>,
    _not_send: PhantomData<*const ()>,
}

#[doc(hidden)]
impl Scope {
    #[inline(always)]
    pub const fn none() -> Self {
        Self { slice: None, _not_send: PhantomData }
    }

    #[inline(always)]
    pub fn at_site<const N: usize>(
        site: &'static Site,
        keys: &[Text<'_>; N],
        values: impl Values,
    ) -> Self {
        Self { slice: emit::scope_at_site(site, keys, values), _not_send: PhantomData }
    }

    #[inline(always)]
    pub fn new(call: &Call<'_>) -> Self {
        Self { slice: emit::scope(call), _not_send: PhantomData }
    }
}

// Without `Drop` in every build, a future that holds a compiled-out scope would stay `Send`.
impl Drop for Scope {
    #[inline(always)]
    fn drop(&mut self) {
        if RECORDS && let Some(slice) = self.slice {
            slice.end();
        }
    }
}
