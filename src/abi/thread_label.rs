//! Asks the leader what the calling thread is called. Any copy may have named it.

use super::leader;
use super::types::Field;
use crate::os::identity::ThreadLabel;
use std::ffi::c_void;

pub fn of_leader() -> ThreadLabel {
    unsafe extern "C" fn take(label: *mut c_void, field: &Field<'_>) {
        // SAFETY: the leader passes back the pointer from below, during the call.
        let label = unsafe { &mut *label.cast::<ThreadLabel>() };
        match field.key.bytes() {
            Some(b"name") => label.name = field.value.text().lossy().map(Into::into),
            Some(b"rank") => label.rank = Some(field.value.bits as i32),
            _ => {}
        }
    }
    let mut label = ThreadLabel::default();
    if let Some(leader) = leader::followed() {
        // SAFETY: `take` gets the pointer that it expects.
        unsafe { (leader.thread_label)(take, (&raw mut label).cast()) };
    }
    label
}
