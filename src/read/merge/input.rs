//! What each pass over the inputs works with.

use super::ids::Renaming;
use crate::read::decode::Decoded;
use crate::read::decode::framing::Packets;
use crate::read::decode::packet::Packet;
use crate::read::warning::Warning;
use crate::vocabulary::error::{Error, Result};
use std::io::{self, Read};

/// A trace that can be read many times.
pub trait Input {
    fn open(&self) -> io::Result<impl Read>;
}

/// An error, and the index of the input that was being read.
pub struct Failure(pub usize, pub Error);

/// What the survey found of one input.
pub struct Part {
    /// A trace that is still being written has more by the next pass.
    pub packets: u64,
    pub renaming: Renaming,
    pub warnings: Vec<Warning>,
}

/// Visits the packets that the survey saw. `after` does what may fail for other reasons.
pub fn each_packet<S>(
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
pub struct EdgeSet(Vec<u64>);

impl EdgeSet {
    pub fn insert(&mut self, edge: usize) {
        self.0.resize(self.0.len().max(edge / 64 + 1), 0);
        self.0[edge / 64] |= 1 << (edge % 64);
    }

    pub fn contains(&self, edge: usize) -> bool {
        self.0.get(edge / 64).is_some_and(|word| word & 1 << (edge % 64) != 0)
    }
}
