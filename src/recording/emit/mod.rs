//! What the macros, tasks and the `tracing` layer call to write an event.
//!
//! There are two ways to emit one. [`fast`] takes the common case: one recording with no taps, and an
//! event that happens now, is small, and needs nothing declared. It either does the whole job or
//! changes nothing. [`general`] takes any event, and [`access`] gets it to the streams.
//!
//! The entries are [`at_site`] for the commonest calls, [`calls`] for the others, [`scoped`] for a
//! slice that a guard ends, and [`lanes`] for one that any thread may end. Each reads the clock, tries
//! the fast way, and after a miss goes the general way with the same reading. Before that, [`prepare`]
//! runs any formatting code of the user's.
//!
//! A copy of the library that follows another has no streams. Its general way is the [`handover`] to
//! that leader, where the events come in through [`served`].
//!
//! Some functions have a type parameter `InCallersCrate` that they do not use. It has them compiled in
//! the crate of the macro's call, and in a program's own crate thread-locals take fewer instructions.
#![allow(clippy::extra_unused_type_parameters, reason = "see above")]

mod access;
mod at_site;
mod calls;
mod fast;
mod general;
mod handover;
mod lanes;
mod opening;
mod position;
mod prepare;
mod scoped;
pub mod served;

pub use super::site::LISTENER;
pub use super::site::Site;
pub use super::thread::is_muted;
pub use super::thread::muted;
pub use crate::encoding::arg_list::ArgList;
pub use crate::encoding::event::Content;
pub use at_site::*;
pub use calls::*;
pub use general::{describe_thread, mark, skip_begin, wants_end};
pub use lanes::{LaneRequest, LaneSlice};
pub use prepare::choose_category;
pub use scoped::ScopedSlice;
