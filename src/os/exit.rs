//! Runs code when the process or a thread ends.

use std::cell::Cell;
use std::mem::ManuallyDrop;

/// Has `handler` run when `main` returns or `exit` is called.
pub fn at_process_exit(handler: extern "C" fn()) {
    unsafe extern "C" {
        safe fn atexit(handler: extern "C" fn()) -> std::ffi::c_int;
    }
    // WebAssembly may have no C library, and never has a recording to finish.
    if cfg!(not(target_family = "wasm")) {
        atexit(handler);
    }
}

/// At least as many as we have thread-locals to free.
const MAX_THREAD_HANDLERS: usize = 8;

type Handlers = [Cell<Option<fn()>>; MAX_THREAD_HANDLERS];

/// Runs the thread's handlers when it is dropped. It serves where keys do not.
struct RunsHandlers;

impl Drop for RunsHandlers {
    fn drop(&mut self) {
        run_thread_handlers();
    }
}

thread_local! {
    static HANDLERS: Handlers =
        const { [const { Cell::new(None) }; MAX_THREAD_HANDLERS] };
    static RUNS_HANDLERS: RunsHandlers = const { RunsHandlers };
}

fn run_thread_handlers() {
    HANDLERS.with(|handlers| handlers.iter().filter_map(Cell::take).for_each(|handler| handler()));
}

/// Has `handler` run once when the calling thread ends, and returns false if it is too late for that.
///
/// Our thread-locals use this and have no destructors. So they work in the destructors of others, and
/// `exit` frees nothing of ours, which could hang a signal handler that calls it.
fn at_thread_exit(handler: fn()) -> bool {
    super::stay_loaded();
    #[cfg(windows)]
    super::exit_process::include_this_thread();
    let is_armed = match keys::ARE_USED {
        true => keys::arm(run_thread_handlers),
        // A signal handler's `exit` would crash in the list of destructors while it is half changed.
        false => super::signals::without_signals(|| RUNS_HANDLERS.try_with(|_| ()).is_ok()),
    };
    let add = |handlers: &Handlers| {
        handlers.iter().find(|place| place.get().is_none()).map(|place| place.set(Some(handler)))
    };
    is_armed && HANDLERS.with(add).is_some()
}

/// The contents of a thread-local, to be freed when the thread ends.
pub struct FreedAtExit<T> {
    value: ManuallyDrop<T>,
    is_armed: Cell<bool>,
}

impl<T> FreedAtExit<T> {
    pub const fn new(value: T) -> Self {
        Self { value: ManuallyDrop::new(value), is_armed: Cell::new(false) }
    }

    /// Call this before the value takes any memory. If it returns false, it must take none. `free`
    /// empties the value that it gets from [`disarm`](Self::disarm).
    #[inline(always)]
    pub fn arm(&self, free: fn()) -> bool {
        if !self.is_armed.get() {
            self.is_armed.set(at_thread_exit(free));
        }
        self.is_armed.get()
    }

    #[inline(always)]
    pub fn is_armed(&self) -> bool {
        self.is_armed.get()
    }

    pub fn disarm(&self) -> &T {
        self.is_armed.set(false);
        &self.value
    }
}

/// There Rust frees each thread-local itself, and may do so before the handler that would empty it.
#[cfg(all(windows, target_env = "gnu"))]
impl<T> Drop for FreedAtExit<T> {
    fn drop(&mut self) {
        // SAFETY: the value is not used again.
        unsafe { ManuallyDrop::drop(&mut self.value) };
    }
}

impl<T> std::ops::Deref for FreedAtExit<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.value
    }
}

/// A pthread key's destructor runs after those of Rust's thread-locals, which may still trace, and it
/// runs again if it is set again. On Apple's systems it is too late: thread-locals are gone by then.
#[cfg(all(unix, not(target_vendor = "apple")))]
mod keys {
    use std::ffi::c_void;
    use std::sync::atomic::{AtomicU64, Ordering};

    pub const ARE_USED: bool = true;

    pub fn arm(handler: fn()) -> bool {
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
        let key = KEY.load(Ordering::Acquire) as libc::pthread_key_t;
        // SAFETY: the key was created above, and is never deleted.
        unsafe { libc::pthread_setspecific(key, handler as *const c_void) == 0 }
    }
}

#[cfg(not(all(unix, not(target_vendor = "apple"))))]
mod keys {
    pub const ARE_USED: bool = false;

    pub fn arm(_handler: fn()) -> bool {
        false
    }
}
