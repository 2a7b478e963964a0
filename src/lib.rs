#![cfg_attr(feature = "writer", doc = include_str!("../README.md"))]
#![cfg_attr(not(feature = "writer"), doc = "Writes Perfetto traces. This build records nothing.")]
// Builds without every feature leave parts of the lower layers unused.
#![allow(dead_code, unused_imports)]

mod clock;
mod os;

mod vocabulary;

#[cfg(feature = "writer")]
mod encoding;
#[cfg(feature = "writer")]
mod origin;

#[cfg(feature = "writer")]
mod writer;

pub use clock::now;
pub use vocabulary::annotation::{Annotate, Dict, Value, debug, dict, display};
pub use vocabulary::counter::{Counter, CounterValue, Unit};
pub use vocabulary::error::{BadEvent, Error, Result};
pub use vocabulary::flow::Flow;
pub use vocabulary::time::{Clock, Time, Timestamp};
pub use vocabulary::track::{ChildOrder, Track};
#[cfg(feature = "writer")]
pub use writer::{EventBuilder, SampleBuilder, TraceWriter};
