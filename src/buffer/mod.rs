//! The memory that events are written to, and its hand-over to the thread that writes it out.
//!
//! A thread appends packets to a [`chunk`], and takes no lock until that is full. It then trades the
//! chunk for an empty one at its recording's [`exchange`], where the drain collects it. For a durable
//! output the chunks are parts of a mapped [`region`] of the file, which [`padding`] keeps valid.
//!
//! All that is unsafe about writing an event is in this folder, where loom and Miri check it.

pub mod chunk;
pub mod exchange;
pub mod keyed_stack;
mod padding;
#[cfg(unix)]
pub mod region;
mod sync;
#[cfg(all(test, unix))]
mod tests;
