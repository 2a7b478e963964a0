//! The flight recorder.

use super::resume::ResumeState;
use super::sink::{Sink, Snapshot};
use crate::vocabulary::error::Result;
use bytes::Bytes;
use std::collections::{BTreeSet, VecDeque};
use std::io;
use std::path::PathBuf;

/// What a piece is charged beyond its bytes, so that tiny ones cannot add up.
const PIECE_OVERHEAD_BYTES: usize = 64;

pub struct Dumps {
    pub on_panic: Option<PathBuf>,
    pub on_finish: Option<PathBuf>,
}

pub struct Ring {
    /// Each with its sequence. An empty one marks that sequence's end.
    pieces: VecDeque<(u64, Bytes)>,
    bytes: usize,
    capacity: usize,
    /// Has followed all that was evicted.
    evicted: ResumeState,
    header: Vec<u8>,
    is_compressed: bool,
    dumps: Dumps,
}

impl Ring {
    pub fn new(capacity: usize, header: Vec<u8>, is_compressed: bool, dumps: Dumps) -> Self {
        let (pieces, evicted) = Default::default();
        Self { pieces, bytes: 0, capacity, evicted, header, is_compressed, dumps }
    }

    fn push(&mut self, sequence: u64, piece: Bytes) {
        self.bytes += piece.len() + PIECE_OVERHEAD_BYTES;
        while self.bytes > self.capacity
            && let Some((sequence, oldest)) = self.pieces.pop_front()
        {
            self.bytes -= oldest.len() + PIECE_OVERHEAD_BYTES;
            match &*oldest {
                [] => self.evicted.forget(sequence),
                packets => self.evicted.follow(sequence, packets),
            }
        }
        self.pieces.push_back((sequence, piece));
    }

    fn dump(&mut self, path: Option<PathBuf>) -> Result<()> {
        path.and_then(|path| Some(self.snapshot()?.write(&path))).unwrap_or(Ok(()))
    }
}

impl Sink for Ring {
    fn write(&mut self, sequence: u64, packets: &[u8]) -> io::Result<()> {
        self.push(sequence, Bytes::copy_from_slice(packets));
        Ok(())
    }

    fn sequence_ended(&mut self, sequence: u64) {
        self.push(sequence, Bytes::new());
    }

    fn snapshot(&mut self) -> Option<Snapshot> {
        let mut open_slices = Vec::new();
        self.evicted.write_open_slices(&mut open_slices);
        let (mut pieces, mut resumed) = (vec![Bytes::from(open_slices)], BTreeSet::new());
        for (sequence, piece) in &self.pieces {
            if resumed.insert(sequence) {
                let mut resumption = Vec::new();
                self.evicted.write_resumption(*sequence, &mut resumption);
                pieces.push(resumption.into());
            }
            pieces.push(piece.clone());
        }
        Some(Snapshot { header: self.header.clone(), pieces, is_compressed: self.is_compressed })
    }

    fn panicked(&mut self) -> Result<()> {
        self.dump(self.dumps.on_panic.clone())
    }

    fn finish(&mut self) -> Result<()> {
        self.dump(self.dumps.on_finish.clone())
    }
}
