//! The crate as its users get it: from projects outside the checkout, which Cargo really builds.

mod attribute;
mod compiling;
mod copies;
mod exits;
mod installing;
mod project;
mod stacks;
#[path = "../support/mod.rs"]
mod support;
mod tokio;
mod unloading;
