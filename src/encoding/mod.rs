//! Events to bytes. No I/O, threads or globals: both the writer and the recorder build on this.
//!
//! An [`event`] says what happened, where and when. A [`sequence`] turns it into packets. It keeps the
//! [`declarations`] that Perfetto has been told, which are [interned](intern) texts and [`tracks`], and for
//! each call site a [template](templates) with their ids. [`details`] and [`values`] write an event's
//! fields, and [`wire`] is protobuf's format under all of them. Annotations that run the user's code are
//! encoded beforehand, into an [`arg_list`].
//!
//! Packets that are not on any hot path, such as a file's [`header`], are built from the [`schema`] by
//! prost. Outputs read our own packets back with [`scan`], which relies on their fixed layout.

pub mod arg_list;
pub mod codec;
#[cfg(feature = "compress")]
pub mod compress;
mod declarations;
mod details;
pub mod event;
pub mod header;
mod intern;
pub mod intervals;
pub mod marks;
pub mod perf_map;
pub mod profile_packets;
pub mod restart;
pub mod scan;
pub mod schema;
pub mod sequence;
mod templates;
#[cfg(test)]
mod tests;
mod tracks;
pub mod values;
pub mod waits;
pub mod wire;

pub use tracks::{Process, TraceIds};
