//! Where each thread waited, and for whom.
//!
//! The threads' states say who is asleep. [`sleepers`] follows them, on the profiler's reader. When a
//! sleep has lasted a while it copies the thread's stack through `/proc`, once, and it keeps the copy
//! only if the thread did not run meanwhile. That costs the program nothing.
//!
//! Threads wake each other through a [`futex`]. So once a thread of some process is found waiting on
//! one, that process gets hardware [`breakpoints`] at the [`wake_sites`], which a [`holder`] keeps. Each
//! hit gives a thread, its stack and the futex's address, and [`wakers`] decides which hit ended a wait.
//! Looks and hits each have an [`allowance`], which bounds their cost.
//!
//! The result is a [`report`], which goes through the profiler's queue to the [`writer`]. That unwinds
//! the stack, for which it may have to recover the [`frame_pointer`], finds which of the [`kinds`] of
//! wait it was, and writes the [`events`] that `encoding::waits` describes.

mod allowance;
mod breakpoints;
mod events;
mod frame_pointer;
mod futex;
mod holder;
mod kinds;
pub mod report;
pub mod sleepers;
mod wake_sites;
mod wakers;
pub mod writer;
