//! Standard error, for where the program may be panicking or exiting.

use std::fmt;
use std::io::Write;

/// Unlike `eprint!`, this cannot panic. On Unix it takes no lock either, which another thread could
/// hold for ever.
pub fn print_error(text: impl fmt::Display) {
    #[cfg(unix)]
    // SAFETY: the file is never closed here, and `Stderr` writes to the same descriptor.
    let mut out = std::mem::ManuallyDrop::new(unsafe {
        <std::fs::File as std::os::fd::FromRawFd>::from_raw_fd(libc::STDERR_FILENO)
    });
    #[cfg(not(unix))]
    let mut out = std::io::stderr();
    let _ = super::signals::without_write_signals(|| write!(out, "{text}"));
}

/// Prints a line that says who is speaking.
pub fn warn(message: impl fmt::Display) {
    print_error(format_args!("trackevent: {message}\n"));
}
