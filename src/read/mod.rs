//! Reads traces back: as [events](Reader), as a [timing summary](Summary), or into
//! [Chrome's JSON](write_json).
//!
//! It takes the track events of any producer, atrace's markers and Chrome's JSON, in plain or
//! compressed files and in ZIP or TAR archives. What it leaves out is a [`Warning`], and what it cannot read is an
//! [`Error`](crate::Error) with the offset. This module needs the feature `read`.

pub(crate) mod archive;
pub(crate) mod decode;
pub(crate) mod escape;
mod event;
#[cfg(feature = "cli")]
pub(crate) mod explain;
pub(crate) mod json;
mod manifest;
pub(crate) mod merge;
pub(crate) mod model;
pub(crate) mod names;
mod pairing;
mod reader;
#[cfg(feature = "cli")]
pub(crate) mod slowest;
pub(crate) mod source;
pub(crate) mod summary;
mod symbols;
#[cfg(feature = "cli")]
pub(crate) mod top;
mod warning;

pub use event::{Data, Event, EventKind, TrackInfo};
pub use json::{write_json, write_json_from_zero};
pub use reader::Reader;
pub use summary::{Row, Summary};
pub use warning::Warning;
