//! What the macros and the other fronts call.
//!
//! There are two ways to emit an event. [`fast`] takes the common case, and either does the whole
//! job or changes nothing. [`general`] takes any event. [`calls`] and [`scoped`] try the one and
//! then the other.

mod access;
mod calls;
mod fast;
mod general;
mod lanes;
mod prepare;
mod scoped;
pub use super::site::LISTENER;
pub use super::site::Site;
pub use super::thread::is_muted;
pub use super::thread::muted;
pub use crate::encoding::arg_list::ArgList;
pub use crate::encoding::event::Content;
pub use calls::*;
pub use general::{describe_thread, mark, skip_begin, wants_end};
pub use lanes::{LaneRequest, LaneSlice};
pub use prepare::choose_category;
pub use scoped::ScopedSlice;
