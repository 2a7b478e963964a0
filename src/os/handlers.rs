//! Signal handlers: what a signal does now, and changing that.

use libc::{c_int, c_void, siginfo_t};
use std::io;

pub type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// What a signal does.
#[derive(Clone, Copy)]
pub struct Action(libc::sigaction);

impl Action {
    pub fn of(signal: c_int) -> Self {
        // SAFETY: any bytes are an action, and the pointer is to a live one.
        unsafe {
            let mut action = std::mem::zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            Self(action)
        }
    }

    pub fn is_default(&self) -> bool {
        self.0.sa_sigaction == libc::SIG_DFL
    }

    pub fn is(&self, handler: Handler) -> bool {
        self.0.sa_sigaction == handler as usize
    }

    pub fn has_handler(&self) -> bool {
        ![libc::SIG_DFL, libc::SIG_IGN].contains(&self.0.sa_sigaction)
    }

    pub fn has_same_handler(&self, other: &Self) -> bool {
        self.0.sa_sigaction == other.0.sa_sigaction
    }

    /// With the same mask and flags, so that the program's calls are interrupted as they were.
    pub fn with_handler(mut self, handler: Handler) -> Self {
        self.0.sa_sigaction = handler as usize;
        self.0.sa_flags |= libc::SA_SIGINFO;
        self
    }

    pub fn set(&self, signal: c_int) -> io::Result<()> {
        // SAFETY: the pointer is to a live action, whose handler has the type that its flags say.
        match unsafe { libc::sigaction(signal, &self.0, std::ptr::null_mut()) } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Calls its handler, if it has one, with what ours was given.
    pub fn pass_on(&self, signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        // SAFETY: the flag says which type the program's handler has.
        unsafe {
            match self.0.sa_sigaction {
                libc::SIG_DFL | libc::SIG_IGN => {}
                address if self.0.sa_flags & libc::SA_SIGINFO != 0 => {
                    std::mem::transmute::<usize, Handler>(address)(signal, info, context)
                }
                address => std::mem::transmute::<usize, extern "C" fn(c_int)>(address)(signal),
            }
        }
    }
}

/// `handler` must do only what is safe in one. While it runs, its thread takes none of the `blocked` signals:
/// a thread's stack for signals may have room for only one.
pub fn install(signal: c_int, handler: Handler, blocked: &[c_int]) -> io::Result<()> {
    let mut action = Action::of(signal).0;
    action.sa_sigaction = handler as usize;
    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
    for &other in blocked {
        // SAFETY: the set is live.
        unsafe { libc::sigaddset(&mut action.sa_mask, other) };
    }
    Action(action).set(signal)
}

/// For a handler's work, if the code that it has interrupted goes on afterwards.
pub fn keeping_errno(work: impl FnOnce()) {
    unsafe extern "C" {
        #[cfg_attr(
            any(target_os = "linux", target_os = "emscripten", target_os = "dragonfly"),
            link_name = "__errno_location"
        )]
        #[cfg_attr(any(target_vendor = "apple", target_os = "freebsd"), link_name = "__error")]
        #[cfg_attr(any(target_os = "illumos", target_os = "solaris"), link_name = "___errno")]
        safe fn __errno() -> *mut c_int;
    }
    // SAFETY: the pointer is to this thread's own variable.
    let before = unsafe { *__errno() };
    work();
    // SAFETY: as above.
    unsafe { *__errno() = before };
}

pub fn restore_default(signal: c_int) {
    // SAFETY: the default action needs no handler.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}

fn unblock(signal: c_int) {
    // SAFETY: any bytes are a set, and each call gets a live one.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
    }
}

/// Discards the signal if it is pending, and lets the next one do what it does by default, even on this thread.
pub fn let_next_one_kill(signal: c_int) {
    // SAFETY: ignoring a signal needs no handler.
    unsafe { libc::signal(signal, libc::SIG_IGN) };
    restore_default(signal);
    unblock(signal);
}

/// Does what the signal does by default, on any thread and in a handler. It returns only in the first
/// process of a container, which no such signal kills.
pub fn die_of(signal: c_int) {
    // Another thread may be ignoring the signal for a moment, in `let_next_one_kill`.
    for _ in 0..100 {
        restore_default(signal);
        unblock(signal);
        // SAFETY: the call takes any number.
        unsafe { libc::raise(signal) };
        std::thread::yield_now();
    }
}

/// `None` unless the process has CPython in it. Otherwise, whether that has been started.
pub fn has_python() -> Option<bool> {
    // SAFETY: the name ends in a zero. CPython's function of that name has this type, and any thread may
    // call it at any time.
    unsafe {
        let address = libc::dlsym(libc::RTLD_DEFAULT, c"Py_IsInitialized".as_ptr());
        if address.is_null() {
            // The failure would otherwise be left for the program's next `dlerror`.
            libc::dlerror();
            return None;
        }
        Some(std::mem::transmute::<*mut c_void, extern "C" fn() -> c_int>(address)() != 0)
    }
}
