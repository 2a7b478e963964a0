//! Has a follower's thread belong to captures, which the leader runs.

use super::table::Table;
use std::ffi::c_void;
use std::panic::{self, AssertUnwindSafe};

/// Runs `work` while the leader counts the calling thread to these captures.
pub fn during<T>(leader: &Table, captures: &[u64], work: impl FnOnce() -> T) -> T {
    unsafe extern "C" fn run(work: *mut c_void) {
        // SAFETY: the leader passes back the pointer from below, during the call.
        (unsafe { &mut *work.cast::<&mut dyn FnMut()>() })();
    }
    let (mut work, mut result) = (Some(work), None);
    // A panic must not unwind through the leader, which has another runtime.
    let mut work: &mut dyn FnMut() =
        &mut || result = work.take().map(|work| panic::catch_unwind(AssertUnwindSafe(work)));
    // SAFETY: `run` gets the pointer that it expects.
    unsafe { (leader.in_captures)(captures.as_ptr(), captures.len(), run, (&raw mut work).cast()) };
    result
        .expect("the leader runs the work")
        .unwrap_or_else(|payload| panic::resume_unwind(payload))
}
