//! What says why a slice was slow.
//!
//! A profile attaches to a recording as an [`extension`]. Its tap, the [`meter`], adds to each slice on
//! the thread that emits it. All else is gathered by the [`profiler`]'s thread, and reaches the
//! recording's drain through a source.

pub mod allocator;
#[cfg(has_meter)]
pub mod extension;
#[cfg(has_meter)]
mod meter;

// What the allocator counts and samples.
#[cfg(has_profiler)]
pub mod allocations;
#[cfg(has_profiler)]
pub mod heap_samples;

// Stacks to interned frames.
#[cfg(has_profiler)]
mod module;
#[cfg(has_profiler)]
mod stack_table;
#[cfg(has_profiler)]
mod unwinder;

// The parts.
#[cfg(has_profiler)]
mod heap;
#[cfg(has_profiler)]
mod process;
#[cfg(has_profiler)]
mod states;
#[cfg(has_profiler)]
mod watch;

#[cfg(has_profiler)]
pub mod profiler;
