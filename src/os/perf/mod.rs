//! The kernel's performance events, which tell an ordinary user about the threads of their processes.
//!
//! An [event] watches one thread on one CPU, and is inherited by the threads that this one starts. All
//! events of a CPU write to one [ring] of shared memory, and what they write is a [record].

mod event;
mod record;
mod ring;

pub use event::{
    Inheritance, Kind, Sampling, cause_record, cpus, enable, open, own_descriptor_table, redirect,
};
pub use record::{Happened, Record};
pub use ring::{Ring, page_bytes};
