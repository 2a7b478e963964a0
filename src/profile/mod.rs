//! What says why a slice was slow.
//!
//! There is one [`profiler`], which is given a process: its own, when a profile attaches to a recording
//! as an [`extension`], or another, when `trackevent record` runs it. It learns what the threads do
//! from the [`kernel`], and has their stacks unwound by what it knows of their [`code`]. It then writes
//! the [`samples`], the [`waits`], the [`heap`] and the counters of each [`process`], each on a sequence of its own.
//! A [`stack_table`] declares the stacks that a sequence uses.
//!
//! Two things can be measured only inside a program, on the thread that does the work. The [`meter`] is
//! a tap that adds CPU time and allocations to each slice. The [`allocator`] counts [`allocations`],
//! and picks some of them for the [`heap`].

pub mod allocator;
#[cfg(has_meter)]
pub mod extension;
#[cfg(has_meter)]
mod meter;

#[cfg(has_profiler)]
pub mod allocations;
#[cfg(has_profiler)]
mod code;
#[cfg(has_profiler)]
mod heap;
#[cfg(has_profiler)]
pub mod kernel;
#[cfg(has_profiler)]
mod process;
#[cfg(has_profiler)]
pub mod profiler;
#[cfg(has_profiler)]
mod samples;
#[cfg(has_profiler)]
mod stack_table;
#[cfg(all(test, has_profiler))]
mod tests;
#[cfg(has_profiler)]
mod waits;
