//! Bytes to packets, and packets to events, by the rules of Perfetto's importer.
//!
//! Fields are read in place. prost's types would allocate for each event, and would refuse a whole
//! packet over one string that is not UTF-8.

pub mod annotations;
pub mod clocks;
pub mod compression;
mod context;
pub mod details;
pub mod fields;
pub mod file_kind;
pub mod framing;
mod kind;
pub mod legacy;
pub mod machines;
pub mod packet;
pub mod profile;
mod sequence_table;
pub mod sequences;
mod state;
pub mod tracks;

pub type Decoded<T> = Result<T, crate::vocabulary::error::BadTrace>;
