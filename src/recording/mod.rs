//! The core: collects what the macros emit, from every thread, into each recording that wants it.
//!
//! A macro first asks its [`site`], which remembers the [`recipients`] of its events until the
//! [`registry`] of running recordings changes. [`emit`] then writes the event on the calling thread.
//! Each [`thread`] has one [`stream`] for each recording, and beside it the open [`slices`], which see
//! to it that Perfetto pairs each end with its own begin. A slice that any thread may end goes to the
//! streams of a [`shard`], under a lock.
//!
//! A stream fills chunks, and hands them over through its recording's [`channel`]. The recording's own
//! thread, in [`session`], takes them to the output's sink. [`lifecycle`] starts and finishes a
//! recording, and [`hooks`] do the latter at a panic or an exit.
//!
//! Nothing here knows an optional feature. Those attach through an [`extension`]: a *tap* sees each
//! stream's events, and a *source* adds packets of its own.

// Plain values, which every build has.
pub mod call;
pub mod default_tracks;
pub mod filter;
pub mod membership;
pub mod recipients;
pub mod running;

#[cfg(not(feature = "record"))]
#[path = "absent.rs"]
pub mod emit;

// What a feature attaches to.
#[cfg(feature = "record")]
pub mod extension;
#[cfg(feature = "record")]
pub mod outbox;
#[cfg(feature = "record")]
pub mod tap;

// One recording.
#[cfg(feature = "record")]
mod channel;
#[cfg(feature = "record")]
mod deadline;
#[cfg(feature = "record")]
mod session;
#[cfg(feature = "record")]
mod slices;
#[cfg(feature = "record")]
mod stream;

// All the recordings that run, and who writes to them.
#[cfg(feature = "record")]
pub mod categories;
#[cfg(feature = "record")]
mod decision;
#[cfg(feature = "record")]
mod epochs;
#[cfg(feature = "record")]
pub mod registry;
#[cfg(feature = "record")]
mod shard;
#[cfg(feature = "record")]
mod site;
#[cfg(feature = "record")]
mod stream_set;
#[cfg(feature = "record")]
mod sync;
#[cfg(feature = "record")]
pub mod thread;

// What the macros call.
#[cfg(feature = "record")]
pub mod emit;
#[cfg(feature = "record")]
mod following;

// Starting and finishing.
#[cfg(feature = "record")]
pub mod forks;
#[cfg(feature = "record")]
pub mod hooks;
#[cfg(feature = "record")]
pub mod lifecycle;
#[cfg(all(unix, feature = "record"))]
pub mod signals;
