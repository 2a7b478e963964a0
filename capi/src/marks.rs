//! Triggers, the names of threads and the ids of flows.

use crate::boundary::{bytes, guarded};
use std::ffi::c_char;
use trackevent::__c::leader;
use trackevent::__c::types::Text;

/// It is safe in a signal handler, so it leaves the mending of the name to the recording's thread.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn trackevent_trigger(name: *const c_char) {
    // SAFETY: the program passes null or a string.
    guarded(|| (leader().trigger)(unsafe { Text::terminated(name) }));
}

#[unsafe(no_mangle)]
pub unsafe extern "C" fn trackevent_set_thread_name(name: *const c_char) {
    // SAFETY: the program passes null or a string.
    if let Some(name) = unsafe { bytes(name) } {
        guarded(|| trackevent::set_thread_name(String::from_utf8_lossy(name)));
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn trackevent_new_flow() -> u64 {
    guarded(|| trackevent::Flow::new().id())
}
