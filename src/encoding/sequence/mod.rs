//! One packet sequence: the encoder of every event.
//!
//! An event on the default track, under 16 µs after the one before, starts with these 14 bytes,
//! and an end has no more:
//!
//! ```text
//! 0A len   40 T T   50 S S S S   5A len   48 type   [58 uuid] [18 category 50 name] [details]
//! packet   delta    sequence id  event
//! ```
//!
//! Every event packet keeps that order of fields up to the uuid. A longer delta takes more bytes. An
//! earlier time stands in full, followed by the id of the trace's clock.
//!
//! There are two ways to write one. [`Sequence::stamp`] copies a call site's template, and takes only a small
//! event that needs nothing declared. [`Sequence::encode`] takes any event, and makes the templates.
//! The commonest events have stamps that are compiled for them, in [`site_stamp`].

mod encode;
mod head;
#[cfg(feature = "record")]
mod site_stamp;
mod stamp;
mod state;

pub use encode::NoRoom;
pub use head::{PacketStart, SHORT_HEAD_BYTES, START_KEYS, start_bytes};
#[cfg(feature = "record")]
pub use site_stamp::{Annotations, ChosenName, SiteFields, SiteKind};
pub use stamp::StampBuffer;
pub use state::{DECLARATION_BUDGET_BYTES, Sequence};
