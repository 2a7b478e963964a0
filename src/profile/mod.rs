//! What says why a slice was slow.
//!
//! A [meter](meter) adds to each slice on the thread that emits it. All else is gathered by the
//! [profiler](profiler)'s thread, in packets that the recording's drain picks up.

pub mod meter;

// What the allocator counts and samples.
#[cfg(has_profiler)]
pub mod allocations;
#[cfg(has_profiler)]
pub mod heap_samples;

// Stacks to interned frames.
#[cfg(has_profiler)]
mod module;
#[cfg(has_profiler)]
pub mod outbox;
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
