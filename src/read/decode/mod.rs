//! Bytes to packets, and packets to events, by the rules of Perfetto's importer.
//!
//! Fields are read in place. prost's types would allocate for each event, and would refuse a whole
//! packet over one string that is not UTF-8.

pub mod annotations;
mod clocks;
pub mod details;
pub mod fields;
mod file_kind;
pub mod framing;
pub mod packet;
pub mod profile;
pub mod sequences;
pub mod tracks;

pub type Decoded<T> = Result<T, crate::vocabulary::error::BadTrace>;
