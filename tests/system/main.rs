//! Other tools: Perfetto's daemon, the kernel's markers and sysprof.
//!
//! Tests that need the real ones are ignored, and `.ci/system` runs them.
#![cfg(target_os = "linux")]
#![allow(unsafe_code, reason = "signals, fork and descriptors")]

mod failures;
mod false_daemon;
mod heap;
mod markers;
mod neighbours;
mod relayed;
mod sessions;
#[path = "../support/mod.rs"]
mod support;
mod sysprof;
mod traced;
