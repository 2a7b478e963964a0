//! Keeps a panic from reaching a caller that is C, or that has another Rust runtime.

use std::panic::{AssertUnwindSafe, catch_unwind};

/// After a panic, which its hook has reported, this returns the default: for the table, that is "nothing".
#[inline(always)]
pub fn contained<R: Default>(work: impl FnOnce() -> R) -> R {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_default()
}
