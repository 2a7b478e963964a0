//! The functions that `include/trackevent.h` declares, which is also where they are documented.
//!
//! This crate holds one more copy of `trackevent`, which may lead or follow like any other. `events` passes
//! what the header's macros have gathered to the leader's table, after `options` has put the options that
//! only C has into the table's terms. `recordings` starts and finishes recordings through the Rust API.
//! `clocks` and `marks` have the rest. `boundary` keeps panics and `errno` from the caller.
#![cfg(target_os = "linux")]

mod boundary;
mod clocks;
mod events;
mod marks;
mod options;
mod recordings;
