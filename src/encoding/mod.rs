//! Events to bytes. No I/O, threads or globals: both the writer and the recorder build on this.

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
pub mod wire;

pub use tracks::{Process, TraceIds};
