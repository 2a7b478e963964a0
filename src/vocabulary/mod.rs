//! The plain values that both the writer and the macros speak in. No I/O.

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
