//! Programs that are hard on a tracer. None may crash, hang or lose events in silence.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "signals, descriptors, threads and an allocator")]

mod allocator;
mod files;
mod settings;
mod signals;
mod stalls;
#[path = "../support/mod.rs"]
mod support;
mod threads;

/// As `TRACKEVENT_OUTPUT` has them. Each writes while the program runs.
const OUTPUTS: [&str; 4] = ["file", "file,compressed", "durable", "rotating=64Mx2"];
