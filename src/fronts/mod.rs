//! Thin fronts on the recording and the reader.

#[cfg(feature = "profile")]
pub mod allocator;
#[cfg(feature = "cli")]
mod command;
pub mod future;
mod grammar;
#[cfg(feature = "tracing")]
pub mod layer;
mod macros;
#[doc(hidden)]
pub mod private;
pub mod scope;
pub mod span;
pub mod thread;
pub mod trigger;
