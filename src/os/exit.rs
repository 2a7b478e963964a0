//! Runs code when the process or a thread ends.

use std::cell::Cell;

/// Has `handler` run when `main` returns or `exit` is called.
pub fn at_process_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    atexit(handler);
}

struct ThreadExit(Cell<Option<fn()>>);

impl Drop for ThreadExit {
    fn drop(&mut self) {
        if let Some(handler) = self.0.get() {
            handler();
        }
    }
}

thread_local!(static THREAD_EXIT: ThreadExit = const { ThreadExit(Cell::new(None)) });

/// Has `handler` run when the calling thread ends, and returns false if it is too late for that.
/// Every caller must give the same handler.
#[cfg(not(unix))]
pub fn at_thread_exit(handler: fn()) -> bool {
    THREAD_EXIT.try_with(|exit| exit.0.set(Some(handler))).is_ok()
}

/// Has `handler` run when the calling thread ends, and returns false if it is too late for that.
/// Every caller must give the same handler.
///
/// A pthread key's destructor runs after those of Rust's thread-locals, which may still trace, and
/// it runs again if it is set again.
#[cfg(unix)]
pub fn at_thread_exit(handler: fn()) -> bool {
    use std::ffi::c_void;
    use std::sync::atomic::{AtomicU64, Ordering};

    extern "C" fn run(handler: *mut c_void) {
        // SAFETY: the key only ever holds a `fn()`.
        unsafe { std::mem::transmute::<*mut c_void, fn()>(handler)() }
    }
    const NO_KEY: u64 = u64::MAX;
    static KEY: AtomicU64 = AtomicU64::new(NO_KEY);

    if KEY.load(Ordering::Acquire) == NO_KEY {
        let mut key = 0;
        // SAFETY: `key` is valid for the write. Threads that race here only waste a key.
        if unsafe { libc::pthread_key_create(&mut key, Some(run)) } != 0 {
            return false;
        }
        KEY.store(key as u64, Ordering::Release);
    }
    // A thread-local with a destructor keeps `dlclose` from unmapping `run` while this thread lives.
    let _ = THREAD_EXIT.try_with(|_| ());
    let key = KEY.load(Ordering::Acquire) as libc::pthread_key_t;
    // SAFETY: the key was created above, and is never deleted.
    unsafe { libc::pthread_setspecific(key, handler as *const c_void) == 0 }
}
