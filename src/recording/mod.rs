//! Collects what the macros emit, from every thread, into each recording that wants it.
//!
//! The modules stand in the order in which they build on each other. `docs/development.md` follows
//! an event through them.

// Plain values, which every build has.
pub mod call;
pub mod default_tracks;
mod filter;
#[cfg(feature = "read")]
pub mod membership;
pub mod recipients;
mod report;
mod running;

// One recording.
#[cfg(feature = "record")]
mod channel;
#[cfg(feature = "record")]
mod patience;
#[cfg(feature = "record")]
mod session;
#[cfg(feature = "record")]
mod slices;
#[cfg(feature = "record")]
mod stream;

// All the recordings that run, and who writes to them.
#[cfg(feature = "record")]
mod categories;
#[cfg(feature = "record")]
mod registry;
#[cfg(feature = "record")]
mod shard;
#[cfg(feature = "record")]
mod site;
#[cfg(feature = "record")]
mod stream_set;
#[cfg(feature = "record")]
mod thread;

// What the macros call.
#[cfg(feature = "record")]
pub mod emit;

// Starting and finishing.
#[cfg(all(feature = "record", feature = "read"))]
pub mod capturing;
#[cfg(feature = "record")]
mod hooks;
#[cfg(feature = "record")]
mod lifecycle;
#[cfg(has_daemon)]
mod producer;
#[cfg(all(unix, feature = "record"))]
mod signals;
#[cfg(feature = "record")]
mod start;

// Stands in for `emit` and `start` in a build that cannot record.
#[cfg(not(feature = "record"))]
pub mod absent;
#[cfg(not(feature = "record"))]
pub use absent::{self as emit};
#[cfg(all(not(feature = "record"), feature = "read"))]
pub use absent::{self as capturing};

mod api;

pub use api::{Handle, Recording, RecordingBuilder};
pub use report::Report;
