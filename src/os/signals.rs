//! Keeps the host's signals away from our threads, and our signals away from the host.

use std::io;

/// Starts a thread that takes no signals, so that one which the program blocks stays pending for it.
#[cfg(feature = "record")]
pub fn spawn_without_signals(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    // The new thread inherits this mask, so there is no moment at which it could take one.
    without_signals(|| std::thread::Builder::new().name(name.to_owned()).spawn(work).map(drop))
}

/// Signals that come meanwhile wait until `work` is done.
#[cfg(feature = "record")]
pub fn without_signals<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(unix)]
    let _blocked = unix::Blocked::all_but_faults();
    work()
}

/// For writes on one of the program's threads. A closed pipe or a limit on file size is then only an
/// error, where its signal would kill the program.
pub fn without_write_signals<T>(write: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    #[cfg(unix)]
    let _blocked = unix::Blocked::of_writes();
    let written = write();
    #[cfg(unix)]
    if let Err(error) = &written {
        _blocked.take_signal_of(error);
    }
    written
}

/// Whether the signal is ignored, as `nohup` and a shell's `&` arrange for the programs that they start.
#[cfg(all(unix, feature = "cli"))]
pub fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: any bytes are an action, and the pointer is to a live one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(unix)]
mod unix {
    use libc::{c_int, sigset_t};
    use std::io;

    /// Has the calling thread's mask from before, and puts it back.
    pub struct Blocked(sigset_t);

    fn set_of(signals: &[c_int]) -> sigset_t {
        // SAFETY: any bytes are a `sigset_t`, and each call gets a live one.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sigemptyset(&mut set);
            signals.iter().for_each(|&signal| _ = libc::sigaddset(&mut set, signal));
            set
        }
    }

    fn contains(set: &sigset_t, signal: c_int) -> bool {
        // SAFETY: the set is live.
        unsafe { libc::sigismember(set, signal) == 1 }
    }

    impl Blocked {
        fn new(set: &sigset_t) -> Self {
            let mut before = set_of(&[]);
            // SAFETY: both sets are live.
            unsafe { libc::pthread_sigmask(libc::SIG_BLOCK, set, &mut before) };
            Self(before)
        }

        /// A fault in a thread that blocks its signal would bypass the program's crash handler.
        #[cfg(feature = "record")]
        pub fn all_but_faults() -> Self {
            use libc::{SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
            let mut set = set_of(&[]);
            // SAFETY: the set is live.
            unsafe {
                libc::sigfillset(&mut set);
                for fault in [SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP] {
                    libc::sigdelset(&mut set, fault);
                }
            }
            Self::new(&set)
        }

        pub fn of_writes() -> Self {
            Self::new(&set_of(&[libc::SIGPIPE, libc::SIGXFSZ]))
        }

        /// Takes the signal that came with a failed write, before it is unblocked.
        pub fn take_signal_of(&self, error: &io::Error) {
            let signal = match error.kind() {
                io::ErrorKind::BrokenPipe => libc::SIGPIPE,
                io::ErrorKind::FileTooLarge => libc::SIGXFSZ,
                _ => return,
            };
            let mut pending = set_of(&[]);
            // SAFETY: the sets are live. The signal is pending, so the wait returns at once.
            unsafe {
                libc::sigpending(&mut pending);
                if contains(&pending, signal) && !contains(&self.0, signal) {
                    libc::sigwait(&set_of(&[signal]), &mut 0);
                }
            }
        }
    }

    impl Drop for Blocked {
        fn drop(&mut self) {
            // SAFETY: the set is live.
            unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, std::ptr::null_mut()) };
        }
    }
}
