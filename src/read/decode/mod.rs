//! Bytes to packets, and packets to events, by the rules of Perfetto's importer.
//!
//! [`file_kind`] tells what a file is, and [`framing`] cuts a trace into [packets](packet). The
//! decoder in [`sequences`] follows each sequence's [state] and [clocks], and gives an event's kind,
//! time and track. Its [annotations], [details] and [context] are decoded only for the passes that
//! want them. Other formats, which are [`chrome`] and [`ftrace`], are [translated](translation) into
//! packets first.
//!
//! Fields are read in place. prost's types would allocate for each event, and would refuse a whole
//! packet over one string that is not UTF-8.

pub mod annotations;
pub mod chrome;
pub mod clocks;
pub mod compression;
mod context;
pub mod details;
pub mod fields;
pub mod file_kind;
pub mod framing;
pub mod ftrace;
mod kind;
pub mod legacy;
pub mod machines;
pub mod packet;
pub mod profile;
mod sequence_table;
pub mod sequences;
mod state;
pub mod tracks;
mod translation;

pub type Decoded<T> = Result<T, crate::vocabulary::error::BadTrace>;
