//! The longest slices of a trace, and what is known of each.
//!
//! One pass [finds](find) them, keeping only numbers. Another [explains](explain) those few.

mod explain;
mod find;

pub use explain::Slow;

use super::warning::Warning;
use crate::vocabulary::error::{Error, Result};
use std::io::{Read, Seek};

/// The longest come first.
pub fn slowest(
    mut trace: impl Read + Seek,
    name: Option<&str>,
    count: usize,
) -> Result<(Vec<Slow>, Vec<Warning>)> {
    let (found, warnings) = find::find(&mut trace, name, count)?;
    trace.rewind().map_err(Error::Read)?;
    Ok((explain::explain(trace, &found)?, warnings))
}
