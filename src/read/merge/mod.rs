//! Joins traces packet by packet, so that even what we cannot read comes along.
//!
//! A [survey](survey) finds the ids that collide and the begins that rotation repeated. If short
//! slices are to go, a [second pass](short) finds those. The last [copies](copy) all the rest.

mod copy;
mod ids;
mod input;
mod rewrite;
mod short;
mod survey;

pub use input::{Failure, Input};

use super::warning::Warning;
use std::io::Write;

pub struct Options {
    pub min_duration_nanos: u64,
    pub compress: bool,
}

/// Returns the warnings of each input. The pieces of a rotated trace must be in order.
pub fn merge(
    inputs: &[impl Input],
    options: &Options,
    out: impl Write,
) -> Result<Vec<Vec<Warning>>, Failure> {
    let survey::Survey { parts, mut left_out } = survey::survey(inputs)?;
    if options.min_duration_nanos > 0 {
        short::leave_out(inputs, &parts, options.min_duration_nanos, &mut left_out)?;
    }
    copy::copy(inputs, &parts, &left_out, options.compress, out)?;
    Ok(parts.into_iter().map(|part| part.warnings).collect())
}
