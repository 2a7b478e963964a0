#![cfg_attr(feature = "record", doc = include_str!("../README.md"))]
#![cfg_attr(
    not(feature = "record"),
    doc = "Writes Perfetto's native traces. In this build the macros compile to nothing.",
    allow(dead_code, unused_imports, reason = "much of the lower layers serves the recorder")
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
#[cfg(has_daemon)]
mod daemon;
mod outputs;
#[cfg(has_meter)]
mod profile;

mod recording;

mod fronts;

pub use clock::now;
#[cfg(all(fuzzing, has_daemon))]
#[doc(hidden)]
pub use daemon::messages::parse_all as __parse_daemon_messages;
#[cfg(feature = "profile")]
pub use fronts::allocator::Allocator;
pub use fronts::future::{Traced, TracedFuture};
#[cfg(feature = "tracing")]
pub use fronts::layer::{Layer, layer};
#[doc(hidden)]
pub use fronts::private as __private;
pub use fronts::scope::Scope;
pub use fronts::span::Span;
pub use fronts::thread::{set_thread_name, set_thread_rank};
pub use fronts::trigger::trigger;
pub use outputs::Output;
pub use recording::{Handle, Recording, RecordingBuilder, Report};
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
    feature = "profile"
))]
#[doc = include_str!("../docs/recording.md")]
#[doc = include_str!("../docs/outputs.md")]
#[doc = include_str!("../docs/system.md")]
#[doc = include_str!("../docs/profile.md")]
#[doc = include_str!("../docs/async.md")]
#[doc = include_str!("../docs/writer.md")]
#[doc = include_str!("../docs/reading.md")]
struct Manual;
