//! What each pass over the inputs works with.

use crate::read::decode::Decoded;
use crate::read::decode::framing::Frames;
use crate::read::decode::packet::Packet;
use crate::read::warning::Warning;
use crate::vocabulary::error::{Error, Result};
use std::io::{self, Read};

/// A trace that can be read many times.
pub trait Input {
    fn open(&self) -> io::Result<Box<dyn Read + '_>>;

    /// Its path, as it can be shown.
    fn name(&self) -> &str;

    fn placement(&self) -> Placement {
        Placement::default()
    }
}

/// What the manifest of an input's archive says about it.
#[derive(Clone, Default)]
pub struct Placement {
    /// Inputs with one name here are of one machine, whatever their clocks say.
    pub machine: Option<String>,
    /// Whether the merged trace is to use the clock of its machine.
    pub is_host: bool,
    pub anchor: Option<Anchor>,
}

/// Ties the times of one input to those of another.
#[derive(Clone, Copy)]
pub struct Anchor {
    /// What to add to this input's index to get the other's.
    pub distance: isize,
    /// Nanoseconds to add to this input's boot clock to get the other's.
    pub lead: i64,
    /// Whether the other inputs of its named machine move with it.
    pub moves_machine: bool,
}

/// An error, and the index of the input that was being read.
pub struct Failure(pub usize, pub Error);

#[derive(Clone, Copy)]
pub struct File<'a> {
    pub input: &'a dyn Input,
    pub index: usize,
    /// How many a pass reads. A trace that is still being written has more by the next one.
    pub packets: usize,
}

impl File<'_> {
    /// Without its folders.
    pub fn short_name(&self) -> &str {
        self.input.name().rsplit(std::path::is_separator).next().unwrap_or_default()
    }

    /// Gives each packet with its number. Returns a warning if the file is cut.
    pub fn each_packet(
        &self,
        mut visit: impl FnMut(usize, &Packet<'_>) -> Decoded<()>,
    ) -> Result<Option<Warning>, Failure> {
        self.each_packet_then(&mut (), |(), number, packet| visit(number, packet), |()| Ok(()))
    }

    /// `after` does what may fail for other reasons than the packet.
    pub fn each_packet_then<S>(
        &self,
        state: &mut S,
        mut visit: impl FnMut(&mut S, usize, &Packet<'_>) -> Decoded<()>,
        mut after: impl FnMut(&mut S) -> Result<()>,
    ) -> Result<Option<Warning>, Failure> {
        let mut read = || {
            let mut frames = Frames::new(self.input.open().map_err(Error::Read)?)?;
            for number in 0..self.packets {
                if frames.next(|packet| visit(state, number, packet))?.is_none() {
                    break;
                }
                after(state)?;
            }
            Ok(frames.warning())
        };
        read().map_err(|error| Failure(self.index, error))
    }
}

/// Packets, by their numbers.
#[derive(Clone, Default)]
pub struct PacketSet(Vec<u64>);

impl PacketSet {
    pub fn insert(&mut self, packet: usize) {
        self.0.resize(self.0.len().max(packet / 64 + 1), 0);
        self.0[packet / 64] |= 1 << (packet % 64);
    }

    pub fn contains(&self, packet: usize) -> bool {
        self.0.get(packet / 64).is_some_and(|word| word & 1 << (packet % 64) != 0)
    }
}
