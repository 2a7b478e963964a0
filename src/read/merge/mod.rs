//! Joins traces packet by packet, so that even what we cannot read comes along.
//!
//! A [survey](survey) finds the ids that collide and the begins that rotation repeated. If short
//! slices are to go, a [second pass](short) finds those. The last [copies](copy) all the rest.

mod copy;
mod ids;
mod rewrite;
mod short;
mod survey;

use super::Warning;
use super::decode::Decoded;
use super::decode::framing::Packets;
use super::decode::packet::Packet;
use crate::vocabulary::error::{Error, Result};
use ids::Renaming;
use std::io::{self, Read, Write};

/// A trace that can be read many times.
pub trait Input {
    fn open(&self) -> io::Result<impl Read>;
}

/// An error, and the index of the input that was being read.
pub struct Failure(pub usize, pub Error);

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

/// What the survey found of one input.
struct Part {
    /// A trace that is still being written has more by the next pass.
    packets: u64,
    renaming: Renaming,
    warnings: Vec<Warning>,
}

/// Visits the packets that the survey saw. `after` does what may fail for other reasons.
fn each_packet<S>(
    (at, input): (usize, &impl Input),
    count: u64,
    state: &mut S,
    mut visit: impl FnMut(&mut S, &Packet<'_>) -> Decoded<()>,
    mut after: impl FnMut(&mut S) -> Result<()>,
) -> Result<Option<Warning>, Failure> {
    let mut read = || {
        let mut packets = Packets::new(input.open().map_err(Error::Read)?)?;
        for _ in 0..count {
            if packets.next(|packet| visit(state, packet))?.is_none() {
                break;
            }
            after(state)?;
        }
        Ok(packets.warning())
    };
    read().map_err(|error| Failure(at, error))
}

/// Begins, ends and instants, numbered through all the inputs.
#[derive(Clone, Default)]
struct EdgeSet(Vec<u64>);

impl EdgeSet {
    fn insert(&mut self, edge: usize) {
        self.0.resize(self.0.len().max(edge / 64 + 1), 0);
        self.0[edge / 64] |= 1 << (edge % 64);
    }

    fn contains(&self, edge: usize) -> bool {
        self.0.get(edge / 64).is_some_and(|word| word & 1 << (edge % 64) != 0)
    }
}
