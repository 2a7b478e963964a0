#![doc = include_str!("overview.md")]
#![cfg_attr(docsrs, feature(doc_cfg))]
#![cfg_attr(
    not(all(has_daemon, has_mirrors, has_profiler, feature = "tracing", feature = "cli")),
    allow(dead_code, unused_imports, reason = "parts of the lower layers serve one feature alone")
)]

// The layers, each of which uses only those above it.
mod os;

mod clock;

mod vocabulary;

#[cfg(feature = "writer")]
mod encoding;
#[cfg(feature = "writer")]
mod origin;

#[cfg(feature = "writer")]
mod writer;

#[cfg(feature = "read")]
pub mod read;

#[cfg(feature = "record")]
mod buffer;
#[cfg(feature = "record")]
mod outputs;

#[cfg(feature = "record")]
mod abi;
mod recording;
#[cfg(feature = "record")]
mod tasks;

// The optional features, which attach to a recording from outside.
#[cfg(feature = "tracing")]
mod layer;
#[cfg(has_mirrors)]
mod mirrors;
#[cfg(feature = "profile")]
mod profile;
#[cfg(has_daemon)]
mod system;

mod api;

#[cfg(feature = "cli")]
mod command;

#[cfg(feature = "read")]
pub use api::capture::{Capture, Captured, capture};
#[cfg(feature = "record")]
#[doc(hidden)]
pub use api::for_c as __c;
pub use api::future::{Traced, TracedFuture};
pub use api::output::Output;
#[doc(hidden)]
pub use api::private as __private;
pub use api::recording::{Handle, Recording, RecordingBuilder};
pub use api::report::Report;
pub use api::scope::Scope;
pub use api::span::{Span, SpanMut};
pub use api::thread::{set_thread_name, set_thread_rank};
pub use api::trigger::trigger;
pub use clock::now;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use command::command as __command;
#[cfg(feature = "tracing")]
pub use layer::{Layer, layer};
#[cfg(feature = "profile")]
pub use profile::allocator::Allocator;
#[cfg(all(fuzzing, feature = "read"))]
#[doc(hidden)]
pub use read::merge::fuzz as __merge;
#[cfg(all(fuzzing, has_daemon))]
#[doc(hidden)]
pub use system::messages::parse_all as __parse_daemon_messages;
#[doc = include_str!("api/attribute.md")]
#[cfg(all(feature = "attributes", feature = "record"))]
#[cfg_attr(docsrs, doc(cfg(feature = "attributes")))]
pub use trackevent_macros::trace;
#[doc = include_str!("api/attribute.md")]
#[cfg(all(feature = "attributes", not(feature = "record")))]
pub use trackevent_macros::trace_compiled_out as trace;
pub use vocabulary::annotation::{Annotate, Dict, Value, debug, dict, display};
pub use vocabulary::counter::{Counter, CounterValue};
#[cfg(feature = "read")]
pub use vocabulary::error::BadTrace;
pub use vocabulary::error::{BadEvent, Error, Result};
pub use vocabulary::flow::Flow;
pub use vocabulary::profile::Profile;
pub use vocabulary::scale::Unit;
pub use vocabulary::state_track::StateTrack;
pub use vocabulary::time::{Clock, Time, Timestamp};
pub use vocabulary::track::{ChildOrder, Track};
#[cfg(feature = "writer")]
pub use writer::{EventBuilder, SampleBuilder, TraceWriter};

/// Runs the manual's examples as tests.
#[cfg(all(
    doctest,
    feature = "tracing",
    feature = "compress",
    feature = "read",
    feature = "profile",
    feature = "attributes"
))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/recording.md")]
#[doc = include_str!("../docs/outputs.md")]
#[doc = include_str!("../docs/system.md")]
#[doc = include_str!("../docs/profile.md")]
#[doc = include_str!("../docs/async.md")]
#[doc = include_str!("../docs/testing.md")]
#[doc = include_str!("../docs/summary.md")]
#[doc = include_str!("../docs/mistakes.md")]
#[doc = include_str!("../docs/writer.md")]
#[doc = include_str!("../docs/reading.md")]
#[doc = include_str!("../docs/plugins.md")]
struct Manual;
