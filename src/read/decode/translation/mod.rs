//! What the decoders of other formats share.
//!
//! Chrome's JSON and the kernel's events are translated into ordinary packets, so that nothing above
//! the decoders knows of them. Neither format is in order of time, and both can be larger than
//! memory. So a decoder first puts what it reads through the [`Sorter`], and then gives it to an
//! [`Emitter`], whose packets are read back as any trace is.

mod emitter;
mod sorter;

pub use emitter::{Emitter, Home};
pub use sorter::{SortKey, Sorter};
