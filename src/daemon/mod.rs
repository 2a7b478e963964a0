//! The protocol of `traced`, Perfetto's daemon, from a producer's side.
//!
//! Calls and commands travel on a socket, and packets through memory that both sides map. The daemon
//! may die, hang or write anything to either, so nothing here waits for it or trusts what it reads.

pub mod address;
pub mod connection;
pub mod memory;
pub mod messages;
pub mod packets;
