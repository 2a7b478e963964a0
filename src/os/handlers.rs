//! Signal handlers, for a program that has asked for them.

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

/// `handler` must do only what is safe in one.
pub fn install(signal: c_int, handler: Handler) -> io::Result<()> {
    let mut action = Action::of(signal).0;
    (action.sa_sigaction, action.sa_flags) =
        (handler as usize, libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK);
    // SAFETY: the pointer is to a live action, whose handler has the type that its flags say.
    match unsafe { libc::sigaction(signal, &action, std::ptr::null_mut()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Does what the signal does by default, on any thread and in a handler.
pub fn die_of(signal: c_int) {
    // SAFETY: any bytes are a set, and each call gets a live one.
    unsafe {
        let mut set = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        libc::sigaddset(&mut set, signal);
        libc::signal(signal, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, std::ptr::null_mut());
        libc::raise(signal);
        // The first process of a container is still alive here, and its recordings have ended.
        libc::_exit(128 + signal);
    }
}
