//! One recorder in a process: the table of C functions through which other code reaches it.
//!
//! A process may hold many copies of this library, of any versions and from any compilers. The first
//! copy that starts a recording becomes the *leader* for the life of the process, and does all the
//! recording. Every other copy is a *follower*: it decides nothing and writes nothing, and passes its
//! events and its `Recording`s to the leader. A C program calls the same table, through
//! `capi/include/trackevent.h`.
//!
//! [`table`] and [`types`] are all that the copies share. [`leader`] chooses the leader, and has the
//! other copies follow it. The leader keeps them in [`followers`], so that it can tell them when its
//! recordings change. [`send`] turns a follower's event into C types. The leader's side of each
//! function is in `api::serve`, and it has the texts of followers [`kept`] for them.
//!
//! # What a later version may change
//!
//! It may add functions at the end of the table, and call those only if the table's `size` covers them.
//! It may add kinds of events and of values, which an older leader ignores, and settings of a
//! recording, which an older leader refuses by name. All else here is fixed, and so are the bits of
//! `Recipients` and the keys of tracks. A version that has to break this takes another type of note in
//! `os::copies`, and then stays apart from this one.
#![allow(unsafe_code, reason = "all that crosses between copies is C types")]

pub mod captures;
pub mod few_values;
pub mod followers;
pub mod kept;
pub mod leader;
pub mod panics;
pub mod send;
pub mod table;
pub mod thread_label;
pub mod types;
