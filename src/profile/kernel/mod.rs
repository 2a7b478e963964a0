//! Follows what the kernel reports of the watched threads.
//!
//! The [`watch`] opens perf events on the threads that exist, and later threads inherit them. The
//! [`feed`] reads the events' rings, and puts the records of all CPUs in the order of their times.
//!
//! The [`follower`] takes each batch of records. It keeps the table of [`threads`] up to date, and
//! fills in the two things that the kernel does not tell an ordinary user: when a sleeping thread was
//! woken ([`wake_ups`]), and the ticks of the timer that gave no sample ([`ticks`]). It writes the
//! [`states`] at once. Samples and changes to the code go in a [`queue`], since unwinding can take long.

pub mod feed;
pub mod follower;
pub mod queue;
mod states;
pub mod threads;
pub mod ticks;
mod wake_ups;
pub mod watch;
