//! The one model under `summary`, `slowest`, `top` and `explain`.
//!
//! A [`Pass`] takes the packets of a trace, pairs their events into slices, and hands each
//! [`Slice`] to an [`Analysis`] as it closes, innermost first. A slice comes with its thread, what
//! that thread [used](usage) meanwhile, and the slices that are still open around it, through which
//! an analysis passes up whatever it wants to know of children. The analysis can also ask the
//! [`Facts`] for the [sampled stacks](samples) and the [`waits`] of any thread and any stretch of time. The life of a
//! [task](tasks) has no thread, and comes with the figures of its polls.
//!
//! A pass streams, so it may answer before it has seen something that changes the answer: an event,
//! a thread state or a sample that is far out of order, or that a name belongs to a task. It notices
//! that, and [`Model::run`] then reads the trace again with what the first pass learned. So an
//! analysis never has to think about the order of the file.
//!
//! Where something new goes:
//!
//! - A figure that every slice has is a field of [`Usage`](usage::Usage), set in `slices.rs`.
//! - One of our marks on an event is read in `remarks.rs`, and reaches its slice as an `EdgeFacts`.
//! - Something that happens to a thread at some time, as a sample does, is a [`Moments`](moments)
//!   in the [`Facts`], fed by `Pass::add_other`.

// The summary is the only analysis without the command, and needs only part of this.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod analysis;
pub mod groups;
pub mod heaps;
pub mod moments;
mod pass;
mod period;
pub mod remarks;
mod run;
pub mod samples;
mod selection;
mod sequences;
mod slices;
mod stack_tables;
pub mod stacks;
pub mod tasks;
pub mod usage;
#[cfg(feature = "cli")]
pub mod used_frames;
pub mod waits;

pub use analysis::{Analysis, Facts, Outcome, Slice};
pub use pass::{Answer, MAX_NAMES, Pass, Question};
pub use run::Model;
