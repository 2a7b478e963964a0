//! Turns a copy of a stack into the calls that it holds, for any of the watched processes.
//!
//! The [`unwinder`] has an [`address_space`] for each process, which knows what code was mapped where
//! and when. The first time that a stack passes through a mapping, the [`loader`] finds the file, or
//! what is left of it in memory, and reads it as a [`module`] with the help of [`elf`]. All processes
//! share that module. A [`walk`] then steps from each frame to its caller, by the tables that
//! exceptions use. Where the copy ends too early, [`live_stacks`] may know how the stack goes on.

mod address_space;
pub mod calls;
mod elf;
pub mod frame;
mod jit_names;
mod live_stacks;
mod loader;
pub mod module;
pub mod unwinder;
mod walk;
