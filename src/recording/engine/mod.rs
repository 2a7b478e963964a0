//! The working parts of a recording. `absent.rs` stands in for this in a build that cannot record.
//!
//! Each thread encodes its own events into its own chunks ([`local`], [`producer`]). Tracks that
//! several threads may use go through one locked producer ([`shared`]). The [`drain`] thread takes
//! the chunks to the output.

mod calls;
mod drain;
mod general;
mod hooks;
mod local;
mod owned;
mod prepare;
mod producer;
mod quick;
mod session;
mod shared;
mod slices;
mod stamped;
mod templates;

pub use crate::encoding::arg_list::ArgList;
pub use crate::encoding::event::Content;
pub use calls::*;
pub use general::{skip_begin, wants_end};
#[cfg(feature = "tracing")]
pub use local::count_unreached;
pub use owned::*;
pub use session::Session;
pub use stamped::{begin_at_site, instant_at_site, scope_at_site};
