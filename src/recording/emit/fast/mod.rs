//! The fast way to emit: an event that happens now, for one recording, as a single stamp.
//!
//! Each function either does its whole job, or changes nothing and says so. None of them waits. A
//! rare event finds its caches cold, so what counts here is how many lines of code and data it
//! touches: its site, the thread's sole stream, a template, an open slice and the chunk.

mod empty_scope;
mod own;
mod shared;

pub use empty_scope::*;
pub use own::*;
pub use shared::*;
