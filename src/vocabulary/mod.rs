//! The plain values that both the writer and the macros speak in. No I/O.
//!
//! Most are public: a [`track`], a [`counter`], a [`flow`], a [`time`] and an [`annotation`]. They only
//! describe things, and belong to no trace. An equal value means the same thing in every recording,
//! because its key is a [`hash`] of what it holds.

pub mod annotation;
mod annotation_impls;
pub mod counter;
pub mod error;
pub mod flow;
pub mod hash;
pub mod limits;
pub mod nesting;
pub mod process_label;
pub mod profile;
pub mod scale;
pub mod site_id;
pub mod state_track;
pub mod text;
pub mod time;
pub mod totals;
pub mod track;
pub mod viewer;
