//! What a task writes to the trace, whether it is a traced future or one that Tokio reports.
//!
//! A [`Timeline`] belongs to one task. It opens the task's *life* on a lane at the first poll, and a
//! slice on the polling thread for each poll. All of them carry one correlation id, by which Perfetto
//! and our reader know the polls of a life.
//!
//! Between two polls a task first waits, and then is *ready*: something has woken it, and the executor
//! has not got to it yet. [`wakes`] writes an instant where that happens, and keeps its time. The next
//! poll ends the arrow from that instant, and says how long the task was ready. A future learns of its
//! wake-ups by being polled with a [`relay`] in place of the executor's waker.
//!
//! [`polled`] says which task the thread is in, so that tasks and spans inside it can refer to it.

pub mod polled;
pub mod relay;
mod site;
mod timeline;
pub mod wakes;

pub use site::{Name, TaskSite};
pub use timeline::{Timeline, new_correlation_id};
