//! The calls that differ from one system to the next.

#[cfg(not(any(windows, all(unix, feature = "writer"))))]
mod other;
#[cfg(all(unix, feature = "writer"))]
mod unix;
#[cfg(windows)]
mod windows;

#[cfg(not(any(windows, all(unix, feature = "writer"))))]
pub use other::*;
#[cfg(all(unix, feature = "writer"))]
pub use unix::*;
#[cfg(windows)]
pub use windows::*;
