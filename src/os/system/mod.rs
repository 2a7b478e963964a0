//! The calls that differ from one system to the next.

#[cfg(not(all(unix, feature = "writer")))]
mod portable;
#[cfg(all(unix, feature = "writer"))]
mod unix;

#[cfg(not(all(unix, feature = "writer")))]
pub use portable::*;
#[cfg(all(unix, feature = "writer"))]
pub use unix::*;
