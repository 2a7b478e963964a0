//! The C interface in `capi/`, as its users meet it: built and installed by CMake, and called by programs
//! that GCC and Clang have compiled. `.ci/capi` installs the tools and runs this.
#![cfg(target_os = "linux")]

#[path = "../support/mod.rs"]
mod support;

mod control;
mod drift;
mod events;
mod packaging;
mod tools;
