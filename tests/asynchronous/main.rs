//! Traced futures and the `tracing` layer, judged by Perfetto.

mod futures;
mod layer;
#[path = "../support/mod.rs"]
mod support;
mod wakes;
