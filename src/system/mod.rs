//! Joins the system-wide traces of `traced`, Perfetto's daemon.
//!
//! The [`producer`] has a thread that stays connected, and starts a recording for each session that the
//! daemon asks for. Such a recording has the session's [`patterns`] in its filter, its [`privacy`]
//! settings as a tap, and a [`sink`] that copies packets to the daemon.
//!
//! Calls and commands travel on a socket ([`connection`], [`messages`]), and [`packets`] through
//! [`memory`] that both sides map, cut into [`chunks`]. Behind a relay those go on the socket too. The daemon
//! may die, hang or write anything to either, so nothing here waits for it
//! or trusts what it reads.

mod address;
mod chunks;
mod connection;
mod memory;
pub mod messages;
mod neighbours;
mod packets;
mod patterns;
mod privacy;
mod producer;
mod sink;

pub use producer::start;
