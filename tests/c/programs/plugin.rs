//! A Rust library with a copy of `trackevent` of its own.

use std::sync::Mutex;
use trackevent::{Recording, scope};

static RECORDING: Mutex<Option<Recording>> = Mutex::new(None);

#[unsafe(no_mangle)]
extern "C" fn plugin_work(callback: extern "C" fn()) {
    scope!("in Rust");
    callback();
}

#[unsafe(no_mangle)]
extern "C" fn plugin_start() {
    *RECORDING.lock().unwrap() = Some(Recording::from_env().unwrap());
}

#[unsafe(no_mangle)]
extern "C" fn plugin_finish() {
    RECORDING.lock().unwrap().take().unwrap().finish().unwrap();
}
