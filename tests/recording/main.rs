//! The macros and `Recording`, judged by Perfetto.

mod clock;
mod concurrent;
mod control;
mod grammar;
mod harmless;
mod labels;
mod limits;
mod pairing;
mod stages;
#[path = "../support/mod.rs"]
mod support;
mod threads;
