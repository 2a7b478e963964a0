//! A thread's first event, at the very start or end of its life.

use crate::support::{program, reported, run};
use std::ffi::c_void;
use trackevent::*;

extern "C" fn destructor(_: *mut c_void) {
    scope!("in a key's destructor", text = %1);
    span!("span").end();
}

fn set_key() {
    let mut key = 0;
    // SAFETY: the key is valid for the write, and the value is never read.
    unsafe {
        libc::pthread_key_create(&mut key, Some(destructor));
        libc::pthread_setspecific(key, std::ptr::dangling());
    }
}

#[test]
fn the_first_event_can_come_from_a_key_destructor() {
    let program = program(|_| {
        let (trace, report) = reported(|_| {
            for name in ["short", "a name that Linux cuts short"] {
                std::thread::Builder::new()
                    .name(name.into())
                    .spawn(set_key)
                    .unwrap()
                    .join()
                    .unwrap();
            }
            std::thread::spawn(set_key).join().unwrap();
        });
        assert_eq!((trace.count("dur >= 0"), report.dropped_events()), (6, 0));
        assert_eq!(trace.threads_of("in a key''s destructor")[0], "short");
    });
    run(&mut program.with(""));
}
