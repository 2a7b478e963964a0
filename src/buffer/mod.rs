//! The memory that events are written to, and its hand-over to the thread that writes it out.

pub mod chunk;
pub mod exchange;
mod padding;
#[cfg(unix)]
pub mod region;
mod sync;
#[cfg(all(test, unix))]
mod tests;
