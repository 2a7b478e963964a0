//! A library that records once when it is called, and asks for a signal handler.

use std::ffi::{CStr, c_char};

#[unsafe(no_mangle)]
pub unsafe extern "C" fn record(path: *const c_char) {
    let path = unsafe { CStr::from_ptr(path) }.to_str().unwrap();
    let recording = trackevent::Recording::builder().trigger_on_signal(libc::SIGUSR1).start(path).unwrap();
    trackevent::instant!("in the plugin");
    recording.finish().unwrap();
}
