//! The working parts of a recording. `absent.rs` stands in for this in a build that cannot record.
//!
//! Each thread encodes its own events into its own chunks ([`local`], [`producer`]). Tracks that
//! several threads may use go through one locked producer ([`shared`]). The [`drain`] thread takes
//! the chunks to the output.

mod drain;
mod events;
mod hooks;
mod local;
mod owned;
mod prepare;
mod producer;
mod session;
mod shared;
mod slices;

pub use events::*;
#[cfg(feature = "tracing")]
pub use local::count_unreached;
pub use owned::*;
pub use session::Session;
