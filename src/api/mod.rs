//! What a program calls: the macros, tasks, `Recording`, and the choice of output.
//!
//! The [`macros`] are parsed by [`grammar`], and expand to the items in [`private`]. Those pass each
//! event to `recording::emit`, as do a [`span`] and a [`task`].
//!
//! An [`output::Output`] only describes where a trace goes, and [`environment`] reads such a
//! description from variables. [`start`] refuses one with [`conflicts`], [`open`]s its sink, and adds
//! the optional features that it needs. This folder is the only one that knows all of them. A
//! [`recording::Recording`] controls a [`group`] of such outputs, which is [`continued`] in forked children
//! if it came from the environment, and then also [`shared`] by the copies of the library that ask for it.
//! [`serve`] does all this for those other copies, and for C.

#[cfg(feature = "record")]
mod attribute;
#[cfg(feature = "read")]
pub mod capture;
#[cfg(all(feature = "record", feature = "read"))]
mod capturing;
#[cfg(feature = "record")]
mod conflicts;
#[cfg(feature = "record")]
mod continued;
mod environment;
#[cfg(feature = "record")]
pub mod for_c;
mod function_name;
pub mod future;
mod grammar;
#[cfg(feature = "record")]
mod group;
mod macros;
#[cfg(feature = "record")]
mod open;
pub mod output;
#[doc(hidden)]
pub mod private;
pub mod recording;
pub mod report;
pub mod scope;
#[cfg(feature = "record")]
pub mod serve;
#[cfg(feature = "record")]
mod shared;
pub mod span;
#[cfg(feature = "record")]
mod start;
#[cfg(all(feature = "record", feature = "read"))]
mod summary_sink;
#[cfg_attr(not(feature = "record"), path = "task_absent.rs")]
mod task;
pub mod thread;
pub mod trigger;
