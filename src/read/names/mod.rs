//! The functions, files and lines at the addresses in a trace's stacks.
//!
//! A profiler writes each [`Frame`] with its module, its address, and the name that the symbol table
//! gave. That is all that the traced program pays for. Inlined functions and lines are in DWARF, which
//! only the command reads: its [`symbolizer`] looks an address up in the file that [`debug_files`] finds
//! for the module's build id.
//!
//! `trackevent symbolize` stores the answers in the trace, where Perfetto and the other commands find
//! them as [`recorded`] symbols. For a frame that has none, the commands ask the symbolizer themselves.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

#[cfg(feature = "cli")]
pub mod debug_files;
mod frame;
pub mod recorded;
#[cfg(feature = "cli")]
pub mod symbolizer;

pub use frame::{Frame, Function, Module};
