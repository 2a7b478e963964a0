//! What a C caller relies on in every call: nothing unwinds, and `errno` stays as it was.

use std::ffi::{CStr, c_char};
use std::panic::{AssertUnwindSafe, catch_unwind};

/// After a panic, which its hook has reported, this returns the default.
#[inline(always)]
pub fn guarded<R: Default>(work: impl FnOnce() -> R) -> R {
    trackevent::__c::keeping_errno(|| catch_unwind(AssertUnwindSafe(work)).unwrap_or_default())
}

/// # Safety
/// `text` must be null, or a C string that lives for `'a`.
pub unsafe fn bytes<'a>(text: *const c_char) -> Option<&'a [u8]> {
    // SAFETY: the caller vouches for it.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_bytes())
}
