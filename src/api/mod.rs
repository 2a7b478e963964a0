//! Thin fronts on the recording and the reader.

#[cfg(feature = "profile")]
pub mod allocator;
#[cfg(feature = "read")]
pub mod capture;
mod function_name;
pub mod future;
mod grammar;
mod macros;
#[doc(hidden)]
pub mod private;
pub mod scope;
pub mod span;
mod task;
pub mod thread;
pub mod trigger;
